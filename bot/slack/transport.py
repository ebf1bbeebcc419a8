"""Bolt, over Socket Mode or HTTP. Both commit a payload, once, before they ack it."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import structlog
from aiohttp import WSMessage, web
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_bolt.response import BoltResponse
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from sqlalchemy import bindparam, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.http_server import serving
from bot.jobs.queue import Queue
from bot.slack import events as slack_events
from bot.slack import payloads
from bot.slack.api import TIMEOUT_SECONDS, Slack, checking
from bot.slack.blocks import Content, message_modal
from bot.slack.events import Post
from bot.slack.manifest import EVENTS_PATH
from bot.slack.payloads import InboundJob
from bot.store.channels import named
from bot.store.markers import MARK_SEEN, first_time, seen_row
from bot.store.tables import channels, posts
from memory.sql import customers, tickets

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


async def _owners_if_first_seen(
    conn: AsyncConnection, name: str, channel: str, post: Post, now: datetime
) -> dict[str, Any] | None:
    """Mark `name` as seen, and give the owner columns for its job. None if it was seen before."""
    where = {"channel": channel, "ts": post.parent or post.ts, "author": post.user}
    row = (await conn.execute(_MARK_SEEN[conn.dialect.name], seen_row(name, now) | where)).first()
    return None if row is None else row._asdict() | {"author": post.user}


class Inbox:
    def __init__(self, queue: Queue, slack: Slack) -> None:
        self._queue = queue
        self._slack = slack
        self.missed_events = asyncio.Event()  # set when an event could not be stored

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
        if isinstance(job, slack_events.Joined):
            return job.user != self._slack.user_id
        return isinstance(job, slack_events.Posted | slack_events.Edited) and self._slack.wrote(
            vars(job.post)
        )


async def _owners_if_new(
    conn: AsyncConnection, delivery: InboundJob, now: datetime
) -> dict[str, Any] | None:
    job = delivery.job
    if isinstance(job, slack_events.Posted | slack_events.Edited):
        return await _owners_if_first_seen(conn, delivery.name, job.channel, job.post, now)
    return {} if not delivery.name or await first_time(conn, delivery.name, now) else None


_ACK_SECONDS = 0.5  # the reply in a modal waits, so that it lands after the ack's own update
DOWN_SECONDS = 90  # how long the SDK may try to reconnect before we start again


@dataclass(frozen=True, slots=True)
class Transport:
    url: str | None  # where Slack sends requests, over HTTP
    is_connected: Callable[[], Awaitable[bool]]


@asynccontextmanager
async def over_socket(
    slack: Slack, inbox: Inbox, app_token: str, on_hello: Callable[[int], Awaitable[None]]
) -> AsyncIterator[Transport]:
    """`on_hello` is told how many sockets the app has open, on each connection."""
    # With a rejected token the handler would retry for ever, and say nothing.
    with checking("SLACK_APP_TOKEN"):
        await slack.client.apps_connections_open(app_token=app_token)

    greeted = asyncio.Event()

    async def on_frame(frame: WSMessage) -> None:
        if isinstance(frame.data, str) and '"hello"' in frame.data:
            message = json.loads(frame.data)
            if message.get("type") == "hello":
                await on_hello(message.get("num_connections", 1))
                greeted.set()

    socket = _Socket(_bolt(slack, inbox, None), app_token, on_frame)
    task = asyncio.create_task(socket.stay_connected())
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(greeted.wait(), TIMEOUT_SECONDS)
        yield Transport(None, socket.is_connected)
    finally:
        task.cancel()
        await asyncio.wait([task])


class _Socket:
    """A Socket Mode connection that is built afresh when it stays down.

    The SDK reconnects by itself, but it retries one socket URL for ever, and such URLs expire.
    """

    def __init__(
        self, app: AsyncApp, app_token: str, on_frame: Callable[[WSMessage], Awaitable[None]]
    ) -> None:
        self._app = app
        self._app_token = app_token
        self._on_frame = on_frame
        self._client: SocketModeClient | None = None

    async def is_connected(self) -> bool:
        return self._client is not None and await self._client.is_connected()

    async def stay_connected(self) -> None:
        while True:
            self._client = AsyncSocketModeHandler(self._app, self._app_token).client
            self._client.on_message_listeners.append(self._on_frame)
            try:
                async with asyncio.timeout(DOWN_SECONDS) as deadline:
                    await self._client.connect()  # type: ignore[no-untyped-call]
                    while True:
                        if await self.is_connected():
                            deadline.reschedule(asyncio.get_running_loop().time() + DOWN_SECONDS)
                        await asyncio.sleep(DOWN_SECONDS / 10)
            except TimeoutError:
                log.warning("socket_rebuilt", down_seconds=DOWN_SECONDS)
            finally:
                await self._client.close()  # type: ignore[no-untyped-call]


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
    return isinstance(job, slack_events.Click) and job.request == job.modal_id
