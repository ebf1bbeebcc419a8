"""Asks every past question again, of a throwaway store that holds only what was known by then.

Each is answered as quoting mode would have answered it.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from bot.agent.quoter import Quoter
from bot.agent.turn import LONGEST_QUERY, Reply, Turn
from bot.operations.replay.episodes import Episode
from bot.reports.figures import Share, Timing
from bot.settings import Settings
from bot.store.database import temporary_store
from memory import MemoryManager, Ticket, utc_now
from memory.sql import new_key
from memory.text import clip

LONGEST_TEXT = 2000


@dataclass(slots=True)
class _Clock:
    now: datetime

    def __call__(self) -> datetime:
        return self.now


class PastStore:
    """Stores each ticket only once the replay reaches its time, so recall needs no filter."""

    def __init__(self, memory: MemoryManager, clock: _Clock, episodes: Sequence[Episode]) -> None:
        self.memory = memory
        self._clock = clock
        self._to_come: dict[str, list[Episode]] = defaultdict(list)  # newest first
        for episode in reversed(episodes):
            self._to_come[episode.customer].append(episode)
        # By customer and ticket id: the tickets that are not yet stored whole, as last stored.
        self._unfinished: dict[str, dict[str, tuple[Episode, Ticket | None]]] = defaultdict(dict)

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings, episodes: Sequence[Episode]) -> AsyncIterator[Self]:
        """`episodes` are oldest first."""
        clock = _Clock(utc_now())
        async with temporary_store(settings, clock) as memory:
            yield cls(memory, clock, episodes)

    async def turn(self, episode: Episode) -> Turn:
        """The bot's first turn in this ticket. Episodes must come in order, and may be skipped."""
        self._clock.now = episode.asked_at
        to_come, unfinished = self._to_come[episode.customer], self._unfinished[episode.customer]
        while (earlier := to_come.pop()) is not episode:
            unfinished[earlier.ticket.id] = earlier, None
        await self._catch_up(episode.customer, episode.asked_at)
        unfinished[episode.ticket.id] = episode, episode.opening
        return await self._begin(episode.customer, episode)

    async def turn_without_memory(self, episode: Episode) -> Turn:
        """The same question, from a customer of whom nothing is known."""
        self._clock.now = episode.asked_at
        return await self._begin(new_key(), episode)

    async def _catch_up(self, customer: str, moment: datetime) -> None:
        unfinished, changed = self._unfinished[customer], []
        for id, (episode, stored) in list(unfinished.items()):
            if (known := episode.before(moment)) != stored:
                changed.append(known)
                unfinished[id] = episode, known
            if _is_complete(known, episode.ticket):
                del unfinished[id]
        if not changed:
            return
        tickets = self.memory.for_customer(customer).tickets
        await tickets.store(changed)
        resolved = sorted((each.resolved_at, each.id) for each in changed if each.resolved_at)
        for _, id in resolved:
            await tickets.learn(id)

    async def _begin(self, customer: str, episode: Episode) -> Turn:
        id, tickets = episode.ticket.id, self.memory.for_customer(customer).tickets
        await tickets.store([episode.opening])
        # A recall would embed only so much, and find the rest by keyword.
        await tickets.index(for_staff=False)
        memory = self.memory.for_customer(customer, episode.ticket.audience.view)
        context = await memory.tickets.context(id)
        *earlier, question = context.messages
        return Turn(
            number=1,
            now=episode.asked_at,
            customer_id=customer,
            bot_user="casekeep",
            personal=False,
            memory=memory,
            context=replace(context, messages=(*earlier, replace(question, text=episode.request))),
            recall=await memory.recall(episode.request[:LONGEST_QUERY], ticket=id),
        )


def _is_complete(known: Ticket, whole: Ticket) -> bool:
    return known.resolved_at == whole.resolved_at and len(known.messages) == len(whole.messages)


@dataclass(frozen=True, slots=True)
class EarlierTicket:
    id: str
    subject: str
    created_at: datetime
    score: float
    had_fix: bool  # by then


@dataclass(frozen=True, slots=True)
class Replayed:
    customer: str
    id: str
    asked_at: datetime
    question: str
    repeat_of: tuple[EarlierTicket, ...]  # the strong matches, best first
    we_would_say: str | None  # None: nothing to quote, so it would have gone to a person
    agent_did: str | None
    seconds_to_agent_reply: float | None


@dataclass(frozen=True, slots=True)
class ReplayTotals:
    tickets: int
    repeats: Share  # of all tickets
    repeats_with_fix: Share  # of the repeats
    quoted: Share  # of all tickets: a past fix, or a procedure learned from past fixes
    agent_reply_when_quoted: Timing


async def answer_all(
    past: PastStore, episodes: Sequence[Episode], progress: Callable[[int], None]
) -> list[Replayed]:
    replayed = []
    for episode in episodes:
        replayed.append(await _answer(episode, await past.turn(episode)))
        progress(len(replayed))
    return replayed


def totals(replayed: Sequence[Replayed]) -> ReplayTotals:
    repeats = [each.repeat_of for each in replayed if each.repeat_of]
    quoted = [each for each in replayed if each.we_would_say]
    return ReplayTotals(
        tickets=len(replayed),
        repeats=Share(len(repeats), len(replayed)),
        repeats_with_fix=Share.among(any(m.had_fix for m in matches) for matches in repeats),
        quoted=Share(len(quoted), len(replayed)),
        agent_reply_when_quoted=Timing.among([each.seconds_to_agent_reply for each in quoted]),
    )


async def _answer(episode: Episode, turn: Turn) -> Replayed:
    outcome = await Quoter().respond(turn)
    return Replayed(
        customer=episode.customer,
        id=episode.ticket.id,
        asked_at=episode.asked_at,
        question=clip(episode.request, LONGEST_TEXT),
        repeat_of=tuple(
            EarlierTicket(hit.id, hit.subject, hit.created_at, round(hit.score, 3), bool(hit.fix))
            for hit in turn.recall.tickets
            if hit.strong
        ),
        we_would_say=outcome.text if isinstance(outcome, Reply) and turn.shown else None,
        agent_did=clip(episode.agent_did, LONGEST_TEXT) or None,
        seconds_to_agent_reply=episode.seconds_to_reply,
    )
