"""Trims JSON, JSON Lines, CSV and TSV.

The result is still valid and of the same shape, with a count wherever something was left out.
"""

import csv
import io
import json
import math
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate, count, islice
from typing import Any

from bot.agent.trim.excerpts import clip, trim_plain
from bot.agent.trim.logs import find_error_lines, trim_log

_JSON_OPENING = re.compile(r'\s*+[\[{"]')
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
_NOTE_ROOM = 60
_MIN_FIELD = 40
_MAX_DEPTH = 16

_ROW = re.compile(r"\S[^\n]*")
_COLUMN_NAME = re.compile(r"(?!.*\d:\d\d).{0,60}")  # A time of day there is the mark of a log.
_LAST_ROW_ROOM = 90
_SAMPLE_ROWS = 20

_MIN_SHARE = 300


def trim_json(text: str, budget: int) -> str | None:
    if not _JSON_OPENING.match(text):
        return None
    try:
        fitted = _fit(json.loads(text, parse_float=_finite), budget, 0)
    except json.JSONDecodeError:
        return None
    except (RecursionError, ValueError):  # Nested too deep, or a number too long, for Python.
        fitted = _fit(text, budget, 0)
    # An escaped lone surrogate has been decoded, and could not be sent on.
    return fitted.encode(errors="replace").decode()


def _json_string(text: str, room: int) -> str:
    """A JSON string of at most `room` characters."""
    size = room - 2
    while size > 0:
        shown = text
        if len(text) > size:
            shown = trim_log(text, size, offsets=False) or trim_plain(text, size, offsets=False)
        quoted = _ENCODER.encode(shown)
        if len(quoted) <= room:
            return quoted
        size = len(shown) * room // len(quoted) * 9 // 10  # Escapes took more than was left.
    return '""' if room >= 2 else "0"


def _finite(number: str) -> float | str:
    return value if math.isfinite(value := float(number)) else number


def _fit(value: object, room: int, depth: int) -> str:
    if isinstance(value, str):
        return _json_string(value, room)
    if whole := _whole(value, room):
        return whole
    if room > _NOTE_ROOM + 10 and depth < _MAX_DEPTH:
        if isinstance(value, list):
            return _fit_list(value, room, depth)
        if isinstance(value, dict):
            return _fit_object(value, room, depth)
    return _json_string("[omitted]", room)


def _whole(value: object, room: int) -> str | None:
    """Gives up as soon as the room is passed, so that measuring a huge value costs little."""
    pieces = []
    for piece in _ENCODER.iterencode(value):
        room -= len(piece)
        if room < 0:
            return None
        pieces.append(piece)
    return "".join(pieces)


def _fit_list(items: list[Any], room: int, depth: int) -> str:
    if len(items) == 1:
        return f"[{_fit(items[0], room - 2, depth + 1)}]"
    chosen = _choose_items(
        [_ENCODER.encode(item) for item in items],
        lambda index, share: _fit(items[index], share, depth + 1),
        room - _NOTE_ROOM,
    )
    omitted = len(items) - len(chosen)
    note = [f'"[{omitted} of {len(items)} items omitted]"'] if omitted else []
    return f"[{','.join([*chosen.values(), *note])}]"


