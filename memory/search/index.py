"""Where vectors are kept between runs, and how they are kept in step with the database.

An index holds no text, and can always be rebuilt.
"""

import asyncio
import random
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple, Protocol, TypeAlias

from memory.errors import InvalidInputError
from memory.limits import batches
from memory.search.documents import RECIPE, TEAM, Document, PooledSource, Source, pieces
from memory.search.embedding import Model, Vectors

PARTITION_FROM = 20_000  # vectors; fewer are quick enough to scan
PARTITIONS = 256
PROBES = 32  # the partitions that one search reads

_NAME = re.compile(r"[\w-]{1,100}", re.ASCII)

Progress: TypeAlias = Callable[[int, int], None]  # documents done, and how many there are to do
ByDigest: TypeAlias = Mapping[str, Vectors]
Column: TypeAlias = Literal["key", "digest"]

_BATCH = 64
_POOLED_BATCH = 500
_LARGE = 1000  # documents; a smaller shelf has too few vectors to be worth partitioning


def check_name(shelf: str) -> str:
    """A shelf's name goes into file names and index definitions, which take no parameters."""
    if not _NAME.fullmatch(shelf):
        raise InvalidInputError("A shelf's name takes only letters, digits, '-' and '_'.")
    return shelf


class Row(NamedTuple):
    """The vector of one piece of a document."""

    key: str
    revision: int
    digest: str
    vector: Vectors


@dataclass(frozen=True, slots=True)
class Listing:
    """What a shelf's index holds. `stamp` names the model and recipe that made it."""

    stamp: str | None = None
    revisions: Mapping[str, int] = field(default_factory=dict)
    damaged: bool = False


class Writer(Protocol):
    """The right to change one shelf's index, which one task in one process has at a time."""

    async def put(self, stamp: str, rows: Sequence[Row]) -> None:
        """Replaces their documents. A damaged shelf, or one with another stamp, is emptied."""

    async def remove(self, keys: Collection[str]) -> None: ...

    async def keep_only(self, revisions: Mapping[str, int]) -> None:
        """Removes every other document and revision, leaving no trace of them in the files."""

    async def drop(self) -> None: ...

    async def partition(self) -> None:
        """Builds an approximate index for `nearest`, if the shelf is large and has none yet."""


class Index(Protocol):
    async def warm_up(self) -> None:
        """Loads what would otherwise slow the first search."""

    async def shelves(self) -> set[str]: ...

    async def listing(self, shelf: str) -> Listing: ...

    async def read(self, shelf: str, stamp: str, by: Column, among: Collection[str]) -> list[Row]:
        """Returns the rows with this stamp and one of these keys or digests, at any revision."""

    async def nearest(
        self, shelf: str, stamp: str, vector: Vectors, limit: int, among: Collection[str] | None
    ) -> list[str]:
        """The document key of each of the closest pieces, best first. With `among`, it is exact."""

    def writing(self, shelf: str) -> AbstractAsyncContextManager[Writer]: ...


