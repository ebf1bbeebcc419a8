"""The daily job: expires old tickets, finds recurring problems and scrubs the disk."""

import asyncio
from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import exists, select

from memory.core.errors import InvalidInputError, StaleError
from memory.core.results import Maintenance
from memory.erasure import eraser, scrubber
from memory.erasure.removal import Removal, Targets
from memory.learning.kinds import add_kinds
from memory.recall.brief import RECURRING
from memory.recall.shelves import CustomerShelf
from memory.scope import directory
from memory.scope.scope import Scope, Services
from memory.scope.tombstones import Gone, Tombstones
from memory.search.shelf import Shelf
from memory.store.columns import AnyRow, audience_of, customer_of
from memory.store.tables import customers, promises, tickets
from memory.store.types import child_key
from memory.upkeep.indexer import Indexer

_MOST_COMPARED = 1500  # of a customer's newest tickets; every one is compared with every other


async def maintain(
    services: Services, indexer: Indexer, retention_days: int | None, dry_run: bool
) -> Maintenance:
    before = None if retention_days is None else _cutoff(services, retention_days)
    if not dry_run:
        await eraser.finish(services)
        await indexer.repair()
    async with services.database.read() as connection:
        everyone = [customer_of(row) for row in await connection.execute(select(customers))]
    expired = insights = 0
    for customer in everyone:
        scope = Scope(services, customer)
        try:
            if before:
                expired += await _expire(scope, before, dry_run)
            if not dry_run:
                await add_kinds(scope)
            insights += await _consolidate(scope, dry_run)
        except StaleError:
            continue  # an erasure got there first, and the next run will see to what is left
    if dry_run:
        return Maintenance(expired, insights, expired > 0 or await scrubber.is_due(services), True)
    scrubbed = await scrubber.scrub(services)
    await indexer.catch_up()
    return Maintenance(expired, insights, scrubbed, False)


async def expire(services: Services, retention_days: int) -> int:
    """Only expires and scrubs, for tickets that have just come in."""
    before = _cutoff(services, retention_days)
    ids = await directory.ids(services)
    expired = [await _expire(Scope(services, id), before, dry_run=False) for id in ids]
    await scrubber.scrub(services)
    return sum(expired)


def _cutoff(services: Services, retention_days: int) -> datetime:
    if not 1 <= retention_days <= 100_000:
        raise InvalidInputError("Retention must be 1 to 100,000 days. Leave it unset to keep all.")
    return services.now() - timedelta(retention_days)


async def _expire(scope: Scope, before: datetime, dry_run: bool) -> int:
    is_owed = exists().where(promises.c.ticket_key == tickets.c.key, promises.c.done_at.is_(None))
    old = (
        select(tickets.c.key)
        .join_from(tickets, customers)
        .where(scope.is_ours, tickets.c.resolved_at.is_not(None), tickets.c.updated_at < before)
        .where(~is_owed)
    )
    # A ticket's promises go with it. The others expire once they are done.
    long_done = (
        select(promises.c.id)
        .join_from(promises, customers)
        .where(scope.is_ours, promises.c.ticket_key.is_(None), promises.c.done_at < before)
    )
    async with scope.services.database.read() as connection:
        keys = set(await connection.scalars(old))
        done = set(await connection.scalars(long_done))
    if (keys or done) and not dry_run:
        async with scope.write() as change:
            keys = set(await change.connection.scalars(old))  # one may have been reopened
            await Removal(change).expire(Targets(tickets=keys, promises=done))
    return len(keys)


async def _consolidate(scope: Scope, dry_run: bool) -> int:
    """Labels the tickets of each recurring problem. A label holds no text to outlive them."""
    services = scope.services
    query = select(
        *tickets.c["key", "id", "created_at", "circle", "room", "significant", "insight"]
    )
    async with services.database.read() as connection:
        key = await scope.key(connection)
        query = query.where(tickets.c.customer_key == key).order_by(tickets.c.created_at.desc())
        rows = (await connection.execute(query)).all()
        tombstones = await Tombstones.load(connection, services.salts, scope.customer_id)
    if len(rows) < RECURRING:
        return 0
    newest = [row for row in rows if row.significant][:_MOST_COMPARED]
    loader = await services.search.loader(CustomerShelf(services, key))
    entries = await loader.entries([row.key for row in newest])
    labels = await asyncio.to_thread(lambda: _labels(newest, Shelf(entries), tombstones))
    changed = {row.key: labels.get(row.key) for row in rows if row.insight != labels.get(row.key)}
    if changed and not dry_run:
        async with scope.write() as change:
            for ticket_key, label in changed.items():
                await change.update_ticket(ticket_key, insight=label)
    return len({label for label in changed.values() if label})


def _labels(rows: Sequence[AnyRow], shelf: Shelf, tombstones: Tombstones) -> dict[str, str]:
    by_audience: dict[tuple[str, str], set[str]] = {}
    for row in rows:
        if not tombstones.covers(Gone.INSIGHT, row.id, at=row.created_at):
            by_audience.setdefault(audience_of(row).reach, set()).add(row.key)
    groups = [group for keys in by_audience.values() for group in shelf.groups(keys)]
    return {
        key: f"I-{child_key(group[-1], 'insight')[:10]}"
        for group in groups
        if len(group) >= RECURRING
        for key in group
    }
