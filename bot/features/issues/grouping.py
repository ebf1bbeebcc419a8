"""The rules for which reports look like one outage. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import combinations
from statistics import fmean

from memory import MemoryManager

WINDOW = timedelta(minutes=30)
# These are on the scale of `MemoryManager.likeness`, and were chosen with benchmarks/incidents.py.
# The more customers there are, the less their reports need to resemble each other, on average.
BARS = {3: 0.68, 4: 0.62, 5: 0.58}
JOIN_BAR = 0.6
_SPREAD = 0.15  # how far below the bar any two reports of a group may be
FEWEST_CUSTOMERS = min(BARS)
MOST_EXAMPLES = 5

Likeness = Mapping[tuple[str, str], float]  # by the two texts


@dataclass(frozen=True, slots=True)
class FaultReport:
    ticket_key: str
    customer_id: str
    text: str
    at: datetime


def joined_by(
    text: str, examples: Mapping[str, Sequence[str]], likeness: Likeness, bar: float = JOIN_BAR
) -> str | None:
    """The key of the outage that a report looks like, judged by its two likest examples."""

    def fit(key: str) -> float:
        best = sorted((likeness[text, each] for each in examples[key]), reverse=True)[:2]
        return fmean(best) if best else 0

    closest = max(examples, key=fit, default=None)
    return closest if closest and fit(closest) >= bar else None


def first_group(
    reports: Sequence[FaultReport], likeness: Likeness, bars: Mapping[int, float] = BARS
) -> list[FaultReport]:
    """Reports of different customers that are alike enough for their number, or none."""
    floor = min(bars.values()) - _SPREAD
    for seed in reports:
        group, near = [seed], list(reports)
        while len(group) < max(bars):
            last = group[-1]
            near = [
                each
                for each in near
                if each.customer_id != last.customer_id and likeness[each.text, last.text] >= floor
            ]
            if not near:
                break
            group.append(max(near, key=lambda r: sum(likeness[r.text, g.text] for g in group)))
            scores = [likeness[a.text, b.text] for a, b in combinations(group, 2)]
            bar = bars.get(len(group))
            if bar and fmean(scores) >= bar and min(scores) >= bar - _SPREAD:
                return group
    return []


async def likeness_of(
    memory: MemoryManager, texts: Sequence[str], others: Sequence[str]
) -> Likeness:
    rows = await memory.likeness(texts, others)
    return {
        (text, other): score
        for text, row in zip(texts, rows, strict=True)
        for other, score in zip(others, row, strict=True)
    }
