"""A customer's page: what is counted from their tickets, and the notes that are written on them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from memory.records import Customer, TicketOutcome
from memory.records.issues import Issue
from memory.records.lessons import Fact, Promise
from memory.records.results import TicketHit
from memory.text import counted, day
from memory.text.words import one_line
from memory.visibility import Audience

_MOST_FACTS = 12
_MOST_OWED = 5


class NoteKind(StrEnum):
    BACKGROUND = "background"
    PROBLEM = "problem"  # one that recurs
    PATTERN = "pattern"
    PREFERENCE = "preference"
    ALIKE = "alike"  # tickets that resemble each other, which no model has judged
    ALIAS = "alias"  # names for one entity, one on each line. It is not shown on the page


@dataclass(frozen=True, slots=True)
class Note:
    key: str
    kind: NoteKind
    text: str
    at: datetime
    audience: Audience
    tickets: tuple[str, ...]  # ids of those that show it


class Line(NamedTuple):
    text: str
    url: str | None = None


@dataclass(frozen=True, slots=True)
class Account:
    """A customer's page, as one view sees it."""

    customer: Customer
    kinds: Mapping[str, int]  # tickets of each, most first
    outcomes: Mapping[str, int]
    topics: Mapping[str, int]  # the words that most of their newest subjects have
    first_at: datetime | None
    recent: Sequence[TicketHit]  # newest first
    still_open: Sequence[TicketHit]  # the newest few that are older than those
    first_reply: timedelta | None  # the median over their newest tickets
    facts: Sequence[Fact]  # constraints first, and then the newest
    promises: Sequence[Promise]
    issues: Sequence[Issue]  # for staff alone
    notes: Sequence[Note]
    ratings: Mapping[str, int] = field(default_factory=dict)  # "up" and "down"; the bot adds them

    @property
    def total(self) -> int:
        return sum(self.outcomes.values())

    @property
    def open(self) -> int:
        return self.outcomes.get(TicketOutcome.OPEN, 0)

    @property
    def sections(self) -> dict[str, list[Line]]:
        """The page on one screen, by heading. A section with nothing in it is left out."""
        issues = [Line(f"{each.id}, {each.kind}: {each.title}", each.url) for each in self.issues]
        promises = [Line(one_line(each.sentence, 160), each.url) for each in self.promises]
        facts = [Line(each.label, each.url) for each in self.facts]
        sections = {
            "In numbers": [Line(each) for each in self._numbers()],
            "Worth knowing": [Line(f"{e.text} [{', '.join(e.tickets[:5])}]") for e in self.notes],
            "Issues that they wait for": _first(issues, _MOST_OWED),
            "Open promises": _first(promises, _MOST_OWED),
            "Last tickets": [_ticket(each) for each in self.recent],
            "Older open tickets": [_ticket(each) for each in self.still_open],
            "Facts": _first(facts, _MOST_FACTS),
        }
        return {heading: lines for heading, lines in sections.items() if lines}

    @property
    def text(self) -> str:
        parts = (
            "\n".join([heading, *(f"- {each.text}" for each in lines)])
            for heading, lines in self.sections.items()
        )
        return "\n\n".join([self.customer.name, *parts])

    def _numbers(self) -> Iterator[str]:
        if not (self.first_at and self.recent):
            yield "No tickets yet."
            return
        span = f"from {day(self.first_at)} to {day(self.recent[0].created_at)}"
        outcomes = {_OUTCOMES[name]: count for name, count in self.outcomes.items()}
        yield f"{counted(self.total, 'ticket')}, {span}: {_tally(outcomes)}"
        if self.kinds:
            yield f"Kinds: {_tally(self.kinds)}"
        if self.topics:
            topics = (f"{word} ({count})" for word, count in self.topics.items())
            yield f"Often in their subjects: {', '.join(topics)}"
        if self.first_reply is not None:
            minutes = self.first_reply // timedelta(minutes=1)
            wait = f"{minutes} min" if minutes < 120 else f"{minutes // 60} h"
            yield f"Median wait for a first reply: {wait}"
        if self.ratings:
            yield f"Ratings: {_tally(self.ratings)}"


_OUTCOMES: dict[str, str] = {
    TicketOutcome.OPEN: "open",
    TicketOutcome.SOLVED: "solved",
    TicketOutcome.UNSOLVED: "closed unsolved",
    TicketOutcome.UNKNOWN: "closed",
}


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _first(lines: Sequence[Line], most: int) -> list[Line]:
    rest = [Line(f"…and {len(lines) - most} more")] if len(lines) > most else []
    return [*lines[:most], *rest]


def _ticket(hit: TicketHit) -> Line:
    head = (
        f"{hit.id}, {day(hit.created_at)}, {_OUTCOMES[hit.outcome]}: {one_line(hit.subject, 100)}"
    )
    ending = one_line(replace(hit, ending=hit.ending[-1:]).conclusion, 240)
    return Line(f"{head} \u2014 {ending}" if ending else head, hit.url)
