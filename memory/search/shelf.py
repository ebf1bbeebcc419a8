"""A shelf in memory, with its text from the database and its vectors from the index."""

import asyncio
from collections.abc import Awaitable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import structlog

from memory.limits import batches, offload
from memory.search.corpus import Corpus, Entry, widened
from memory.search.documents import Document, Kind, Match, Source
from memory.search.embedding import Model, Vectors
from memory.search.index import (
    ByDigest,
    ChunkedDocument,
    Index,
    Listing,
    by_digest,
    chunk_documents,
    embed_missing,
    save_rows,
    stamp_of,
)
from memory.search.query import Query
from memory.search.ranking import rank, recurring_groups

log = structlog.get_logger()

T = TypeVar("T")

_SMALL_BYTES = 2 * 2**20  # such a shelf is quicker to search, or to copy, than to hand to a thread
_INLINE_PIECES = 160  # a second or two of embedding, which is as long as a search should wait
_CATCH_UP_PIECES = 32  # for each later search, while a sync works through the rest
_FEW = 12  # documents, and pieces, that are quicker to embed than to fetch from the index and store
_NEAREST_PIECES = 400
_MOST_SEARCHED_EXACTLY = 3000  # documents
_INDEX_SECONDS = 10  # of waiting for another writer


class Shelf:
    """The searchable documents of one owner. It never changes, so any thread may search it.

    `among` holds the keys that the reader may see. All statistics come from those alone, so what is
    hidden cannot be guessed from the scores.
    """

    def __init__(self, entries: Mapping[str, Entry], earlier: "Shelf | None" = None) -> None:
        self.corpora: dict[Kind, Corpus] = {}
        for kind in Kind:
            ours = [entry for entry in entries.values() if entry.kind is kind]
            ours.sort(key=lambda entry: (-entry.at, entry.key))
            unchanged = earlier is not None and earlier.corpora[kind].entries == ours
            self.corpora[kind] = earlier.corpora[kind] if earlier and unchanged else Corpus(ours)
        corpora = self.corpora.values()
        self.entries = {entry.key: entry for corpus in corpora for entry in corpus.entries}
        self.embedded = all(corpus.embedded.all() for corpus in corpora)
        self.size = 10_000 + sum(corpus.size for corpus in corpora)  # bytes, roughly
        self.is_small = self.size <= _SMALL_BYTES

    def vectors(self, keys: Collection[str]) -> ByDigest:
        """Returns the vectors that it has for these documents, at whatever revision."""
        return {
            piece.digest: vector
            for entry in map(self.entries.get, keys)
            if entry and entry.vectors is not None and not entry.is_estimate
            for piece, vector in zip(entry.pieces, widened(entry.vectors), strict=True)
        }

    def ranked(self, kind: Kind, query: Query, among: Collection[str], limit: int) -> list[Match]:
        """Best first. Tickets, whose dates and staff notes count, go by `rank_tickets` instead."""
        return rank(self.corpora[kind], query, among, limit)

    def groups(self, among: Collection[str]) -> list[list[str]]:
        """Sets of two or more tickets that are the same problem, each newest first."""
        return recurring_groups(self.corpora[Kind.TICKET], among)


