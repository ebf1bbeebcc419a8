"""The documents that search is given, and the matches that it returns.

A *shelf* is the documents of one customer, or those of the team. One more shelf, for the staff's
search, has every customer's tickets that staff may read.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Protocol

from memory.core.records import Role, Ticket
from memory.rules import quoted_summary
from memory.rules.ticket_text import is_bare
from memory.text.mail import own_words
from memory.text.terms import packed_terms

TEAM = "team"  # a customer's shelf is named by their key
EVERYONE = "everyone"
STEP = "step"  # the author of a procedure's passages when they are steps, not triggers


class Kind(StrEnum):
    TICKET = "ticket"
    FACT = "fact"
    PROCEDURE = "procedure"
    SECTION = "section"


@dataclass(frozen=True, slots=True)
class Passage:
    """A message, a summary, a trigger or a paragraph."""

    author: str
    text: str
    private: bool = False


@dataclass(frozen=True, slots=True)
class Document:
    key: str
    revision: int  # changes whenever anything else here does
    kind: Kind
    title: str
    at: datetime
    passages: tuple[Passage, ...]
    is_open: bool = field(default=False, repr=False)  # a ticket that is still being worked on
    has_fix: bool = field(default=False, repr=False)


@dataclass(frozen=True, slots=True)
class Match:
    key: str
    score: float
    strong: bool  # very likely what was asked about
    excerpt: str


class Source(Protocol):
    """Reads one shelf's documents from the database. Its index is built from these."""

    @property
    def shelf(self) -> str: ...

    async def revisions(self, keys: Collection[str] | None = None) -> Mapping[str, int]:
        """The revision of each of these documents that still exists, or else of every one."""

    async def documents(self, keys: Sequence[str]) -> Sequence[Document]:
        """Returns the documents with these keys, skipping any that no longer exist."""


class PooledSource(Source, Protocol):
    """A source whose documents all have a shelf of their own as well."""

    async def owners(self, keys: Sequence[str]) -> Mapping[str, Sequence[str]]:
        """Sorts these documents' keys by the name of that shelf."""


def ticket_document(ticket: Ticket, revision: int) -> Document:
    """Leaves out the bot's own messages, so that its mistakes are never recalled as knowledge."""
    passages = [
        Passage(message.author_name or message.author, own_words(message.text), message.private)
        for message in ticket.messages
        if message.role is not Role.BOT and not (message.draft or is_bare(message.text))
    ]
    if ticket.resolution and not quoted_summary.verdict(ticket):
        passages.append(Passage("", ticket.resolution))
    if (summary := ticket.summary) and not summary.extractive:
        lines = (summary.text, *summary.fix, *summary.decisions, ", ".join(summary.topics))
        passages += [Passage("", line) for line in lines if line]
    return Document(
        ticket.key,
        revision,
        Kind.TICKET,
        ticket.subject,
        ticket.created_at,
        tuple(passages),
        is_open=ticket.resolved_at is None,
        has_fix=bool(ticket.fix),
    )


def ticket_terms(ticket: Ticket) -> bytes:
    """What the ticket's row stores so that a search by keyword need not read its messages."""
    passages = ticket_document(ticket, 0).passages
    public = [ticket.subject, *(each.text for each in passages if not each.private)]
    private = [each.text for each in passages if each.private]
    return packed_terms("\n".join(public), "\n".join(private))
