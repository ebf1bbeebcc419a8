"""Tells the bot which records have changed or gone, whichever process changed them.

The bot redraws the cards that show them. A new message is no change in this sense.
"""

from collections.abc import Iterable

from sqlalchemy import delete, exists, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.store.tables import changes

# An update, so that on PostgreSQL a notice that is being taken cannot swallow a new one.
_NOTE = text(
    "INSERT INTO changes (key) VALUES (:key) ON CONFLICT (key) DO UPDATE SET key = excluded.key"
)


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
