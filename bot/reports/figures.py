"""The measures of any set of tickets, each with its denominator. Pure."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from statistics import median
from typing import Self

from bot.reports.records import Request, Spend
from bot.reports.stories import Outcome, Story
from bot.store.answers import Grounding


@dataclass(frozen=True, slots=True)
class Share:
    count: int
    of: int

    @classmethod
    def among(cls, verdicts: Iterable[bool]) -> Self:
        counts = Counter(verdicts)
        return cls(counts[True], counts.total())


@dataclass(frozen=True, slots=True)
class Timing:
    """Of `of` tickets, `count` got that far. The times are theirs alone."""

    count: int
    of: int
    median_seconds: float | None
    p90_seconds: float | None

    @classmethod
    def among(cls, seconds: Sequence[float | None]) -> Self:
        known = sorted(each for each in seconds if each is not None)
        if not known:
            return cls(0, len(seconds), None, None)
        return cls(len(known), len(seconds), median(known), known[ceil(len(known) * 9 / 10) - 1])


@dataclass(frozen=True, slots=True)
class Timings:
    """A ticket in which the bot had no turn is only in `all`, since nothing was recalled for it."""

    all: Timing
    with_strong_recall: Timing
    without_strong_recall: Timing

    @classmethod
    def among(cls, timed: Sequence[tuple[Story, float | None]]) -> Self:
        weak = (Grounding.SOURCED, Grounding.NONE)
        return cls(
            Timing.among([seconds for _, seconds in timed]),
            Timing.among([seconds for s, seconds in timed if s.grounding is Grounding.STRONG]),
            Timing.among([seconds for s, seconds in timed if s.grounding in weak]),
        )


@dataclass(frozen=True, slots=True)
class Figures:
    tickets: int
    outcomes: Mapping[Outcome, Share]
    waiting_for_us: Share  # of the tickets that are not closed
    assumed_after_staff: Share  # of the assumed
    handed_off: Share
    ever_reopened: Share  # of those that were ever closed
    first_answer: Timings
    resolution: Timings
    rated: Share
    helpful: Share  # of the rated
    drafts_sent_unedited: Share  # of the drafts that were dealt with or went stale
    drafts: Mapping[str, int]
    strong_recall: Share  # of the tickets in which the bot had a turn
    no_source: Share  # likewise
    cache_hits: Share  # of prompt tokens
    spend: Spend

    @property
    def is_blank(self) -> bool:
        return not (self.tickets or self.spend.calls)


def measure(requests: Sequence[Request], spend: Spend) -> Figures:
    stories = [request.story for request in requests]
    outcomes = Counter(story.outcome for story in stories)
    unclosed = [r for r in requests if r.story.outcome in (Outcome.WAITING, Outcome.REOPENED)]
    assumed = [story for story in stories if story.outcome is Outcome.ASSUMED]
    groundings = [story.grounding for story in stories if story.grounding]
    drafts = Counter(fate for story in stories for fate in story.drafts.elements())
    return Figures(
        tickets=len(stories),
        outcomes={outcome: Share(outcomes[outcome], len(stories)) for outcome in Outcome},
        waiting_for_us=Share.among(request.waits_for_us for request in unclosed),
        assumed_after_staff=Share.among(story.staff_answered for story in assumed),
        handed_off=Share.among(story.handed_off for story in stories),
        ever_reopened=Share.among(story.came_back for story in stories if story.was_closed),
        first_answer=Timings.among([(story, story.seconds_to_answer) for story in stories]),
        resolution=Timings.among([(story, story.seconds_to_solve) for story in stories]),
        rated=Share.among(story.helpful is not None for story in stories),
        helpful=Share.among(story.helpful for story in stories if story.helpful is not None),
        drafts_sent_unedited=Share(drafts["sent"], drafts.total()),
        drafts={fate: drafts[fate] for fate in ("sent", "edited", "discarded", "stale")},
        strong_recall=Share.among(each is Grounding.STRONG for each in groundings),
        no_source=Share.among(each is Grounding.NONE for each in groundings),
        cache_hits=Share(spend.cache_read_tokens, spend.prompt_tokens),
        spend=spend,
    )
