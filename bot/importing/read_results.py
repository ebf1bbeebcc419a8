"""The results of reading a file: tickets, bad records, omissions and notes for the user."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from pydantic import ValidationError

from bot.store.sync_states import Organization
from bot.text.html_text import NestingError
from memory import Ticket


@dataclass(frozen=True, slots=True)
class FilePlace:
    file: str
    number: int | None = None
    unit: str = "line"

    def __str__(self) -> str:
        return self.file if self.number is None else f"{self.file}, {self.unit} {self.number}"


@dataclass(frozen=True, slots=True)
class Owner:
    """The customer that a file names."""

    id: str
    name: str = ""  # set if the id was made from it
    channel: str = ""  # set if it is a shared Slack channel that is not linked
    organization: Organization | None = None  # set if a helpdesk gives its id


@dataclass(frozen=True, slots=True)
class ImportEntry:
    """A ticket, or another record of Casekeep's own export."""

    place: FilePlace
    owner: Owner | None
    ticket: Ticket | None
    requester: str = ""  # who asked, to help place a ticket that has no owner
    record: dict[str, Any] | None = field(default=None, repr=False)  # in the native layout
    from_slack: bool = False  # so the bot may have seen it live
    unused_columns: tuple[str, ...] = ()  # one of which may name the owner that it lacks


@dataclass(frozen=True, slots=True)
class BadRecord:
    """A record that cannot be read. The rest of its file can."""

    place: FilePlace
    reason: str

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}"


class Omission(StrEnum):
    """Why something was left out on purpose."""

    DM = "dms"
    PRIVATE_CHANNEL = "private_channels"
    BOTS_ONLY = "bots_only"
    SPAM = "spam"
    REPEAT = "repeats"
    ERASED = "erased"
    EXPIRED = "expired"
    ELSEWHERE = "under_another_customer"


@dataclass(frozen=True, slots=True)
class ImportNote:
    """An assumption that the user should hear of, once."""

    text: str


ReadResult = ImportEntry | BadRecord | Omission | ImportNote


class BadRecordError(ValueError):
    """Becomes a `BadRecord` where the record's place is known."""


def quoted(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= 60 else text[:59] + "…")


def describe_fault(error: ValidationError) -> str:
    """The first fault, in words that name the field."""
    fault = error.errors()[0]
    name = ".".join(map(str, fault["loc"]))
    if fault["type"] == "missing":
        return f'"{name}" is missing.'
    reason = "it should be an object" if fault["type"] == "model_type" else fault["msg"]
    reason = reason.removeprefix("Value error, ").replace("Input ", "it ").rstrip(".")
    return f'"{name}" is {quoted(fault["input"])}, but {reason}.'


def or_bad_record(place: FilePlace, results: Iterator[ReadResult]) -> Iterator[ReadResult]:
    """The results of one record, or else the reason that it cannot be read."""
    try:
        yield from results
    except ValidationError as error:
        yield BadRecord(place, describe_fault(error))
    except (BadRecordError, NestingError) as error:
        yield BadRecord(place, str(error))


Progress = Callable[[str, int, int | None], None]  # the stage, how much is done, and of how much
