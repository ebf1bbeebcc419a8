"""Keeps each Web API method within Slack's rate tier, with live work ahead of catching up."""

import asyncio
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum, auto
from typing import Any

from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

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


class PacedClient(AsyncWebClient):
    """A call that has no room raises `Later`, as one that Slack refused would."""

    def __init__(self, tiers: Tiers, clock: Clock, **options: Any) -> None:
        super().__init__(**options)
        self._tiers = tiers
        self._clock = clock
        self._pacers: dict[tuple[str, str], Pacer] = {}

    async def api_call(self, api_method: str, **request: Any) -> AsyncSlackResponse:
        if api_method not in self._tiers:
            return await super().api_call(api_method, **request)
        channel = request["json"]["channel"] if api_method == "chat.postMessage" else ""
        pacer = self._pacers.setdefault((api_method, channel), Pacer(self._tiers[api_method]))
        await self._take_turn(pacer)
        try:
            return await super().api_call(api_method, **request)
        except SlackApiError as error:
            if getattr(error.response, "status_code", None) == 429:
                wait = float(error.response.headers.get("Retry-After", 1))
                pacer.refused_until = self._clock().timestamp() + wait
            raise

    async def _take_turn(self, pacer: Pacer) -> None:
        work = _work.get()
        while wait := pacer.take(self._clock().timestamp(), is_live=work is _Work.LIVE):
            if work is not _Work.BEGUN:
                raise Later(wait)
            await asyncio.sleep(min(wait, 1))
        if work is _Work.BACKGROUND:
            _work.set(_Work.BEGUN)
