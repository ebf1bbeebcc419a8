"""How the tests' Slack reaches the bot: over a socket or signed HTTP, and through outages."""

import asyncio
import json
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlencode

from slack_sdk.signature import SignatureVerifier

from bot.sandbox.slack import shapes
from bot.sandbox.slack.events import COMMAND, EVENT, Ack, Events, Link, Timeline
from bot.sandbox.slack.records import APP_ID, TEAM_ID
from bot.sandbox.slack.screen import Json
from tests.support.slack_api import scope_prefix
from tests.support.slack_workspace import ENTERPRISE_ID


class MeasuredLink(Link):
    def __init__(self, wake, session, ack_timeout):
        super().__init__(wake)
        self._wake = wake
        self.ack_timeout = ack_timeout
        self.signing_secret = secrets.token_hex(16)
        self.ack_latencies = []
        self.missed_acks = 0
        self._session = session
        self._request_url = None

    async def serve_socket(self, request):
        try:
            return await super().serve_socket(request)
        finally:
            self._wake()

    async def send(self, kind, payload, **envelope):
        started = time.monotonic()
        outcome = await super().send(kind, payload, **envelope)
        self._wake()
        if outcome.failure:
            self.missed_acks += 1
        else:
            self.ack_latencies.append(time.monotonic() - started)
        if outcome.failure == "timeout" and self._request_url:
            return Ack(failure="http_timeout")
        return outcome

    def use_http(self, request_url: str | None) -> None:
        """Sends everything to this URL from now on. None goes back to Socket Mode."""
        self._request_url = request_url

    async def refresh(self, reason: str = "refresh_requested") -> None:
        """Asks every client to reconnect, as Slack does every few hours.

        An old socket gets events until its client closes it.
        """
        for socket in list(self._sockets):
            with suppress(ConnectionError):
                await socket.send_json({"type": "disconnect", "reason": reason})

    async def _post(self, url: str, kind: str, payload: Json, attempt: int, reason: str) -> Ack:
        if kind == EVENT:
            body, content_type = json.dumps(payload), "application/json"
        else:
            form = payload if kind == COMMAND else {"payload": json.dumps(payload)}
            body, content_type = urlencode(form), "application/x-www-form-urlencoded"
        # Bolt checks a signature's age against the wall clock, whatever ours says.
        timestamp = str(int(time.time()))
        signer = SignatureVerifier(self.signing_secret)
        headers = {
            "content-type": content_type,
            "x-slack-request-timestamp": timestamp,
            "x-slack-signature": signer.generate_signature(timestamp=timestamp, body=body) or "",
        }
        if attempt:
            headers |= {"x-slack-retry-num": str(attempt), "x-slack-retry-reason": reason}
        async with self._session.post(url, data=body, headers=headers) as response:
            text = await response.text()
        if not 200 <= response.status < 300:
            return Ack(failure="http_error")
        if text and response.content_type == "application/json":
            return Ack(json.loads(text))
        return Ack({"text": text} if text else {})

    async def _push(self, envelope):
        kind, payload = envelope["type"], envelope["payload"]
        if self._request_url:
            retry = envelope.get("retry_attempt", 0), envelope.get("retry_reason", "")
            return await self._post(self._request_url, kind, payload, *retry)
        return await super()._push(envelope | {"accepts_response_payload": kind != EVENT})


@dataclass(eq=False)
class EventDelivery:
    """Awaiting it waits for the first attempt to end, acked or not."""

    body: Json
    attempts: int = 0
    acked: bool = False
    attempted: asyncio.Event = field(default_factory=asyncio.Event, repr=False)

    def __await__(self):
        return self.attempted.wait().__await__()


