"""The entry to search. It embeds queries, keeps the index in step and caches shelves."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Protocol, TypeVar, cast
from weakref import WeakValueDictionary

from memory.limits import Cache, offload
from memory.search import foreign_times
from memory.search.classifier import Classifier, PolicyDetector
from memory.search.documents import PooledSource, Source
from memory.search.embedding import Embedder
from memory.search.index import Index, Progress, outdated_keys, pool_index, stamp_of, sync_index
from memory.search.query import Query
from memory.search.shelf import Shelf, ShelfLoader

_CACHE_BYTES = 112 * 2**20
_MOST_REPORTS = 512
_RELOAD_SECONDS = 10  # how often a shelf that lacks vectors looks for them again


class Records(Protocol):
    """What is read from the database along with a shelf, such as the owner's facts."""

    @property
    def version(self) -> int: ...

    @property
    def size(self) -> int:
        """In bytes, roughly."""


R = TypeVar("R", bound=Records)


@dataclass(frozen=True, slots=True)
class _Cached:
    """All that this process holds of one customer, or of the team."""

    records: Records | None = None
    shelf: Shelf = field(default_factory=lambda: Shelf({}))
    revisions: Mapping[str, int] = field(default_factory=dict)  # what `shelf` was asked to hold
    expires: float = 0

    @property
    def size(self) -> int:
        return self.shelf.size + (self.records.size if self.records else 0)


class Search:
    def __init__(self, index: Index, embedder: Embedder, cache_bytes: int = _CACHE_BYTES) -> None:
        self._index = index
        self._embedder = embedder
        self.classifier = Classifier(embedder)
        self.policy = PolicyDetector(embedder)
        self._cache: Cache[str, _Cached] = Cache(cache_bytes, lambda cached: cached.size)
        self.reports: Cache[str, Query] = Cache(_MOST_REPORTS)  # those compared lately, by text
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @property
    def keyword_only(self) -> bool:
        """Whether loading the embedding model has failed."""
        return self._embedder.problem is not None

    async def warm_up(self) -> bool:
        """Loads the embedding model and the index. False means search is by keyword for now."""
        await asyncio.to_thread(foreign_times.phrases)
        if await self._embedder.load() is None:
            return False
        await self._index.warm_up()
        await self.classifier.chances("")  # the first call on a machine fits it
        return True

    async def query(self, text: str, now: datetime) -> Query:
        query = await offload(lambda: Query.parse(text, now), len(text))
        model = await self._embedder.load() if query.text else None
        if model is None or not model.reads(query.text):
            return query
        return replace(query, vectors=await model.embed(query.wordings))

    async def records(self, shelf: str, version: int, load: Callable[[], Awaitable[R]]) -> R:
        """The owner's records at this version, from the cache or else from `load`."""
        cached = self._cache.get(shelf)
        if cached and cached.records and cached.records.version == version:
            return cast("R", cached.records)
        records = await load()
        self._remember(shelf, records=records)
        return records

    async def shelf(
        self, source: Source, revisions: Mapping[str, int], skip: str | None = None
    ) -> Shelf:
        """A shelf of these documents, which replaces the owner's shelf in the cache.

        `skip` is another document, which the caller will not search. It stays as it was cached.
        """
        async with self._lock(source.shelf):
            cached = self._cache.get(source.shelf) or _Cached()
            if cached.revisions == revisions and time.monotonic() < cached.expires:
                return cached.shelf
            shelf = await (await self.loader(source)).update(cached.shelf, revisions, skip)
            expires = float("inf") if shelf.embedded else time.monotonic() + _RELOAD_SECONDS
            self._remember(source.shelf, shelf=shelf, revisions=revisions, expires=expires)
            return shelf

    async def loader(self, source: Source) -> ShelfLoader:
        return ShelfLoader(self._index, await self._embedder.load(), source)

    async def sync(self, source: Source, progress: Progress | None = None) -> None:
        """Makes the index match the source, calling `progress(done, total)` on the way."""
        model, cached = await self._embedder.load(), self._cache.get(source.shelf) or _Cached()
        await sync_index(self._index, source, model, progress, cached.shelf.vectors)
        async with self._lock(source.shelf):
            if (latest := self._cache.get(source.shelf)) and not latest.shelf.embedded:
                self._remember(source.shelf, expires=0)

    async def pool(self, source: PooledSource) -> None:
        """Makes the index match a source whose owners' shelves have been synced."""
        await pool_index(self._index, source, await self._embedder.load())

    async def purge(self, source: Source) -> None:
        """Removes from the index and the cache all that the source no longer has."""
        async with self._lock(source.shelf), self._index.writing(source.shelf) as writer:
            revisions = await source.revisions()
            await (writer.keep_only(revisions) if revisions else writer.drop())
            self._forget(source.shelf)

    async def drop(self, shelf: str) -> None:
        async with self._lock(shelf), self._index.writing(shelf) as writer:
            self._forget(shelf)
            await writer.drop()

    async def count_foreign(self, texts: Sequence[str]) -> int:
        """How many of the texts are in a language that the embedding model does not read."""
        model = await self._embedder.load()
        return await asyncio.to_thread(sum, map(model.is_foreign, texts)) if model else 0

    async def shelves(self) -> set[str]:
        return await self._index.shelves()

    async def check(self, source: Source) -> list[str]:
        """Describes each fault of a shelf's index in a sentence. `sync` repairs all of them."""
        listing = await self._index.listing(source.shelf)
        if listing.damaged:
            return ["The search index is damaged."]
        revisions = await source.revisions()
        problems = []
        if gone := len(listing.revisions.keys() - revisions.keys()):
            problems.append(f"The search index still holds {gone} removed record(s).")
        if model := await self._embedder.load():
            if listing.stamp not in (None, stamp_of(model)):
                problems.append("The search index was built with another embedding model.")
            elif waiting := len(outdated_keys(revisions, listing, model)):
                problems.append(f"{waiting} record(s) are not in the search index yet.")
        return problems

    def _remember(self, name: str, **changes: Any) -> None:
        self._cache[name] = replace(self._cache.get(name) or _Cached(), **changes)

    def _forget(self, shelf: str) -> None:
        self._cache.pop(shelf, None)
        self.reports.clear()

    def _lock(self, shelf: str) -> asyncio.Lock:
        return self._locks.setdefault(shelf, asyncio.Lock())
