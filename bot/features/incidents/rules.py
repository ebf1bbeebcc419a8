"""An incident, and the rules for which reports belong to one. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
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


class IncidentState(StrEnum):
    SUSPECTED = "suspected"  # only staff know of it
    DECLARED = "declared"
    RESOLVED = "resolved"
    DISMISSED = "dismissed"

    @property
    def is_open(self) -> bool:
        return self in (IncidentState.SUSPECTED, IncidentState.DECLARED)


@dataclass(frozen=True, slots=True)
class FaultReport:
    """A ticket, as far as incidents are concerned."""

    ticket_key: str
    customer_id: str
    text: str
    at: datetime
    customer_name: str = ""
    url: str | None = None
    resolved: bool = False
    is_private: bool = False  # its text is compared, but never shown


@dataclass(frozen=True, slots=True)
class Incident:
    key: str
    state: IncidentState
    opened_at: datetime
    wording: str = ""  # what staff wrote for customers when they declared it
    last_update: str = ""
    changed_by: str | None = None  # who declared, resolved or dismissed it
    drawn: str = ""  # a digest of what the card was last asked to show
    reports: tuple[FaultReport, ...] = ()  # oldest first

    @property
    def customers(self) -> set[str]:
        return {report.customer_id for report in self.reports}

    @property
    def unresolved(self) -> list[FaultReport]:
        return [report for report in self.reports if not report.resolved]

    @property
    def notice(self) -> str:
        """What a customer who reports it is told."""
        return "\n\n".join(filter(None, dict.fromkeys([self.wording, self.last_update])))

    @property
    def examples(self) -> list[str]:
        """What a new report is compared with. Only the first few, so that it cannot drift."""
        return [report.text for report in self.reports[:MOST_EXAMPLES]]


def joined_by(
    text: str, incidents: Sequence[Incident], likeness: Likeness, bar: float = JOIN_BAR
) -> Incident | None:
    """The incident that a report belongs to. It is judged by the two reports most like it."""

    def fit(incident: Incident) -> float:
        best = sorted((likeness[text, each] for each in incident.examples), reverse=True)[:2]
        return fmean(best) if best else 0

    closest = max(incidents, key=fit, default=None)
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
