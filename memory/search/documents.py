"""The documents that search is given, and the matches that it returns.

A *shelf* is the documents of one customer, or those of the team.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Protocol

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
    """Reads one shelf's documents from the database. Its index is built from these.

    Call `version` first, because the other methods may answer as of that call.
    """

    @property
    def shelf(self) -> str: ...

    async def version(self) -> int | None:
        """Changes whenever any document does. None once the shelf's owner has been erased."""

    async def revisions(self, *, archived: bool = True) -> Mapping[str, int]:
        """The revision of every document by key, with or without those in the archive."""

    async def documents(self, keys: Sequence[str]) -> Sequence[Document]:
        """Returns the documents with these keys, skipping any that no longer exist."""