class ShelfLoader:
    """Serves one search. What it has no time to embed is found by keyword until the next sync."""

    def __init__(self, index: Index, model: Model | None, source: Source) -> None:
        self._index = index
        self._model = model
        self._source = source
        self._allowance = _INLINE_PIECES

    async def update(self, earlier: Shelf, revisions: Mapping[str, int], skip: str | None) -> Shelf:
        """Reads only what has changed since `earlier`, and leaves the document `skip` as it was."""
        entries = {
            key: entry
            for key, entry in earlier.entries.items()
            if revisions.get(key) == entry.revision or key == skip
        }
        wanted = [key for key in revisions if key not in entries]
        if self._model and not earlier.embedded:  # as after an import, or a change of model
            self._allowance = _CATCH_UP_PIECES
            wanted += await self._worth_retrying(entries)
        if wanted:
            entries |= await self._few_changes(wanted, earlier) or await self.entries(wanted)
        if entries == earlier.entries:
            return earlier
        if earlier.is_small and len(wanted) <= _FEW:
            return Shelf(entries, earlier)
        return await asyncio.to_thread(Shelf, entries, earlier)

    async def entries(self, keys: Collection[str]) -> dict[str, Entry]:
        """Reads these documents, and embeds and saves the newest of those that the index lacks."""
        entries: dict[str, Entry] = {}
        waiting: list[ChunkedDocument] = []
        for batch in batches(keys, 250):
            documents, held = await self._source.documents(batch), await self._vectors(batch)
            chunked = await asyncio.to_thread(chunk_documents, documents, held)
            entries |= await asyncio.to_thread(_entries_of, chunked)
            waiting = self._affordable([*waiting, *chunked])
        if self._model and waiting:
            await embed_missing(self._model, waiting)
            entries |= await asyncio.to_thread(_entries_of, waiting)
            rows = [row for each in waiting for row in each.rows]
            saving = save_rows(self._index, self._source, self._model, rows)
            await self._unless_index_fails(saving, None)
        return entries

    async def nearest(self, query: Query, among: Collection[str], count: int) -> list[str]:
        """Up to `count` keys of `among` whose pieces the index finds closest, best first."""
        if self._model is None or query.vector is None:
            return []
        stamp = stamp_of(self._model)
        search = partial(
            self._index.nearest, self._source.shelf, stamp, query.vector, _NEAREST_PIECES
        )
        closest = await self._unless_index_fails(search(None), [])
        found = [key for key in closest if key in among]
        # A narrow filter leaves few of the shelf's closest. Then its own documents are searched.
        if 2 * len(found) < len(closest) and len(among) <= _MOST_SEARCHED_EXACTLY:
            found = await self._unless_index_fails(search(among), [])
        return list(dict.fromkeys(found))[:count]

    async def _few_changes(self, keys: Sequence[str], earlier: Shelf) -> dict[str, Entry] | None:
        """The usual case in a live thread. It leaves the index alone, for the next sync to fill."""
        if not (self._model and earlier.entries and earlier.embedded and len(keys) <= _FEW):
            return None
        documents = await self._source.documents(keys)
        length = sum(len(passage.text) for each in documents for passage in each.passages)
        chunked = await offload(lambda: chunk_documents(documents, earlier.vectors(keys)), length)
        if sum(len(each.missing) for each in chunked) > _FEW:
            return None
        return {
            each.document.key: _unchanged(each, earlier) or await _embedded(each, self._model)
            for each in chunked
        }

    async def _vectors(self, keys: Sequence[str]) -> ByDigest:
        if self._model is None:
            return {}
        reading = self._index.read(self._source.shelf, stamp_of(self._model), "key", keys)
        return by_digest(await self._unless_index_fails(reading, []))

    async def _worth_retrying(self, entries: Mapping[str, Entry]) -> list[str]:
        """Of the entries without vectors, the newest and those that a sync has embedded since."""
        listing = await self._unless_index_fails(self._index.listing(self._source.shelf), Listing())
        unembedded = (entry for entry in entries.values() if entry.vectors is None)
        return [
            entry.key
            for place, entry in enumerate(sorted(unembedded, key=lambda entry: -entry.at))
            if place < self._allowance or listing.revisions.get(entry.key) == entry.revision
        ]

    def _affordable(self, documents: Sequence[ChunkedDocument]) -> list[ChunkedDocument]:
        chosen, allowance = [], self._allowance
        for each in sorted(documents, key=lambda each: each.document.at, reverse=True):
            if 0 < (cost := len(each.missing)) <= allowance:
                chosen.append(each)
                allowance -= cost
        return chosen

    async def _unless_index_fails(self, use_of_index: Awaitable[T], otherwise: T) -> T:
        """A search goes on without the index if that fails, or if another writer holds it long."""
        try:
            async with asyncio.timeout(_INDEX_SECONDS):
                return await use_of_index
        except Exception as error:
            log.warning("the index could not be used", shelf=self._source.shelf, error=error)
            return otherwise


def _entries_of(documents: Sequence[ChunkedDocument]) -> dict[str, Entry]:
    return {
        each.document.key: Entry.of(each.document, each.pieces, each.vectors) for each in documents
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
        await embed_missing(model, [chunked])
    vectors = chunked.vectors if estimate is None else [estimate] * len(pieces)
    length = sum(len(piece.text) for piece in pieces)
    entry = await offload(partial(Entry.of, document, pieces, vectors), length)
    return replace(entry, is_estimate=estimate is not None)


def _estimate(document: Document, model: Model) -> Vectors | None:
    """A new ticket's one message has just been a query. That vector serves until it changes."""
    if not document.is_open or len(document.passages) != 1 or document.passages[0].private:
        return None
    return model.recent(document.passages[0].text.strip())
