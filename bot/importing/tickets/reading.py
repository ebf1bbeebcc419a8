"""What every reader of tickets works with: the user's options, dates and scratch space."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from itertools import groupby
from operator import itemgetter
from typing import Annotated, Any, Protocol, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationInfo, model_validator

from bot.importing.json_records import JsonRecord
from bot.importing.read_results import Owner, ReadResult
from bot.importing.tickets.rules import owner_named
from bot.text.dates import DateParser, Order
from memory import Audience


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
        return (
            {k: v for k, v in value.items() if v is not None} if isinstance(value, dict) else value
        )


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

    def file_company(self, id: object, name: object) -> None:
        if id and isinstance(name, str) and (owner := owner_named(name)):
            self.scratch.add_once("company", owner.id, str(id))

    def company(self, id: str, name: str) -> Owner | None:
        """A company's customer. Of two whose names give one id, the newer gets its number added."""
        owner = owner_named(name)
        namesakes = self.scratch.get("company", owner.id) if owner and id else []
        is_younger = id in sorted(namesakes, key=lambda each: (len(each), each))[1:]
        return owner_named(f"{name} ({id})") if is_younger else owner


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
