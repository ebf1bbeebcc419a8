"""Reads a support history, and tells its format from its content.

A helpdesk's JSON tickets have companions: comments, users and organizations. A first pass files
those on disk, so that the files may come in any order.
"""

import hashlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any
from unicodedata import normalize

from bot.importing.input_files import InputFile, files_in, is_workbook
from bot.importing.json_records import JsonRecord, is_json, records_in
from bot.importing.read_results import (
    BadRecord,
    BadRecordError,
    FilePlace,
    ImportEntry,
    ImportNote,
    Omission,
    Owner,
    ReadResult,
    or_bad_record,
    quoted,
)
from bot.importing.table_rows import OLD_EXCEL
from bot.importing.tickets import freshdesk, intercom, jira, zendesk
from bot.importing.tickets.reading import (
    Helpdesk,
    ImportOptions,
    ReadContext,
    ScratchStore,
    kind_named,
    without_nulls,
)
from bot.importing.tickets.slack_export import export_root, is_channel_folder, read_export
from bot.importing.tickets.spreadsheets import read_tables
from bot.text.characters import UnknownEncodingError, keyword, respell, tidy
from bot.text.dates import DateError, DateParser
from memory import InvalidInputError
from memory.export.lines import TicketLine, parse_record, to_ticket
from memory.text import folded

_JSON = (".json", ".jsonl", ".ndjson")
_READABLE = (*_JSON, ".csv", ".tsv", ".xlsx")
_OTHER_FORMATS = (b"%PDF", b"\x1f\x8b", b"\x89PNG", b"\xff\xd8\xff", b"SQLite format", b"<?xml")
_ASSUMED_UTC = ImportNote(
    "Dates without a time zone were read as UTC. If they are not, pass --timezone."
)
_KEPT_APART = ImportNote(
    "The tickets name different customers, so --customer took only those that name none."
)

_HELPDESKS: tuple[Helpdesk, ...] = (jira, intercom, zendesk, freshdesk)
_PROBES = 20  # records that may be bad or strange before a file is given up as unknown

_NATIVE_EXAMPLE = (
    '{"id": "T-1", "customer": "acme", "created_at": "2026-03-02T10:00:00Z", "subject": "...", '
    '"messages": [{"role": "customer", "text": "..."}]}'
)
_NATIVE_DATES = ("created_at", "resolved_at", "ts", "since")


def read_history(path: Path, options: ImportOptions) -> Generator[ReadResult, None, None]:
    """Everything that a file, a folder or a ZIP holds, as a stream. It blocks.

    Raises InvalidInputError if none of it can be read.
    """
    channel = path.resolve().name if is_channel_folder(path) else ""
    whole = path.resolve().parent if channel else path
    with files_in(whole, options.encoding) as files, closing(ScratchStore()) as scratch:
        if (root := export_root(files)) is not None:
            yield from read_export(files, root, options, scratch, channel)
            return
        given = Owner(options.customer) if options.customer else None
        takes_all = bool(given) and _has_one_owner(_read(path, files, options))
        for result in _read(path, files, options):
            if not isinstance(result, ImportEntry):
                yield result
            elif given and (takes_all or not result.owner):
                yield _unless_repeated(replace(result, owner=given), scratch)
            else:
                if given:
                    yield _KEPT_APART
                yield _unless_repeated(result, scratch)


def _read(
    path: Path, files: Sequence[InputFile], options: ImportOptions
) -> Generator[ReadResult, None, None]:
    is_alone = [file.name for file in files] == [path.name] and path.is_file()
    files = files if is_alone else [f for f in files if f.name.lower().endswith(_READABLE)]
    if not files or (is_alone and files[0].starts_with(_OTHER_FORMATS)):
        raise InvalidInputError(
            f"{path} holds nothing to import. Give a Slack export, or tickets as JSON, CSV or xlsx."
        )
    texts = [file for file in files if _is_text(file)]
    yield from (ImportNote(file.encoding_doubt) for file in texts if file.encoding_doubt)
    documents = list(filter(is_json, texts))
    names = {file.name for file in documents}
    tables = [file for file in files if file.name not in names]
    with closing(ScratchStore()) as scratch:
        dates = DateParser(options.zone, options.date_order)
        beside = _json_files_beside(path, options) if is_alone and documents else []
        yield from _read_json(documents, beside, ReadContext(options, dates, scratch))
        for file in tables:
            dates.order = options.date_order  # each file settles its own
            try:
                yield from read_tables(file, options, dates, scratch)
            except InvalidInputError as error:
                if len(files) == 1:
                    raise
                yield BadRecord(
                    FilePlace(file.name), str(error).removeprefix(file.name).lstrip(", ")
                )
    if dates.assumed_utc:
        yield _ASSUMED_UTC


