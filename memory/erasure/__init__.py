"""Erases an item, a person or a customer.

It records the request and its tombstones, then deletes the rows, then scrubs the files. Each step
commits, so an erasure that is interrupted can be finished later.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import astuple, replace

import structlog
from sqlalchemy import delete, select

from memory.erasure import ledger, plan
from memory.erasure.ledger import request_scrub
from memory.erasure.plan import ErasurePlan
from memory.erasure.removal import Removal
from memory.errors import InvalidInputError, NotFoundError, StoreError
from memory.limits import batches, folded
from memory.recall import items
from memory.recall.shelves import EveryoneShelf, OwnShelf
from memory.recall.visible import load_visible
from memory.records import Ticket
from memory.records.results import Answer, Item, Receipt
from memory.scope import CustomerWrite, Scope, Services, customer_ids, find_customer, named_customer
from memory.search.documents import Source
from memory.store.rows import AnyRow, delete_in, note_changes, record_of
from memory.store.tables import (
    applied_erasures,
    claims,
    customers,
    erasures,
    messages,
    notes,
    pages,
    procedures,
    promises,
    scrubs,
    tickets,
    tool_results,
)
from memory.store.tickets import ticket_rows
from memory.store.tombstones import Gone, any_spelling, digest
from memory.text.words import strings_in

log = structlog.get_logger()

_MOST_SWEEPS = 4
# The key of each kind of record that a customer has, by its noun on a receipt.
_RECORDS = {
    "ticket": tickets.c.key,
    "message": messages.c.key,
    "tool result": tool_results.c.key,
    "fact": claims.c.id,
    "procedure": procedures.c.key,
    "promise": promises.c.id,
    "notebook page": pages.c.key,
    "note": notes.c.key,
}


async def erase(
    scope: Scope,
    item: str | None,
    person: str | None,
    fact_key: str | None,
    requested_by: str,
    request: str | None,
) -> Receipt:
    given = [each for each in (item, person, fact_key) if each is not None]
    if len(given) > 1:
        raise InvalidInputError("Name an item or a person, not both, or else a fact's key alone.")
    if given and not given[0].strip():
        # Were it read as "none", a script's unset variable would erase the whole customer.
        raise InvalidInputError("What to erase is empty. Name an item or a person.")
    services = scope.services
    planned, answers = ErasurePlan(), tuple[Answer, ...]()
    # The id as given is tried first, since it leads to a twin once its own customer is erased.
    known = await find_customer(services, id=scope.customer_id)
    ids = [scope.customer_id, *([known.id] if known else [])]
    if request and (earlier := await ledger.rows_of_request(services, ids, request)):
        key = earlier[0].key
        twins = await _twins_of(services, ids[0])
    else:
        twins = await _twins_of(services, ids[-1])
        key, planned, answers = await _record(scope, item, person, fact_key, requested_by, request)
    await finish_erasures(services)

    (row,) = await ledger.rows(services, erasures.c.key == key)
    return Receipt(
        ledger.entry_of(row),
        row.counts,
        answers,
        mentions=await _still_mentioned_in(scope, planned.phrases) if planned.phrases else (),
        on_postgres=services.database.is_postgres,
        fix_remains_in=planned.fix_remains_in,
        twins=twins if item is None else (),  # an item is one customer's alone
    )


async def _twins_of(services: Services, id: str) -> tuple[str, ...]:
    others = (each for each in await customer_ids(services) if each != id)
    return tuple(each for each in others if folded(each) == folded(id))


async def finish_erasures(services: Services) -> int:
    """Applies and scrubs every erasure that is recorded but not finished, and counts them."""
    await ledger.load_salts(services)
    pending = await ledger.rows(services, applied_erasures.c.finished_at.is_(None))
    if not pending:
        return 0
    ids = await customer_ids(services)
    names = {digest(salt, id): id for id in ids for salt in services.salts}
    by_customer = defaultdict(list)
    for row in pending:
        if row.customer_digest in names:
            by_customer[names[row.customer_digest]].append(row)
    for id, rows in by_customer.items():
        await _apply(Scope(services, id), rows)
    await scrub(services)
    await ledger.mark_finished(services, [row.key for row in pending])
    log.info("erasures finished", count=len(pending))
    return len(pending)


async def _record(
    scope: Scope,
    item: str | None,
    person: str | None,
    fact_key: str | None,
    requested_by: str,
    request: str | None,
) -> tuple[str, ErasurePlan, tuple[Answer, ...]]:
    """Writes the ledger entry and the tombstones. Once that commits, older handles cannot write."""
    customer = await named_customer(scope.services, scope.customer_id)
    found = await _item(replace(scope, customer=customer), item) if item else None
    twins = await _twins_of(scope.services, customer.id)
    names = {person or customer.id}  # of whoever is erased, which must leave the ledger too
    async with scope.write() as change:
        if found:
            kind, planned = "item", await plan.item(change, found)
        elif fact_key:
            kind, planned = "item", await plan.fact_key(change, fact_key, scope.view)
        elif person and person != customer.id:
            author = await plan.author_called(change.connection, customer.key, person)
            names.add(author)
            kind, planned = "person", await plan.person(change, person, author)
        else:
            kind, planned = "customer", await plan.customer(change)
        if requested_by in (customer.id, customer.name, *names):
            requested_by = "the person concerned"
        key = await ledger.record(change, kind, requested_by, planned.cutoffs, request or "")
        if kind == "customer" and not twins:
            spelt = _under_id(change, any_spelling(customer.id))
            await ledger.add_tombstones(spelt, key, {(Gone.CUSTOMER,): change.now})
        # A backup from before a join has the same records under the other id.
        for id in change.tombstones.joined_ids:
            await ledger.record(_under_id(change, id), kind, requested_by, planned.cutoffs)
        await change.make_handles_stale()
        if kind != "item":
            named = erasures.c.requested_by.in_(names)
            await change.update(erasures, named, requested_by="a person since erased")
        answers = await change.citations.answers_citing(planned.keys, scope.view)
    return key, planned, answers


def _under_id(change: CustomerWrite, id: str) -> CustomerWrite:
    return replace(change, customer=replace(change.customer, id=id))


async def _item(scope: Scope, name: str) -> Item:
    everything = await items.all_items(await load_visible(scope))
    found = [item for item in everything if name.strip() in (item.id, item.key)]
    if not found:
        raise NotFoundError(f"There is no item {name[:80]!r} here. Recall lists the ids.")
    if len(found) > 1:
        keys = ", ".join(f"{item.key} (a {item.kind})" for item in found)
        raise InvalidInputError(f"Several items are called {name!r}. Name one by its key: {keys}.")
    return found[0]


async def _still_mentioned_in(scope: Scope, phrases: Collection[str]) -> tuple[str, ...]:
    """Returns tickets' ids. A summary or an edited fix may say what none of its messages does."""
    visible = await load_visible(scope)
    shown = await visible.tickets()
    keys: set[str] = set()
    for phrase in phrases:
        keys |= await items.tickets_mentioning(visible, phrase)
    for batch in batches(shown.keys() - keys):
        async with scope.services.database.read() as connection:
            rows = await ticket_rows(connection, batch)
        keys |= await asyncio.to_thread(_summaries_mentioning, rows, phrases)
    return tuple(sorted(shown[key].id for key in keys if key in shown))


