"""Copies every row between two stores with the same schema, whichever database each is on."""

from sqlalchemy import Table, delete, insert, select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from bot import features
from bot.store import tables as bot_tables
from memory.store import tables as memory_tables

features.load()  # for their tables

# Parents come before the tables that refer to them.
TABLES = (*memory_tables.metadata.sorted_tables, *bot_tables.metadata.sorted_tables)
_BATCH = 250


async def replace_rows(source: AsyncConnection, target: AsyncConnection) -> None:
    """Both connections must be in a transaction."""
    for table in reversed(TABLES):
        await target.execute(delete(table))
    for table in TABLES:
        await _copy(table, source, target)


async def _copy(table: Table, source: AsyncConnection, target: AsyncConnection) -> None:
    key = table.primary_key.columns
    page = first = select(table).order_by(*key).limit(_BATCH)
    while rows := (await source.execute(page)).mappings().all():
        await target.execute(insert(table), [dict(row) for row in rows])
        page = first.where(tuple_(*key) > tuple(rows[-1][column] for column in key))
