"""Keeps an index in step with its source."""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from memory.core.batches import batches
from memory.search.chunks import RECIPE, Piece, pieces
from memory.search.documents import Document, PooledSource, Source
from memory.search.embedding import Model, Vectors
from memory.search.index import Embedded, Index, Listing
from memory.search.shelf import Shelf

Progress: TypeAlias = Callable[[int, int], None]  # documents done, and how many there are to do

_BATCH = 64
_POOLED_BATCH = 500
_LARGE = 1000  # documents; a smaller shelf is only ever searched in memory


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


def stamp(model: Model) -> str:
    """Names the model and the chunking rules. Vectors with another stamp cannot be used."""
    return f"{model.fingerprint}/{RECIPE}"


def chunk(documents: Sequence[Document], held: Mapping[str, Embedded]) -> list[ChunkedDocument]:
    chunked = []
    for document in documents:
        parts = pieces(document)
        digests = tuple(piece.digest for piece in parts)
        known = held[document.key].vectors if document.key in held else {}
        vectors = {digest: known[digest] for digest in digests if digest in known}
        chunked.append(ChunkedDocument(document, parts, digests, vectors))
    return chunked


async def embed(model: Model, chunked: Sequence[ChunkedDocument]) -> None:
    """Fills in the vectors that the documents lack."""
    missing = {digest: wording for each in chunked for digest, wording in each.missing.items()}
    if missing:
        vectors = dict(zip(missing, await model.embed(list(missing.values())), strict=True))
        for each in chunked:
            each.vectors.update({digest: vectors[digest] for digest in each.missing})


async def save(index: Index, source: Source, model: Model, documents: Collection[Embedded]) -> None:
    """Writes those of the documents that the source still has at the same revision.

    An erasure changes the source and then purges under this lock. So either this sees the
    erasure, or the purge comes after this write and removes it.
    """
    async with index.writing(source.shelf) as writer:
        current = await source.revisions([each.key for each in documents])
        if kept := [each for each in documents if current.get(each.key) == each.revision]:
            await writer.put(stamp(model), kept)


def outdated(revisions: Mapping[str, int], listing: Listing, model: Model) -> list[str]:
    held = listing.revisions if listing.stamp == stamp(model) else {}
    return [key for key, revision in revisions.items() if held.get(key) != revision]


async def sync(
    index: Index,
    source: Source,
    model: Model | None,
    progress: Progress | None = None,
    cached: Shelf | None = None,
) -> None:
    """Embeds and stores what the index lacks, and removes what the source has lost.

    It works a batch at a time, so memory stays flat and an interrupted run keeps its work. Vectors
    that a search has already made are taken from `cached`.
    """
    listing, revisions = await _prune(index, source)
    if model is None:
        return
    waiting, done = outdated(revisions, listing, model), 0
    for keys in batches(waiting, _BATCH):
        changed = [key for key in keys if key in listing.revisions]
        held = await index.read(source.shelf, stamp(model), changed) if changed else {}
        if cached:
            held = {**held, **await asyncio.to_thread(cached.vectors, keys)}
        chunked = await asyncio.to_thread(chunk, await source.documents(keys), held)
        await embed(model, chunked)
        await save(index, source, model, [each.embedded for each in chunked])
        done += len(keys)
        if progress:
            progress(done, len(waiting))
    await _partition(index, source, revisions)


async def pool(index: Index, source: PooledSource, model: Model | None) -> None:
    """Like `sync`, but it copies each document's vectors from its owner's shelf."""
    listing, revisions = await _prune(index, source)
    if model is None:
        return
    for keys in batches(outdated(revisions, listing, model), _POOLED_BATCH):
        held: dict[str, Embedded] = {}
        for owner, theirs in (await source.owners(keys)).items():
            held |= await index.read(owner, stamp(model), theirs)
        await save(index, source, model, held.values())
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


async def purge(index: Index, source: Source) -> None:
    async with index.writing(source.shelf) as writer:
        revisions = await source.revisions()
        await (writer.keep_only(revisions) if revisions else writer.drop())
