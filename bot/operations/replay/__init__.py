"""Plays a past history through memory, to see what the bot would have made of it."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bot.importing.read_results import Progress
from bot.importing.tickets.reading import ImportOptions
from bot.operations.replay.episodes import EpisodeSet, read_episodes
from bot.operations.replay.past_store import PastStore, Replayed, ReplayTotals, answer_all, totals
from bot.reports.figures import Spend
from bot.settings import Settings
from memory import Intent

if TYPE_CHECKING:
    from bot.operations.replay.comparison import Attempt, Comparison

CAVEAT = "Repeats are Casekeep's own strong matches, not checked labels. Read some to judge them."
_KEYWORD_ONLY = (
    "The embedding model could not be loaded, so tickets were matched by keyword only. "
    "See `casekeep doctor`."
)


@dataclass(frozen=True, slots=True)
class Sample:
    size: int
    seed: int


@dataclass(frozen=True, slots=True)
class AttemptTotals:
    """All the attempts with memory, or all those without."""

    outcomes: dict[str, int]
    spend: Spend


@dataclass(frozen=True, slots=True)
class Replay:
    history: EpisodeSet
    replayed: Sequence[Replayed]  # oldest first
    comparisons: Sequence["Comparison"] = ()

    @property
    def by_customer(self) -> dict[str, ReplayTotals]:
        """Busiest first."""
        groups = defaultdict(list)
        for each in self.replayed:
            groups[each.customer].append(each)
        return {id: totals(groups[id]) for id in sorted(groups, key=lambda id: -len(groups[id]))}

    @property
    def sides(self) -> dict[str, AttemptTotals]:
        return {
            "with_memory": _attempt_totals([each.with_memory for each in self.comparisons]),
            "without_memory": _attempt_totals([each.without_memory for each in self.comparisons]),
        }

    def as_json(self) -> dict[str, Any]:
        sides = {name: asdict(side) for name, side in self.sides.items()}
        compared = sides | {"sample": [asdict(each) for each in self.comparisons]}
        return asdict(totals(self.replayed)) | {
            "customers": {id: asdict(summary) for id, summary in self.by_customer.items()},
            "skipped": self.history.skipped,
            "notes": [CAVEAT, *self.history.notes],
            "replayed": [asdict(each) for each in self.replayed],
            "claude": compared if self.comparisons else None,
        }


async def run_replay(
    settings: Settings,
    path: Path,
    options: ImportOptions,
    progress: Progress,
    *,
    only: Collection[str] = (),
    sample: Sample | None = None,
) -> Replay:
    """With a `sample`, Claude answers that many of the questions too."""
    options = replace(options, burst_seconds=settings.casekeep_burst_seconds)
    history = await asyncio.to_thread(
        read_episodes, path, options, only, lambda count: progress("Reading", count, None)
    )
    await _skip_small_talk(settings, history)
    episodes = history.episodes
    if not episodes:
        return Replay(history, ())
    progress("Reading", len(episodes), len(episodes))
    async with AsyncExitStack() as stack:
        if sample:
            from bot.operations.replay.comparison import Comparer, choose  # slow to import

            comparer = await stack.enter_async_context(Comparer.open(settings, episodes))
        async with PastStore.open(settings, episodes) as past:
            if not await past.memory.warm_up():
                history.notes.append(_KEYWORD_ONLY)
            replayed = await answer_all(
                past, episodes, lambda n: progress("Replaying", n, len(episodes))
            )
        if not sample:
            return Replay(history, replayed)
        chosen = choose(replayed, sample.size, sample.seed)
        comparisons = await comparer.compare(
            replayed, chosen, lambda done: progress("Asking Claude", done, len(chosen))
        )
        return Replay(history, replayed, comparisons)


async def _skip_small_talk(settings: Settings, history: EpisodeSet) -> None:
    """Leaves out the tickets that nobody answered because they asked nothing."""
    unanswered = [episode for episode in history.episodes if not episode.agent_did]
    async with PastStore.open(settings, ()) as empty:
        intents = await empty.memory.classify([episode.request for episode in unanswered])
    idle = {id(e) for e, intent in zip(unanswered, intents, strict=True) if intent is Intent.THANKS}
    history.episodes = [episode for episode in history.episodes if id(episode) not in idle]
    history.skipped += Counter(small_talk=len(idle))


def _attempt_totals(attempts: Sequence["Attempt"]) -> AttemptTotals:
    outcomes = Counter(attempt.outcome for attempt in attempts)
    return AttemptTotals(
        {kind: outcomes[kind] for kind in ("answered", "handed_off", "silent", "failed")},
        sum((attempt.spend for attempt in attempts), Spend()),
    )
