"""What memory returns from a recall, and what its other operations report."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum, auto

from memory.records import Customer, Message, Ticket, TicketKind, TicketOutcome
from memory.records.issues import IssueHit
from memory.records.lessons import Fact, Hop, Procedure, Section
from memory.text.words import counted


@dataclass(frozen=True, slots=True)
class Remark:
    """A line of the brief, with the ids of the tickets behind it."""

    text: str
    at: datetime
    tickets: tuple[str, ...]
    record: str | None = None  # the key of the promise or the note that the line is


@dataclass(frozen=True, slots=True)
class Brief:
    open_tickets: tuple[Remark, ...] = ()
    promises: tuple[Remark, ...] = ()
    environment: tuple[Fact, ...] = ()
    decisions: tuple[Remark, ...] = ()
    notes: tuple[Remark, ...] = ()  # from their page
    recent: tuple[Remark, ...] = ()  # their last tickets, whatever the topic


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
class Source:
    """A record that an answer can cite, as a model is given it."""

    key: str
    title: str  # fit for a customer to read
    passages: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Recall:
    """What memory returns for one question. `text` is the block that a model is given."""

    tickets: tuple[TicketHit, ...] = ()
    facts: tuple[Fact, ...] = ()
    procedure: ProcedureHit | None = None
    docs: tuple[SectionHit, ...] = ()
    issues: tuple[IssueHit, ...] = ()
    brief: Brief = field(default_factory=Brief)
    text: str = ""
    tokens: int = 0
    sources: tuple[str, ...] = ()  # keys of everything that `text` draws on
    keyword_only: bool = False  # the embedding model could not be had
    citable: tuple[Source, ...] = ()  # the tickets, procedure, docs and issues in `text`
    background: str = ""  # the rest of `text`


class Intent(StrEnum):
    THANKS = auto()  # thanks, a greeting, "will try" or another pleasantry that asks nothing
    WORKED = auto()  # the problem is over, and nothing more is asked
    FAILED = auto()  # what was suggested did not help
    RELAPSE = auto()  # the problem was over, and is back
    PERSON = auto()  # a request for a person, or anger at the bot
    ADVICE = auto()  # what the customer can do
    QUESTION_BACK = auto()  # support asks for details
    BOILERPLATE = auto()  # a notice, a reminder, a holding reply or a sign-off
    OTHER = auto()  # a new question, or information
    UNSURE = auto()

    @property
    def asks_nothing(self) -> bool:
        return self in (Intent.THANKS, Intent.WORKED)


class Stored(StrEnum):
    IMPORTED = "imported"  # new, or changed
    UNCHANGED = "unchanged"
    ERASED = "erased"  # skipped, because it or what it belongs to is gone


class ItemKind(StrEnum):
    TICKET = "ticket"
    FACT = "fact"
    PROCEDURE = "procedure"
    PAGE = "page"
    NOTE = "note"
    DOC = "doc"
    TOOL = "tool"
    PROMISE = "promise"
    ISSUE = "issue"


@dataclass(frozen=True, slots=True)
class Item:
    """Anything remembered, in one line."""

    id: str
    key: str
    kind: ItemKind
    text: str
    at: datetime
    url: str | None = None
    tickets: tuple[str, ...] = ()  # for a procedure, the keys of the tickets that hold its fix
    title: str = ""  # what a customer is shown of a doc or a procedure, in place of `text`


@dataclass(frozen=True, slots=True)
class Context:
    """A ticket's working memory, sized for a prompt. It holds no note and no draft."""

    ticket: Ticket
    opening: Message | None  # the problem in the asker's words, once it has been folded away
    earlier: str  # a summary of the messages before `messages`
    messages: tuple[Message, ...]


@dataclass(frozen=True, slots=True)
class Answer:
    """An answer that was sent, and relied on something since corrected or erased."""

    ticket_id: str
    url: str | None
    at: datetime


@dataclass(frozen=True, slots=True)
class Remembered:
    fact: Fact
    superseded: tuple[Fact, ...] = ()
    answers: tuple[Answer, ...] = ()


@dataclass(frozen=True, slots=True)
class CustomerOverview:
    customer: Customer
    tickets: int
    open: int
    facts: int
    procedures: int
    last_activity: datetime | None


@dataclass(frozen=True, slots=True)
class CustomerHit:
    """A ticket that a search of every customer found. Only staff may be shown it."""

    customer: Customer
    ticket: TicketHit


@dataclass(frozen=True, slots=True)
class DocChanges:
    """Counts of documents."""

    added: int
    updated: int
    unchanged: int
    removed: int


@dataclass(frozen=True, slots=True)
class DocOverview:
    name: str
    origin: str
    sections: int
    staff_only: bool
    updated_at: datetime


@dataclass(frozen=True, slots=True)
class Maintenance:
    """What hygiene did, or in a dry run would do."""

    expired: int  # tickets
    insights: int  # groups of tickets that look alike, new or changed
    scrubbed: bool
    dry_run: bool


@dataclass(frozen=True, slots=True)
class Erasure:
    """A line of the ledger."""

    id: str
    scope: str  # "item", "person" or "customer"
    requested_by: str
    requested_at: datetime
    finished_at: datetime | None


@dataclass(frozen=True, slots=True)
class Receipt:
    """Exists only for an erasure that is finished on disk and has been checked."""

    erasure: Erasure
    counts: Mapping[str, int]  # what went, by singular noun
    answers: tuple[Answer, ...] = ()
    mentions: tuple[str, ...] = ()  # ids of other tickets that still mention it
    on_postgres: bool = False
    fix_remains_in: tuple[str, ...] = ()  # ids of the tickets that still hold a procedure's fix
    twins: tuple[str, ...] = ()  # other spellings of the id, which an older store has kept apart

    def lines(self) -> list[str]:
        went = ", ".join(counted(count, noun) for noun, count in self.counts.items())
        lines = [f"Erased: {went}." if went else "Erased. Nothing else was held."]
        if self.answers:
            tickets = _listed([*dict.fromkeys(answer.ticket_id for answer in self.answers)])
            lines.append(f"{counted(len(self.answers), 'answer')} relied on it, in {tickets}.")
        if self.mentions:
            lines.append(
                f"It is still mentioned in {_listed(list(self.mentions))}. "
                "Forget those tickets too if it must go from there."
            )
        if self.fix_remains_in:
            lines.append(
                f"Its fix is still recalled from {_listed(list(self.fix_remains_in))}. "
                "Forget those tickets too, or press Not a fix, to stop that."
            )
        if self.twins:
            lines.append(
                f"It is not all gone: {_listed(list(self.twins))} is the same id in another "
                "spelling, and was left as it is. Erase the same there too."
            )
        elif self.on_postgres:
            lines.append(
                "Checked: it is gone from the tables and the search index. PostgreSQL still "
                "holds it in dead rows, its write-ahead log and its backups until recycled."
            )
        else:
            lines.append("Checked: it is gone from the database, its log and the search index.")
        lines.append(
            "Out of our reach: Slack's own copy, older backups, what was sent to the model "
            "provider, and general copies of fixes that staff approved."
        )
        return [
            *lines,
            f"Receipt {self.erasure.id}, {self.erasure.requested_at:%Y-%m-%d %H:%M} UTC.",
        ]


def _listed(ids: list[str]) -> str:
    return ", ".join(ids[:10]) + (f" and {len(ids) - 10} more" if len(ids) > 10 else "")
