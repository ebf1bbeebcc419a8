"""The daily job, and the upkeep of the search index between its runs."""

from collections import Counter
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import exists, func, select

from memory.accounts.alike import note_alike_tickets
from memory.erasure import finish_erasures, is_scrub_due, scrub
from memory.erasure.removal import Removal, Targets
from memory.errors import InvalidInputError, StaleError
from memory.issues import has_open_issue
from memory.recall.shelves import EveryoneShelf, OwnShelf
from memory.records import Customer, Role
from memory.records.results import Maintenance
from memory.scope import Scope, Services, customer_ids
from memory.search.documents import EVERYONE, TEAM
from memory.search.index import Progress
from memory.store.rows import record_of
from memory.store.tables import customers, messages, promises, team, tickets
from memory.tickets.learning import add_kinds

_NEWEST = select(func.max(tickets.c.revision)).where(tickets.c.customer_key == customers.c.key)
_VERSIONS = select(
    *customers.c["key", "lessons_version"], _NEWEST.scalar_subquery().label("newest")
)


_LANGUAGE_SAMPLE = (
    select(func.substr(messages.c.text, 1, 600))
    .where(messages.c.role != Role.BOT)
    .order_by(messages.c.key)  # keys are hashes, so the first ones are a fair sample
    .limit(500)
)
_FOREIGN_SHARE = 0.15  # of the sample
_FEWEST_FOREIGN = 3


class Indexer:
    """Keeps every shelf of the search index in step with SQL."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._search = services.search
        self._everyone = EveryoneShelf(services)
        self._synced: dict[str, int] = {}

    async def catch_up(self) -> None:
        """Syncs each shelf whose version has changed since this process last synced it."""
        versions = await self._versions()
        if versions == self._synced:
            return
        for shelf, version in versions.items():
            if self._synced.get(shelf) != version:
                await self._search.sync(OwnShelf(self._services, shelf))
        await self._search.pool(self._everyone)
        if not self._search.keyword_only:
            self._synced = versions

    async def repair(self) -> None:
        """Syncs every shelf, even those that seem current, and drops those of erased customers."""
        await self._drop_orphans()
        self._synced.clear()
        await self.catch_up()

    async def rebuild(self, progress: Progress | None) -> None:
        await self._drop_orphans()
        sources = [OwnShelf(self._services, shelf) for shelf in await self._versions()]
        sizes = [len(await source.revisions()) for source in sources]
        before = 0

        def report(before: int, done: int, _: int) -> None:
            if progress:
                progress(before + done, sum(sizes))

        for source, size in zip(sources, sizes, strict=True):
            await self._search.drop(source.shelf)
            await self._search.sync(source, partial(report, before))
            before += size
        await self._search.drop(EVERYONE)
        await self._search.pool(self._everyone)

    async def check(self) -> list[str]:
        problems: Counter[str] = Counter()
        for shelf in await self._versions():
            problems.update(await self._search.check(OwnShelf(self._services, shelf)))
        # Whatever a customer's shelf lacks, the copy for staff lacks too.
        problems = problems or Counter(await self._search.check(self._everyone))
        return [text if n == 1 else f"{text} ({n} customers)" for text, n in problems.items()]

    async def _drop_orphans(self) -> None:
        # Listed first, so that a customer created meanwhile is not taken for an erased one.
        held = await self._search.shelves()
        for shelf in held - {EVERYONE, *await self._versions()}:
            await self._search.drop(shelf)

    async def _versions(self) -> dict[str, int]:
        """For each shelf, a number that rises whenever anything on it changes."""
        async with self._services.database.read() as connection:
            of_team = (await connection.execute(select(team.c.version))).scalar_one()
            rows = await connection.execute(_VERSIONS)
        return {TEAM: of_team} | {
            row.key: max(row.lessons_version, row.newest or 0) for row in rows
        }


async def maintain(
    services: Services, indexer: Indexer, retention_days: int | None, dry_run: bool
) -> Maintenance:
    """Expires old tickets, notes those that look alike, mends the index and scrubs the disk."""
    before = None if retention_days is None else _cutoff(services, retention_days)
    if not dry_run:
        await finish_erasures(services)
        await indexer.repair()
    expired = insights = 0
    for row in await services.database.rows(select(customers)):
        scope = Scope(services, record_of(Customer, row))
        try:
            if before:
                expired += await _expire(scope, before, dry_run)
            if not dry_run:
                await add_kinds(scope)
            insights += await note_alike_tickets(scope, dry_run)
        except StaleError:
            continue  # an erasure got there first, and the next run will see to what is left
    if dry_run:
        return Maintenance(expired, insights, expired > 0 or await is_scrub_due(services), True)
    scrubbed = await scrub(services)
    await indexer.catch_up()
    return Maintenance(expired, insights, scrubbed, False)


async def expire(services: Services, retention_days: int) -> int:
    """Only expires and scrubs, for tickets that have just come in."""
    before = _cutoff(services, retention_days)
    ids = await customer_ids(services)
    expired = [await _expire(Scope(services, id), before, dry_run=False) for id in ids]
    await scrub(services)
    return sum(expired)


def _cutoff(services: Services, retention_days: int) -> datetime:
    if not 1 <= retention_days <= 100_000:
        raise InvalidInputError("Retention must be 1 to 100,000 days. Leave it unset to keep all.")
    return services.now() - timedelta(retention_days)


async def _expire(scope: Scope, before: datetime, dry_run: bool) -> int:
    is_owed = exists().where(promises.c.ticket_key == tickets.c.key, promises.c.done_at.is_(None))
    is_over = tickets.c.resolved_at.is_not(None) & ~is_owed & ~has_open_issue(tickets.c.key)
    old = select(tickets.c.key).where(is_over, tickets.c.updated_at < before)
    # A ticket's promises go with it. The others expire once they are done.
    long_done = select(promises.c.id).filter_by(ticket_key=None).where(promises.c.done_at < before)
    async with scope.read() as (connection, key):
        old = old.filter_by(customer_key=key)
        keys = set(await connection.scalars(old))
        done = set(await connection.scalars(long_done.filter_by(customer_key=key)))
    if (keys or done) and not dry_run:
        async with scope.write() as change:
            keys = set(await change.connection.scalars(old))  # one may have been reopened
            await Removal(change).expire(Targets(tickets=keys, promises=done))
    return len(keys)


async def check_language(services: Services) -> tuple[str, str] | None:
    """Returns a problem and its fix, if much of the history is foreign to the model."""
    texts = [text for (text,) in await services.database.rows(_LANGUAGE_SAMPLE)]
    foreign = await services.search.count_foreign(texts)
    if foreign < max(_FEWEST_FOREIGN, _FOREIGN_SHARE * len(texts)):
        return None
    return (
        f"About {foreign / len(texts):.0%} of the stored messages are not in English, and the "
        "embedding model reads only English.",
        "Set CASEKEEP_EMBEDDING_MODEL=multilingual to find them by meaning.",
    )
