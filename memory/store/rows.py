"""What the modules that read and write rows share: batches of keys, columns and notices."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, TypeAlias, TypeVar

from pydantic import TypeAdapter
from sqlalchemy import (
    Column,
    ColumnElement,
    Executable,
    Row,
    Select,
    Table,
    bindparam,
    delete,
    exists,
    insert,
    select,
    text,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.limits import batches
from memory.records import Customer
from memory.store.tables import changes, customers
from memory.visibility import Audience, Circle

T = TypeVar("T")
AnyRow: TypeAlias = Row[*tuple[Any, ...]]

IS_CUSTOMER = (customers.c.key == bindparam("by_key")) | (customers.c.id == bindparam("by_id"))

_insert = cache(insert)

# An update, so that on PostgreSQL a notice that is being taken cannot swallow a new one.
_NOTE = text(
    "INSERT INTO changes (key) VALUES (:key) ON CONFLICT (key) DO UPDATE SET key = excluded.key"
)


def audience_of(row: AnyRow) -> Audience:
    return _audience(row.circle, row.room)


def audience_columns(audience: Audience) -> dict[str, str | None]:
    return {"circle": audience.circle.value, "room": audience.room}


def customer_of(row: AnyRow) -> Customer:
    return Customer(row.id, row.key, row.name, row.is_person, row.generation)


def to_json(record: object) -> Any:
    kind: type = type(record)
    return None if record is None else _adapter(kind).dump_python(record, mode="json")


def from_json(kind: type[T], value: object) -> T:
    key: type = kind
    record: T = _adapter(key).validate_python(value)
    return record


@lru_cache(maxsize=4096)
def _audience(circle: str, room: str | None) -> Audience:
    return Audience(Circle(circle), room)


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def which_customer(*, key: str | None = None, id: str | None = None) -> dict[str, str | None]:
    """The parameters of `IS_CUSTOMER`. The one left out is NULL, and so matches nothing."""
    return {"by_key": key, "by_id": id}


async def select_in(
    connection: AsyncConnection,
    query: Select[*tuple[Any, ...]],
    column: Column[Any],
    keys: Collection[str],
) -> list[Row[*tuple[Any, ...]]]:
    """Returns the query's rows whose `column` is one of the keys."""
    return await select_for(connection, query.where(among_keys(column)), keys) if keys else []


def among_keys(column: Column[Any]) -> ColumnElement[bool]:
    return column.in_(bindparam("keys", expanding=True))


async def select_for(
    connection: AsyncConnection, query: Executable, keys: Collection[str]
) -> list[Row[*tuple[Any, ...]]]:
    """Runs a query that was built once with `among_keys`. Building costs more than running."""
    rows: list[Row[*tuple[Any, ...]]] = []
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
    """Call it in the transaction that makes the change, so that no crash can lose the notice."""
    if rows := [{"key": key} for key in sorted(set(keys))]:
        await connection.execute(_NOTE, rows)


async def has_changes(connection: AsyncConnection) -> bool:
    return bool(await connection.scalar(select(exists(changes))))


async def take_changes(connection: AsyncConnection, limit: int) -> list[str]:
    """Deletes some of the notices, and returns their records' keys."""
    some = select(changes.c.key).limit(limit).with_for_update(skip_locked=True).correlate(None)
    taken = delete(changes).where(changes.c.key.in_(some)).returning(changes.c.key)
    return list(await connection.scalars(taken))
