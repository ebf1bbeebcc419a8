"""The rules for which reports look like one outage, tuned with benchmarks/incidents.py."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import combinations
from math import log
from typing import Self

import numpy as np
from numpy.typing import NDArray

from memory import MemoryManager

WINDOW = timedelta(minutes=30)
FEWEST_CUSTOMERS = 3
MOST_EXAMPLES = 5

# A trio of this strength brings a card. One that is only doubtful is left to the model.
SURE = 0.44
DOUBTFUL = 0.26
# These are on the scale of `MemoryManager.likeness`. A group is better evidence than one report.
JOIN_BAR = 0.55
GROUP_JOIN_BAR = 0.5

# "Is it down?" and "502" share neither words nor topic, but each resembles one of these.
_UNAVAILABLE = (
    "Is the service down?",
    "We get a server error: 500, 502 bad gateway, 503 service unavailable or 504 gateway timeout",
)
_SAYS_UNAVAILABLE = 0.45
_BOTH_UNAVAILABLE = 0.6  # the least likeness of two reports that say so
# A report that resembles one of these sounds alarming. They name no feature, so any product fits.
SYMPTOMS = (
    *_UNAVAILABLE,
    "It has stopped working for all of us since this morning",
    "It fails with an error every time we try",
    "It is stuck and never finishes",
    "Nothing loads, and it is very slow",
    "Is something broken on your side right now?",
)
_MOST_ALARM = 0.35  # so that alarm alone groups nothing

_WEAKEST_WEIGHT = 0.3  # of a trio's least alike pair, so that two reports cannot carry a third
_USUAL_WEIGHT = 2.0
_CROWD_WEIGHT = 0.06  # the more tickets there are, the more trios are alike by chance
_USUAL, _USUAL_COUNT = 0.15, 4  # a quiet half hour is padded with tickets that are this alike
_SAME_FAULT = 0.75  # likeness and alarm together

_NEAREST = 5  # reports that are tried with a new one
_MOST_ASKED = 24  # reports in one request to the model

Scores = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class FaultReport:
    ticket_key: str
    customer_id: str
    text: str


@dataclass(frozen=True, slots=True)
class Trio:
    """A new report, and the two of other customers that are likeliest to share its fault."""

    reports: tuple[FaultReport, ...]
    strength: float
    nearest: tuple[FaultReport, ...]  # the new report, and all that were tried with it


class Likeness:
    """How alike some texts are, and how alarming each one sounds."""

    def __init__(self, texts: Sequence[str], scores: Scores) -> None:
        """`scores` has a row for each text, and a column for each text and then each symptom."""
        self._places = {text: place for place, text in enumerate(texts)}
        self._pairs, symptoms = np.hsplit(scores.copy(), [len(texts)])
        self._alarm = symptoms.max(axis=1).clip(max=_MOST_ALARM)
        is_down = symptoms[:, : len(_UNAVAILABLE)].max(axis=1) >= _SAYS_UNAVAILABLE
        both = np.ix_(is_down, is_down)
        self._pairs[both] = self._pairs[both].clip(min=_BOTH_UNAVAILABLE)

    @classmethod
    async def of(cls, memory: MemoryManager, texts: Sequence[str]) -> Self:
        return cls(texts, np.array(await memory.likeness(texts, [*texts, *SYMPTOMS])))

    def between(self, texts: Iterable[str], others: Iterable[str]) -> Scores:
        return self._pairs[np.ix_(self._find(texts), self._find(others))]

    def alarm(self, texts: Iterable[str]) -> Scores:
        alarm: Scores = self._alarm[self._find(texts)]
        return alarm

    def _find(self, texts: Iterable[str]) -> list[int]:
        return [self._places[text] for text in texts]


def has_enough_customers(reports: Iterable[FaultReport]) -> bool:
    return len({each.customer_id for each in reports}) >= FEWEST_CUSTOMERS


def joined_by(
    texts: Sequence[str], examples: Mapping[str, Sequence[str]], likeness: Likeness
) -> str | None:
    """The key of the outage that these reports look like, each by its two likest examples."""
    fits = {
        key: np.sort(likeness.between(texts, known))[:, -2:].mean()
        for key, known in examples.items()
        if known
    }
    closest = max(fits, key=fits.__getitem__, default=None)
    bar = JOIN_BAR if len(texts) == 1 else GROUP_JOIN_BAR
    return closest if closest and fits[closest] >= bar else None


def trios(
    reports: Sequence[FaultReport], new: Collection[FaultReport], likeness: Likeness
) -> list[Trio]:
    """The best trio of each new report, strongest first.

    A trio is strong if its reports are alike, sound alarming, and are unlike the other tickets.
    """
    if not has_enough_customers(reports):
        return []
    texts = [each.text for each in reports]
    pairs, alarm = likeness.between(texts, texts), likeness.alarm(texts)
    crowd = _CROWD_WEIGHT * log(len(reports) / FEWEST_CUSTOMERS)
    salience = alarm - _USUAL_WEIGHT * _usual_likeness(pairs, alarm) - crowd
    found = [
        _best_trio(place, reports, pairs, salience)
        for place, report in enumerate(reports)
        if report in new
    ]
    return sorted(found, key=lambda each: -each.strength)


def in_doubt(found: Iterable[Trio], free: Collection[FaultReport]) -> list[FaultReport]:
    """The reports to ask the model about. `free` are those that are on no card."""
    doubtful = [
        trio
        for trio in found
        if DOUBTFUL <= trio.strength < SURE and all(each in free for each in trio.reports)
    ]
    asked = dict.fromkeys(each for trio in doubtful for each in trio.nearest if each in free)
    return [*asked][:_MOST_ASKED]


def _usual_likeness(pairs: Scores, alarm: Scores) -> Scores:
    """How alike each report is to the other tickets of the moment, as with a product's jargon.

    Itself and its two likest do not count. Nor does any that seems to report the same fault, or a
    flood of reports would hide its own outage.
    """
    is_other = pairs < np.sort(pairs)[:, [-FEWEST_CUSTOMERS]]
    is_other &= pairs + np.add.outer(alarm, alarm) / 2 < _SAME_FAULT
    total = pairs.sum(axis=1, where=is_other) + _USUAL * _USUAL_COUNT
    usual: Scores = total / (is_other.sum(axis=1) + _USUAL_COUNT)
    return usual


def _best_trio(new: int, reports: Sequence[FaultReport], pairs: Scores, salience: Scores) -> Trio:
    by_customer = {reports[new].customer_id: new}
    for place in np.argsort(-pairs[new], kind="stable").tolist():
        by_customer.setdefault(reports[place].customer_id, place)
        if len(by_customer) > _NEAREST:
            break
    nearest = [*by_customer.values()]
    places = np.array([(new, *others) for others in combinations(nearest[1:], 2)])
    sides = pairs[places, np.roll(places, 1, axis=1)]
    alike = _WEAKEST_WEIGHT * sides.min(axis=1) + (1 - _WEAKEST_WEIGHT) * sides.mean(axis=1)
    strengths = alike + salience[places].mean(axis=1)
    return Trio(
        tuple(reports[place] for place in places[strengths.argmax()]),
        float(strengths.max()),
        tuple(reports[place] for place in nearest),
    )
