"""What every reader of tickets works with, and the rules that the tickets of all of them follow."""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from itertools import groupby
from operator import itemgetter
from typing import Annotated, Any, Protocol, TypeVar
from unicodedata import normalize

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationInfo, model_validator

from bot.importing.json_records import JsonRecord
from bot.importing.read_results import BadRecordError, ImportNote, Owner, ReadResult
from bot.store.sync_states import Organization
from bot.text.characters import keyword, tidy
from bot.text.dates import DateParser, Order
from memory import Audience, Circle, Closure, Message, Ticket, TicketKind

UNKNOWN_VISIBILITY = ImportNote(
    "Some comments do not say whether customers could see them, so they are kept as staff notes. "
    "If all were public, import again with --public-comments."
)
SEVERAL_CUSTOMERS = ImportNote(
    "Some tickets are shared with several organizations. Each went to its first one only."
)

_PUBLIC_MAIL = re.compile(
    r"(gmail|googlemail|outlook|hotmail|live|msn|yahoo|ymail|aol|icloud|me|mac|proton|protonmail"
    r"|pm|gmx|web|mail|yandex|qq|163|126|naver|zoho|fastmail|hey|t-online|orange|free|comcast)"
    r"\.(com?\.)?[a-z]{2,3}"
)
# The helpdesks' own types of ticket. Any other, such as "Task", is left to the classifier.
_KINDS = {
    **{kind.value: kind for kind in TicketKind},
    **dict.fromkeys(("incident", "bug", "defect"), TicketKind.PROBLEM),
    **dict.fromkeys(
        ("service request", "feature request", "new feature", "improvement"), TicketKind.REQUEST
    ),
    "refund": TicketKind.BILLING,
}
_PLACEHOLDERS = ("", "n-a", "unknown", "none", "null")
_SEPARATORS = re.compile(r"""\.?[\s!"#$%&()*,/:;<=>?\[\\\]^`{|}~-]+""")


@dataclass(frozen=True, slots=True)
class LinkedChannel:
    customer: str
    audience: Audience


@dataclass(frozen=True, slots=True)
class ImportOptions:
    customer: str | None = None
    zone: tzinfo | None = None
    date_order: Order | None = None
    encoding: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # header -> field
    public_comments: bool = False  # for comments that do not say who could see them
    links: Mapping[str, LinkedChannel] = field(default_factory=dict)  # by Slack channel id
    burst_seconds: float = 60


def _read_date(value: object, info: ValidationInfo) -> datetime | None:
    assert isinstance(info.context, DateParser)
    return None if value in (None, "") else info.context.read(value)


# Date fields, for models that are validated with a `DateParser` as their context.
Moment = Annotated[datetime, BeforeValidator(_read_date)]
OptionalMoment = Annotated[datetime | None, BeforeValidator(_read_date)]


