"""Reads a support history, and tells its format from its content."""

import hashlib
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from bot.importing.input_files import InputFile, files_in, is_workbook
from bot.importing.json_records import is_json
from bot.importing.read_results import (
    BadRecord,
    FilePlace,
    ImportEntry,
    ImportNote,
    Omission,
    Owner,
    ReadResult,
    quoted,
)
from bot.importing.table_rows import OLD_EXCEL
from bot.importing.tickets.json_tickets import read_json
from bot.importing.tickets.reading import ImportOptions, ReadContext, ScratchStore
from bot.importing.tickets.slack_export import export_root, is_channel_folder, read_export
from bot.importing.tickets.spreadsheets import read_tables
from bot.text.characters import UnknownEncodingError
from bot.text.dates import DateParser
from memory import InvalidInputError

_JSON = (".json", ".jsonl", ".ndjson")
_READABLE = (*_JSON, ".csv", ".tsv", ".xlsx")
_OTHER_FORMATS = (b"%PDF", b"\x1f\x8b", b"\x89PNG", b"\xff\xd8\xff", b"SQLite format", b"<?xml")
_ASSUMED_UTC = ImportNote(
    "Dates without a time zone were read as UTC. If they are not, pass --timezone."
)
_KEPT_APART = ImportNote(
    "The tickets name different customers, so --customer took only those that name none."
)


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
                yield from [_KEPT_APART] if given else []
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
        beside = _beside(path, options) if is_alone and documents else []
        yield from read_json(documents, beside, ReadContext(options, dates, scratch))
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


def _beside(path: Path, options: ImportOptions) -> list[InputFile]:
    siblings = (each for suffix in _JSON for each in sorted(path.parent.glob(f"*{suffix}")))
    return [
        InputFile.at(p, options.encoding) for p in siblings if p.name != path.name and p.is_file()
    ]


def _has_one_owner(results: Generator[ReadResult, None, None]) -> bool:
    """Whether all tickets name one customer. --customer may rename one, but never merge two."""
    owners = set()
    with closing(results):
        for entry in (result for result in results if isinstance(result, ImportEntry)):
            owners.add(entry.owner and entry.owner.id)
            if len(owners) > 1:
                return False
    return True


def _unless_repeated(entry: ImportEntry, scratch: ScratchStore) -> ReadResult:
    """Keeps the first of two tickets with one id, or else each import would change it twice."""
    if not (entry.owner and entry.ticket):
        return entry
    key = f"{entry.owner.id}\n{entry.ticket.id}"
    digest = hashlib.sha256(ascii(entry.ticket).encode()).hexdigest()[:16]
    for place, earlier in scratch.get("seen", key):
        if earlier == digest:
            return Omission.REPEAT
        reason = f"the id {quoted(entry.ticket.id)} is taken by a different ticket at {place}."
        return BadRecord(entry.place, reason)
    scratch.add("seen", key, [str(entry.place), digest])
    return entry
