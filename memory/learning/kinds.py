"""Has the classifier give a kind to the tickets that neither a helpdesk nor a model gave one."""

from sqlalchemy import ColumnElement, bindparam, select, update

from memory.core.batches import batches
from memory.rules import ticket_text
from memory.scope.scope import Scope
from memory.store.tables import customers, tickets
from memory.store.ticket_rows import load_tickets

_BATCH = 200
_SET_KIND = update(tickets).where(tickets.c.key == bindparam("ticket"), tickets.c.kind.is_(None))


async def add_kinds(scope: Scope, *where: ColumnElement[bool]) -> None:
    database = scope.services.database
    waiting = select(tickets.c.key).join(customers).where(scope.is_ours, tickets.c.significant)
    async with database.read() as connection:
        keys = list(await connection.scalars(waiting.where(tickets.c.kind.is_(None), *where)))
    for batch in batches(keys, _BATCH):
        async with database.read() as connection:
            found = await load_tickets(connection, batch)
        requests = [ticket_text.request(ticket) for ticket in found.values()]
        kinds = await scope.services.search.classifier.kinds(requests)
        rows = [{"ticket": k, "kind": kind} for k, kind in zip(found, kinds, strict=True) if kind]
        if rows:
            async with database.write() as connection:
                await connection.execute(_SET_KIND, rows)
