"""Statements over more keys than a database takes parameters."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Column, Row, Select, Table, delete, insert
from sqlalchemy.ext.asyncio import AsyncConnection

_SIZE = 500


def batches(keys: Collection[str]) -> Iterator[list[str]]:
    ordered = list(keys)
    return (ordered[start : start + _SIZE] for start in range(0, len(ordered), _SIZE))


async def select_in(
    connection: AsyncConnection,
    query: Select[*tuple[Any, ...]],
    column: Column[Any],
    keys: Collection[str],
) -> list[Row[*tuple[Any, ...]]]:
    rows: list[Row[*tuple[Any, ...]]] = []
    for batch in batches(keys):
        rows += await connection.execute(query.where(column.in_(batch)))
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
        await connection.execute(insert(table), rows)
