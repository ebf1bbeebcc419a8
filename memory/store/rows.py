"""Converts between rows and records, runs statements over many keys, and notes what changed."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import fields
from functools import cache
from typing import Any, TypeAlias, TypeVar

from pydantic import TypeAdapter
from sqlalchemy import (
    Column,
    ColumnElement,
    Executable,
    Row,
    Select,
    String,
    Table,
    bindparam,
    delete,
    exists,
    func,
    insert,
    select,
    text,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.limits import batches, folded
from memory.store.tables import changes, customer_names, customers
from memory.visibility import Audience, Circle

T = TypeVar("T")
AnyRow: TypeAlias = Row[*tuple[Any, ...]]


# Where an older store has two spellings of an id, the exact one is meant.
_KEY_BY_ID = (
    select(customer_names.c.customer_key)
    .where(customer_names.c.folded == bindparam("by_folded"))
    .order_by(customer_names.c.id != bindparam("by_id"), customer_names.c.id)
    .limit(1)
    .scalar_subquery()
)
# Selects a customer by key or by id, so that a statement that needs either is built only once.
IS_CUSTOMER = customers.c.key == func.coalesce(bindparam("by_key", type_=String), _KEY_BY_ID)

_insert = cache(insert)

# An update, so that on PostgreSQL a notice that is being taken cannot swallow a new one.
_NOTE = text(
    "INSERT INTO changes (key) VALUES (:key) ON CONFLICT (key) DO UPDATE SET key = excluded.key"
)


def audience_of(row: AnyRow) -> Audience:
    return Audience(Circle(row.circle), row.room)


def fields_of(record: Any) -> dict[str, Any]:
    """A dataclass's values by name. Unlike `asdict`, it does not take inner records apart."""
    return {field.name: getattr(record, field.name) for field in fields(record)}


def record_of(kind: type[T], row: AnyRow, **others: Any) -> T:
    """Fills each field from the column with its name. A NULL leaves the field's default."""
    values = {
        name: value for name, value in zip(row._fields, row, strict=True) if value is not None
    }
    if "circle" in values:
        values["audience"] = audience_of(row)
    return from_json(kind, values | others)


def columns_of(record: Any, table: Table, **others: Any) -> dict[str, Any]:
    """The reverse of `record_of`: a value for each of the table's columns that a field names."""
    values = fields_of(record)
    if audience := values.get("audience"):
        values |= {"circle": audience.circle.value, "room": audience.room}
    return {name: value for name, value in values.items() if name in table.c} | others


def to_json(record: object) -> Any:
    kind: type = type(record)
    return None if record is None else _adapter(kind).dump_python(record, mode="json")


def from_json(kind: type[T], value: object) -> T:
    key: type = kind
    record: T = _adapter(key).validate_python(value)
    return record


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def which_customer(*, key: str | None = None, id: str | None = None) -> dict[str, str | None]:
    """The parameters of `IS_CUSTOMER`. The one left out is NULL, and so matches nothing."""
    return {"by_key": key, "by_id": id, "by_folded": id and folded(id)}


async def select_in(
    connection: AsyncConnection,
    query: Select[*tuple[Any, ...]],
    column: Column[Any],
    keys: Collection[str],
) -> list[AnyRow]:
    """The query's rows whose `column` is one of the keys, read in batches of keys."""
    return await select_for(connection, query.where(among_keys(column)), keys) if keys else []


async def values_in(
    connection: AsyncConnection, query: Select[str], column: Column[Any], keys: Collection[str]
) -> set[str]:
    """Like `select_in`, for a query of one column."""
    return {row[0] for row in await select_in(connection, query, column, keys)}


def among_keys(column: Column[Any]) -> ColumnElement[bool]:
    return column.in_(bindparam("keys", expanding=True))


async def select_for(
    connection: AsyncConnection, query: Executable, keys: Collection[str]
) -> list[AnyRow]:
    """Runs a query that was built once with `among_keys`. Building costs more than running."""
    rows: list[AnyRow] = []
    for batch in batches(keys):
        rows += await connection.execute(query, {"keys": batch})
    return rows


async def delete_in(
    connection: AsyncConnection, column: Column[Any], keys: Collection[str], *also: Any
) -> None:
    for batch in batches(keys):
        await connection.execute(delete(column.table).where(column.in_(batch), *also))


async def insert_all(
    connection: AsyncConnection, table: Table, rows: Sequence[Mapping[str, Any]]
) -> None:
    if rows:
        await connection.execute(_insert(table), rows)


async def note_changes(connection: AsyncConnection, keys: Iterable[str]) -> None:
    """Tells the bot, in whichever process it runs, to redraw the cards that show these records.

    A new message is no change in this sense. Call it in the transaction that makes the change, so
    that no crash can lose the notice.
    """
    if rows := [{"key": key} for key in sorted(set(keys))]:
        await connection.execute(_NOTE, rows)


async def has_changes(connection: AsyncConnection) -> bool:
    return bool(await connection.scalar(select(exists(changes))))


async def take_changes(connection: AsyncConnection, limit: int) -> list[str]:
    """Deletes some of the notices, and returns their records' keys."""
    some = select(changes.c.key).limit(limit).with_for_update(skip_locked=True).correlate(None)
    taken = delete(changes).where(changes.c.key.in_(some)).returning(changes.c.key)
    return list(await connection.scalars(taken))