def _summaries_mentioning(rows: Iterable[AnyRow], phrases: Collection[str]) -> set[str]:
    found = set()
    for ticket in (record_of(Ticket, row) for row in rows):
        written = tuple(astuple(each) for each in (ticket.summary, ticket.review) if each)
        text = strings_in(written).casefold()
        if any(phrase.casefold() in text for phrase in phrases):
            found.add(ticket.key)
    return found


async def _apply(scope: Scope, rows: Sequence[AnyRow]) -> None:
    async with scope.write() as change:
        if change.exists:
            remove = _delete_customer if await _is_erased(change, rows) else _sweep
            counts = await remove(change, rows[-1].key)
            await ledger.mark_applied(change, [row.key for row in rows], counts)


async def _is_erased(change: CustomerWrite, rows: Sequence[AnyRow]) -> bool:
    """Whether this customer is the erased one, and not a new one that has the same id."""
    query = select(customers.c.created_at).where(customers.c.key == change.customer.key)
    created_at = (await change.connection.execute(query)).scalar_one()
    return change.tombstones.covers(Gone.CUSTOMER_ROW, change.customer.key, at=created_at) or any(
        row.scope == "customer" and created_at < row.requested_at for row in rows
    )


async def _sweep(change: CustomerWrite, erasure_key: str) -> dict[str, int]:
    """Removes all that the tombstones cover, and returns the counts for the receipt."""
    removal = Removal(change)
    for _ in range(_MOST_SWEEPS):  # it is done only when a new search finds nothing
        if not (targets := await plan.covered(change)):
            break
        await ledger.add_origin_tombstones(change, erasure_key, targets.tickets, targets.messages)
        await removal.erase(targets)
    else:
        raise StoreError("An erasure left something behind and was rolled back. Please report it.")
    await ledger.add_tombstones(change, erasure_key, removal.cutoffs)
    await change.make_handles_stale()
    return dict(removal.counts)


