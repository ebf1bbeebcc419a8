"""Reads documents into memory: their text from the source, and their vectors from the index."""

import asyncio
from collections.abc import Awaitable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import structlog

from memory.core.batches import batches
from memory.core.offload import offload
from memory.search import index_sync
from memory.search.corpus import Entry
from memory.search.documents import Document, Source
from memory.search.embedding import Model, Vectors
from memory.search.index import Embedded, Index, Listing
from memory.search.index_sync import ChunkedDocument
from memory.search.query import Query
from memory.search.shelf import Shelf

T = TypeVar("T")

_INLINE_PIECES = 160  # a second or two of embedding, which is as long as a search should wait
_CATCH_UP_PIECES = 32  # for each later search, while a sync works through the rest
_FEW = 12  # documents, and pieces, that are quicker to embed than to fetch from the index and store
_NEAREST_PIECES = 400
_MOST_SEARCHED_EXACTLY = 3000  # documents
_INDEX_SECONDS = 10  # of waiting for another writer

log = structlog.get_logger()


class ShelfLoader:
    """Serves one search. What it has no time to embed is found by keyword until the next sync."""

    def __init__(self, index: Index, model: Model | None) -> None:
        self._index = index
        self._model = model
        self._allowance = _INLINE_PIECES
        self.can_embed = model is not None

    async def shelf(self, source: Source, version: int, earlier: Shelf, skip: str | None) -> Shelf:
        """Reads only what has changed since `earlier`, and leaves the document `skip` as it was."""
        revisions = await source.revisions(archived=False)
        entries = {
            key: entry
            for key, entry in earlier.entries.items()
            if revisions.get(key) == entry.revision or key == skip
        }
        wanted = [key for key in revisions if key not in entries and key != skip]
        if self._model and not earlier.embedded:  # as after an import, or a change of model
            self._allowance = min(self._allowance, _CATCH_UP_PIECES)
            wanted += await self._worth_retrying(source.shelf, entries)
        if wanted:
            loaded = await self._few_changes(source, wanted, earlier)
            entries |= loaded or await self._many_changes(source, wanted, version)
        if entries == earlier.entries:
            return earlier
        return await asyncio.to_thread(Shelf, entries, earlier)

    async def chunked(self, shelf: str, documents: Sequence[Document]) -> list[ChunkedDocument]:
        """The documents in pieces, with those of their vectors that the index has."""
        held: Mapping[str, Embedded] = {}
        if self._model:
            keys, stamp = [each.key for each in documents], index_sync.stamp(self._model)
            held = await tolerantly(shelf, self._index.read(shelf, stamp, keys), held)
        return await asyncio.to_thread(index_sync.chunk, documents, held)

    async def nearest(self, shelf: str, query: Query, among: Collection[str] | None) -> list[str]:
        """The keys of the documents whose pieces the index finds closest, best first.

        `among` is a hint. If it is short, only those documents are searched, and exactly.
        """
        if self._model is None or query.vector is None:
            return []
        few = among if among is not None and len(among) <= _MOST_SEARCHED_EXACTLY else None
        stamp = index_sync.stamp(self._model)
        search = self._index.nearest(shelf, stamp, query.vector, _NEAREST_PIECES, few)
        return list(dict.fromkeys(await tolerantly(shelf, search, [])))

    async def embed_newest(self, documents: Sequence[ChunkedDocument]) -> list[ChunkedDocument]:
        """Embeds the newest of those that lack vectors, within the allowance, and returns them."""
        if self._model is None:
            return []
        chosen = self._affordable(documents)
        self._allowance -= sum(len(each.missing) for each in chosen)
        await index_sync.embed(self._model, chosen)
        return chosen

    async def _few_changes(
        self, source: Source, keys: Sequence[str], earlier: Shelf
    ) -> dict[str, Entry] | None:
        """The usual case in a live thread. It leaves the index alone, for the next sync to fill."""
        if not (self._model and earlier.entries and earlier.embedded and len(keys) <= _FEW):
            return None
        documents = await source.documents(keys)
        length = sum(len(passage.text) for each in documents for passage in each.passages)
        chunked = await offload(lambda: index_sync.chunk(documents, earlier.vectors(keys)), length)
        if sum(len(each.missing) for each in chunked) > _FEW:
            return None
        return {
            each.document.key: _unchanged(each, earlier) or await _embedded(each, self._model)
            for each in chunked
        }

    async def _many_changes(
        self, source: Source, keys: Sequence[str], version: int
    ) -> dict[str, Entry]:
        entries: dict[str, Entry] = {}
        waiting: list[ChunkedDocument] = []
        for batch in batches(keys, 250):
            chunked = await self.chunked(source.shelf, await source.documents(batch))
            entries |= await asyncio.to_thread(entries_of, chunked)
            waiting = self._affordable([*waiting, *chunked])
        if self._model and (embedded := await self.embed_newest(waiting)):
            entries |= await asyncio.to_thread(entries_of, embedded)
            vectors = [each.embedded for each in embedded]
            saving = index_sync.save(self._index, source, self._model, vectors, version)
            await tolerantly(source.shelf, saving, None)
        return entries

    async def _worth_retrying(self, shelf: str, entries: Mapping[str, Entry]) -> list[str]:
        """Of the entries without vectors, the newest and those that a sync has embedded since."""
        held = (await tolerantly(shelf, self._index.listing(shelf), Listing())).revisions
        unembedded = (entry for entry in entries.values() if entry.vectors is None)
        return [
            entry.key
            for place, entry in enumerate(sorted(unembedded, key=lambda entry: -entry.at))
            if place < self._allowance or held.get(entry.key) == entry.revision
        ]

    def _affordable(self, documents: Sequence[ChunkedDocument]) -> list[ChunkedDocument]:
        chosen, allowance = [], self._allowance
        for each in sorted(documents, key=lambda each: each.document.at, reverse=True):
            if 0 < (cost := len(each.missing)) <= allowance:
                chosen.append(each)
                allowance -= cost
        return chosen


