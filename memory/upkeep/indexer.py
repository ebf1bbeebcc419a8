"""Keeps every shelf of the search index in step with SQL."""

import asyncio
from collections import Counter
from functools import partial

from memory.core.heap import trim_heap
from memory.recall.shelves import CustomerShelf, EveryoneShelf, TeamShelf
from memory.scope import directory
from memory.scope.scope import Services
from memory.search.documents import EVERYONE, TEAM, Source
from memory.search.index_sync import Progress


class Indexer:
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
                await self._search.sync(self._source(shelf))
        await self._search.pool(self._everyone)
        if not self._search.keyword_only:
            self._synced = versions
        await asyncio.to_thread(trim_heap)

    async def repair(self) -> None:
        """Syncs every shelf, even those that seem current, and drops those of erased customers."""
        await self._drop_orphans()
        self._synced.clear()
        await self.catch_up()

    async def rebuild(self, progress: Progress | None) -> None:
        await self._drop_orphans()
        sources = [self._source(shelf) for shelf in await self._versions()]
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
            problems.update(await self._search.check(self._source(shelf)))
        # Whatever a customer's shelf lacks, the copy for staff lacks too.
        problems = problems or Counter(await self._search.check(self._everyone))
        return [text if n == 1 else f"{text} ({n} customers)" for text, n in problems.items()]

    async def _drop_orphans(self) -> None:
        # Listed first, so that a customer created meanwhile is not taken for an erased one.
        held = await self._search.shelves()
        for shelf in held - {EVERYONE, *await self._versions()}:
            await self._search.drop(shelf)

    async def _versions(self) -> dict[str, int]:
        customers = await directory.versions(self._services)
        team = (await TeamShelf(self._services).lessons()).version
        return {TEAM: team} | {customer.key: version for customer, version in customers.items()}

    def _source(self, shelf: str) -> Source:
        return TeamShelf(self._services) if shelf == TEAM else CustomerShelf(self._services, shelf)
