"""Makes two customers one.

A record's key derives from its customer's, so each record is stored again under a new key, and
whatever names the old key follows. A record that both customers have is kept once.
"""

import json
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

from sqlalchemy import JSON, Column, Table, delete, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.erasure.ledger import request_scrub
from memory.errors import InvalidInputError
from memory.records import Customer
from memory.scope import CustomerWrite, Scope, Services
from memory.store.rows import audience_of, note_changes, select_in
from memory.store.tables import (
    claims,
    customers,
    messages,
    pages,
    procedures,
    tickets,
    tool_results,
)

_KEY = re.compile(r"(?<![0-9a-f])[0-9a-f]{24}(?![0-9a-f])")
# The columns that tie a row to a customer.
_OWNERS = (
    *("customer_key", "ticket_key", "message_key", "record"),
    *("first_edit", "second_edit", "third_edit"),
)


@asynccontextmanager
async def join(
    services: Services, source: Customer, target: Customer, tables: Sequence[Table]
) -> AsyncIterator[AsyncConnection]:
    """`tables` has parents before the tables that refer to them."""
    if source.key == target.key:
        raise InvalidInputError(f"Both ids already lead to {target.id}.")
    if source.is_person or target.is_person:
        raise InvalidInputError("A person cannot be joined with another customer. Name accounts.")
    async with Scope(services, target).write() as change:
        connection, theirs = change.connection, customers.c.key == source.key
        await change.update(customers, theirs, version=customers.c.version + 1)  # takes their lock
        keys, renamed = await _new_keys(change, source)
        for table in tables:
            await _move(change, table, keys)
        for column, key, name in renamed:
            await connection.execute(update(column.table).filter_by(key=key).values({column: name}))
        await change.update(tickets, change.owns(tickets), revision=change.version)
        await connection.execute(delete(customers).where(theirs))
        await note_changes(connection, keys.values())
        await request_scrub(connection, source.key)
        await change.lessons_changed()
        await change.make_handles_stale()
        yield connection


async def _new_keys(
    change: CustomerWrite, source: Customer
) -> tuple[dict[str, str], list[tuple[Column[Any], str, str]]]:
    """Each record's new key by its old one, and the column, key and name of those renamed.

    A ticket or a page is renamed if the other customer has a different one of that name.
    """
    connection, keys = change.connection, {source.key: change.customer.key}
    renamed, ids = [], {}

    async def rows(table: Table, owner: Customer) -> Sequence[Any]:
        return (await connection.execute(select(table).filter_by(customer_key=owner.key))).all()

    taken = {row.id: (row.created_at, row.subject) for row in await rows(tickets, change.customer)}
    for row in await rows(tickets, source):
        is_free = taken.get(row.id) in (None, (row.created_at, row.subject))
        ids[row.key] = row.id if is_free else f"{row.id}-{row.key[:6]}"
        keys[row.key] = change.key("ticket", ids[row.key])
        if not is_free:
            renamed.append((tickets.c.id, keys[row.key], ids[row.key]))
            lapsed = (claims.c.customer_key == source.key) & (claims.c.lapsed_by == row.id)
            await change.update(claims, lapsed, lapsed_by=ids[row.key])
    for kind, table in (("message", messages), ("tool", tool_results)):
        query = select(*table.c["key", "id", "ticket_key"])
        for row in await select_in(connection, query, table.c.ticket_key, ids):
            keys[row.key] = change.key(kind, ids[row.ticket_key], row.id)
    for row in await rows(procedures, source):
        keys[row.key] = change.key("procedure", row.id)
    written = {row.key for row in await rows(pages, change.customer)}
    for row in await rows(pages, source):
        keys[row.key] = change.key("page", row.path, *audience_of(row).reach)
        if keys[row.key] in written:
            path = f"{row.path}-{row.key[:6]}"
            keys[row.key] = change.key("page", path, *audience_of(row).reach)
            renamed.append((pages.c.path, keys[row.key], path))
    return keys, renamed


async def _move(change: CustomerWrite, table: Table, keys: Mapping[str, str]) -> None:
    """A row whose primary key changes is copied, and the old one goes with its customer."""
    connection, found = change.connection, {}
    for column in (table.c[name] for name in _OWNERS if name in table.c):
        for row in await select_in(connection, select(table), column, keys):
            found[tuple(row._mapping[each] for each in table.primary_key)] = row._asdict()
    for old in found.values():
        new = {name: _rekeyed(table.c[name], value, keys) for name, value in old.items()}
        if any(new[each.name] != old[each.name] for each in table.primary_key):
            await connection.execute(change.database.insert_new(table), new)
        elif changed := {name: value for name, value in new.items() if value != old[name]}:
            same = (each == old[each.name] for each in table.primary_key)
            await change.update(table, *same, **changed)


def _rekeyed(column: Column[Any], value: object, keys: Mapping[str, str]) -> object:
    def replaced(text: str) -> str:
        return _KEY.sub(lambda found: keys.get(found[0], found[0]), text)

    if isinstance(column.type, JSON):
        return json.loads(replaced(json.dumps(value)))
    return replaced(value) if isinstance(value, str) else value
