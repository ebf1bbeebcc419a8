"""The documents that search is given, and the pieces that they are cut into for matching.

A *shelf* is the documents of one customer, or those of the team. One more shelf, for the staff's
search, has every customer's tickets that staff may read.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum, StrEnum
from typing import Protocol

from memory.records import Role, Ticket, quoted_summary
from memory.records.ticket_text import is_bare, own_words
from memory.text.words import is_unspaced, packed_terms

TEAM = "team"  # a customer's shelf is named by their key
EVERYONE = "everyone"
STEP = "step"  # the author of a procedure's passages when they are steps, not triggers

RECIPE = 1  # the version of the rules for cutting pieces; raising it rebuilds every index
CHUNK_LENGTH = 400
OPENING_LENGTH = 1200  # about as much as the model reads
_TITLE_LENGTH = 200
_MOST_CHUNKS = 400  # of a longer document, the start and the end are searched
_EMBEDDED_ENDS = 5  # chunks that are embedded at each end of a long message
_BREAKS = ("\n", ". ", "。", " ")


class Kind(StrEnum):
    TICKET = "ticket"
    FACT = "fact"
    PROCEDURE = "procedure"
    SECTION = "section"
    ISSUE = "issue"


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
    score: float = 0.0
    strong: bool = False  # very likely what was asked about
    excerpt: str = ""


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
        if message.role is not Role.BOT and not message.draft and _is_searchable(message.text)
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


def _is_searchable(text: str) -> bool:
    """One word, such as "thanks", is not. But a sentence in Thai can look like one word."""
    return is_unspaced(text[:200]) or not is_bare(text)


def ticket_terms(ticket: Ticket) -> bytes:
    """What the ticket's row stores so that a search by keyword need not read its messages."""
    passages = ticket_document(ticket, 0).passages
    public = [ticket.subject, *(each.text for each in passages if not each.private)]
    private = [each.text for each in passages if each.private]
    return packed_terms("\n".join(public), "\n".join(private))


class Part(IntEnum):
    TITLE = 0
    OPENING = 1  # the start of the document, as far as the model reads
    CHUNK = 2


@dataclass(frozen=True, slots=True)
class Piece:
    part: Part
    text: str
    lead: str = ""  # the title, embedded with the text to give it context
    private: bool = False
    keywords_only: bool = False  # it shares the title's vector, and has none of its own

    @property
    def wording(self) -> str:
        """The text that is embedded."""
        return self.lead if self.keywords_only else f"{self.lead}\n{self.text}".strip()

    @property
    def digest(self) -> str:
        """A hash of the embedded text, so that unchanged text is never embedded twice."""
        return hashlib.blake2b(self.wording.encode(errors="replace"), digest_size=8).hexdigest()


def pieces(document: Document) -> tuple[Piece, ...]:
    """Returns the title, then the other pieces. No piece mixes private and public text."""
    title = document.title[:_TITLE_LENGTH].strip()
    public = [passage for passage in document.passages if not passage.private]
    private = [passage for passage in document.passages if passage.private]
    if document.kind is Kind.PROCEDURE:
        return (Piece(Part.TITLE, title), *_procedure_pieces(title, public))

    chunks = _chunks(public)
    middles = _middles(document.passages) if document.kind is Kind.TICKET else set()
    found = [Piece(Part.TITLE, title)]
    found += [Piece(Part.CHUNK, chunk, title, False, chunk in middles) for chunk in chunks]
    # A section is so short that its opening would only say its chunks again, at twice the cost.
    if len(chunks) > 1 and document.kind is not Kind.SECTION:
        found.append(Piece(Part.OPENING, "\n".join(chunks)[:OPENING_LENGTH], title))
    found += [Piece(Part.CHUNK, chunk, title, True, chunk in middles) for chunk in _chunks(private)]
    return tuple(found)


def _middles(passages: Iterable[Passage]) -> set[str]:
    """Returns the inner chunks of very long messages. These are logs, which keywords find best."""
    long = (each for each in passages if len(each.text) > 2 * _EMBEDDED_ENDS * CHUNK_LENGTH)
    return {chunk for each in long for chunk in _chunks([each])[_EMBEDDED_ENDS:-_EMBEDDED_ENDS]}


def _procedure_pieces(title: str, passages: list[Passage]) -> list[Piece]:
    triggers = [passage.text.strip() for passage in passages if passage.author != STEP]
    steps = [passage.text.strip() for passage in passages if passage.author == STEP]
    if any(triggers):
        return [Piece(Part.CHUNK, trigger[:OPENING_LENGTH]) for trigger in triggers if trigger]
    return [Piece(Part.OPENING, "\n".join(steps)[:OPENING_LENGTH], title)] if any(steps) else []


def _chunks(passages: Iterable[Passage]) -> list[str]:
    """Packs whole passages into chunks, each passage after its author's name."""
    chunks: list[str] = []
    for passage in passages:
        speaker = f"{passage.author}: " if passage.author else ""
        for segment in _segments(passage.text):
            line = speaker + segment
            if chunks and len(chunks[-1]) + len(line) < CHUNK_LENGTH:
                chunks[-1] += "\n" + line
            else:
                chunks.append(line)
    if len(chunks) > _MOST_CHUNKS:
        del chunks[_MOST_CHUNKS // 2 : -_MOST_CHUNKS // 2]
    return chunks


def _segments(text: str) -> Iterator[str]:
    """Cuts a long passage at the last line, sentence or word that fits in a chunk."""
    start = 0
    while start < len(text):
        end = start + CHUNK_LENGTH
        if end < len(text):
            cuts = (text.rfind(mark, start + CHUNK_LENGTH // 2, end) for mark in _BREAKS)
            end = next((cut + 1 for cut in cuts if cut >= 0), end)
        if segment := text[start:end].strip():
            yield segment
        start = end
