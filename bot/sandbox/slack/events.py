"""How the bot hears of what happens: the socket, the Events API, and the events of messages."""

import asyncio
import secrets
from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import aiohttp
from aiohttp import web

from bot.sandbox.slack import shapes
from bot.sandbox.slack.records import (
    APP_ID,
    SLACKBOT,
    TEAM_ID,
    SlackChannel,
    SlackMessage,
    SlackUser,
)
from bot.sandbox.slack.screen import Json
from bot.sandbox.slack.workspace import ChangeCounter, Workspace

EVENT, COMMAND, INTERACTIVE = "events_api", "slash_commands", "interactive"


@dataclass(frozen=True)
class Ack:
    """What came back with the ack, or the reason that Slack would give for a retry."""

    response: Json = field(default_factory=dict)
    failure: str = ""


class Link:
    """Carries one payload to the bot over Socket Mode, and its ack back."""

    def __init__(self, changes: ChangeCounter) -> None:
        self.ack_timeout: float = 30
        self.tickets: set[str] = set()  # Each socket URL is good for one attempt.
        self._changes = changes
        self._sockets: deque[web.WebSocketResponse] = deque()
        self._waiting: dict[web.WebSocketResponse, dict[str, asyncio.Future[Ack]]] = {}

    @property
    def connections(self) -> int:
        return len(self._sockets)

    async def disconnect(self) -> None:
        """Closes every socket with no warning."""
        self._sockets.clear()
        await asyncio.gather(*(socket.close() for socket in self._waiting))

    async def send(self, kind: str, payload: Json, attempt: int = 0, reason: str = "") -> Ack:
        try:
            async with asyncio.timeout(self.ack_timeout):
                return await self._push(kind, payload, attempt, reason)
        except TimeoutError:
            return Ack(failure="timeout")
        except (aiohttp.ClientError, ConnectionError):
            return Ack(failure="connection_failed")
        finally:
            self._changes.wake()

    async def serve_socket(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(timeout=0.5)
        await socket.prepare(request)
        waiting = self._waiting[socket] = {}
        self._sockets.append(socket)
        try:
            await socket.send_json({"type": "hello", "num_connections": self.connections})
            self._changes.wake()
            async for frame in socket:
                ack = frame.json() if frame.type is aiohttp.WSMsgType.TEXT else {}
                future = waiting.get(ack.get("envelope_id", ""))
                if future and not future.done():
                    future.set_result(Ack(ack.get("payload") or {}))
        finally:
            if socket in self._sockets:
                self._sockets.remove(socket)
            for future in self._waiting.pop(socket).values():
                if not future.done():
                    future.set_result(Ack(failure="connection_failed"))
            self._changes.wake()
        return socket

    async def _push(self, kind: str, payload: Json, attempt: int, reason: str) -> Ack:
        if not self._sockets:
            return Ack(failure="connection_failed")
        self._sockets.rotate()
        socket, envelope_id = self._sockets[0], secrets.token_hex(16)
        envelope: Json = {
            "type": kind,
            "envelope_id": envelope_id,
            "payload": payload,
            "accepts_response_payload": kind != EVENT,
        }
        if kind == EVENT:
            envelope |= {"retry_attempt": attempt, "retry_reason": reason}
        waiting = self._waiting[socket]
        waiting[envelope_id] = asyncio.get_running_loop().create_future()
        try:
            await socket.send_json(envelope)
            return await waiting[envelope_id]
        finally:
            del waiting[envelope_id]


@dataclass(eq=False)
class EventDelivery:
    body: Json
    attempts: int = 0
    acked: bool = False
    attempted: asyncio.Event = field(default_factory=asyncio.Event, repr=False)

    async def tried(self) -> None:
        """Wait for the first attempt to end, acked or not."""
        await self.attempted.wait()


class Events:
    """Puts each event in its envelope, and retries it until it is acked."""

    def __init__(self, workspace: Workspace, link: Link) -> None:
        # Slack itself retries after 0, 60 and 300 seconds.
        self.retry_delays: Sequence[float] = (0, 0.5, 2.5)
        self._workspace = workspace
        self._link = link
        self._is_closed = False
        self._tasks: set[asyncio.Task[None]] = set()

    async def settled(self) -> None:
        """Waits until every event on its way has been acked or given up on."""
        while self._tasks:
            await asyncio.wait(self._tasks)

    def emit(
        self, event: Json, channel: SlackChannel, author: SlackUser | None = None
    ) -> EventDelivery:
        """Sends any event. The bot hears only of the channels that it is in."""
        delivery = EventDelivery(self._envelope(event, channel, author))
        delivery.attempted.set()
        if self._workspace.bot.id in channel.members and not self._is_closed:
            self._dispatch(delivery, channel)
        return delivery

    def send(self, delivery: EventDelivery) -> EventDelivery:
        """Starts a delivery. One that was sent before goes as a retry, with the same event id."""
        delivery.attempted.clear()
        task = asyncio.create_task(self._deliver(delivery))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: delivery.attempted.set())
        return delivery

    async def close(self) -> None:
        self._is_closed = True
        for task in self._tasks:
            task.cancel()
        await self.settled()

    def _dispatch(self, delivery: EventDelivery, channel: SlackChannel) -> None:
        """The tests' Slack overrides this, to hold events back or to lose them."""
        self.send(delivery)

    async def _deliver(self, delivery: EventDelivery) -> None:
        reason = "timeout" if delivery.attempts else ""
        for delay in (0, *self.retry_delays):
            await asyncio.sleep(delay)
            attempt, delivery.attempts = delivery.attempts, delivery.attempts + 1
            reason = (await self._link.send(EVENT, delivery.body, attempt, reason)).failure
            delivery.attempted.set()
            if not reason:
                delivery.acked = True
                return

    def _envelope(self, event: Json, channel: SlackChannel, author: SlackUser | None) -> Json:
        workspace = self._workspace
        installation = {
            "enterprise_id": workspace.enterprise_id,
            "team_id": TEAM_ID,
            "user_id": workspace.bot.id,
            "is_bot": True,
            "is_enterprise_install": False,
        }
        return {
            "type": "event_callback",
            "event_id": workspace.new_id("Ev"),
            "event_time": int(workspace.clock().timestamp()),
            # This may be the author's team. Only `authorizations` always names ours.
            "team_id": author.team_id if author and author.is_external else TEAM_ID,
            "context_team_id": TEAM_ID,
            "api_app_id": APP_ID,
            "authorizations": [installation],
            "is_ext_shared_channel": channel.connect,
            "event": event,
        }


