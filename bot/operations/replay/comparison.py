"""Has Claude answer a sample of past questions twice: with the customer's memory, and without."""

import asyncio
import random
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Literal, Self

from bot.agent.claude import Claude, ModelError
from bot.agent.loop import Agent
from bot.agent.mcp.servers import McpServers
from bot.agent.turn import HandOff, Reply, Turn
from bot.importing.tickets.pipeline import with_retries
from bot.operations.replay.episodes import Episode
from bot.operations.replay.past_store import PastStore, Replayed
from bot.reports.figures import Spend
from bot.reports.report import spent_on
from bot.settings import Settings
from bot.slack.files import Files
from bot.store import spending
from memory import InvalidInputError
from prompts.answering import system_prompt

Kind = Literal["answered", "handed_off", "silent", "failed"]


@dataclass(frozen=True, slots=True)
class Attempt:
    outcome: Kind
    text: str  # the answer, the note for staff, or the cause
    spend: Spend


@dataclass(frozen=True, slots=True)
class Comparison:
    ticket: Replayed
    with_memory: Attempt
    without_memory: Attempt


def choose(replayed: Sequence[Replayed], size: int, seed: int) -> list[int]:
    """The positions of a sample. Half are repeats, to show help, and the rest show any harm."""
    shuffled = random.Random(seed).sample(range(len(replayed)), len(replayed))
    repeats = [place for place in shuffled if replayed[place].repeat_of]
    others = [place for place in shuffled if not replayed[place].repeat_of]
    repeats = repeats[: max((size + 1) // 2, size - len(others))]
    return sorted(repeats + others[: size - len(repeats)])


class Comparer:
    """Uses a store of its own, so that Claude's notes do not change the replay's other counts."""

    def __init__(self, past: PastStore, episodes: Sequence[Episode], agent: Agent) -> None:
        self._past = past
        self._episodes = episodes
        self._agent = agent

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings, episodes: Sequence[Episode]) -> AsyncIterator[Self]:
        """Checks the key first, so that a wrong one is reported before the slow replay."""
        if settings.quoting:
            raise InvalidInputError("CASEKEEP_MODEL is none. Set it to a Claude model.")
        system = await asyncio.to_thread(lambda: system_prompt(settings.read_instructions(), ""))
        async with (
            PastStore.open(settings, episodes) as past,
            Claude.open(settings, past.memory) as claude,
            McpServers.open(None) as no_servers,
            Files.none() as no_files,
        ):
            if problems := await claude.check():
                raise InvalidInputError(" ".join(problems))
            yield cls(past, episodes, Agent(claude, no_servers, no_files, system, notebook=False))

    async def compare(
        self, replayed: Sequence[Replayed], chosen: Sequence[int], progress: Callable[[int], None]
    ) -> list[Comparison]:
        comparisons: list[Comparison] = []
        for place in chosen:
            episode = self._episodes[place]
            on, off = await self._past.turn(episode), await self._past.turn_without_memory(episode)
            # They take turns to go first, since the second reads what the first paid to cache.
            if len(comparisons) % 2:
                without, with_memory = await self._attempt(off), await self._attempt(on)
            else:
                with_memory, without = await self._attempt(on), await self._attempt(off)
            comparisons.append(Comparison(replayed[place], with_memory, without))
            progress(len(comparisons))
        return comparisons

    async def _attempt(self, turn: Turn) -> Attempt:
        outcome, text = await self._respond(turn)
        await spending.record_alone(self._past.memory, turn.usage, turn.context.ticket.key)
        return Attempt(outcome, text, await spent_on(self._past.memory, turn.context.ticket.key))

    async def _respond(self, turn: Turn) -> tuple[Kind, str]:
        try:
            outcome = await with_retries(lambda: self._agent.respond(turn))
        except ModelError as error:
            return "failed", str(error)
        if isinstance(outcome, Reply):
            return "answered", outcome.text
        return ("handed_off", outcome.note) if isinstance(outcome, HandOff) else ("silent", "")
