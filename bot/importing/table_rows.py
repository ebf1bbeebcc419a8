"""Rows from CSV and xlsx files, whatever their separator and whatever stands above the header."""

import csv
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import islice
from typing import Any
from zipfile import BadZipFile

from bot.importing import input_files
from bot.importing.input_files import InputFile, is_workbook
from bot.importing.read_results import BadRecord, FilePlace
from bot.text.characters import tidy
from memory import InvalidInputError

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30  # rows
OLD_EXCEL = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True, slots=True)
class Row:
    place: FilePlace
    cells: tuple[str, ...]


Rows = Callable[[], Iterator[Row | BadRecord]]
Recognizer = Callable[[Sequence[str]], int]  # counts the cells that are known column names


@dataclass(frozen=True, slots=True)
class Table:
    header: Row
    all_rows: Rows  # from the top of the file, afresh on each call

    def rows(self) -> Iterator[Row | BadRecord]:
        """The rows below the header, each at least as wide as it."""
        names = self.header.cells
        width = max(index for index, name in enumerate(names) if name) + 1
        for row in self.all_rows():
            if (row.place.number or 0) <= (self.header.place.number or 0):
                continue
            if isinstance(row, BadRecord):
                yield row
            elif any(row.cells[len(names) :]):
                reason = f"it has {len(row.cells)} cells but the header has {width}"
                yield BadRecord(row.place, f"{reason}. Put quotes around text with a separator.")
            elif row.cells != names:  # files that were joined repeat their header
                yield Row(row.place, row.cells + ("",) * (len(names) - len(row.cells)))

    def good_rows(self) -> Iterator[Row]:
        return (row for row in self.rows() if isinstance(row, Row))


def tables_in(file: InputFile, recognized: Recognizer) -> list[Table]:
    """One for a CSV file and one for each sheet of a workbook, unless it is empty."""
    if file.starts_with(OLD_EXCEL):
        raise InvalidInputError(
            f"{file.name} is an old or password-protected Excel file. Save it as xlsx or CSV."
        )
    readings: list[list[Rows]]
    if is_workbook(file):
        with _workbook(file) as book:
            readings = [[partial(_sheet_rows, file, sheet.title)] for sheet in book.worksheets]
    else:
        readings = [[partial(_csv_rows, file, separator) for separator in _SEPARATORS]]
    return [table for each in readings if (table := _best_reading(each, recognized))]


def _best_reading(readings: Iterable[Rows], recognized: Recognizer) -> Table | None:
    """The separator and the header are those that give the most known column names."""
    candidates = (
        Table(row, rows)
        for rows in readings
        for row in islice(rows(), _HEADER_WITHIN)
        if isinstance(row, Row)
    )

    def merit(table: Table) -> tuple[int, int]:
        known = recognized(table.header.cells)
        return known, 0 if known else sum(map(bool, table.header.cells))

    return max(candidates, key=merit, default=None)


def _csv_rows(file: InputFile, separator: str) -> Iterator[Row | BadRecord]:
    csv.field_size_limit(input_files.MAX_RECORD_CHARACTERS)
    lines = enumerate(file.lines(), 1)
    taken: list[tuple[int, str]] = []
    again: deque[tuple[int, str]] = deque()

    def feed() -> Iterator[str]:
        while numbered := again.popleft() if again else next(lines, None):
            taken.append(numbered)
            if len(numbered[1]) > input_files.MAX_RECORD_CHARACTERS:
                raise csv.Error("limit")
            yield numbered[1]

    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=separator, skipinitialspace=True, strict=True
            ):
                row = Row(FilePlace(file.name, taken[0][0]), tuple(map(tidy, cells)))
                taken.clear()
                is_fence = len(cells) == 1 and cells[0].startswith("```")
                if any(row.cells) and not is_fence:
                    yield row
            return
        except csv.Error as error:
            reason = (
                f"it is longer than the limit of {input_files.MAX_RECORD_CHARACTERS:,} characters."
                if "limit" in str(error)
                else 'its quotes do not match. Close the quote, and write one inside a text as "".'
            )
            yield BadRecord(FilePlace(file.name, taken[0][0]), reason)
            # An open quote swallows the rows after it, so those are read again.
            again.extendleft(reversed(taken[1:]))
            taken.clear()


@contextmanager
def _workbook(file: InputFile) -> Iterator[Any]:
    import openpyxl  # slow to import, and rarely needed

    try:
        with file.open() as stream:
            with warnings.catch_warnings(action="ignore"):  # they concern styles
                book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            with closing(book):
                yield book
    except (BadZipFile, LookupError, SyntaxError, TypeError, ValueError) as error:
        raise InvalidInputError(
            f"{file.name} is a damaged workbook. Save it again, as xlsx or CSV."
        ) from error


def _sheet_rows(file: InputFile, title: str) -> Iterator[Row]:
    with _workbook(file) as book:
        sheet = book[title]
        sheet.reset_dimensions()  # some exporters declare a size of one cell
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            if any(cells := tuple(map(_cell_text, values))):
                yield Row(FilePlace(f"{file.name} ({title})", number, "row"), cells)


def _cell_text(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else tidy(str(value).replace("_x000D_", ""))