class VendorModel(BaseModel):
    """Accepts a number where a string belongs and null for a missing key, as vendors mix them."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, value: Any) -> Any:
        return without_nulls(value) if isinstance(value, dict) else value


class Party(VendorModel):
    """A person or a company, as a helpdesk describes one."""

    id: str = ""
    name: str = ""
    email: str = ""


class ScratchStore:
    """JSON values filed by kind and key.

    They are not masked yet, so they go to SQLite's anonymous database, whose file is unlinked as
    soon as it is made and cannot outlive the process.
    """

    def __init__(self) -> None:
        # One reader is advanced by many worker threads, though never by two at once.
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("CREATE TABLE held (kind TEXT, key TEXT, value TEXT)")
        self._db.execute("CREATE INDEX held_by_key ON held (kind, key)")

    def add(self, kind: str, key: str, value: object) -> None:
        row = kind, json.dumps(key), json.dumps(value)
        self._db.execute("INSERT INTO held VALUES (?, ?, ?)", row)

    def add_once(self, kind: str, key: str, value: object) -> None:
        if value not in self.get(kind, key):
            self.add(kind, key, value)

    def get(self, kind: str, key: str) -> list[Any]:
        query = "SELECT value FROM held WHERE kind = ? AND key = ? ORDER BY rowid"
        return [json.loads(value) for (value,) in self._db.execute(query, (kind, json.dumps(key)))]

    def groups(self, kind: str) -> Iterator[list[Any]]:
        """The values of each key, in order of key."""
        query = "SELECT key, value FROM held WHERE kind = ? ORDER BY key, rowid"
        for _, rows in groupby(self._db.execute(query, (kind,)), key=itemgetter(0)):
            yield [json.loads(value) for _, value in rows]

    def close(self) -> None:
        self._db.close()


@dataclass(frozen=True, slots=True)
class Participants:
    """The requesters and staff of one source, by id and by name. Note all before asking."""

    scratch: ScratchStore
    source: str

    def note_requester(self, id: str, name: str = "") -> None:
        for each in filter(None, (id, name)):
            self.scratch.add_once(f"requester in {self.source}", each, name)

    def note_staff(self, *names: str) -> None:
        for each in filter(None, names):
            self.scratch.add_once(f"staff in {self.source}", each, True)

    def name_of(self, person: str) -> str:
        return str(next(iter(self.scratch.get(f"requester in {self.source}", person)), ""))

    def is_customer(self, person: str) -> bool:
        """Whether they opened some ticket, and were never an assignee or wrote a private note."""
        names = self.scratch.get(f"requester in {self.source}", person)
        return bool(names) and not any(
            self.scratch.get(f"staff in {self.source}", each) for each in (person, *names)
        )


P = TypeVar("P", bound=VendorModel)


@dataclass(frozen=True, slots=True)
class ReadContext:
    options: ImportOptions
    dates: DateParser
    scratch: ScratchStore
    joined: set[str] = field(default_factory=set)  # the files whose records found a ticket

    def parse(self, model: type[P], value: object) -> P:
        return model.model_validate(value, context=self.dates)

    def file(self, kind: str, key: object, record: JsonRecord) -> None:
        self.scratch.add(kind, str(key), [record.place.file, record.value])

    def filed(self, model: type[P], kind: str, key: str) -> list[P]:
        found = self.scratch.get(kind, key)
        self.joined.update(file for file, _ in found)
        return [self.parse(model, value) for _, value in found]

    def file_company(self, company: object) -> None:
        match company:
            case {"id": id, "name": str(name)} if id and (owner := owner_named(name)):
                self.scratch.add_once("company", owner.id, str(id))

    def owner(self, helpdesk: str, id: str, embedded: Party, site: str = "") -> Owner | None:
        """The customer for a company, which is named in the ticket or in a filed companion.

        Of two companies whose names give one id, the newer gets its number added.
        """
        id = id or embedded.id
        known = [embedded, *self.filed(Party, f"{helpdesk} company", id)]
        name = next((party.name for party in known if party.name), "")
        organization = Organization(helpdesk, site, id) if id else None
        if id and not name:
            return Owner(f"{helpdesk}-{id}", organization=organization)
        owner = owner_named(name)
        namesakes = self.scratch.get("company", owner.id) if owner and id else []
        is_younger = id in sorted(namesakes, key=lambda each: (len(each), each))[1:]
        owner = owner_named(f"{name} ({id})") if is_younger else owner
        return owner and replace(owner, organization=organization)


class Helpdesk(Protocol):
    """The functions that each helpdesk's module provides."""

    NAME: str
    TICKETS_FILE: str  # where the tickets come from, for someone who brought only their comments

    def is_ticket(self, record: JsonRecord) -> bool: ...

    def is_companion(self, record: JsonRecord) -> bool:
        """Whether it completes a ticket, as comments and organizations do."""

    def file(self, record: JsonRecord, context: ReadContext) -> None:
        """Put a ticket or a companion where `read` will look for it. All are filed first."""

    def read(self, record: JsonRecord, context: ReadContext) -> Iterator[ReadResult]: ...


def owner_named(name: str) -> Owner | None:
    """The customer of that name. A placeholder or a public mail domain names none."""
    name = " ".join(tidy(name).split())
    id = _customer_id(name)
    is_nobody = id in _PLACEHOLDERS or _PUBLIC_MAIL.fullmatch(id.lstrip("@"))
    return None if is_nobody else Owner(id, name)


def _customer_id(name: str) -> str:
    """Both "Acme, Inc." and "ACME Inc" give acme-inc, which a shell needs no quotes for."""
    plain = re.sub("['\u2019]", "", normalize("NFKC", name).casefold())
    return _SEPARATORS.sub("-", plain).strip(".-")


def assemble(
    id: str,
    subject: str,
    created_at: datetime,
    messages: Iterable[Message],
    *,
    resolved: bool,
    resolved_at: datetime | None = None,
    resolution: str | None = None,
    url: str | None = None,
    internal: bool = False,
    kind: str = "",
) -> Ticket:
    unique = {message.id: message for message in messages if message.text}
    ordered = tuple(sorted(unique.values(), key=lambda message: message.at))
    subject = " ".join(tidy(subject).split())  # memory supplies a missing one
    if not subject and not ordered:
        raise BadRecordError("it has no subject and no text.")
    last = max(created_at, ordered[-1].at) if ordered else created_at
    return Ticket(
        id=id,
        subject=subject,
        created_at=created_at,
        audience=Audience(Circle.STAFF if internal else Circle.CUSTOMER),
        messages=ordered,
        url=url if url and url.startswith(("https://", "http://")) else None,
        resolved_at=max(resolved_at or last, created_at) if resolved else None,
        closure=Closure.IMPORTED if resolved else None,
        resolution=resolution or None,
        kind=kind_named(kind),
    )


def kind_named(name: str) -> TicketKind | None:
    return _KINDS.get(keyword(name[:40].lower()))


def without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def jira_verdict(name: str, duplicates: Sequence[str]) -> str:
    """Jira's resolution is a verdict, whatever a site calls it. Memory knows one by its start."""
    if name.casefold() in ("", "unresolved"):
        return ""
    original = f" (a duplicate of {', '.join(duplicates[:5])})" if duplicates else ""
    return f"Closed as {name}{original}"


def declared_public(message: Message) -> Message:
    """The message as public. It gets a new id, in case an earlier import stored it as a note."""
    return replace(message, id=f"{message.id}-public", private=False)
