"""Reads a table of accounts, such as a CRM's export, whose other columns are facts."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass

from bot.importing.account_fields import AccountFields
from bot.importing.input_files import InputFile
from bot.importing.read_results import BadRecord, FilePlace, Owner, quoted
from bot.importing.table_rows import Table, tables_in
from bot.importing.tickets.columns import Columns
from bot.importing.tickets.matcher import CustomerMatcher
from bot.importing.tickets.reading import owner_named
from bot.text.characters import keyword
from memory import InvalidInputError

_NO_VALUE = re.compile(r"(?i)|-|n/a|null|nan|#(n/a|ref!|value!|div/0!|name\?)")
_SUM_ROW = re.compile(r"(grand-|sub-?)?totals?")


@dataclass(frozen=True, slots=True)
class AccountRow:
    place: FilePlace
    owner: Owner
    fields: dict[str, str]


async def load_accounts(
    file: InputFile, fields: AccountFields, meant: Callable[[str], Awaitable[str]]
) -> tuple[list[BadRecord], list[str]]:
    """Returns the bad rows, and notes on what was left out on purpose.

    `meant` settles each new id before any is created, so the table's own are never asked about.
    """
    memory, problems, notes = fields.memory, [], []
    matcher, accounts = CustomerMatcher(memory, dry_run=True), dict[str, list[AccountRow]]()
    await matcher.load()
    for row in _read(file):
        if isinstance(row, BadRecord):
            problems.append(row)
            continue
        try:
            id = await matcher.id_of(row.owner)
            if id not in matcher.known and await memory.for_customer(id).has_erasures():
                notes.append(f"{row.place}: that customer was erased, and stays so.")
            else:
                accounts.setdefault(id if id in accounts else await meant(id), []).append(row)
        except InvalidInputError as error:
            problems.append(BadRecord(row.place, str(error)))
    for id, rows in accounts.items():
        try:
            if keys := await fields.store(id, _merged(rows)):
                notes.append(f"{rows[0].place}: forgotten before, so left out: {', '.join(keys)}.")
        except InvalidInputError as error:
            problems.append(BadRecord(rows[0].place, str(error)))
    return problems, notes


def _merged(rows: Sequence[AccountRow]) -> dict[str, str]:
    merged: dict[str, str] = {}
    for row in rows:
        for key, value in row.fields.items():
            if merged.setdefault(key, value) != value:
                raise InvalidInputError(
                    f"{row.place} gives the same customer another {quoted(key)}, so neither row "
                    "was stored. Keep one of them."
                )
    return merged


def _read(file: InputFile) -> Iterator[AccountRow | BadRecord]:
    tables = [table for table in tables_in(file, _merit) if _merit(table.header.cells)]
    if not tables:
        raise InvalidInputError(
            f"{file.name} needs a header with a column named customer, and one for each fact."
        )
    for table in tables:
        yield from _rows(table)


def _merit(cells: Sequence[str]) -> int:
    """A header is wider than a label above it. A later row that says "Customer" can only tie."""
    width = min(sum(map(bool, cells)), 3)
    return width if width > 1 and _customer_column(cells) is not None else 0


def _customer_column(cells: Sequence[str]) -> int | None:
    columns = Columns.of(cells, {"customer": "customer"})
    return next(iter(columns.positions.get("customer", ())), None)


def _rows(table: Table) -> Iterator[AccountRow | BadRecord]:
    header, customer = table.header, _customer_column(table.header.cells) or 0
    keys = {n: key for n, name in enumerate(header.cells) if (key := keyword(name))}
    [(key, times)] = Counter(keys.values()).most_common(1)
    if times > 1:
        raise InvalidInputError(f"{header.place}: two columns are named {quoted(key)}. Rename one.")
    del keys[customer]
    for row in table.rows():
        if isinstance(row, BadRecord):
            yield row
            continue
        cells = {key: row.cells[n].removesuffix("T00:00:00") for n, key in keys.items()}
        fields = {key: cell for key, cell in cells.items() if not _NO_VALUE.fullmatch(cell)}
        owner = owner_named(row.cells[customer])
        if fields and not owner:
            yield BadRecord(row.place, f"{quoted(header.cells[customer])} names no customer.")
        elif fields and owner and not _SUM_ROW.fullmatch(owner.id):
            yield AccountRow(row.place, owner, fields)
