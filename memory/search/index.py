"""Where vectors are kept between runs, and how they are kept in step with the database.

An index holds no text, and can always be rebuilt.
"""

import asyncio
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from memory.errors import InvalidInputError
from memory.limits import batches
from memory.search.documents import RECIPE, Document, Piece, PooledSource, Source, pieces
from memory.search.embedding import Model, Vectors

PARTITION_FROM = 20_000  # vectors; fewer are quick enough to scan
PARTITIONS = 256
PROBES = 32  # the partitions that one search reads

_NAME = re.compile(r"[\w-]{1,100}", re.ASCII)

Progress: TypeAlias = Callable[[int, int], None]  # documents done, and how many there are to do

_BATCH = 64
_POOLED_BATCH = 500
_LARGE = 1000  # documents; a smaller shelf has too few vectors to be worth partitioning


def check_name(shelf: str) -> str:
    """A shelf's name goes into file names and index definitions, which take no parameters."""
    if not _NAME.fullmatch(shelf):
        raise InvalidInputError("A shelf's name takes only letters, digits, '-' and '_'.")
    return shelf


@dataclass(frozen=True, slots=True)
class Embedded:
    """A document's vectors, each under the digest of its piece."""

    key: str
    revision: int
    vectors: Mapping[str, Vectors]


@dataclass(frozen=True, slots=True)
class Listing:
    """What a shelf's index holds. `stamp` names the model and recipe that made it."""

    stamp: str | None = None
    revisions: Mapping[str, int] = field(default_factory=dict)
    damaged: bool = False


class Writer(Protocol):
    """The right to change one shelf's index, which one task in one process has at a time."""

    async def put(self, stamp: str, documents: Sequence[Embedded]) -> None:
        """Replaces these documents. A damaged shelf, or one with another stamp, is emptied."""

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

    async def read(self, shelf: str, stamp: str, keys: Collection[str]) -> Mapping[str, Embedded]:
        """Returns the vectors that it has for these documents and this stamp, at any revision."""

    async def nearest(
        self, shelf: str, stamp: str, vector: Vectors, limit: int, among: Collection[str] | None
    ) -> list[str]:
        """The document key of each of the closest pieces, best first. With `among`, it is exact."""

    def writing(self, shelf: str) -> AbstractAsyncContextManager[Writer]: ...


@dataclass(frozen=True, slots=True)
class ChunkedDocument:
    """A document in pieces, with the vectors that are known for them so far."""

    document: Document
    pieces: tuple[Piece, ...]
    digests: tuple[str, ...]
    vectors: dict[str, Vectors]

    @property
    def missing(self) -> dict[str, str]:
        """The wording of each piece that has no vector, by digest."""
        return {
            digest: piece.wording
            for digest, piece in zip(self.digests, self.pieces, strict=True)
            if digest not in self.vectors
        }

    @property
    def rows(self) -> list[Vectors] | None:
        """A vector for each piece, or None if any is missing."""
        return None if self.missing else [self.vectors[digest] for digest in self.digests]

    @property
    def embedded(self) -> Embedded:
        return Embedded(self.document.key, self.document.revision, self.vectors)


def stamp_of(model: Model) -> str:
    """Names the model and the chunking rules. Vectors with another stamp cannot be used."""
    return f"{model.fingerprint}/{RECIPE}"


def chunk_documents(
    documents: Sequence[Document], held: Mapping[str, Embedded]
) -> list[ChunkedDocument]:
    chunked = []
    for document in documents:
        parts = pieces(document)
        digests = tuple(piece.digest for piece in parts)
        known = held[document.key].vectors if document.key in held else {}
        vectors = {digest: known[digest] for digest in digests if digest in known}
        chunked.append(ChunkedDocument(document, parts, digests, vectors))
    return chunked


async def embed_missing(model: Model, chunked: Sequence[ChunkedDocument]) -> None:
    """Fills in the vectors that the documents lack."""
    missing = {digest: wording for each in chunked for digest, wording in each.missing.items()}
    if missing:
        vectors = dict(zip(missing, await model.embed(list(missing.values())), strict=True))
        for each in chunked:
            each.vectors.update({digest: vectors[digest] for digest in each.missing})


async def save_vectors(
    index: Index, source: Source, model: Model, documents: Collection[Embedded]
) -> None:
    """Writes those of the documents that the source still has at the same revision.

    An erasure changes the source and then purges under this lock. So either this sees the
    erasure, or the purge comes after this write and removes it.
    """
    async with index.writing(source.shelf) as writer:
        current = await source.revisions([each.key for each in documents])
        if kept := [each for each in documents if current.get(each.key) == each.revision]:
            await writer.put(stamp_of(model), kept)


def outdated_keys(revisions: Mapping[str, int], listing: Listing, model: Model) -> list[str]:
    held = listing.revisions if listing.stamp == stamp_of(model) else {}
    return [key for key, revision in revisions.items() if held.get(key) != revision]


async def sync_index(
    index: Index,
    source: Source,
    model: Model | None,
    progress: Progress | None = None,
    cached: Callable[[Collection[str]], Mapping[str, Embedded]] | None = None,
) -> None:
    """Embeds and stores what the index lacks, and removes what the source has lost.

    It works a batch at a time, so memory stays flat and an interrupted run keeps its work. Vectors
    that a search has already made are taken from `cached`.
    """
    listing, revisions = await _prune(index, source)
    if model is None:
        return
    waiting, done = outdated_keys(revisions, listing, model), 0
    for keys in batches(waiting, _BATCH):
        changed = [key for key in keys if key in listing.revisions]
        held = await index.read(source.shelf, stamp_of(model), changed) if changed else {}
        if cached:
            held = {**held, **await asyncio.to_thread(cached, keys)}
        chunked = await asyncio.to_thread(chunk_documents, await source.documents(keys), held)
        await embed_missing(model, chunked)
        await save_vectors(index, source, model, [each.embedded for each in chunked])
        done += len(keys)
        if progress:
            progress(done, len(waiting))
    await _partition(index, source, revisions)


async def pool_index(index: Index, source: PooledSource, model: Model | None) -> None:
    """Like `sync_index`, but it copies each document's vectors from its owner's shelf."""
    listing, revisions = await _prune(index, source)
    if model is None:
        return
    for keys in batches(outdated_keys(revisions, listing, model), _POOLED_BATCH):
        held: dict[str, Embedded] = {}
        for owner, theirs in (await source.owners(keys)).items():
            held |= await index.read(owner, stamp_of(model), theirs)
        await save_vectors(index, source, model, held.values())
    await _partition(index, source, revisions)


async def _prune(index: Index, source: Source) -> tuple[Listing, Mapping[str, int]]:
    """Removes what the source has lost. Returns what the index held, and what the source has."""
    # The index is read first: whatever it lists that the source then lacks is really gone.
    listing = await index.listing(source.shelf)
    revisions = await source.revisions()
    gone = listing.revisions.keys() - revisions.keys()
    if gone or listing.damaged:
        async with index.writing(source.shelf) as writer:
            await (writer.drop() if listing.damaged else writer.remove(gone))
    return listing, revisions


async def _partition(index: Index, source: Source, revisions: Mapping[str, int]) -> None:
    if len(revisions) >= _LARGE:
        async with index.writing(source.shelf) as writer:
            await writer.partition()


async def purge_index(index: Index, source: Source) -> None:
    async with index.writing(source.shelf) as writer:
        revisions = await source.revisions()
        await (writer.keep_only(revisions) if revisions else writer.drop())
