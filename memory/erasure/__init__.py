"""Erases an item, a person or a customer.

It records the request and its tombstones, then deletes the rows, then scrubs the files. Each step
commits, so an erasure that is interrupted can be finished later.
"""

import asyncio
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import astuple, replace

import structlog
from sqlalchemy import delete, func, select, update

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
from memory.store import citations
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
        others = [id for id in await _spellings_of(services, ids[0]) if id != ids[0]]
    else:
        others = [id for id in await _spellings_of(services, ids[-1]) if id != ids[-1]]
        key, planned, answers = await _record(scope, item, person, fact_key, requested_by, request)
    await finish_erasures(services)

    (row,) = await ledger.rows(services, erasures.c.key == key)
    mentions = await _still_mentioned_in(scope, planned.phrases) if planned.phrases else ()
    on_postgres = services.database.is_postgres
    left = tuple(others) if item is None else ()  # an item is one customer's alone
    return Receipt(
        ledger.entry_of(row),
        row.counts,
        answers,
        mentions,
        on_postgres,
        planned.fix_remains_in,
        left,
    )


async def _spellings_of(services: Services, id: str) -> list[str]:
    return [each for each in await customer_ids(services) if folded(each) == folded(id)]


async def finish_erasures(services: Services) -> int:
    """Applies and scrubs every erasure that is recorded but not finished, and counts them."""
    await ledger.load_salts(services)
    pending = await ledger.rows(services, applied_erasures.c.finished_at.is_(None))
    if not pending:
        return 0
    ids = await customer_ids(services)
    names = {digest(salt, id): id for id in ids for salt in services.salts}
    by_customer: dict[str | None, list[AnyRow]] = {}
    for row in pending:
        by_customer.setdefault(names.get(row.customer_digest), []).append(row)

    for id, rows in by_customer.items():
        if id is not None:
            await _apply(Scope(services, id), rows)
    await scrub(services)
    async with services.database.write() as connection:
        for row in pending:
            done = {"finished_at": services.now()}
            statement = services.database.insert(applied_erasures).values(
                erasure_key=row.key, counts={}, **done
            )
            await connection.execute(
                statement.on_conflict_do_update(index_elements=["erasure_key"], set_=done)
            )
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
    has_twin = len(await _spellings_of(scope.services, customer.id)) > 1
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
        key = await ledger.record(scope.services, change, kind, requested_by, request)
        await ledger.add_tombstones(scope.services, change, key, planned.cutoffs)
        if kind == "customer" and not has_twin:
            spelt = _under_id(change, any_spelling(customer.id))
            await ledger.add_tombstones(scope.services, spelt, key, {(Gone.CUSTOMER,): change.now})
        # A backup from before a join has the same records under the other id.
        for former in (_under_id(change, id) for id in change.tombstones.joined_ids):
            its_key = await ledger.record(scope.services, former, kind, requested_by)
            await ledger.add_tombstones(scope.services, former, its_key, planned.cutoffs)
        await change.make_handles_stale()
        if kind != "item":
            named = erasures.c.requested_by.in_(names)
            await change.connection.execute(
                update(erasures).where(named).values(requested_by="a person since erased")
            )
        answers = await citations.answers_citing(
            change.connection, customer.key, planned.keys, scope.view
        )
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
        if not change.exists:
            return
        counts: Mapping[str, int]
        if await _is_erased(change, rows):
            counts = await _count_records(change)
            theirs = select(tickets.c.key).where(tickets.c.customer_key == change.customer.key)
            keys = list(await change.connection.scalars(theirs))
            await ledger.add_origin_tombstones(scope.services, change, rows[-1].key, keys)
            for key in (tickets.c.key, claims.c.id, promises.c.id, procedures.c.key, notes.c.key):
                owned = select(key).where(key.table.c.customer_key == change.customer.key)
                await note_changes(change.connection, await change.connection.scalars(owned))
            await change.connection.execute(delete(customers).where(scope.is_ours))
            await request_scrub(change.connection, change.customer.key)
        else:
            counts = await _sweep(scope.services, change, rows[-1].key)
        for row in rows:
            await ledger.mark_applied(change, row.key, counts)


async def _is_erased(change: CustomerWrite, rows: Sequence[AnyRow]) -> bool:
    """Whether this customer is the erased one, and not a new one that has the same id."""
    query = select(customers.c.created_at).where(customers.c.key == change.customer.key)
    created_at = (await change.connection.execute(query)).scalar_one()
    return change.tombstones.covers(Gone.CUSTOMER_ROW, change.customer.key, at=created_at) or any(
        row.scope == "customer" and created_at < row.requested_at for row in rows
    )


async def _sweep(services: Services, change: CustomerWrite, erasure_key: str) -> dict[str, int]:
    """Removes all that the tombstones cover, and returns the counts for the receipt."""
    removal = Removal(change)
    for _ in range(_MOST_SWEEPS):  # it is done only when a new search finds nothing
        if not (targets := await plan.covered(change)):
            break
        await ledger.add_origin_tombstones(
            services, change, erasure_key, targets.tickets, targets.messages
        )
        await removal.erase(targets)
    else:
        raise StoreError("An erasure left something behind and was rolled back. Please report it.")
    await ledger.add_tombstones(services, change, erasure_key, removal.cutoffs)
    await change.make_handles_stale()
    return dict(removal.counts)


async def _count_records(change: CustomerWrite) -> dict[str, int]:
    """Counts what the customer has, for the receipt."""
    owners = {
        "ticket": (tickets, tickets),
        "message": (messages.join(tickets), tickets),
        "tool result": (tool_results.join(tickets), tickets),
        "fact": (claims, claims),
        "procedure": (procedures, procedures),
        "promise": (promises, promises),
        "notebook page": (pages, pages),
        "note": (notes, notes),
    }
    counts = {"customer": 1}
    for noun, (rows, owner) in owners.items():
        query = select(func.count()).select_from(rows)
        query = query.where(owner.c.customer_key == change.customer.key)
        if count := await change.connection.scalar(query):
            counts[noun] = count
    return counts


async def is_scrub_due(services: Services) -> bool:
    async with services.database.read() as connection:
        return await connection.scalar(select(scrubs.c.key).limit(1)) is not None


async def scrub(services: Services) -> bool:
    """Rewrites the indexes and the database file, where deleted text would otherwise stay.

    It returns False, and does nothing, if no request waits.
    """
    async with services.database.read() as connection:
        due = (await connection.execute(select(scrubs))).all()
    if not due:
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
