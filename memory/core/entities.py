"""The things that a customer's tickets name, and what the tickets say of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from memory.core.formatting import counted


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


@dataclass(frozen=True, slots=True)
class Tie:
    """Words of one message that name some entities together."""

    names: tuple[str, ...]
    relation: str  # of the first name to the others; empty if there is only one name
    quote: str
    at: datetime
    ticket_id: str
    ticket_key: str
    message_id: str  # empty for the ticket's resolution

    @property
    def text(self) -> str:
        """One line with its date, its ticket and its quote."""
        source, *others = self.names or ("",)
        claim = f"{source} {self.relation} {', '.join(others)}: " if self.relation else ""
        return f'{self.at:%Y-%m-%d} [{self.ticket_id}] {claim}"{self.quote}"'


@dataclass(frozen=True, slots=True)
class Entity:
    name: str
    kind: EntityKind | None  # None if it is only named in ties
    aliases: tuple[str, ...]
    tickets: Mapping[str, str]  # the keys of the newest that name it, by id
    ticket_count: int
    ties: tuple[Tie, ...]  # from those tickets, newest first

    @property
    def text(self) -> str:
        about = [self.kind or "", *(f"also {alias}" for alias in self.aliases)]
        about.append(counted(self.ticket_count, "ticket"))
        heading = f"{self.name} ({', '.join(filter(None, about))}): {', '.join(self.tickets)}"
        return "\n  ".join([heading, *(tie.text for tie in self.ties)])


@dataclass(frozen=True, slots=True)
class Hop:
    """One step to a ticket: the entity that it shares with another, and what that one says."""

    entity: str
    tie: Tie