async def _delete_customer(change: CustomerWrite, erasure_key: str) -> dict[str, int]:
    """Deletes the row from which all the others cascade, and returns the counts for the receipt."""
    connection, counts = change.connection, {"customer": 1}
    for noun, column in _RECORDS.items():
        query = select(column)
        if "customer_key" in column.table.c:
            keys = list(await connection.scalars(query.where(change.owns(column.table))))
            await note_changes(connection, keys)
        else:
            keys = list(await connection.scalars(query.join(tickets).where(change.owns(tickets))))
        if keys:
            counts[noun] = len(keys)
    theirs = await connection.scalars(select(tickets.c.key).where(change.owns(tickets)))
    await ledger.add_origin_tombstones(change, erasure_key, list(theirs))
    await connection.execute(delete(customers).filter_by(key=change.customer.key))
    await request_scrub(connection, change.customer.key)
    return counts


async def is_scrub_due(services: Services) -> bool:
    return bool(await services.database.rows(select(scrubs).limit(1)))


async def scrub(services: Services) -> bool:
    """Rewrites the indexes and the database file, where deleted text would otherwise stay.

    It returns False, and does nothing, if no request waits.
    """
    if not (due := await services.database.rows(select(scrubs))):
        return False
    shelves = {row.shelf for row in due if row.shelf != row.key}  # the rest name no customer
    for shelf in shelves:
        await _purge(services, OwnShelf(services, shelf))
    if shelves:
        await _purge(services, EveryoneShelf(services))
    if not await services.database.vacuum():
        raise StoreError(
            "The data is deleted, but another program is reading the database, so its log could "
            "not be cleared. Close that program and run `casekeep maintain` to finish."
        )
    async with services.database.write() as connection:
        await delete_in(connection, scrubs.c.key, [row.key for row in due])
    return True


async def _purge(services: Services, source: Source) -> None:
    """Rewrites a shelf's index, and checks that nothing outdated is left in it."""
    before = await services.index.listing(source.shelf)
    current = await source.revisions()
    outdated = {each for each in before.revisions.items() if current.get(each[0]) != each[1]}
    await services.search.purge(source)
    after = await services.index.listing(source.shelf)
    if after.damaged or outdated & after.revisions.items():
        raise StoreError(
            "The data is deleted, but the search index still holds some of it. Run "
            "`casekeep reindex` and then `casekeep maintain` to finish."
        )
