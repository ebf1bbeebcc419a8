"""A numbered feed of what happened in the workspace, and waiting on it."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar, cast

from bot.sandbox.slack.records import Channel, Message, Modal, User

T = TypeVar("T")
Subject = Channel | Message | Modal | User

# A predicate may also look at things outside Slack, which cannot wake us.
_RECHECK_SECONDS = 0.1


@dataclass(frozen=True)
class Change:
    """`kind` is posted, updated, deleted, status, modal, channel or user."""

    number: int
    kind: str
    subject: Subject


class Changes:
    def __init__(self) -> None:
        self._log: list[Change] = []
        self._next = asyncio.Event()

    @property
    def latest(self) -> int:
        return len(self._log)

    def add(self, kind: str, subject: Subject) -> None:
        self._log.append(Change(self.latest + 1, kind, subject))
        self.wake()

    def wake(self) -> None:
        """Has waiters look again, after something that no reader sees: an ack, say."""
        self._next.set()
        self._next = asyncio.Event()

    async def follow(self, after: int = 0) -> AsyncIterator[Change]:
        """Every change numbered above `after`, then each new one, without end."""
        while True:
            while after >= self.latest:
                await self._next.wait()
            yield self._log[after]
            after += 1

    async def until(self, predicate: Callable[[], Awaitable[T] | T], within: float) -> T:
        deadline = asyncio.get_running_loop().time() + within
        while True:
            changed = self._next
            outcome = predicate()
            if value := await outcome if inspect.isawaitable(outcome) else outcome:
                return cast(T, value)
            if asyncio.get_running_loop().time() >= deadline:
                raise TimeoutError(f"The condition was still {value!r} after {within:g} s.")
            with suppress(TimeoutError):
                async with asyncio.timeout(_RECHECK_SECONDS):
                    await changed.wait()
