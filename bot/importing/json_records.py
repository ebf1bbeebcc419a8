"""Records from JSON Lines, JSON arrays and API pages, one at a time."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import ijson
from pydantic import BaseModel, ValidationError

from bot.importing import input_files
from bot.importing.input_files import InputFile
from bot.importing.read_results import BadRecord, FilePlace, describe_fault
from bot.text.characters import UnknownEncodingError

_TOO_LONG = f"it is longer than the limit of {input_files.MAX_RECORD_CHARACTERS:,} characters."
_TOO_DEEP = f"it is nested deeper than the limit of {input_files.MAX_NESTING} levels."
_PREAMBLE = re.compile(r"(?:\s*+(?:```|//)[^\r\n]*+)*+\s*")  # a code fence or a comment
_ENVELOPES = frozenset(
    {"tickets", "ticket", "issues", "conversations", "results", "values", "data", "procedures"}
    | {"comments", "users", "organizations", "companies"}
)
_OUR_EXPORT = re.compile(r'\{"(id|type)": ?"[^"]*", ?"customer"')
_DECODER = json.JSONDecoder(strict=False)  # people leave raw tabs in strings

M = TypeVar("M", bound=BaseModel)
_Parsed = dict[str, Any] | list[Any] | str  # a line's value, or else what is wrong with it


@dataclass(frozen=True, slots=True)
class JsonRecord:
    place: FilePlace
    value: dict[str, Any]
    listed_as: str = ""  # the key that its API page held it under
    page: int = 0  # the same for the records of one page, within a file


def is_json(file: InputFile) -> bool:
    opening = file.opening()
    return bool(re.match(r"\{|\[\s*[\[{\]]", opening[_skip(opening) :])) or _is_lines(file)


def records_in(file: InputFile) -> Iterator[JsonRecord | BadRecord]:
    try:
        if _is_lines(file):
            return _from_lines(file)
    except UnknownEncodingError as error:
        return iter([BadRecord(FilePlace(file.name), str(error).replace(file.name, "it", 1))])
    is_small = file.size <= input_files.MAX_RECORD_CHARACTERS
    return _from_document(file) if is_small else _from_stream(file)


def validated(
    model: type[M], record: JsonRecord | BadRecord, context: object = None
) -> M | BadRecord:
    if isinstance(record, BadRecord):
        return record
    try:
        return model.model_validate(record.value, context=context)
    except ValidationError as error:
        return BadRecord(record.place, describe_fault(error))


def _is_lines(file: InputFile) -> bool:
    """Whether it is JSON Lines. A few lines are tried, since the first may be bad."""
    for _, opener, value in islice(_parsed_lines(file), 5):
        if opener == "[" or (opener == "{" and isinstance(value, dict)):
            return opener == "{"
    return False


def _parsed_lines(file: InputFile) -> Iterator[tuple[int, str, _Parsed]]:
    is_ours = _OUR_EXPORT.match(file.opening())
    limit = input_files.MAX_EXPORT_LINE_CHARACTERS if is_ours else input_files.MAX_RECORD_CHARACTERS
    for number, marked in enumerate(file.lines(limit), 1):
        line = marked.lstrip("\ufeff")
        if line.strip() and not line.startswith(("```", "//")):
            too_long = f"it is longer than the limit of {limit:,} characters."
            yield number, line[0], too_long if len(line) > limit else _parse_line(line)


def _parse_line(line: str) -> _Parsed:
    try:
        value = _DECODER.decode(line.strip().removesuffix(","))
    except RecursionError:
        return _TOO_DEEP
    except ValueError as error:
        return _invalid(error)
    return value if isinstance(value, dict | list) else "it is not a JSON object."


def _from_lines(file: InputFile) -> Iterator[JsonRecord | BadRecord]:
    for number, _, value in _parsed_lines(file):
        place = FilePlace(file.name, number)
        if isinstance(value, str):
            yield BadRecord(place, value)
        else:
            yield from (_record(place, each, key, number) for key, each in _unwrap(value))


def _from_document(file: InputFile) -> Iterator[JsonRecord | BadRecord]:
    """Reads a JSON document, or several API pages that were appended to one file."""
    text = "".join(file.text()).lstrip("\ufeff")
    position, count = _skip(text), 0
    while position < len(text):
        try:
            value, end = _DECODER.raw_decode(text, position)
        except (RecursionError, ValueError) as error:
            reason = _TOO_DEEP if isinstance(error, RecursionError) else _invalid(error)
            yield BadRecord(FilePlace(file.name, getattr(error, "lineno", None)), reason)
            return
        for key, each in _unwrap(value):
            count += 1
            yield _record(FilePlace(file.name, count, "record"), each, key, position)
        position = _skip(text, end)


class _LimitedReader:
    """Feeds the parser, and stops it once a single record has taken too much."""

    def __init__(self, file: InputFile) -> None:
        self._text = filter(None, file.text())
        self.taken = 0

    def read(self, size: int) -> bytes:
        if self.taken > input_files.MAX_RECORD_CHARACTERS:
            raise OverflowError(_TOO_LONG)
        text = next(self._text, "") if size else ""
        self.taken += len(text)
        return text.encode()


def _from_stream(file: InputFile) -> Iterator[JsonRecord | BadRecord]:
    """Streams a file too large to be one record: a list, or an API page that holds lists."""
    reader, count = _LimitedReader(file), 0
    events = ijson.parse(reader, use_float=True, multiple_values=True)
    try:
        for path, event, _ in events:
            key, _, last = path.rpartition(".")
            if path.count(".") > input_files.MAX_NESTING:
                raise OverflowError(_TOO_DEEP)
            if event == "start_map" and last == "item" and (not key or key in _ENVELOPES):
                page = 0 if key else count
                for inner_key, each in _unwrap(_build(events)):
                    count += 1
                    yield _record(
                        FilePlace(file.name, count, "record"), each, inner_key or key, page
                    )
                reader.taken = 0
    except (ijson.JSONError, OverflowError, UnicodeError) as error:
        reason = str(error) if isinstance(error, OverflowError) else "it is not valid JSON."
        place = FilePlace(file.name, count + 1, "record")
        yield BadRecord(place, f"{reason} Nothing after it could be read.")


def _build(events: Iterator[tuple[str, str, Any]]) -> Any:
    """The object whose opening brace was just read."""
    builder, depth = ijson.ObjectBuilder(), 1
    builder.event("start_map", None)
    while depth:
        _, event, value = next(events)
        builder.event(event, value)
        depth += event.startswith("start_") - event.startswith("end_")
        if depth > input_files.MAX_NESTING:
            raise OverflowError(_TOO_DEEP)
    return builder.value


def _unwrap(value: Any) -> list[tuple[str, Any]]:
    """The records in a value. An object with an id of its own is a record, and not a page."""
    if isinstance(value, list):
        return [pair for each in value for pair in _unwrap_page(each)]
    return _unwrap_page(value)


def _unwrap_page(value: Any) -> list[tuple[str, Any]]:
    if not isinstance(value, dict) or value.keys() & {"id", "key", "ts", "customer"}:
        return [("", value)]
    held = {k: v for k, v in value.items() if k in _ENVELOPES and isinstance(v, list | dict)}
    if not held:
        return [("", value)]
    return [(k, each) for k, v in held.items() for each in (v if isinstance(v, list) else [v])]


def _record(place: FilePlace, value: Any, listed_as: str, page: int) -> JsonRecord | BadRecord:
    if not isinstance(value, dict):
        return BadRecord(place, "it is not a JSON object.")
    level: list[Any] = [value]
    for _ in range(input_files.MAX_NESTING):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [child for each in inside for child in each if isinstance(child, dict | list)]
        if not level:
            return JsonRecord(place, value, listed_as, page)
    return BadRecord(place, _TOO_DEEP)


def _skip(text: str, position: int = 0) -> int:
    preamble = _PREAMBLE.match(text, position)
    return preamble.end() if preamble else position


def _invalid(error: ValueError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"it is not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})."
    return "it holds a number that is too long."