class Timeline:
    """Adds, changes and removes messages, whoever wrote them, and sends the events that follow."""

    def __init__(self, workspace: Workspace, events: Events) -> None:
        self.announcements: dict[SlackMessage, EventDelivery] = {}
        self._workspace = workspace
        self._events = events

    def add(self, message: SlackMessage, *, broadcast: bool = False) -> SlackMessage:
        channel, workspace = message.channel, self._workspace
        root = channel.by_ts.get(message.thread_ts or "")
        if root and root.thread_ts:
            root = channel.by_ts[root.thread_ts]
        # With its root gone, a reply lands in the channel for all to see.
        message.thread_ts = root.ts if root else None
        if message.user is workspace.bot:
            workspace.posts.append(message)
        if message.only_for is None:
            self._publish(message, root, broadcast)
        workspace.changes.count()
        return message

    def change(self, message: SlackMessage, **fields: Any) -> EventDelivery | None:
        previous = shapes.message_json(message)
        for name, value in fields.items():
            setattr(message, name, value)
        self._workspace.changes.count()
        return None if message.only_for else self._changed(message, previous)

    def remove(self, message: SlackMessage) -> EventDelivery | None:
        channel = message.channel
        if message.replies:
            return self.change(
                message,
                subtype="tombstone",
                user=SLACKBOT,
                text="This message was deleted.",
                deleted=True,
                blocks=[],
                attachments=[],
                files=[],
                metadata=None,
                reactions={},
            )
        message.deleted = True
        self._workspace.changes.count()
        if message.only_for:
            return None
        previous = shapes.message_json(message)
        del channel.by_ts[message.ts]
        _discard(channel.timeline, message)
        event = shapes.deleted_event(message, previous, self._workspace.new_ts())
        delivery = self._events.emit(event, channel)
        if root := channel.by_ts.get(message.thread_ts or ""):
            _discard(root.replies, message)
            if root.deleted and not root.replies:
                self.remove(root)
        return delivery

    def _publish(self, message: SlackMessage, root: SlackMessage | None, broadcast: bool) -> None:
        channel = message.channel
        channel.by_ts[message.ts] = message
        if root and broadcast:
            message.subtype = "thread_broadcast"
        if root is None or broadcast:
            channel.timeline.append(message)
        event = shapes.message_event(message)
        self.announcements[message] = self._events.emit(event, channel, message.user)
        if root:
            previous = shapes.message_json(root)
            root.replies.append(message)
            self._changed(root, previous)
            if message.user is self._workspace.bot:
                self._workspace.statuses.pop(root, None)

    def _changed(self, message: SlackMessage, previous: Json) -> EventDelivery:
        event = shapes.changed_event(message, previous, self._workspace.new_ts())
        return self._events.emit(event, message.channel)


def _discard(messages: list[SlackMessage], message: SlackMessage) -> None:
    index = bisect_left(messages, message.ts, key=attrgetter("ts"))
    if messages[index : index + 1] == [message]:
        del messages[index]
