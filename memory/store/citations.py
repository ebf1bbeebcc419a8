"""Records which answers, tool results and pages relied on which records.

An erasure follows these citations to find what repeated the erased record.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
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
    values_in,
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


@dataclass(frozen=True, slots=True)
class Citations:
    """One customer's citations, inside a transaction."""

    connection: AsyncConnection
    customer_key: str

    async def add(self, sources: Mapping[str, Sequence[str]], *, is_new: bool = False) -> None:
        """Adds to what each citer already cites. Citers that are new need no look-up first."""
        citers = [] if is_new else [citer for citer, keys in sources.items() if keys]
        known = await sources_of(self.connection, citers)
        rows = [
            {"citer": citer, "source": source, "position": n, "customer_key": self.customer_key}
            for citer, keys in sources.items()
            for n, source in enumerate(dict.fromkeys([*known[citer], *keys]))
            if source not in known[citer]
        ]
        await insert_all(self.connection, citations, rows)

    async def citers_of(self, sources: Collection[str]) -> set[str]:
        query = select(citations.c.citer).filter_by(customer_key=self.customer_key)
        return await values_in(self.connection, query, citations.c.source, sources)

    async def pass_on(self, old: Collection[str], new: Sequence[str]) -> None:
        """Makes whatever cites the `old` records cite `new` too, so that erasure still finds it."""
        await self.add(dict.fromkeys(await self.citers_of(old), new))

    async def redirect(self, old: Collection[str], new: Sequence[str]) -> None:
        """Makes whatever cites the `old` records cite `new` instead."""
        await self.pass_on(old, new)
        await self.drop(old)

    async def drop(self, keys: Collection[str]) -> None:
        """Deletes every citation by or of these records."""
        ours = citations.c.customer_key == self.customer_key
        for column in (citations.c.citer, citations.c.source):
            await delete_in(self.connection, column, keys, ours)

    async def answers_citing(self, sources: Collection[str], view: View) -> tuple[Answer, ...]:
        """Returns the sent answers that cite any of the sources and that the view shows."""
        query = select(messages.c.at, *tickets.c["id", "url", "circle", "room", "staff_access"])
        sent = query.join_from(messages, tickets).where(~messages.c.draft)
        rows = await select_in(self.connection, sent, messages.c.key, await self.citers_of(sources))
        return tuple(
            Answer(row.id, row.url, row.at)
            for row in sorted(rows, key=lambda row: (row.at, row.id))
            if view.shows(audience_of(row), row.staff_access)
        )
