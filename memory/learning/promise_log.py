"""Writes promises, whether they come from a caller or a summary."""

from collections.abc import Collection, Iterable

from sqlalchemy import update

from memory.core.records import Promise
from memory.scope.scope import CustomerWrite
from memory.store.changes import note_changes
from memory.store.promise_rows import promise_columns, with_id
from memory.store.tables import promises


async def add(change: CustomerWrite, given: Iterable[Promise]) -> None:
    """Stores those that are neither erased nor stored already."""
    named = (with_id(each, change.customer) for each in given)
    rows = [
        promise_columns(each, change.customer.key)
        for each in named
        if not change.tombstones.refuses_promise(each)
    ]
    if rows:
        await change.create_customer()
        await change.connection.execute(change.database.insert_new(promises), rows)


async def close(change: CustomerWrite, ids: Collection[str]) -> None:
    if ids:
        still_open = promises.c.id.in_(ids) & promises.c.done_at.is_(None)
        await change.connection.execute(
            update(promises).where(still_open).values(done_at=change.now)
        )
        await note_changes(change.connection, ids)
