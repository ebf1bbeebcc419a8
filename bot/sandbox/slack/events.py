"""How the bot hears of what happens: the socket, the Events API, and the events of messages."""

import asyncio
import secrets
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from aiohttp import web

from bot.sandbox.slack import shapes
from bot.sandbox.slack.records import SLACKBOT, TEAM_ID, SlackChannel, SlackMessage
from bot.sandbox.slack.screen import Json
from bot.sandbox.slack.workspace import Workspace

EVENT, COMMAND, INTERACTIVE = "events_api", "slash_commands", "interactive"

Delivery = Awaitable[object]  # over when the bot has acked an event, or has failed to


@dataclass(frozen=True)
class Ack:
    """What came back with the ack, or the reason that there was none."""

    response: Json = field(default_factory=dict)
    failure: str = ""


class Link:
    """Carries one payload to the bot over Socket Mode, and its ack back."""

    def __init__(self, on_connect: Callable[[], None]) -> None:
        self.ack_timeout: float = 30
        self.tickets: set[str] = set()  # Each socket URL is good for one attempt.
        self._on_connect = on_connect
        self._sockets: deque[web.WebSocketResponse] = deque()
        self._waiting: dict[web.WebSocketResponse, dict[str, asyncio.Future[Ack]]] = {}

    @property
    def connections(self) -> int:
        return len(self._sockets)

    async def disconnect(self) -> None:
        """Closes every socket with no warning."""
        self._sockets.clear()
        await asyncio.gather(*(socket.close() for socket in self._waiting))

    async def send(self, kind: str, payload: Json, **envelope: object) -> Ack:
        try:
            async with asyncio.timeout(self.ack_timeout):
                return await self._push({"type": kind, "payload": payload, **envelope})
        except TimeoutError:
            return Ack(failure="timeout")
        except (aiohttp.ClientError, ConnectionError):
            return Ack(failure="connection_failed")

    async def serve_socket(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(timeout=0.5)
        await socket.prepare(request)
        waiting = self._waiting[socket] = {}
        self._sockets.append(socket)
        try:
            await socket.send_json({"type": "hello", "num_connections": self.connections})
            self._on_connect()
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
        return socket

    async def _push(self, envelope: Json) -> Ack:
        if not self._sockets:
            return Ack(failure="connection_failed")
        self._sockets.rotate()
        socket, envelope_id = self._sockets[0], secrets.token_hex(16)
        waiting = self._waiting[socket]
        waiting[envelope_id] = asyncio.get_running_loop().create_future()
        try:
            await socket.send_json(envelope | {"envelope_id": envelope_id})
            return await waiting[envelope_id]
        finally:
            del waiting[envelope_id]


class Events:
    """Sends each event once. The bot finds one that it missed by reading the history."""

    def __init__(self, workspace: Workspace, link: Link) -> None:
        self._workspace = workspace
        self._link = link
        self._tasks: set[asyncio.Task[object]] = set()

    async def settled(self) -> None:
        """Waits until every event on its way has been acked or given up on."""
        while self._tasks:
            await asyncio.wait(self._tasks)

    def emit(self, event: Json, channel: SlackChannel) -> Delivery:
        return self._start(self._link.send(EVENT, self._envelope(event, channel)))

    def _start(self, sending: Coroutine[None, None, object]) -> asyncio.Task[object]:
        task = asyncio.create_task(sending)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _envelope(self, event: Json, channel: SlackChannel) -> Json:
        return {
            "type": "event_callback",
            "event_id": self._workspace.new_id("Ev"),
            "team_id": TEAM_ID,
            "is_ext_shared_channel": channel.connect,
            "event": event,
        }


class Timeline:
    """Adds, changes and removes what a whole channel sees, and sends the events that follow."""

    def __init__(self, workspace: Workspace, events: Events) -> None:
        self._workspace = workspace
        self._events = events

    def add(self, message: SlackMessage) -> Delivery:
        channel = message.channel
        root = channel.root_of(message.thread_ts)
        # With its root gone, a reply lands in the channel for all to see.
        message.thread_ts = root.ts if root else None
        channel.by_ts[message.ts] = message
        (root.replies if root else channel.timeline).append(message)
        if message.user is self._workspace.bot:
            self._workspace.posts.append(message)
        return self._announce(shapes.message_event(message), channel)

    def change(self, message: SlackMessage, **fields: Any) -> Delivery:
        previous = shapes.message_json(message)
        vars(message).update(fields)
        event = shapes.changed_event(message, previous, self._workspace.new_ts())
        return self._announce(event, message.channel)

    def remove(self, message: SlackMessage) -> Delivery:
        """A root that has replies becomes a tombstone."""
        message.deleted, channel = True, message.channel
        if message.replies:
            return self.change(
                message,
                subtype="tombstone",
                user=SLACKBOT,
                text="This message was deleted.",
                blocks=[],
                attachments=[],
                files=[],
                metadata=None,
                reactions={},
            )
        previous = shapes.message_json(message)
        del channel.by_ts[message.ts]
        root = channel.root_of(message.thread_ts)
        (root.replies if root else channel.timeline).remove(message)
        event = shapes.deleted_event(message, previous, self._workspace.new_ts())
        delivery = self._announce(event, channel)
        if root and root.deleted and not root.replies:
            self.remove(root)
        return delivery

    def _announce(self, event: Json, channel: SlackChannel) -> Delivery:
        self._workspace.changed()
        return self._events.emit(event, channel)