def _is_text(file: InputFile) -> bool:
    """Any other file is tried as a table, which reports what is wrong with it."""
    try:
        return not (is_workbook(file) or file.starts_with(OLD_EXCEL)) and bool(file.encoding)
    except UnknownEncodingError:
        return False


def _json_files_beside(path: Path, options: ImportOptions) -> list[InputFile]:
    siblings = (each for suffix in _JSON for each in sorted(path.parent.glob(f"*{suffix}")))
    return [
        InputFile.at(p, options.encoding) for p in siblings if p.name != path.name and p.is_file()
    ]


def _has_one_owner(results: Generator[ReadResult, None, None]) -> bool:
    """Whether all tickets name one customer. --customer may rename one, but never merge two."""
    owners = set()
    with closing(results):
        for entry in (result for result in results if isinstance(result, ImportEntry)):
            owners.add(entry.owner and folded(entry.owner.id))
            if len(owners) > 1:
                return False
    return True


def _unless_repeated(entry: ImportEntry, scratch: ScratchStore) -> ReadResult:
    """Keeps the first of two tickets with one id, or else each import would change it twice."""
    if not (entry.owner and entry.ticket):
        return entry
    key = f"{folded(entry.owner.id)}\n{entry.ticket.id}"
    digest = hashlib.sha256(ascii(entry.ticket).encode()).hexdigest()[:16]
    for place, earlier in scratch.get("seen", key):
        if earlier == digest:
            return Omission.REPEAT
        reason = f"the id {quoted(entry.ticket.id)} is taken by a different ticket at {place}."
        return BadRecord(entry.place, reason)
    scratch.add("seen", key, [str(entry.place), digest])
    return entry


def _read_json(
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
        yield from _read_records(file, context)
    yield from _unused_companions(files, companions, context)


def _unused_companions(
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
    for record in islice(records_in(file), _PROBES):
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


def _read_records(file: InputFile, context: ReadContext) -> Iterator[ReadResult]:
    for record in records_in(file):
        if isinstance(record, BadRecord):
            yield record
        elif _is_native(record) or (helpdesk := _helpdesk(record)) is None:
            yield from or_bad_record(record.place, _read_native(record, context.dates))
        elif helpdesk.is_ticket(record):
            yield from or_bad_record(record.place, helpdesk.read(record, context))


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
    value = _with_iso_dates(record.value, dates)
    if isinstance(value.get("messages"), list):
        value["messages"] = [
            _native_message(each, dates) for each in value["messages"] if not _is_blank(each)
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


def _with_iso_dates(fields: dict[str, Any], dates: DateParser) -> dict[str, Any]:
    """Without nulls, and with dates in the one spelling that memory reads."""
    found = without_nulls(fields)
    for name in _NATIVE_DATES:
        if written := found.pop(name, None):
            try:
                found[name] = dates.read(written).isoformat()
            except DateError as error:
                raise BadRecordError(f'"{name}" is {quoted(written)}, but {error}.') from None
    return found


def _is_blank(message: object) -> bool:
    """Helpdesks give no text for a message that held only an attachment."""
    return message is None or (isinstance(message, dict) and message.get("text") is None)


def _native_message(message: object, dates: DateParser) -> object:
    if not isinstance(message, dict):
        return message
    found = _with_iso_dates(message, dates)
    if "role" in found:
        found["role"] = keyword(str(found["role"]).lower())
    if "id" not in found and isinstance(found.get("text"), str):  # an export must come back exact
        found["text"] = respell(found["text"])
    return found