async def tolerantly(shelf: str, use_of_index: Awaitable[T], otherwise: T) -> T:
    """A search goes on without the index if the index fails, or another writer holds it long."""
    try:
        async with asyncio.timeout(_INDEX_SECONDS):
            return await use_of_index
    except Exception as error:
        log.warning("the index could not be used", shelf=shelf, error=error)
        return otherwise


def entries_of(documents: Sequence[ChunkedDocument]) -> dict[str, Entry]:
    return {
        each.document.key: Entry.of(each.document, each.pieces, each.rows) for each in documents
    }


def _unchanged(chunked: ChunkedDocument, earlier: Shelf) -> Entry | None:
    """The old entry, if only something unsearched has changed, as when the bot has answered."""
    document = chunked.document
    entry = earlier.entries.get(document.key)
    if not entry or (entry.pieces, entry.at) != (chunked.pieces, document.at.timestamp()):
        return None
    if entry.is_estimate and not document.is_open:
        return None
    entry.revision, entry.has_fix = document.revision, document.has_fix
    return entry


async def _embedded(chunked: ChunkedDocument, model: Model) -> Entry:
    document, pieces = chunked.document, chunked.pieces
    if (estimate := _estimate(document, model)) is None:
        await index_sync.embed(model, [chunked])
    rows = chunked.rows if estimate is None else [estimate] * len(pieces)
    entry = await offload(
        lambda: Entry.of(document, pieces, rows), sum(len(piece.text) for piece in pieces)
    )
    return replace(entry, is_estimate=estimate is not None)


def _estimate(document: Document, model: Model) -> Vectors | None:
    """A new ticket's one message has just been a query. That vector serves until it changes."""
    if not document.is_open or len(document.passages) != 1 or document.passages[0].private:
        return None
    return model.recent(document.passages[0].text.strip())