def _fit_object(fields: dict[str, Any], room: int, depth: int) -> str:
    """Small fields stay whole, and the large ones share what is left."""
    room -= _NOTE_ROOM
    sizes: dict[str, int] = {}
    reserved = 0
    for key, value in islice(fields.items(), room):
        whole = _whole(value, room - reserved)
        size = len(whole) if whole else room
        label = len(_ENCODER.encode(key)) + 2
        reserved += min(size, _MIN_FIELD) + label
        if reserved > room:
            break
        sizes[key] = size
    room -= sum(len(_ENCODER.encode(key)) + 2 for key in sizes)
    fitted = {}
    for done, key in enumerate(sorted(sizes, key=sizes.__getitem__)):
        fitted[key] = _fit(fields[key], room // (len(sizes) - done), depth + 1)
        room -= len(fitted[key])
    members = [f"{_ENCODER.encode(key)}:{fitted[key]}" for key in sizes]
    if omitted := len(fields) - len(sizes):
        members.append(f'"…":"[{omitted} of {len(fields)} keys omitted]"')
    return f"{{{','.join(members)}}}"


def trim_json_lines(text: str, budget: int) -> str | None:
    sample = [row[0] for row in islice(_ROW.finditer(text), 3)]
    if len(sample) < 2 or not all(map(_is_record, sample)):
        return None
    rows: list[str] = _ROW.findall(text)

    def render(index: int, share: int) -> str:
        row = rows[index].rstrip()
        if len(row) <= share and _is_record(row):
            return row
        return trim_json(row, share) or _json_string(row, share)

    chosen = _choose_items(rows, render, budget - _LAST_ROW_ROOM)
    if not chosen:
        return _json_string(f"[{len(rows)} rows omitted]", budget)
    notes = []
    if len(chosen) < len(rows):
        offset = next(islice(_ROW.finditer(text), _first_gap(chosen), None)).start()
        notes = [json.dumps({"…": _rows_note(len(chosen), len(rows), offset)}, ensure_ascii=False)]
    return "\n".join([*chosen.values(), *notes])


def trim_table(text: str, budget: int) -> str | None:
    delimiter = max("\t,;", key=text[:4000].partition("\n")[0].count)
    if not (table := _read_table(text, delimiter)):
        return None
    (header, *rows), ends = table

    def render(index: int, share: int) -> str:
        row = rows[index]
        longest = share
        while longest > 8 and sum(min(len(cell), longest) + 1 for cell in row) > share:
            longest = longest * 3 // 4
        return _csv_line([clip(cell, longest) for cell in row], delimiter)

    heading = _csv_line(header, delimiter)
    room = budget - len(heading) - len(header) - _LAST_ROW_ROOM
    if not (chosen := _choose_items([" ".join(row) for row in rows], render, room)):
        return None
    notes = []
    if len(chosen) < len(rows):
        note = _rows_note(len(chosen), len(rows), ends[_first_gap(chosen)])
        notes = [note + delimiter * (len(header) - 1)]
    return "\n".join([heading, *chosen.values(), *notes])


def _is_record(row: str) -> bool:
    try:
        return row[0] in "{[" and json.loads(row) is not None
    except (ValueError, RecursionError):
        return False


def _read_table(text: str, delimiter: str) -> tuple[list[list[str]], list[int]] | None:
    """The rows and the offset at which each ends, if they open with a header and keep to it."""
    if delimiter not in text[:4000]:
        return None
    stream = io.StringIO(text, newline="")
    rows: list[list[str]] = []
    ends = []
    try:
        for row in filter(None, csv.reader(stream, delimiter=delimiter)):
            if not rows and (len(row) < 2 or not all(map(_COLUMN_NAME.fullmatch, row))):
                return None
            if 0 < len(rows) < _SAMPLE_ROWS and len(row) != len(rows[0]):
                return None
            rows.append(row)
            ends.append(stream.tell())
    except csv.Error:
        return None
    return (rows, ends) if len(rows) > 1 else None


def _csv_line(row: list[str], delimiter: str) -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter).writerow(row)
    return line.getvalue().removesuffix("\r\n")


def _first_gap(chosen: dict[int, str]) -> int:
    return next(index for index in count() if index not in chosen)


def _rows_note(shown: int, total: int, offset: int) -> str:
    return f"[{total - shown} of {total} rows omitted from offset {offset}]"


def _choose_items(
    items: Sequence[str], render: Callable[[int, int], str], room: int
) -> dict[int, str]:
    """Chooses the items of a long list to show: the first ones, the last, and any with a fault.

    Returns their renderings by index, which fit in `room` with one separator each. `render` takes
    an index and the size to aim for.
    """
    share = min(max(room // min(len(items) or 1, 8), _MIN_SHARE), room) - 1
    chosen: dict[int, str] = {}

    def take(indexes: Sequence[int], allowance: int) -> int:
        spent = 0
        for index in indexes:
            if index not in chosen:
                shown = render(index, share)
                if spent + len(shown) + 1 > allowance:
                    break
                chosen[index] = shown
                spent += len(shown) + 1
        return spent

    if items and share > 0:
        room -= take([0], room)
        room -= take([*_with_errors(items), len(items) - 1], room // 3)
        take(range(len(items)), room)
    return dict(sorted(chosen.items()))


def _with_errors(items: Sequence[str]) -> list[int]:
    ends = list(accumulate(len(item) + 1 for item in items))
    examples = find_error_lines("\n".join(items)).examples
    return [bisect_right(ends, start) for start, _ in examples]
