"""What became of each ticket, and the measures of a set of them, with their denominators. Pure."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from enum import StrEnum
from math import ceil
from statistics import median
from typing import Self

from bot.agent.turn import Grounding
from bot.conversation.events import NOTHING_ASKED, Milestone
from memory import Closure

WEEK = timedelta(weeks=1)


class ReportOutcome(StrEnum):
    """Each ticket has exactly one. Only the first two are successes."""

    CONFIRMED = "confirmed"
    SOLVED_BY_STAFF = "solved_by_staff"
    ASSUMED = "assumed"
    WITHDRAWN = "withdrawn"
    REOPENED = "reopened"
    WAITING = "waiting"


@dataclass(frozen=True, slots=True)
class MilestoneRow:
    kind: Milestone
    at: datetime
    detail: str = ""


@dataclass(frozen=True, slots=True)
class TicketResult:
    asked_at: datetime
    outcome: ReportOutcome
    staff_answered: bool
    handed_off: bool
    was_closed: bool  # at some time, whatever it is now
    came_back: bool
    grounding: Grounding | None  # the best of any turn; None if the bot never had one
    seconds_to_answer: float | None
    seconds_to_solve: float | None
    helpful: bool | None
    drafts: Counter[str]


def ticket_result(
    events: Sequence[MilestoneRow], *, engineer_spoke: bool = False
) -> TicketResult | None:
    """`events` are in order. None if nobody asked anything.

    `engineer_spoke` covers replies that leave no milestone: those from before the bot was called,
    and those that mention it.
    """
    asked = _first_request(events)
    if asked is None:
        return None

    def of(*kinds: Milestone) -> list[MilestoneRow]:
        return [each for each in events if each.kind in kinds]

    def since_asked(event: MilestoneRow) -> float:
        return (event.at - asked.at).total_seconds()

    drafts = Counter(each.detail for each in of(Milestone.DRAFT))
    # A draft that an engineer chose to send is that engineer's answer.
    sent = drafts["sent"] + drafts["edited"]
    staff_answered = bool(engineer_spoke or sent or of(Milestone.STAFF_REPLIED))
    turns = of(Milestone.ANSWERED, Milestone.HANDED_OFF)
    bot_answered_last = bool(turns) and turns[-1].kind is Milestone.ANSWERED
    endings = of(Milestone.RESOLVED, Milestone.REOPENED)
    outcome = _outcome(endings, staff_answered, bot_answered_last)
    solved = outcome in (ReportOutcome.CONFIRMED, ReportOutcome.SOLVED_BY_STAFF)
    replies = [e for e in of(Milestone.ANSWERED, Milestone.STAFF_REPLIED) if e.at >= asked.at]
    groundings = {each.detail for each in of(Milestone.COMPOSED)}
    ratings = of(Milestone.RATED)
    return TicketResult(
        asked_at=asked.at,
        outcome=outcome,
        staff_answered=staff_answered,
        handed_off=bool(of(Milestone.HANDED_OFF)),
        was_closed=bool(endings),
        came_back=bool(of(Milestone.REOPENED)),
        grounding=next((best for best in Grounding if best in groundings), None),
        seconds_to_answer=since_asked(replies[0]) if replies else None,
        seconds_to_solve=max(since_asked(endings[-1]), 0) if solved else None,
        helpful=ratings[-1].detail == "up" if ratings else None,
        drafts=drafts,
    )


def _first_request(events: Sequence[MilestoneRow]) -> MilestoneRow | None:
    """The start of the first wait, unless the responder found that it was only small talk."""
    asked = None
    for event in events:
        if event.kind is Milestone.ASKED:
            asked = asked or event
        elif event.detail == NOTHING_ASKED:
            asked = None
        elif asked and event.kind is not Milestone.COMPOSED:
            break
    return asked


def _outcome(
    endings: Sequence[MilestoneRow], staff_answered: bool, bot_answered_last: bool
) -> ReportOutcome:
    if not endings:
        return ReportOutcome.WAITING
    if endings[-1].kind is Milestone.REOPENED:
        return ReportOutcome.REOPENED
    if endings[-1].detail == Closure.ASSUMED:  # an engineer's reply may not have solved it
        return ReportOutcome.ASSUMED
    if staff_answered or endings[-1].detail == Closure.STAFF:
        return ReportOutcome.SOLVED_BY_STAFF
    return ReportOutcome.CONFIRMED if bot_answered_last else ReportOutcome.WITHDRAWN


def last_monday(now: datetime) -> datetime:
    """The midnight that began this week, in the zone of `now`."""
    return datetime.combine(now.date() - timedelta(now.weekday()), time(), now.tzinfo)


@dataclass(frozen=True, slots=True)
class ReportPeriod:
    """Whole weeks from a Monday in UTC, the last of which is still running."""

    start: datetime
    end: datetime

    @classmethod
    def last(cls, weeks: int, now: datetime) -> Self:
        return cls(last_monday(now.astimezone(UTC)) - (weeks - 1) * WEEK, now)

    @property
    def mondays(self) -> list[datetime]:
        return [self.start + week * WEEK for week in range(self.week_of(self.end) + 1)]

    def week_of(self, moment: datetime) -> int:
        # Another replica's clock may be a little ahead of ours.
        return (min(moment, self.end) - self.start) // WEEK


@dataclass(frozen=True, slots=True)
class ReportAccount:
    id: str | None  # None stands for all the people who asked on their own behalf
    name: str


INDIVIDUALS = ReportAccount(None, "Individuals")


@dataclass(frozen=True, slots=True)
class Topic:
    """A ticket, as far as a report may quote it."""

    ticket: str
    customer: str  # a name
    subject: str
    at: datetime
    url: str | None
    private: bool  # from a DM or a private channel


@dataclass(frozen=True, slots=True)
class AskedTicket:
    """A ticket in which someone asked us something."""

    account: ReportAccount
    topic: Topic
    result: TicketResult
    waits_for_us: bool
    kind: str | None = None
    rated_answer: str = ""  # our last reply before its last thumbs-down
    key: str = ""


@dataclass(frozen=True, slots=True)
class Spend:
    calls: int = 0
    input_tokens: int = 0  # apart from those read from the cache or written to it
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    dollars: float = 0
    unpriced_calls: int = 0  # to models whose price is not known; they add nothing to `dollars`

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(*(getattr(self, name) + getattr(other, name) for name in self.__slots__))


@dataclass(frozen=True, slots=True)
class Charge:
    week: int
    account: ReportAccount | None  # None for calls that belong to no ticket, as an import's do
    spend: Spend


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
    """The times of the `count` tickets, out of `of`, that were answered or solved."""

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
    def among(cls, timed: Sequence[tuple[TicketResult, float | None]]) -> Self:
        weak = (Grounding.SOURCED, Grounding.NONE)
        return cls(
            Timing.among([seconds for _, seconds in timed]),
            Timing.among([seconds for s, seconds in timed if s.grounding is Grounding.STRONG]),
            Timing.among([seconds for s, seconds in timed if s.grounding in weak]),
        )


@dataclass(frozen=True, slots=True)
class Figures:
    tickets: int
    outcomes: Mapping[ReportOutcome, Share]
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


def measure(requests: Sequence[AskedTicket], spend: Spend) -> Figures:
    results = [request.result for request in requests]
    outcomes = Counter(result.outcome for result in results)
    unclosed = [
        r for r in requests if r.result.outcome in (ReportOutcome.WAITING, ReportOutcome.REOPENED)
    ]
    assumed = [result for result in results if result.outcome is ReportOutcome.ASSUMED]
    groundings = [result.grounding for result in results if result.grounding]
    drafts = Counter(fate for result in results for fate in result.drafts.elements())
    return Figures(
        tickets=len(results),
        outcomes={outcome: Share(outcomes[outcome], len(results)) for outcome in ReportOutcome},
        waiting_for_us=Share.among(request.waits_for_us for request in unclosed),
        assumed_after_staff=Share.among(result.staff_answered for result in assumed),
        handed_off=Share.among(result.handed_off for result in results),
        ever_reopened=Share.among(result.came_back for result in results if result.was_closed),
        first_answer=Timings.among([(result, result.seconds_to_answer) for result in results]),
        resolution=Timings.among([(result, result.seconds_to_solve) for result in results]),
        rated=Share.among(result.helpful is not None for result in results),
        helpful=Share.among(result.helpful for result in results if result.helpful is not None),
        drafts_sent_unedited=Share(drafts["sent"], drafts.total()),
        drafts={fate: drafts[fate] for fate in ("sent", "edited", "discarded", "stale")},
        strong_recall=Share.among(each is Grounding.STRONG for each in groundings),
        no_source=Share.among(each is Grounding.NONE for each in groundings),
        cache_hits=Share(spend.cache_read_tokens, spend.prompt_tokens),
        spend=spend,
    )
