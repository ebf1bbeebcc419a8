"""Finds whatever a customer's tombstones cover.

An erasure is written as tombstones and then swept. So a first attempt, a retry after a crash, a
restored backup and the final check all run the same code.
"""

import asyncio
from collections.abc import Iterable

from sqlalchemy import select

from memory.core.batches import batches
from memory.core.records import Ticket
from memory.erasure.removal import Targets, is_answer
from memory.scope.scope import CustomerWrite
from memory.scope.tombstones import Gone, Tombstones
from memory.store.lesson_rows import load_claims
from memory.store.page_rows import load_pages
from memory.store.promise_rows import load_promises
from memory.store.tables import procedures, promises, tickets, tool_results
from memory.store.ticket_rows import load_tickets
from memory.text.masking import BLANK


async def covered(change: CustomerWrite) -> Targets:
    connection, tombstones, customer_key = change.connection, change.tombstones, change.customer.key
    ours = tickets.c.customer_key == customer_key
    targets = Targets()
    for keys in batches(list(await connection.scalars(select(tickets.c.key).where(ours)))):
        loaded = await load_tickets(connection, keys)
        await asyncio.to_thread(_in_tickets, tombstones, loaded.values(), targets)

    query = select(*tool_results.c["key", "id", "at"], tickets.c.id.label("ticket_id"))
    for row in await connection.execute(query.join_from(tool_results, tickets).where(ours)):
        if tombstones.covers(Gone.TOOL_RESULT, row.ticket_id, row.id, at=row.at):
            targets.tool_results.add(row.key)
    stated = await load_claims(connection, customer_key)
    targets.claims = await asyncio.to_thread(
        lambda: {c.id for c in stated if tombstones.covers_claim(c)}
    )
    for row in await connection.execute(
        select(procedures).where(procedures.c.customer_key == customer_key)
    ):
        if tombstones.covers(Gone.PROCEDURE, row.id, at=row.created_at):
            targets.procedures.add(row.key)
    for page in await load_pages(connection, customer_key):
        if tombstones.covers(Gone.PAGE, page.path, *page.audience.reach, at=page.updated_at):
            targets.pages.add(page.key)
    promised = await load_promises(connection, promises.c.customer_key == customer_key)
    targets.promises = await asyncio.to_thread(
        lambda: {each.id for each in promised if tombstones.covers_promise(each)}
    )
    return targets


async def clear_insights(change: CustomerWrite) -> int:
    query = select(*tickets.c["key", "id", "created_at", "insight"]).where(
        tickets.c.customer_key == change.customer.key, tickets.c.insight.is_not(None)
    )
    cleared = set()
    for row in await change.connection.execute(query):
        if change.tombstones.covers(Gone.INSIGHT, row.id, at=row.created_at):
            await change.update_ticket(row.key, insight=None)
            cleared.add(row.insight)
    return len(cleared)


def _in_tickets(tombstones: Tombstones, found: Iterable[Ticket], targets: Targets) -> None:
    for ticket in found:
        if tombstones.covers_ticket(ticket):
            targets.tickets.add(ticket.key)
            continue
        if tombstones.heading_of(ticket) != (ticket.subject, ticket.resolution):
            targets.redacted.add(ticket.key)
        for message in ticket.messages:
            remains = tombstones.what_remains(ticket.id, message)
            if remains is None or (message.draft and remains != message):
                targets.messages.add(message.key)
            elif remains.text == message.text:
                continue
            elif remains.text == BLANK and is_answer(message):
                targets.answers.add(message.key)
            else:
                targets.redacted.add(ticket.key)
