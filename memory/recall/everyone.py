"""Looks across customers, for staff alone: who has seen this, and how alike two reports are."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from math import log

import numpy as np
from sqlalchemy import select

from memory.errors import InvalidInputError
from memory.recall import candidates, hit_of
from memory.recall.shelves import EveryoneShelf
from memory.records import Customer, Ticket
from memory.records.results import CustomerHit
from memory.scope import Services, find_customer, named_customer
from memory.search.corpus import Scores
from memory.search.documents import Match
from memory.search.query import Query
from memory.store.rows import record_of, select_in
from memory.store.tables import customers, tickets
from memory.store.tickets import Conditions, ticket_rows
from memory.text.masking import mask
from memory.text.words import agreement, overlap
from memory.visibility import STAFF_VIEW

_MOST_HITS = 100
_LONGEST_QUERY = 100_000

_WORDING = 0.25  # the weight of shared words, beside the cosine
_CODE = 0.15  # added for a shared error code, and taken away for different ones
# Two customers have different order numbers, so a name like PU-900 that both quote is the fault's.
_NAMED_CODE = re.compile(r"[a-z][a-z_-]{0,23}\d{3,8}")
_SAME_NAMED_CODE = 0.9  # the least likeness of two such texts
# Long texts about one product resemble each other whatever they report, so length counts against.
_LENGTH_PENALTY = 0.03
_SHORT, _LONG = 8, 60  # terms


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
        where.append(tickets.c.customer_key == (await named_customer(services, customer_id)).key)
    if without is not None and (left_out := await find_customer(services, id=without)):
        where.append(tickets.c.customer_key != left_out.key)

    if text.strip():
        matches = await _best(services, text, limit, where)
    else:
        matches = await candidates.newest(services, STAFF_VIEW, limit, where)
    async with services.database.read() as connection:
        rows = {row.key: row for row in await ticket_rows(connection, [m.key for m in matches])}
        keys = {row.customer_key for row in rows.values()}
        found = await select_in(connection, select(customers), customers.c.key, keys)
    owners = {row.key: record_of(Customer, row) for row in found}
    return [
        CustomerHit(owners[row.customer_key], hit_of(record_of(Ticket, row), match))
        for match in matches
        if (row := rows.get(match.key)) and row.customer_key in owners
    ]


async def _best(services: Services, text: str, limit: int, where: Conditions) -> list[Match]:
    text = await asyncio.to_thread(mask, text[:_LONGEST_QUERY])
    query = await services.search.query(text, services.now())
    source = EveryoneShelf(services)
    found = await candidates.proposed(services, source, query, STAFF_VIEW, limit, where)
    matches = await asyncio.to_thread(found.ranked, query, STAFF_VIEW, _MOST_HITS)
    # A recall puts near-copies of a match last. Staff want to see who else has it, so sort again.
    return sorted(matches, key=lambda match: -match.score)[:limit]


async def likeness(
    services: Services, texts: Sequence[str], others: Sequence[str]
) -> list[list[float]]:
    parsed = {text: await _parsed(services, text) for text in {*texts, *others}}
    rows, columns = [parsed[each] for each in texts], [parsed[each] for each in others]
    if not (rows and columns):
        return [[] for _ in rows]
    scores: list[list[float]] = (await asyncio.to_thread(_likeness_scores, rows, columns)).tolist()
    return scores


async def _parsed(services: Services, text: str) -> Query:
    """A report is compared again whenever another arrives, so it is parsed only the first time."""
    search = services.search
    query = search.reports.get(text) or await search.query(text, services.now())
    if query.vectors is not None:
        search.reports[text] = query
    return query


def _likeness_scores(rows: Sequence[Query], columns: Sequence[Query]) -> Scores:
    """Every row against every column at once, since a busy half hour has 40,000 pairs."""
    row_terms, column_terms = ([set(query.terms) for query in side] for side in (rows, columns))
    wording = np.array([[overlap(row, column) for column in column_terms] for row in row_terms])
    meaning = wording.copy()  # without vectors, shared words stand in for the meaning
    ours, theirs = (
        {n: query.vectors[[0, -1]] for n, query in enumerate(side) if query.vectors is not None}
        for side in (rows, columns)
    )
    if ours and theirs:
        first, second = np.stack([*ours.values()]), np.stack([*theirs.values()])
        whole, headline = (first[:, part] @ second[:, part].T for part in (0, 1))
        meaning[np.ix_([*ours], [*theirs])] = np.minimum(whole, headline)
    lengths = np.add.outer(_lengths(rows), _lengths(columns))
    scores: Scores = meaning + _WORDING * wording - _LENGTH_PENALTY * lengths
    with_codes = (
        [(n, query.codes) for n, query in enumerate(side) if query.codes]
        for side in (rows, columns)
    )
    for (row, row_codes), (column, column_codes) in product(*with_codes):
        scores[row, column] += _CODE * agreement(row_codes, column_codes)
    quoting = _by_named_code(columns)
    for code, places in _by_named_code(rows).items():
        if code in quoting:
            both = np.ix_(places, quoting[code])
            scores[both] = scores[both].clip(min=_SAME_NAMED_CODE)
    return scores


def _by_named_code(queries: Sequence[Query]) -> dict[str, list[int]]:
    places = defaultdict(list)
    for place, query in enumerate(queries):
        for term in filter(_NAMED_CODE.fullmatch, {*query.terms}):
            places[re.sub("[_-]", "", term)].append(place)
    return places


def _lengths(queries: Sequence[Query]) -> list[float]:
    return [log(min(max(len(query.terms), _SHORT), _LONG) / _SHORT) for query in queries]
