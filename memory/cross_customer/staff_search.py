"""Answers "has anyone seen this?" from every customer's tickets, under the staff view."""

import asyncio

from sqlalchemy import select

from memory.core.audience import STAFF_VIEW
from memory.core.errors import InvalidInputError
from memory.core.results import CustomerHit
from memory.recall import candidates
from memory.recall.recall import hit_of
from memory.recall.shelves import STAFF_SEARCHABLE, EveryoneShelf
from memory.scope import directory
from memory.scope.scope import Services
from memory.search.documents import Match
from memory.store.columns import customer_of
from memory.store.key_queries import select_in
from memory.store.tables import customers, tickets
from memory.store.ticket_rows import Conditions, ticket_of, ticket_rows
from memory.text.masking import mask

_MOST_HITS = 100
_LONGEST_QUERY = 100_000


async def search_everyone(
    services: Services,
    text: str,
    customer_id: str | None,
    without: str | None,
    limit: int,
    filters: Conditions,
) -> list[CustomerHit]:
    if not 1 <= limit <= _MOST_HITS:
        raise InvalidInputError(f"The limit must be 1 to {_MOST_HITS}.")
    where = list(filters)
    if customer_id is not None:
        where.append(tickets.c.customer_key == (await directory.named(services, customer_id)).key)
    if without is not None and (left_out := await directory.find(services, id=without)):
        where.append(tickets.c.customer_key != left_out.key)

    if text.strip():
        matches = await _best(services, text, limit, where)
    else:
        matches = await _newest(services, limit, where)
    async with services.database.read() as connection:
        rows = {row.key: row for row in await ticket_rows(connection, [m.key for m in matches])}
        keys = {row.customer_key for row in rows.values()}
        found = await select_in(connection, select(customers), customers.c.key, keys)
    owners = {row.key: customer_of(row) for row in found}
    return [
        CustomerHit(owners[row.customer_key], hit_of(ticket_of(row), match))
        for match in matches
        if (row := rows.get(match.key)) and row.customer_key in owners
    ]


async def _newest(services: Services, limit: int, where: Conditions) -> list[Match]:
    query = select(tickets.c.key).where(STAFF_SEARCHABLE, *where)
    query = query.order_by(tickets.c.created_at.desc(), tickets.c.id).limit(limit)
    async with services.database.read() as connection:
        return [Match(key, 0.0, False, "") for key in await connection.scalars(query)]


async def _best(services: Services, text: str, limit: int, where: Conditions) -> list[Match]:
    text = await asyncio.to_thread(mask, text[:_LONGEST_QUERY])
    query = await services.search.query(text, services.now())
    source = EveryoneShelf(services)
    found = await candidates.proposed(services, source, query, STAFF_VIEW, limit, where)
    matches = await asyncio.to_thread(found.ranked, query, STAFF_VIEW, _MOST_HITS)
    # A recall puts near-copies of a match last. Staff want to see who else has it, so sort again.
    return sorted(matches, key=lambda match: -match.score)[:limit]
