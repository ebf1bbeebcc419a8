"""Reads tickets from JSON files: a helpdesk's, or Casekeep's own.

A helpdesk's tickets have companions: comments, users and organizations. A first pass files those
on disk, so that the files may come in any order.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any
from unicodedata import normalize

from bot.importing.input_files import InputFile
from bot.importing.json_records import JsonRecord, records_in
from bot.importing.read_results import (
    BadRecord,
    BadRecordError,
    ImportEntry,
    ImportNote,
    Owner,
    ReadResult,
    guarded,
    quoted,
)
from bot.importing.tickets import freshdesk, intercom, jira, zendesk
from bot.importing.tickets.reading import Helpdesk, ReadContext
from bot.importing.tickets.rules import kind_named
from bot.text.characters import keyword, respell, tidy
from bot.text.dates import DateError, DateParser
from memory import InvalidInputError
from memory.admin import TicketLine, parse_record, to_ticket

_HELPDESKS: tuple[Helpdesk, ...] = (jira, intercom, zendesk, freshdesk)
_PROBES = 20  # records that may be bad or strange before a file is given up as unknown

_NATIVE_EXAMPLE = (
    '{"id": "T-1", "customer": "acme", "created_at": "2026-03-02T10:00:00Z", "subject": "...", '
    '"messages": [{"role": "customer", "text": "..."}]}'
)
_DATES = ("created_at", "resolved_at", "ts", "since")


def read_json(
    files: Sequence[InputFile], beside: Sequence[InputFile], context: ReadContext
) -> Iterator[ReadResult]:
    """Reads `files`. `beside` are others in their folder, which can only supply companions."""
    sources: list[InputFile] = []
    companions: dict[str, Helpdesk] = {}
    present: set[str] = set()
    for file in files:
        first = _first_known(file)
        if first and _is_native(first):
            sources.append(file)
        elif first and (helpdesk := _helpdesk(first)):
            if _file_all(file, helpdesk, context):
                sources.append(file)
                present.add(helpdesk.NAME)
            else:
                companions[file.name] = helpdesk
        elif len(files) == 1:
            raise InvalidInputError(_why_unknown(file))
        else:
            yield ImportNote(f"{file.name} holds no tickets in a known layout, and was left out.")
    if companions and not sources:
        name, helpdesk = next(iter(companions.items()))
        raise InvalidInputError(
            f"{name} only accompanies {helpdesk.NAME} tickets. Save {helpdesk.TICKETS_FILE} "
            "in the same folder and import that file, which will pick this one up."
        )
    for file in beside if present else ():
        with suppress(InvalidInputError, OSError):
            first = _first_known(file)
            helpdesk = _helpdesk(first) if first else None
            if first and helpdesk and helpdesk.NAME in present and helpdesk.is_companion(first):
                _file_all(file, helpdesk, context)
                companions[file.name] = helpdesk
    for file in sources:
        for record in records_in(file):
            yield from [record] if isinstance(record, BadRecord) else _read(record, context)
    yield from _leftovers(files, companions, context)


def _leftovers(
    files: Sequence[InputFile], companions: dict[str, Helpdesk], context: ReadContext
) -> Iterator[ReadResult]:
    for file in files:
        if file.name in companions:
            yield from (each for each in records_in(file) if isinstance(each, BadRecord))
    if unused := [name for name in companions if name not in context.joined]:
        others = f" and {len(unused) - 1} more" if len(unused) > 1 else ""
        note = f"Nothing in {unused[0]}{others} could be matched to these tickets."
        if companions[unused[0]].NAME == zendesk.NAME:
            note += ' Zendesk comments need one file for each ticket, or a "ticket_id" in each.'
        yield ImportNote(note)


def _helpdesk(record: JsonRecord) -> Helpdesk | None:
    return next((h for h in _HELPDESKS if h.is_ticket(record) or h.is_companion(record)), None)


def _first_known(file: InputFile) -> JsonRecord | None:
    for _, record in zip(range(_PROBES), records_in(file), strict=False):
        if isinstance(record, JsonRecord) and (_is_native(record) or _helpdesk(record)):
            return record
    return None


def _file_all(file: InputFile, helpdesk: Helpdesk, context: ReadContext) -> bool:
    """Files every record for the second pass, and says whether any was a ticket."""
    has_tickets = False
    for record in records_in(file):
        if isinstance(record, JsonRecord):
            has_tickets |= (is_ticket := helpdesk.is_ticket(record))
            if is_ticket or helpdesk.is_companion(record):
                helpdesk.file(record, context)
    return has_tickets


def _read(record: JsonRecord, context: ReadContext) -> Iterator[ReadResult]:
    helpdesk = _helpdesk(record)
    if _is_native(record) or helpdesk is None:
        yield from guarded(record.place, _read_native(record, context.dates))
    elif helpdesk.is_ticket(record):
        yield from guarded(record.place, helpdesk.read(record, context))


def _why_unknown(file: InputFile) -> str:
    first = next(records_in(file), None)
    if first is None:
        return f"{file.name} holds no records. Export it again."
    if isinstance(first, BadRecord):
        return str(first)
    keys = first.value.keys()
    if keys & {"steps", "triggers"}:
        return f"{file.name} holds procedures. Use `casekeep procedures import`."
    if "ts" in keys or keys & {"is_archived", "is_bot"}:
        return f"{file.name} is one file of a Slack export. Import the whole ZIP or its folder."
    return (
        f"{file.name} is not from Slack, Zendesk, Freshdesk, Intercom, Jira or Casekeep: its "
        f"records have the keys {', '.join(key[:30] for key in list(keys)[:12]) or '(none)'}. "
        f"Convert it to CSV, or to one ticket a line, with its date: {_NATIVE_EXAMPLE}"
    )


def _is_native(record: JsonRecord) -> bool:
    value = record.value
    return "messages" in value or ("customer" in value and bool(value.keys() & {"type", "subject"}))


def _read_native(record: JsonRecord, dates: DateParser) -> Iterator[ReadResult]:
    """Reads Casekeep's own layout: tickets written by hand, and all that `export` writes."""
    value = _respelled(record.value, dates)
    if isinstance(value.get("messages"), list):
        value["messages"] = [
            _message(each, dates) for each in value["messages"] if not _is_blank(each)
        ]
    if isinstance(value.get("subject"), str):
        value["subject"] = normalize("NFC", value["subject"])
    if isinstance(value.get("kind"), str):
        value["kind"] = kind_named(value["kind"])
    customer = value.get("customer", "")
    if not isinstance(customer, str | int):
        raise BadRecordError('"customer" should be an id, such as "acme".')
    try:
        line = parse_record(value)
    except InvalidInputError as error:
        raise BadRecordError(str(error)) from None
    ticket = to_ticket(line, lambda _: ()) if isinstance(line, TicketLine) else None
    id = tidy(str(customer))
    yield ImportEntry(record.place, Owner(id) if id else None, ticket, record=value)


def _respelled(fields: dict[str, Any], dates: DateParser) -> dict[str, Any]:
    """Without nulls, and with dates in the one spelling that memory reads."""
    found = {name: value for name, value in fields.items() if value is not None}
    for name in _DATES:
        if written := found.pop(name, None):
            try:
                found[name] = dates.read(written).isoformat()
            except DateError as error:
                raise BadRecordError(f'"{name}" is {quoted(written)}, but {error}.') from None
    return found


def _is_blank(message: object) -> bool:
    """Helpdesks give no text for a message that held only an attachment."""
    return message is None or (isinstance(message, dict) and message.get("text") is None)


def _message(message: object, dates: DateParser) -> object:
    if not isinstance(message, dict):
        return message
    found = _respelled(message, dates)
    if "role" in found:
        found["role"] = keyword(str(found["role"]).lower())
    if "id" not in found and isinstance(found.get("text"), str):  # an export must come back exact
        found["text"] = respell(found["text"])
    return found