class UnreliableEvents(Events):
    """Each event is retried until it is acked. Slack itself waits 0, 60 and 300 seconds.

    The bot hears only of its channels and what it subscribed to, and nothing during an outage.
    """

    def __init__(self, workspace, link, retry_delays, subscriptions):
        super().__init__(workspace, link)
        self.retry_delays = retry_delays
        self.deliveries = []
        self.subscriptions = subscriptions
        self._held = None
        self._dropping = self._is_closed = False

    def emit(self, event, channel):
        delivery = EventDelivery(self._envelope(event, channel))
        delivery.attempted.set()
        if self._workspace.bot.id in channel.members and not self._is_closed:
            self._dispatch(delivery, channel)
        return delivery

    def send(self, delivery: EventDelivery) -> EventDelivery:
        """Starts a delivery. One that was sent before goes as a retry, with the same event id."""
        delivery.attempted.clear()
        self._start(self._deliver(delivery)).add_done_callback(lambda _: delivery.attempted.set())
        return delivery

    async def close(self):
        self._is_closed = True
        for task in self._tasks:
            task.cancel()
        await self.settled()

    def hold(self) -> None:
        """New events wait for `resume`."""
        self._held, self._dropping = self._held or [], False

    def drop(self) -> None:
        """New events are lost until `resume`. Their messages are still in the history."""
        self._dropping = True

    async def resume(self, *, reverse: bool = False) -> None:
        """Ends the outage and sends what was held, one by one. Slack promises no order."""
        held, self._held, self._dropping = self._held or [], None, False
        for delivery in reversed(held) if reverse else held:
            await self.send(delivery)

    def _dispatch(self, delivery, channel):
        kind = delivery.body["event"]["type"]
        name = f"message.{scope_prefix(channel)}" if kind == "message" else kind
        if self.subscriptions is not None and name not in (*self.subscriptions, "app_mention"):
            return
        self.deliveries.append(delivery)
        if self._dropping:
            return
        if self._held is None:
            self.send(delivery)
        else:
            self._held.append(delivery)

    async def _deliver(self, delivery):
        reason = "timeout" if delivery.attempts else ""
        for delay in (0, *self.retry_delays):
            await asyncio.sleep(delay)
            retry = {"retry_attempt": delivery.attempts, "retry_reason": reason}
            delivery.attempts += 1
            reason = (await self._link.send(EVENT, delivery.body, **retry)).failure
            delivery.attempted.set()
            if not reason:
                delivery.acked = True
                return

    def _envelope(self, event, channel):
        workspace = self._workspace
        author = workspace.users.get(event.get("user")) if event["type"] == "message" else None
        if event["type"] == "message" and event.get("files") and channel.connect:
            stub = {"mode": "file_access", "file_access": "check_file_info"}
            event = event | {"files": [{"id": file["id"]} | stub for file in event["files"]]}
        installation = {
            "enterprise_id": ENTERPRISE_ID,
            "team_id": TEAM_ID,
            "user_id": workspace.bot.id,
            "is_bot": True,
            "is_enterprise_install": False,
        }
        return super()._envelope(event, channel) | {
            "event_time": int(workspace.clock().timestamp()),
            # This may be the author's team. Only `authorizations` always names ours.
            "team_id": author.team_id if author and author.is_external else TEAM_ID,
            "context_team_id": TEAM_ID,
            "api_app_id": APP_ID,
            "authorizations": [installation],
        }


class FullTimeline(Timeline):
    """A reply may be broadcast to the channel, and Slack says that it changed its root."""

    def __init__(self, workspace, events):
        super().__init__(workspace, events)
        self.announcements = {}  # each message's first event

    def add(self, message):
        channel, workspace = message.channel, self._workspace
        root = channel.root_of(message.thread_ts)
        previous = root and shapes.message_json(root)
        self.announcements[message] = super().add(message)
        if root:
            if message.subtype == "thread_broadcast":
                channel.timeline.append(message)
            if message.user is workspace.bot:
                workspace.statuses.pop(root, None)
            self._announce(shapes.changed_event(root, previous, workspace.new_ts()), channel)
        return self.announcements[message]

    def remove(self, message):
        if message.thread_ts and message.subtype == "thread_broadcast":
            message.channel.timeline.remove(message)
        return super().remove(message)
