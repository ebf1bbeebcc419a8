"""Reads the files that give a command a whole batch: channels to link, or questions to recall."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated
from unicodedata import normalize

from pydantic import AfterValidator, BaseModel, ConfigDict, JsonValue

from bot.importing.input_files import InputFile
from bot.importing.json_records import records_in, validated
from bot.importing.read_results import BadRecord, quoted
from bot.importing.table_rows import Row, tables_in
from bot.importing.tickets.reading import OptionalMoment
from bot.store.mode import Mode
from bot.text.characters import keyword
from bot.text.dates import DateParser
from memory import InvalidInputError
from memory.text import ID_LENGTH, is_id

SUGGESTED_COLUMNS = ("channel", "customer", "name")
_LINK_COLUMNS = {  # the preferred name first
    "channel": ("channel id", "slack channel id", "channel", "slack channel", "channel name"),
    "customer": ("customer id", "customer", "account", "organization", "organisation", "company"),
    "mode": ("mode", "reply mode"),
}

MAX_QUESTION_BYTES = 100_000_000


@dataclass(frozen=True, slots=True)
class LinkRow:
    line: int
    channel: str
    customer: str
    mode: str | None


def read_links(path: Path) -> list[LinkRow]:
    """Reads every link. One bad row refuses the file, since half of a list is hard to mend."""
    tables = tables_in(InputFile.at(path), lambda cells: len(_columns(cells)))
    usable = [t for t in tables if {"channel", "customer"} <= _columns(t.header.cells).keys()]
    if not usable:
        raise InvalidInputError(
            f"{path.name} needs a header row with the columns channel and customer, "
            "and optionally mode."
        )
    links: dict[str, LinkRow] = {}
    for table in usable:
        columns = _columns(table.header.cells)
        for row in table.rows():
            if isinstance(row, BadRecord):
                raise InvalidInputError(str(row))
            if table.header.cells == SUGGESTED_COLUMNS and not row.cells[columns["customer"]]:
                continue  # `channels suggest` had no guess, and nobody has filled one in
            link = _link(row, columns)
            first = links.setdefault(link.channel, link)
            if (first.customer, first.mode) != (link.customer, link.mode):
                raise InvalidInputError(
                    f"{row.place}: line {first.line} links {link.channel} differently. Keep one."
                )
    return list(links.values())


def _columns(cells: Sequence[str]) -> dict[str, int]:
    header = [keyword(cell) for cell in cells]
    return {
        field: header.index(name)
        for field, names in _LINK_COLUMNS.items()
        for name in reversed(names)
        if name in header
    }


def _link(row: Row, columns: dict[str, int]) -> LinkRow:
    values = {field: row.cells[index] for field, index in columns.items()}
    for field in ("channel", "customer"):
        if not values[field]:
            raise InvalidInputError(f"{row.place}: the {field} is empty. Fill it in.")
    mode = keyword(values.get("mode", "").lower())
    if mode and mode not in tuple(Mode):
        raise InvalidInputError(
            f"{row.place}: {quoted(values['mode'])} is not a mode. Use auto, draft or mention."
        )
    channel = normalize("NFKC", values["channel"])
    return LinkRow(row.place.number or 0, channel, values["customer"], mode or None)


def _usable_id(id: str) -> str:
    if not is_id(id):
        raise ValueError(f"it should be 1 to {ID_LENGTH} printable characters")
    return id


class Question(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    id: JsonValue
    customer: Annotated[str, AfterValidator(_usable_id)]
    text: str
    asked_at: OptionalMoment = None


def read_questions(path: Path) -> list[Question | BadRecord]:
    try:
        with path.open("rb") as stream:  # once, since it may be a pipe
            data = stream.read(MAX_QUESTION_BYTES + 1)
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > MAX_QUESTION_BYTES:
        raise InvalidInputError(
            f"{path} is over the limit of {MAX_QUESTION_BYTES // 10**6} MB. Split it."
        )
    records = records_in(InputFile(path.name, len(data), lambda: io.BytesIO(data)))
    return [validated(Question, record, DateParser()) for record in records]
