"""Keeps each Web API method within Slack's rate tier, with live work ahead of catching up."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from enum import Enum, auto

from bot.jobs.job import Later
from memory import Clock

Tiers = Mapping[str, int]  # calls a minute, by method

TIERS: Tiers = {
    "assistant.threads.setStatus": 600,
    "chat.delete": 50,
    "chat.postEphemeral": 100,
    "chat.postMessage": 60,  # in each channel
    "chat.update": 50,
    "conversations.history": 50,
    "conversations.info": 50,
    "conversations.members": 100,
    "conversations.replies": 50,
    "files.info": 100,
    "usergroups.users.list": 20,
    "users.conversations": 50,
    "users.info": 100,
    "users.list": 20,
    "views.open": 100,
    "views.publish": 100,
    "views.update": 100,
}
_MINUTE = 61  # seconds, since Slack counts a call a little later than we do
_BACKGROUND_SHARE = 0.8  # the rest of each tier is always free for live work
_SLICES = 10  # background calls are spread over the minute, so that room keeps coming free


class _Work(Enum):
    LIVE = auto()
    BACKGROUND = auto()
    BEGUN = auto()  # background work that would lose what it has read if it were put off


_work = ContextVar("work", default=_Work.LIVE)


@contextmanager
def in_background() -> Iterator[None]:
    """The calls made inside use only the room that live work leaves."""
    token = _work.set(_Work.BACKGROUND)
    try:
        yield
    finally:
        _work.reset(token)


class Pacer:
    """The recent calls of one method. Times are in seconds."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._calls: deque[float] = deque(maxlen=per_minute)
        self.refused_until = 0.0

    def take(self, now: float, *, is_live: bool) -> float:
        """Counts a call and returns 0, or else returns how long that call must wait."""
        if is_live:
            free_at = self._free_at(1, _MINUTE)
        else:
            spread_at = self._free_at(1 / _SLICES, _MINUTE / _SLICES)
            free_at = max(self._free_at(_BACKGROUND_SHARE, _MINUTE), spread_at)
        if (wait := max(free_at, self.refused_until) - now) > 0:
            return wait
        self._calls.append(now)
        return 0

    def _free_at(self, share: float, span: float) -> float:
        """From when the last `span` seconds hold less than this share of a minute's calls."""
        most = max(1, int(self._per_minute * share))
        return self._calls[-most] + span if len(self._calls) >= most else 0


class Pacing:
    def __init__(self, tiers: Tiers, clock: Clock) -> None:
        self._tiers = tiers
        self._clock = clock
        self._pacers: dict[tuple[str, str], Pacer] = {}

    @asynccontextmanager
    async def turn(self, method: str, channel: str) -> AsyncIterator[None]:
        """For one call. If it has no room, this raises `Later`, as Slack's own refusal would."""
        if method not in self._tiers:
            yield
            return
        pacer = self._pacers.setdefault((method, channel), Pacer(self._tiers[method]))
        work = _work.get()
        while wait := pacer.take(self._clock().timestamp(), is_live=work is _Work.LIVE):
            if work is not _Work.BEGUN:
                raise Later(wait)
            await asyncio.sleep(min(wait, 1))
        if work is _Work.BACKGROUND:
            _work.set(_Work.BEGUN)
        try:
            yield
        except Later as refusal:
            pacer.refused_until = self._clock().timestamp() + refusal.seconds
            raise
