"""Bolt, over Socket Mode or HTTP. Both commit a payload, once, before they ack it."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import aiohttp
import structlog
from aiohttp import WSMessage, web
from slack_bolt.adapter.socket_mode.async_internals import run_async_bolt_app, send_async_response
from slack_bolt.async_app import AsyncApp
from slack_bolt.response import BoltResponse
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.web.async_client import AsyncWebClient
from sqlalchemy import bindparam, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.http_server import serving
from bot.jobs.queue import Queue
from bot.slack import payloads
from bot.slack.api import TIMEOUT_SECONDS, Slack, checking
from bot.slack.blocks import Content, message_modal
from bot.slack.events import Click, Edited, Joined, Posted
from bot.slack.manifest import EVENTS_PATH
from bot.slack.payloads import InboundJob
from bot.store.channels import named
from bot.store.markers import MARK_SEEN, first_time, seen_row
from bot.store.tables import channels, posts
from memory.sql import customers, tickets

_ACK_SECONDS = 0.5  # the reply in a modal waits, so that it lands after the ack's own update
_LAST_ACKS_SECONDS = 1  # for the events that came over a socket that has been replaced
DOWN_SECONDS = 90  # how long the SDK may try to connect before we start again

log = structlog.get_logger()

_CHANNEL = named(bindparam("channel"))
_TICKET = (
    select(posts.c.ticket_key)
    .join(channels, channels.c.key == posts.c.channel_key)
    .where(_CHANNEL, posts.c.ts == bindparam("ts"))
    .limit(1)
    .scalar_subquery()
)
_ACCOUNT = select(channels.c.account).where(_CHANNEL).limit(1).scalar_subquery()
_OWNERS = (
    _TICKET.label("ticket_key"),
    func.coalesce(
        select(tickets.c.customer_key).where(tickets.c.key == _TICKET).scalar_subquery(),
        select(customers.c.key)
        .where(customers.c.id == func.coalesce(_ACCOUNT, bindparam("author")))
        .scalar_subquery(),
    ).label("customer_key"),
)
_MARK_SEEN = {dialect: insert.returning(*_OWNERS) for dialect, insert in MARK_SEEN.items()}


class Inbox:
    def __init__(self, queue: Queue, slack: Slack) -> None:
        self._queue = queue
        self._slack = slack
        self.missed_events = asyncio.Event()  # set when one could not be received or stored

    async def commit(self, deliveries: Iterable[InboundJob]) -> None:
        """Queue a job for each new event. If this raises, the caller must not ack them."""
        wanted = [each for each in deliveries if not self._is_ignored(each.job)]
        if not wanted:
            return
        now = self._queue.clock()
        async with self._queue.database.write(urgent=True) as conn:
            if self._queue.database.is_postgres:
                # Events that waited for a stalled replica's lock would use up the connections.
                await conn.exec_driver_sql("SET LOCAL lock_timeout = '2s'")
            # Lock first, or a catch-up and a live copy of one event would deadlock.
            for key in sorted({delivery.job.key for delivery in wanted}):
                await self._queue.lock(conn, key)
            for delivery in wanted:
                if delivery.cancels:
                    await first_time(conn, delivery.cancels, now)
                if (owners := await _owners_if_new(conn, delivery, now)) is not None:
                    delay = _ACK_SECONDS if _keeps_its_modal(delivery) else 0
                    await self._queue.put(conn, delivery.job, delay=delay, **owners)

    def _is_ignored(self, job: object) -> bool:
        """True for the bot's own posts, and for anyone else's invitation."""
        if isinstance(job, Joined):
            return job.user != self._slack.user_id
        return isinstance(job, Posted | Edited) and self._slack.wrote(vars(job.post))


async def _owners_if_new(
    conn: AsyncConnection, delivery: InboundJob, now: datetime
) -> dict[str, Any] | None:
    """Mark it as seen, and give the owner columns for its job. None if it was seen before."""
    job, name = delivery.job, delivery.name
    if not isinstance(job, Posted | Edited):
        return {} if not name or await first_time(conn, name, now) else None
    where = {"channel": job.channel, "ts": job.post.parent or job.post.ts, "author": job.post.user}
    row = (await conn.execute(_MARK_SEEN[conn.dialect.name], seen_row(name, now) | where)).first()
    return None if row is None else row._asdict() | {"author": job.post.user}


@dataclass(frozen=True, slots=True)
class Transport:
    url: str | None  # where Slack sends requests, over HTTP
    is_connected: Callable[[], Awaitable[bool]]


@asynccontextmanager
async def over_socket(
    slack: Slack, inbox: Inbox, app_token: str, on_hello: Callable[[int], Awaitable[None]]
) -> AsyncIterator[Transport]:
    """`on_hello` is told how many sockets the app has open, whenever one opens after a gap."""
    # With a rejected token the SDK would retry for ever, and say nothing.
    with checking("SLACK_APP_TOKEN"):
        await slack.client.apps_connections_open(app_token=app_token)

    app, greeted = _bolt(slack, inbox, None), asyncio.Event()
    sockets: list[_Socket] = []  # the one in use and, for a moment, its successor

    async def is_connected() -> bool:
        return any([await each.is_connected() for each in tuple(sockets)])

    async def replace_socket() -> None:
        """The old socket stays open until the new one is, so a routine refresh loses nothing."""
        sockets.append(new := _Socket(app, app_token))
        try:
            connections = await asyncio.wait_for(new.open(), DOWN_SECONDS)
        except TimeoutError:  # the SDK retries one URL for ever, and such URLs expire
            log.warning("socket_rebuilt", down_seconds=DOWN_SECONDS)
            await sockets.pop().shut()
            inbox.missed_events.set()
            return
        if sockets[0] is not new and await sockets[0].is_connected():
            await asyncio.sleep(_LAST_ACKS_SECONDS)
        else:
            await on_hello(connections)
        greeted.set()
        if sockets[0] is not new:
            await sockets.pop(0).shut()
        await new.is_ending.wait()

    async def stay_connected() -> None:
        try:
            while True:
                await replace_socket()
        finally:
            for each in sockets:
                await each.shut()

    task = asyncio.create_task(stay_connected())
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(greeted.wait(), TIMEOUT_SECONDS)
        yield Transport(None, is_connected)
    finally:
        task.cancel()
        await asyncio.wait([task])


class _Socket(SocketModeClient):
    """One connection. The SDK would replace it itself, but only after closing it."""

    def __init__(self, app: AsyncApp, app_token: str) -> None:
        # The SDK waits out a rate limit on connecting only if it gets its own kind of error.
        client = AsyncWebClient(base_url=app.client.base_url, session=app.client.session)
        super().__init__(app_token, app.logger, client, proxy=client.proxy)
        self.is_ending = asyncio.Event()
        self._app = app
        self._hellos: asyncio.Queue[int] = asyncio.Queue()
        self.on_message_listeners.append(self._note_hello)
        self.socket_mode_request_listeners.append(self._dispatch)

    async def open(self) -> int:
        """Returns how many sockets the app has open."""
        await self.connect()  # type: ignore[no-untyped-call]
        return await self._hellos.get()

    async def shut(self) -> None:
        with suppress(aiohttp.ClientError, OSError):
            await self.close()  # type: ignore[no-untyped-call]

    async def connect_to_new_endpoint(self, force: bool = False) -> None:
        self.is_ending.set()

    async def _note_hello(self, frame: WSMessage) -> None:
        if isinstance(frame.data, str) and '"hello"' in frame.data:
            message = json.loads(frame.data)
            if message.get("type") == "hello":
                self._hellos.put_nowait(message.get("num_connections", 1))

    async def _dispatch(self, _: object, request: SocketModeRequest) -> None:
        began = time.time()
        response = await run_async_bolt_app(self._app, request)
        await send_async_response(self, request, response, began)


@asynccontextmanager
async def over_http(
    slack: Slack, inbox: Inbox, signing_secret: str, address: str
) -> AsyncIterator[Transport]:
    async def is_connected() -> bool:
        return True

    app: web.Application = _bolt(slack, inbox, signing_secret).web_app(path=EVENTS_PATH)
    async with serving(app, address) as url:
        yield Transport(url + EVENTS_PATH, is_connected)


def _bolt(slack: Slack, inbox: Inbox, signing_secret: str | None) -> AsyncApp:
    async def commit_first(
        body: dict[str, Any], next: Callable[[], Awaitable[BoltResponse]]
    ) -> BoltResponse:
        if body.get("type") == "url_verification":
            return await next()
        if body.get("type") == "app_rate_limited":  # Slack is dropping this hour's other events
            inbox.missed_events.set()
            return BoltResponse(status=200, body="")
        try:
            deliveries = payloads.read(body)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            log.error("payload_not_understood", event_id=body.get("event_id"), error=error)
            return BoltResponse(status=400, body="")
        try:
            await inbox.commit(deliveries)
        except Exception as error:
            log.error("event_not_stored", event_id=body.get("event_id"), error=error)
            inbox.missed_events.set()  # in case the trouble outlasts Slack's retries
            return BoltResponse(status=503, body="")  # no ack, so Slack sends it again
        if any(map(_keeps_its_modal, deliveries)):
            waiting = message_modal(Content.of("One moment…"), "")
            return BoltResponse(status=200, body={"response_action": "update", "view": waiting})
        return BoltResponse(status=200, body="")

    # A listener would run after the ack, and after an `auth.test` whose failure loses the event.
    return AsyncApp(
        name="casekeep",
        client=slack.client,
        signing_secret=signing_secret or "",
        before_authorize=commit_first,
    )


def _keeps_its_modal(delivery: InboundJob) -> bool:
    """Whether it is a submission from Home, which has no channel for the reply."""
    job = delivery.job
    return isinstance(job, Click) and job.request == job.modal_id
