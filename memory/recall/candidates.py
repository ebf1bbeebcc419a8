"""Chooses the tickets to rank for a query: the index proposes, and SQL filters.

A small customer's tickets are all candidates, and stay in the cache from one search to the next.
"""

import asyncio
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from heapq import nlargest

from sqlalchemy import ColumnElement, Select, and_, bindparam, select, type_coerce
from sqlalchemy.types import NullType

from memory.recall.shelves import OwnShelf
from memory.recall.visible import VisibleMemory
from memory.scope import Services
from memory.search.corpus import Scores, score_packed
from memory.search.documents import Kind, Match, Source
from memory.search.query import Query
from memory.search.ranking import leaders, rank_tickets
from memory.search.shelf import Shelf
from memory.store.rows import AnyRow
from memory.store.tables import tickets
from memory.store.tickets import Conditions, shown_by
from memory.visibility import Circle, View

MOST_CACHED = 1500  # tickets; of a customer who has more, each search reads its own few
_BY_MEANING = 24  # candidates, unless the limit calls for more
_BY_KEYWORD = 12
_BY_DATE = 10  # the latest to change, which the index may not have yet

# The times are only compared with each other, so they are left as the driver gives them.
_TERMS = select(*tickets.c["key", "terms"], type_coerce(tickets.c.updated_at, NullType)).where(
    tickets.c.significant
)


@dataclass(frozen=True, slots=True)
class Candidates:
    shelf: Shelf
    keys: Collection[str]  # of its tickets that may be returned
    rarity: Scores | None = None  # of the query's terms, if the shelf has only some of the tickets

    def ranked(self, query: Query, view: View, limit: int) -> list[Match]:
        corpus, private = self.shelf.corpora[Kind.TICKET], view.is_staff
        return rank_tickets(corpus, query, self.keys, private, limit, self.rarity)


async def of_customer(
    visible: VisibleMemory,
    query: Query,
    limit: int,
    where: Conditions = (),
    skip: str | None = None,
) -> Candidates:
    """The customer's visible tickets that meet the conditions, on one shelf with their lessons.

    `skip` is the key of a ticket to leave out.
    """
    source, view = OwnShelf(visible.services, visible.key), visible.view
    search, lessons = visible.services.search, visible.lessons.revisions
    if visible.as_of:
        where = [*where, tickets.c.created_at < visible.as_of]
    listing = _listing(shown_by(view), *where) if where else _plain_listing(view.circles)
    async with visible.services.database.read() as connection:
        values = {"customer": visible.key, "reader_room": view.room, "most": MOST_CACHED + 1}
        rows = (await connection.execute(listing, values)).all()

    if len(rows) <= MOST_CACHED:
        revisions = {key: revision for key, revision, _ in rows if key != skip}
        shelf = await search.shelf(source, {**lessons, **revisions}, skip)
        return Candidates(shelf, {key for key, _, is_wanted in rows if is_wanted and key != skip})

    ours = [tickets.c.customer_key == visible.key, tickets.c.key != (skip or "")]
    cached = await search.shelf(source, lessons)
    return await proposed(visible.services, source, query, view, limit, [*ours, *where], cached)


async def proposed(
    services: Services,
    source: Source,
    query: Query,
    view: View,
    limit: int,
    where: Conditions,
    beside: Shelf | None = None,
) -> Candidates:
    """The likeliest few of many tickets, and of those from a time that the query names."""
    loader = await services.search.loader(source)

    async def likeliest(*conditions: ColumnElement[bool]) -> tuple[list[str], Scores]:
        wanted = _TERMS.where(shown_by(view), *conditions)
        async with services.database.read() as connection:
            rows = await connection.execute(wanted)
        allowed, chosen, rarity = await asyncio.to_thread(
            _by_words_and_date, rows, query, view, limit
        )
        return chosen + await loader.nearest(query, allowed, max(_BY_MEANING, 2 * limit)), rarity

    keys, rarity = await likeliest(*where)
    if period := query.period:
        dated, _ = await likeliest(*where, tickets.c.created_at.between(period.start, period.end))
        keys += dated
    entries = await loader.entries(set(keys))
    shelf = await asyncio.to_thread(Shelf, (beside.entries if beside else {}) | entries, beside)
    return Candidates(shelf, entries, rarity)


async def newest(services: Services, view: View, limit: int, where: Conditions) -> list[Match]:
    """What a search with no words lists."""
    query = select(tickets.c.key).where(tickets.c.significant, shown_by(view), *where)
    query = query.order_by(tickets.c.created_at.desc(), tickets.c.id).limit(max(limit, 0))
    async with services.database.read() as connection:
        return [Match(key) for key in await connection.scalars(query)]


def _by_words_and_date(
    rows: Iterable[AnyRow], query: Query, view: View, limit: int
) -> tuple[set[str], list[str], Scores]:
    """Returns every row's key, those of the best and the latest, and the terms' rarity."""
    keys, terms, times = [], [], []
    for key, packed, updated_at in rows:
        keys.append(key)
        terms.append(packed)
        times.append(updated_at)
    scores, rarity = score_packed(terms, query.terms, private=view.is_staff)
    best = leaders(scores, scores > 0, max(_BY_KEYWORD, limit)).tolist()
    latest = nlargest(_BY_DATE, range(len(keys)), key=times.__getitem__)
    return set(keys), [keys[position] for position in best + latest], rarity


def _listing(*where: ColumnElement[bool]) -> Select[str, int, bool]:
    """A customer's tickets, each with its revision and whether it meets the conditions."""
    return (
        select(tickets.c.key, tickets.c.revision, and_(*where).label("is_wanted"))
        .where(tickets.c.customer_key == bindparam("customer"), tickets.c.significant)
        .limit(bindparam("most"))
    )


@cache
def _plain_listing(circles: frozenset[Circle]) -> Select[str, int, bool]:
    """Nearly every recall has no filter, and building a statement costs more than running it."""
    return _listing(shown_by(View(circles)))
