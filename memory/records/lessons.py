"""What is learned from tickets, or given by staff: facts, promises, procedures, pages and docs."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from enum import StrEnum
from pathlib import PurePosixPath
from typing import Self

from memory.records import EntityKind, Message, Role, Ticket
from memory.text.masking import BLANK
from memory.text.words import counted, day, one_line
from memory.visibility import Audience, StaffAccess

OPERATOR = "operator"

# What stands for a customer's details in a general copy.
PLACEHOLDERS = ("<name>", "<host>", "<url>", "<email>", "<phone>", "<id>", "<amount>")


def _new_id() -> str:
    return f"F-{secrets.token_hex(6)}"


@dataclass(frozen=True, slots=True)
class Claim:
    """One person's statement of a fact."""

    key: str
    value: str
    since: datetime  # when it became true
    stated_at: datetime
    speaker: str
    role: Role
    audience: Audience = field(default_factory=Audience)
    ticket_id: str | None = None
    message_id: str | None = None
    replaces: bool = True  # otherwise it stands beside the key's other values
    about_us: bool = False  # about our policy or prices, which only staff can settle
    from_summary: bool = False
    id: str = field(default_factory=_new_id)
    url: str | None = None
    ended: bool = False  # it says that the value stopped being true at `since`
    is_constraint: bool = False
    quote: str = ""  # the passage of its message that says it
    lapsed_at: datetime | None = None  # when a later ticket overtook it
    lapsed_by: str | None = None  # that ticket's id
    merged_from: str | None = None  # the key that it was stated under, if it was given another

    @classmethod
    def stated_in(
        cls, ticket: Ticket, message: Message, key: str, value: str, since: datetime | None
    ) -> Self:
        """A claim that dates from its message, unless `since` is another day."""
        return cls(
            key,
            value,
            since=since if since and since.date() != message.at.date() else message.at,
            stated_at=message.at,
            speaker=message.author,
            role=message.role,
            audience=ticket.audience,
            ticket_id=ticket.id,
            message_id=message.id,
            url=ticket.url,
        )

    @property
    def statement(self) -> tuple[str, str]:
        return self.key, " ".join(self.value.casefold().split()).rstrip(".")

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal when the same thing arrives twice."""
        if self.ticket_id:
            return self.statement, self.ticket_id, self.message_id, self.since
        return self.statement, self.audience, self.speaker, self.since, self.stated_at

    def blanked(self) -> "Claim":
        """What is left of a forgotten claim: its key, its dates, and who could settle or see it."""
        dates = self.since, self.stated_at
        blank = Claim(self.key, BLANK, *dates, OPERATOR, self.role, self.audience)
        return replace(blank, about_us=self.about_us, merged_from=self.merged_from)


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
    staff_only: bool = False  # no customer or answer is given it

    @property
    def label(self) -> str:
        marks = [f"since {day(self.valid_from)}"]
        marks += ["their claim"] if self.is_claim else []
        marks += ["staff only"] if self.staff_only else []
        return f"{self.key}: {one_line(self.value, 150)} ({', '.join(marks)})"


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

    @property
    def title(self) -> str:
        """Its heading or else its page's name, which reads better without the file's extension."""
        return self.heading or PurePosixPath(self.document).stem.replace("-", " ").replace("_", " ")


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
