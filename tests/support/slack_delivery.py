"""How the tests' Slack reaches the bot: over a socket or signed HTTP, and through outages."""

import json
import secrets
import time
from contextlib import suppress
from urllib.parse import urlencode

from slack_sdk.signature import SignatureVerifier

from bot.sandbox.slack.events import COMMAND, EVENT, Ack, Events, Link
from bot.sandbox.slack.screen import Json
from tests.support.slack_api import scope_prefix


class MeasuredLink(Link):
    def __init__(self, changes, session, ack_timeout):
        super().__init__(changes)
        self.ack_timeout = ack_timeout
        self.signing_secret = secrets.token_hex(16)
        self.ack_latencies = []
        self.missed_acks = 0
        self._session = session
        self._request_url = None

    async def send(self, kind, payload, attempt=0, reason=""):
        started = time.monotonic()
        outcome = await super().send(kind, payload, attempt, reason)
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

    async def _push(self, kind, payload, attempt, reason):
        if self._request_url:
            return await self._post(self._request_url, kind, payload, attempt, reason)
        return await super()._push(kind, payload, attempt, reason)


class UnreliableEvents(Events):
    """The bot hears only what it subscribed to, and nothing during an outage."""

    def __init__(self, workspace, link, retry_delays, subscriptions):
        super().__init__(workspace, link)
        self.retry_delays = retry_delays
        self.deliveries = []
        self.subscriptions = subscriptions
        self._held = None
        self._dropping = False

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
            await self.send(delivery).tried()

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
