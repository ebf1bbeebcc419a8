"""Records which answers, tool results and pages relied on which records.

An erasure follows these citations to find what repeated the erased record.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Label, select
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.records.results import Answer
from memory.store.rows import (
    AnyRow,
    among_keys,
    audience_of,
    delete_in,
    insert_all,
    select_for,
    select_in,
)
from memory.store.tables import JsonObject, citations, messages, tickets
from memory.visibility import View

_CITED = select(citations).where(among_keys(citations.c.citer)).order_by(citations.c.position)


def sources_column(citer: ColumnElement[str]) -> Label[Any]:
    """Selects a record's citations beside its own columns. Read the value with `sources_in`."""
    pairs = JsonObject(citations.c.source, citations.c.position)
    return select(pairs).where(citations.c.citer == citer).scalar_subquery().label("sources")


def sources_in(row: AnyRow) -> tuple[str, ...]:
    return tuple(sorted(row.sources, key=row.sources.get)) if row.sources else ()


async def sources_of(
    connection: AsyncConnection, citers: Collection[str]
) -> defaultdict[str, tuple[str, ...]]:
    found: defaultdict[str, tuple[str, ...]] = defaultdict(tuple)
    for row in await select_for(connection, _CITED, citers):
        found[row.citer] += (row.source,)
    return found


async def cite(
    connection: AsyncConnection,
    customer_key: str,
    sources: Mapping[str, Sequence[str]],
    *,
    is_new: bool = False,
) -> None:
    """Adds to what each citer already cites. Citers that are new need no look-up first."""
    citers = [] if is_new else [citer for citer, keys in sources.items() if keys]
    known = await sources_of(connection, citers)
    rows = [
        {"citer": citer, "source": source, "position": position, "customer_key": customer_key}
        for citer, keys in sources.items()
        for position, source in enumerate(dict.fromkeys([*known[citer], *keys]))
        if source not in known[citer]
    ]
    await insert_all(connection, citations, rows)


async def citers_of(
    connection: AsyncConnection, customer_key: str, sources: Collection[str]
) -> set[str]:
    query = select(citations.c.citer).where(citations.c.customer_key == customer_key)
    return {row.citer for row in await select_in(connection, query, citations.c.source, sources)}


async def drop(connection: AsyncConnection, customer_key: str, keys: Collection[str]) -> None:
    """Deletes every citation by or of these records."""
    for column in (citations.c.citer, citations.c.source):
        await delete_in(connection, column, keys, citations.c.customer_key == customer_key)


async def drop_by(connection: AsyncConnection, customer_key: str, citers: Collection[str]) -> None:
    await delete_in(connection, citations.c.citer, citers, citations.c.customer_key == customer_key)


async def redirect(
    connection: AsyncConnection, customer_key: str, old: Collection[str], new: Sequence[str]
) -> None:
    """Makes whatever cites the `old` records cite `new` instead, so erasure still finds it."""
    citers = await citers_of(connection, customer_key, old)
    await cite(connection, customer_key, dict.fromkeys(citers, new))
    await drop(connection, customer_key, old)


async def answers_citing(
    connection: AsyncConnection, customer_key: str, sources: Collection[str], view: View
) -> tuple[Answer, ...]:
    """Returns the sent answers that cite any of the sources and that the view shows."""
    columns = tickets.c["id", "url", "circle", "room", "staff_access"]
    query = select(messages.c.at, *columns).join_from(messages, tickets).where(~messages.c.draft)
    citers = await citers_of(connection, customer_key, sources)
    rows = await select_in(connection, query, messages.c.key, citers)
    return tuple(
        Answer(row.id, row.url, row.at)
        for row in sorted(rows, key=lambda row: (row.at, row.id))
        if view.shows(audience_of(row), row.staff_access)
    )
