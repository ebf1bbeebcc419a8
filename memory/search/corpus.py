"""Documents of one kind as arrays, so that a search is one dot product and a few look-ups."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from memory.search.chunking import Part, Piece
from memory.search.documents import Document, Kind
from memory.search.embedding import Vectors
from memory.search.keywords import Integers, Keywords, Mask, Scores, hashed
from memory.search.terms import codes, terms


@dataclass(frozen=True, slots=True, eq=False)
class Entry:
    """A document, ready to be searched."""

    key: str
    revision: int
    kind: Kind
    at: float
    pieces: tuple[Piece, ...]
    terms: Integers  # of each piece in turn
    lengths: tuple[int, ...]
    vectors: Vectors | None  # a row for each piece; None until it is embedded

    @classmethod
    def of(
        cls, document: Document, pieces: tuple[Piece, ...], vectors: Sequence[Vectors] | None
    ) -> "Entry":
        # An opening only repeats what the chunks say, if there are any.
        chunked = any(piece.part is Part.CHUNK for piece in pieces)
        words = [[] if chunked and p.part is Part.OPENING else terms(p.text) for p in pieces]
        return cls(
            document.key,
            document.revision,
            document.kind,
            document.at.timestamp(),
            pieces,
            hashed([term for found in words for term in found]),
            tuple(map(len, words)),
            None if vectors is None else np.array(vectors),
        )

    def codes(self, private: bool) -> frozenset[tuple[str, str]]:
        return codes("\n".join(p.text for p in self.pieces if private or not p.private))


class Corpus:
    def __init__(self, entries: Sequence[Entry]) -> None:
        pieces = [piece for entry in entries for piece in entry.pieces]
        sizes = np.array([len(entry.pieces) for entry in entries], dtype=np.int64)
        self.starts = np.cumsum(sizes) - sizes
        self.owners = np.repeat(np.arange(len(entries)), sizes)
        self.parts = np.array([piece.part for piece in pieces], dtype=np.int8)
        self.times = np.array([entry.at for entry in entries])
        self.embedded = np.array([entry.vectors is not None for entry in entries], dtype=bool)
        self.keywords = Keywords(
            np.concatenate([hashed([]), *(entry.terms for entry in entries)]),
            np.array([length for entry in entries for length in entry.lengths], dtype=np.int64),
        )
        self._public = np.array([not piece.private for piece in pieces], dtype=bool)
        self._keys = [entry.key for entry in entries]

        width = max((e.vectors.shape[1] for e in entries if e.vectors is not None), default=0)
        self.matrix = np.zeros((len(pieces), width), dtype=np.float32)
        self.entries = list(entries)
        for position, entry in enumerate(entries):
            if entry.vectors is not None:
                rows = self.matrix[self.rows(position)]
                rows[:] = entry.vectors
                self.entries[position] = replace(entry, vectors=rows)  # one copy, not two
        # Text, its terms and their postings come to about four bytes for each character.
        self.size = self.matrix.nbytes + sum(300 + 4 * len(piece.text) for piece in pieces)

    def rows(self, position: int) -> slice:
        start = int(self.starts[position])
        return slice(start, start + len(self.entries[position].pieces))

    def shown(self, among: Collection[str]) -> Mask:
        keys = among if isinstance(among, set | frozenset | dict) else set(among)
        return np.fromiter(map(keys.__contains__, self._keys), dtype=bool, count=len(self._keys))

    def readable(self, shown: Mask, private: bool) -> Mask:
        """The pieces of the shown documents that the reader may see."""
        return shown[self.owners] if private else shown[self.owners] & self._public

    def cosines(self, vector: Vectors | None) -> Scores:
        """For each piece. One that has no vector gets 0."""
        if vector is None or not self.matrix.size:
            return np.zeros(len(self.matrix))
        return (self.matrix @ vector).astype(np.float64)

    def best(self, scores: Scores) -> Scores:
        """Each document's highest score among those of its pieces."""
        return np.maximum.reduceat(scores, self.starts)

    def total(self, scores: Scores) -> Scores:
        return np.add.reduceat(scores, self.starts)
