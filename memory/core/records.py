"""What memory holds and returns.

An `id` is the name that people use, unique within a customer. A `key` is ours: opaque, unique in
the store, and never reused once its customer is erased.
"""

from dataclasses import dataclass, field, replace
from datetime import date, datetime
from enum import StrEnum
from typing import Self

from memory.core.audience import Audience, Circle, StaffAccess
from memory.core.entities import Hop, StatedEntity, StatedTie
from memory.core.formatting import day

# What stands for a customer's details in a general copy, and how each is put to another customer.
PLACEHOLDERS = {
    "<name>": "the person or account concerned",
    "<host>": "your host",
    "<url>": "your URL",
    "<email>": "your email address",
    "<phone>": "your phone number",
    "<id>": "your ID",
    "<amount>": "the amount",
}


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
    sources: tuple[str, ...] = ()  # keys of the records that it relied on
    key: str = ""  # empty until stored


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
class Promise:
    """Something that is still to be done, by us or by the customer."""

    id: str  # empty until stored
    text: str
    made_at: datetime
    owner: str | None = None  # the person who is to do it, named as a message's author is
    due: date | None = None
    ours: bool = True
    audience: Audience = field(default_factory=Audience)
    ticket_id: str | None = None
    message_id: str | None = None
    done_at: datetime | None = None
    url: str | None = None  # its ticket's
    customer: str = ""  # the customer's id; empty until stored
    staff_access: StaffAccess = field(default=StaffAccess.HIDDEN, compare=False)  # its ticket's

    @classmethod
    def made_in(cls, ticket: Ticket, message: Message, text: str, due: date | None) -> Self:
        owner, source = (message.author, message.id) if message.id else (None, None)
        ours = message.role is Role.AGENT
        return cls("", text, message.at, owner, due, ours, ticket.audience, ticket.id, source)

    @property
    def sentence(self) -> str:
        who = "We promised" if self.ours else "They will"
        return f"{who}{f', by {self.due}' if self.due else ''}: {self.text}"

    def could_be_kept_by(self, message: Message) -> bool:
        return message.at >= self.made_at and message.id != self.message_id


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


@dataclass(frozen=True, slots=True)
class Fact:
    id: str  # random, so it is also what an answer cites
    key: str  # what the fact is about, such as "database"
    value: str
    valid_from: datetime
    valid_to: datetime | None
    speaker: str
    role: Role
    source: str  # the id of a ticket, or "operator"
    source_message: str | None = None
    is_claim: bool = False  # the customer's word about our policy, which we have not confirmed
    url: str | None = None
    confirmed_at: datetime | None = None  # when someone last said so
    is_constraint: bool = False  # a lasting rule or limit that advice must respect


class ProcedureStatus(StrEnum):
    LEARNED = "learned"  # one customer's
    PROPOSED = "proposed"  # a general copy that waits for staff
    APPROVED = "approved"  # in the playbook
    RETIRED = "retired"


@dataclass(frozen=True, slots=True)
class Procedure:
    id: str
    name: str
    steps: tuple[str, ...] = ()
    triggers: tuple[str, ...] = ()
    status: ProcedureStatus = ProcedureStatus.APPROVED
    worked: int = 0
    failed: int = 0
    last_failed: datetime | None = None
    flag: str | None = None  # why staff should review it
    key: str = ""  # empty until stored

    @property
    def placeholders(self) -> tuple[str, ...]:
        """Those that are left in a general copy, where a customer's details were taken out."""
        text = " ".join((self.name, *self.steps)) if self.id.startswith("G-") else ""
        return tuple(each for each in PLACEHOLDERS if each in text)

    def without_placeholders(self) -> Self:
        """The procedure with plain words for any placeholder that staff left in."""
        name, steps = self.name, self.steps
        for each in self.placeholders:
            name, *rest = (text.replace(each, PLACEHOLDERS[each]) for text in (name, *steps))
            steps = tuple(rest)
        return replace(self, name=name, steps=steps)

    @property
    def track_record(self) -> str:
        if not (tries := self.worked + self.failed):
            return "not tried yet"
        last = self.last_failed
        failure = f", last failed {day(last)}" if last else ""
        return f"worked {self.worked} of {tries}{failure}"


@dataclass(frozen=True, slots=True)
class Section:
    """The part of a product doc under one heading."""

    document: str
    heading: str
    text: str
    url: str | None = None
    key: str = ""  # empty until stored


@dataclass(frozen=True, slots=True)
class Page:
    """A page of a customer's notebook."""

    path: str
    text: str
    audience: Audience
    updated_at: datetime
    tickets: tuple[str, ...]  # ids of those that wrote it
    key: str


@dataclass(frozen=True, slots=True)
class Remark:
    """A line of the brief, with the ids of the tickets behind it."""

    text: str
    at: datetime
    tickets: tuple[str, ...]
    promise: str | None = None  # its id, if the line is a promise


@dataclass(frozen=True, slots=True)
class Brief:
    open_tickets: tuple[Remark, ...] = ()
    action_items: tuple[Remark, ...] = ()
    environment: tuple[Fact, ...] = ()
    decisions: tuple[Remark, ...] = ()
    insights: tuple[Remark, ...] = ()


@dataclass(frozen=True, slots=True)
class TicketHit:
    id: str
    key: str
    created_at: datetime
    subject: str
    summary: str
    fix: tuple[str, ...]
    excerpt: str
    score: float
    strong: bool  # very likely the same problem
    resolved: bool
    url: str | None = None
    assumed: bool = False  # it went quiet, so nobody said that its fix worked
    outcome: TicketOutcome = TicketOutcome.UNKNOWN
    reusable: bool = True  # False if the fix was a one-off action of ours, and so is no advice
    failed_attempts: tuple[str, ...] = ()
    kind: TicketKind | None = None
    via: tuple[Hop, ...] = ()  # the ties that led to it, if search alone did not
    ending: tuple[str, ...] = ()  # of an unread ticket that has no fix, word for word
    verdict: str = ""  # the helpdesk's, such as "Cannot Reproduce"
    unread: bool = False  # no model has summarized it

    @property
    def conclusion(self) -> str:
        """Its fix or else how it ended, for a person to read. Empty if neither is known."""
        if self.fix:
            is_solved = self.outcome is TicketOutcome.SOLVED
            return f"{'Fix' if is_solved else 'Suggested, but not confirmed'}: {' '.join(self.fix)}"
        verdict = f"The helpdesk says: {self.verdict}." if self.verdict else ""
        return (
            f"{verdict} It ended: {' / '.join(self.ending[-2:])}".strip()
            if self.ending
            else verdict
        )


@dataclass(frozen=True, slots=True)
class ProcedureHit:
    procedure: Procedure
    score: float
    strong: bool = False  # the request is clearly one of those that it solves


@dataclass(frozen=True, slots=True)
class SectionHit:
    section: Section
    score: float
    strong: bool


@dataclass(frozen=True, slots=True)
class Recall:
    """What memory returns for one question. `text` is the block that a model is given."""

    tickets: tuple[TicketHit, ...] = ()
    facts: tuple[Fact, ...] = ()
    procedure: ProcedureHit | None = None
    docs: tuple[SectionHit, ...] = ()
    brief: Brief = field(default_factory=Brief)
    text: str = ""
    tokens: int = 0
    sources: tuple[str, ...] = ()  # keys of everything that `text` draws on
    keyword_only: bool = False  # the embedding model could not be had
