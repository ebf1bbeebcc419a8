"""What a test can have the fake Claude do. Replies are values: build, combine and reuse them."""

import asyncio
import inspect
from collections import deque
from dataclasses import dataclass, field, replace


class Gate:
    """Holds replies until the test opens it."""

    def __init__(self):
        self.arrivals = 0
        self._arrived = asyncio.Condition()
        self._opened = asyncio.Event()

    def open(self):
        self._opened.set()

    async def reached(self, count=1, *, within=30):
        """Waits until this many requests have come to the gate."""
        async with asyncio.timeout(within), self._arrived:
            await self._arrived.wait_for(lambda: self.arrivals >= count)

    async def pass_through(self):
        async with self._arrived:
            self.arrivals += 1
            self._arrived.notify_all()
        await self._opened.wait()


@dataclass(frozen=True)
class Reply:
    blocks: tuple[dict, ...] = ()
    stop_reason: str | None = "end_turn"
    status: int = 200
    error: dict | None = None
    headers: dict = field(default_factory=dict)
    breaks: str | None = None
    delay: float = 0
    gate: Gate | None = None

    def __add__(self, other):
        """Both in one message, as in `say("Looking.") + call("a") + call("b")`."""
        return replace(other, blocks=self.blocks + other.blocks)

    def stopping(self, reason):
        """With any stop reason, such as "pause_turn" or None."""
        return replace(self, stop_reason=reason)

    def after(self, seconds):
        return replace(self, delay=seconds)

    def behind(self, gate):
        return replace(self, gate=gate)


def say(text=""):
    """With no text, a reply that holds nothing but thinking."""
    return Reply(({"type": "text", "text": text},) if text else ())


def citing(text, *words):
    """Text that cites, for each of `words`, the first passage of a search result that has them."""
    return Reply(({"type": "text", "text": text, "cites": words},))


def call(name, /, **arguments):
    return Reply(({"type": "tool_use", "name": name, "input": arguments},), "tool_use")


def structured(**fields):
    """JSON for the request's schema: these fields, and the least that the others allow."""
    return Reply(({"type": "json", "fields": fields},))


def as_summary(fields):
    """Expands a script's shorthand for a ticket's summary. A bare string quotes its own text."""
    fields = dict(fields)
    for name in ("fix", "failed_attempts", "decisions", "preferences"):
        fields[name] = [{"text": e} if isinstance(e, str) else e for e in fields.get(name, ())]
    fields["facts"] = [{"replaces": True} | each for each in fields.get("facts", ())]
    return {"result": "solved" if fields["fix"] else "unknown"} | fields


def refusal(text=""):
    return say(text).stopping("refusal")


def cut_off(reply):
    """Runs out of tokens inside the last block. A cut tool call loses its last argument."""
    *whole, last = reply.blocks
    return replace(reply, blocks=(*whole, last | {"cut": True}), stop_reason="max_tokens")


def http_error(status, kind="api_error", message="Internal server error", *, retry_after=None):
    headers = {} if retry_after is None else {"retry-after": str(retry_after)}
    return Reply(status=status, error={"type": kind, "message": message}, headers=headers)


def rate_limited(retry_after=0.01):
    return http_error(429, "rate_limit_error", "Rate limit exceeded", retry_after=retry_after)


def overloaded(retry_after=None):
    return http_error(529, "overloaded_error", "Overloaded", retry_after=retry_after)


def spend_cap():
    """The tier's monthly cap: a 429 with no retry-after. It keeps failing, so make it a default."""
    return http_error(429, "rate_limit_error", "You have reached your monthly spend cap.")


def spend_limit():
    """A limit that the organization set for itself."""
    return http_error(
        400, "invalid_request_error", "You have reached your specified API usage limits."
    )


def stream_error(text="The first half of an ans"):
    """An `overloaded_error` event after this text. A 529 if the request does not stream."""
    return replace(say(text), breaks="error")


def early_end(text="The first half of an ans"):
    """The stream closes cleanly after this text, with no stop reason."""
    return replace(say(text), breaks="end", stop_reason=None)


def dropped(text="The first half of an ans"):
    """The socket dies after this text."""
    return replace(say(text), breaks="drop")


class Script:
    """A queue of steps, then `default` for ever.

    A step is a Reply, a string for `say`, a dict for `structured`, or a sync or async function
    from the request to one of those.
    """

    def __init__(self, default):
        self.default = default
        self.requests = []
        self.steps = deque()

    def add(self, *steps):
        self.steps.extend(steps)

    async def reply_to(self, request):
        self.requests.append(request)
        step = self.steps.popleft() if self.steps else self.default
        if callable(step):
            step = step(request)
        if inspect.isawaitable(step):
            step = await step
        if isinstance(step, str):
            step = say(step)
        if isinstance(step, dict):
            step = structured(**step)
        if step.gate:
            await step.gate.pass_through()
        await asyncio.sleep(step.delay)
        return step