class ChunkedDocument:
    """A document in pieces, with the vectors that are known for them so far."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.pieces = pieces(document)
        self._digests = [piece.digest for piece in self.pieces]
        self._found: dict[str, Vectors] = {}
        # The wording of each piece that has no vector, by digest.
        self.missing = dict(zip(self._digests, (each.wording for each in self.pieces), strict=True))

    @property
    def vectors(self) -> list[Vectors] | None:
        """One for each piece, or None if any is missing."""
        return None if self.missing else [self._found[digest] for digest in self._digests]

    @property
    def rows(self) -> list[Row]:
        return [Row(self.document.key, self.document.revision, *e) for e in self._found.items()]

    def fill(self, known: ByDigest) -> None:
        for digest in [each for each in self.missing if each in known]:
            self._found[digest] = known[digest]
            del self.missing[digest]


def stamp_of(model: Model) -> str:
    """Names the model and the chunking rules. Vectors with another stamp cannot be used."""
    return f"{model.fingerprint}/{RECIPE}"


def by_digest(rows: Iterable[Row]) -> ByDigest:
    return {row.digest: row.vector for row in rows}


def chunk_documents(documents: Sequence[Document], known: ByDigest) -> list[ChunkedDocument]:
    chunked = [ChunkedDocument(document) for document in documents]
    for each in chunked:
        each.fill(known)
    return chunked


async def embed_missing(model: Model, chunked: Sequence[ChunkedDocument]) -> None:
    """Fills in the vectors that the documents lack."""
    missing = {digest: wording for each in chunked for digest, wording in each.missing.items()}
    if missing:
        vectors = dict(zip(missing, await model.embed(list(missing.values())), strict=True))
        for each in chunked:
            each.fill(vectors)


async def save_rows(index: Index, source: Source, model: Model, rows: Sequence[Row]) -> None:
    """Writes the rows of those documents that the source still has at the same revision.

    An erasure changes the source and then purges under this lock. So either this sees the
    erasure, or the purge comes after this write and removes it.
    """
    async with index.writing(source.shelf) as writer:
        current = await source.revisions({row.key for row in rows})
        if kept := [row for row in rows if current.get(row.key) == row.revision]:
            await writer.put(stamp_of(model), kept)


def outdated_keys(revisions: Mapping[str, int], listing: Listing, model: Model) -> list[str]:
    held = listing.revisions if listing.stamp == stamp_of(model) else {}
    return [key for key, revision in revisions.items() if held.get(key) != revision]


async def sync_index(
    index: Index,
    source: Source,
    model: Model | None,
    progress: Progress | None = None,
    cached: Callable[[Collection[str]], ByDigest] = lambda _: {},
) -> None:
    """Embeds and stores what the index lacks, and removes what the source has lost.

    It works a batch at a time, so memory stays flat and an interrupted run keeps its work. Vectors
    that a search has already made are taken from `cached`.
    """

    async def embedded(model: Model, keys: list[str], listing: Listing) -> list[Row]:
        known = await asyncio.to_thread(cached, keys)
        chunked = await asyncio.to_thread(chunk_documents, await source.documents(keys), known)
        read = partial(index.read, source.shelf, stamp_of(model))
        # Docs repeat each other and are moved, so their text is looked for in the whole shelf.
        # That takes a scan, which tickets would not repay.
        if source.shelf == TEAM:
            stored = by_digest(await read("digest", {d for each in chunked for d in each.missing}))
        else:
            stored = by_digest(await read("key", listing.revisions.keys() & keys))
        for each in chunked:
            each.fill(stored)
        await embed_missing(model, chunked)
        return [row for each in chunked for row in each.rows]

    await _update(index, source, model, embedded, _BATCH, progress)


async def pool_index(index: Index, source: PooledSource, model: Model | None) -> None:
    """Like `sync_index`, but it copies each document's vectors from its owner's shelf."""

    async def copied(model: Model, keys: list[str], _: Listing) -> list[Row]:
        rows = []
        for owner, theirs in (await source.owners(keys)).items():
            rows += await index.read(owner, stamp_of(model), "key", theirs)
        return rows

    await _update(index, source, model, copied, _POOLED_BATCH)


async def _update(
    index: Index,
    source: Source,
    model: Model | None,
    rows_of: Callable[[Model, list[str], Listing], Awaitable[list[Row]]],
    batch_size: int,
    progress: Progress | None = None,
) -> None:
    listing, revisions = await index.listing(source.shelf), await source.revisions()
    if listing.damaged:
        async with index.writing(source.shelf) as writer:
            await writer.drop()
    if model:
        waiting, done = outdated_keys(revisions, listing, model), 0
        # In a random order, a command and a running bot share the work instead of repeating it.
        work = list(batches(waiting, batch_size))
        random.shuffle(work)
        for keys in work:
            await save_rows(index, source, model, await rows_of(model, keys, listing))
            done += len(keys)
            if progress:
                progress(done, len(waiting))
    # Removals come last, so that a page which was only moved has found its vectors.
    if gone := listing.revisions.keys() - revisions.keys():
        async with index.writing(source.shelf) as writer:
            await writer.remove(gone.difference(await source.revisions(gone)))  # some may be back
    if model and len(revisions) >= _LARGE:
        async with index.writing(source.shelf) as writer:
            await writer.partition()
