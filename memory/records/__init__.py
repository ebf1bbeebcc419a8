"""Customers and their tickets, as memory holds them.

An `id` is the name that people use, unique within a customer. A `key` is ours: opaque, unique in
the store, and never reused once its customer is erased.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum
from typing import Self

from memory.visibility import Audience, Circle, StaffAccess

Clock = Callable[[], datetime]


def utc_now() -> datetime:
    return datetime.now(UTC)


def in_utc(moment: datetime) -> datetime:
    """A time without a zone is read as UTC, never as the machine's own."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


class EntityKind(StrEnum):
    PERSON = "person"
    SYSTEM = "system"
    HOST = "host"
    VERSION = "version"
    PROJECT = "project"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class StatedEntity:
    """An entity as one ticket's summary gives it."""

    name: str
    kind: EntityKind
    aliases: tuple[str, ...]
    message_id: str
    quote: str


@dataclass(frozen=True, slots=True)
class StatedTie:
    """A tie as one ticket's summary gives it, such as "checkout", "runs on", "db-3"."""

    source: str
    relation: str
    target: str
    message_id: str
    quote: str


class Role(StrEnum):
    CUSTOMER = "customer"
    AGENT = "agent"
    BOT = "bot"


class Closure(StrEnum):
    """How we know that a ticket is over."""

    CONFIRMED = "confirmed"  # the customer said so
    STAFF = "staff"  # staff said so
    ASSUMED = "assumed"  # it went quiet
    IMPORTED = "imported"  # it came from another system


class TicketOutcome(StrEnum):
    SOLVED = "solved"
    UNSOLVED = "unsolved"
    UNKNOWN = "unknown"  # it was closed, and the thread does not say how it ended
    OPEN = "open"


class TicketKind(StrEnum):
    PROBLEM = "problem"
    QUESTION = "question"
    REQUEST = "request"
    BILLING = "billing"
    ACCESS = "access"


@dataclass(frozen=True, slots=True)
class Customer:
    id: str
    key: str
    name: str
    is_person: bool
    generation: int  # counts erasures, so that work begun before one can be refused after it


@dataclass(frozen=True, slots=True)
class Message:
    id: str  # unique within its ticket
    author: str
    role: Role
    text: str
    at: datetime
    author_name: str = ""
    private: bool = False  # a staff note
    draft: bool = False  # written, but not yet delivered
    sources: tuple[str, ...] = ()  # keys of the records that its writer was given
    key: str = ""  # empty until stored
    cited: tuple[str, ...] | None = None  # those of its sources that it cites, where that is known

    @property
    def relied_on(self) -> tuple[str, ...]:
        return self.sources if self.cited is None else self.cited


@dataclass(frozen=True, slots=True)
class Scratchpad:
    intent: str = ""
    entities: tuple[str, ...] = ()
    tried: tuple[str, ...] = ()
    plan: str = ""


@dataclass(frozen=True, slots=True)
class Summary:
    text: str
    outcome: str = ""  # how it ended, in a few words
    fix: tuple[str, ...] = ()
    topics: tuple[str, ...] = ()
    decisions: tuple[str, ...] = ()
    preferences: tuple[str, ...] = ()
    extractive: bool = False  # no model has read the ticket, so this only quotes it
    result: TicketOutcome = TicketOutcome.UNKNOWN
    reusable: bool = True  # the fix is advice, and not a one-off action of ours such as a refund
    failed_attempts: tuple[str, ...] = ()
    kind: TicketKind | None = None
    entities: tuple[StatedEntity, ...] = ()
    ties: tuple[StatedTie, ...] = ()
    fix_messages: tuple[str, ...] = ()  # ids of the messages that the fix comes from
    said: tuple[str, ...] = ()  # how an unread ticket ended, word for word, with who said it


class Verdict(StrEnum):
    KEPT = "kept"
    EDITED = "edited"
    REJECTED = "rejected"


@dataclass(frozen=True, slots=True)
class Review:
    """What staff decided about a ticket's fix. It outlasts later summaries of that fix."""

    verdict: Verdict
    fix: tuple[str, ...]
    at: datetime
    messages: tuple[str, ...] = ()  # ids of the messages that a kept fix comes from
    # So that the review can be undone: the summary's own fix and result, and the review before.
    replaced: tuple[str, ...] = ()
    replaced_result: TicketOutcome = TicketOutcome.UNKNOWN
    earlier: "Review | None" = None

    def over(self, summary: Summary | None) -> Self:
        """The review, remembering what this summary said by itself."""
        own = summary or Summary("")
        return replace(self, replaced=own.fix, replaced_result=own.result)


@dataclass(frozen=True, slots=True)
class Ticket:
    id: str
    subject: str
    created_at: datetime
    audience: Audience = field(default_factory=Audience)
    messages: tuple[Message, ...] = ()  # oldest first
    url: str | None = None
    resolved_at: datetime | None = None
    closure: Closure | None = None
    resolution: str | None = None  # as the system it came from worded it
    summary: Summary | None = None
    scratchpad: Scratchpad = field(default_factory=Scratchpad)
    key: str = ""  # empty until stored
    author: str | None = None  # who opened it
    staff_access: StaffAccess = StaffAccess.HIDDEN  # settled when the ticket is stored
    reopened_at: datetime | None = None
    review: Review | None = None
    kind: TicketKind | None = None  # by its summary, or else its helpdesk, or else the classifier

    @property
    def outcome(self) -> TicketOutcome:
        if self.resolved_at is None:
            return TicketOutcome.OPEN
        return self.summary.result if self.summary else TicketOutcome.UNKNOWN

    @property
    def fix(self) -> tuple[str, ...]:
        return self.summary.fix if self.summary else ()

    @property
    def shared(self) -> bool:
        """Whether it is from a private room, and has been shown to staff all the same."""
        return self.audience.circle is Circle.ROOM and self.staff_access is StaffAccess.READABLE

    @property
    def is_unread(self) -> bool:
        """Whether no model has summarized the ticket."""
        return self.summary is None or self.summary.extractive

    def message(self, id: str | None) -> Message | None:
        return next((message for message in self.messages if message.id == id), None)

    def with_summary(self, summary: Summary | None) -> Self:
        """The ticket with a new summary, in which a fix that staff settled on stays."""
        review = self.review and self.review.over(summary)
        return replace(self, summary=summary, review=review).as_reviewed()

    def as_reviewed(self) -> Self:
        """The ticket with the fix that staff settled on in place of its summary's own."""
        return self.with_fix(self.review.fix, self.review.messages) if self.review else self

    def with_fix(self, fix: tuple[str, ...], messages: tuple[str, ...] = ()) -> Self:
        if not (self.summary and self.resolved_at):
            return self
        result = TicketOutcome.SOLVED if fix else self.summary.result
        if self.summary.fix and not fix:
            result = TicketOutcome.UNKNOWN
        summary = replace(self.summary, fix=fix, fix_messages=messages, result=result)
        return replace(self, summary=summary)


@dataclass(frozen=True, slots=True)
class ToolResult:
    """One line of a ticket's tool log: a tool call, or a file that someone shared."""

    id: str  # unique within its ticket
    tool: str
    arguments: str  # JSON
    text: str
    at: datetime
    failed: bool = False
    message_id: str | None = None  # the message that a file came with
    sources: tuple[str, ...] = ()
    key: str = ""  # empty until stored
