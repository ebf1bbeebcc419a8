"""What operations on memory report back."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from memory.core.formatting import counted
from memory.core.records import Customer, Fact, Message, Ticket, TicketHit


class Stored(StrEnum):
    IMPORTED = "imported"  # new, or changed
    UNCHANGED = "unchanged"
    ERASED = "erased"  # skipped, because it or what it belongs to is gone


class ItemKind(StrEnum):
    TICKET = "ticket"
    FACT = "fact"
    PROCEDURE = "procedure"
    PAGE = "page"
    INSIGHT = "insight"
    DOC = "doc"
    TOOL = "tool"
    PROMISE = "promise"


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
    insights: int  # new or changed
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
        if self.on_postgres:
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
