"""Documents of one kind as arrays, so that a search is one dot product and a few look-ups."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from memory.search.chunks import Part, Piece
from memory.search.codes import Codes, find_codes
from memory.search.documents import Document, Kind
from memory.search.embedding import Vectors
from memory.search.keywords import Integers, Keywords, Mask, Scores, hashed, norm
from memory.text.terms import terms

# In memory a unit vector takes one byte a dimension. That moves a cosine by about 0.002.
Rounded: TypeAlias = NDArray[np.int8]
_STEPS = np.float32(127)
_BLOCK_ROWS = 512  # that are widened to floats at a time, to stay in the processor's cache


@dataclass(slots=True, eq=False)
class Entry:
    """A document, ready to be searched. A corpus may move its vectors, but never changes them."""

    key: str
    revision: int
    kind: Kind
    at: float
    pieces: tuple[Piece, ...]
    terms: Integers  # of each piece in turn, so the public ones come first
    layout: Integers  # a row for each piece: its part, whether it is public, and its count of terms
    public_terms: int
    norms: tuple[float, float]  # of its terms: the public ones, and all
    vectors: Rounded | None  # a row for each piece; None until it is embedded
    centre: Rounded | None  # one row, for its public pieces
    size: int  # in bytes, roughly, apart from its vectors
    has_fix: bool
    is_estimate: bool = False  # its vectors only stand in for the real ones, and are never stored
    _codes: dict[bool, Codes] = field(default_factory=dict)

    @classmethod
    def of(
        cls, document: Document, pieces: tuple[Piece, ...], vectors: Sequence[Vectors] | None
    ) -> "Entry":
        words = [_piece_terms(piece, document.kind) for piece in pieces]
        numbers = hashed([term for found in words for term in found])
        public = sum(len(found) for found, p in zip(words, pieces, strict=True) if not p.private)
        whole = norm(numbers)
        rows = None if vectors is None else _rounded(np.array(vectors))
        shown = [not piece.private for piece in pieces]
        return cls(
            document.key,
            document.revision,
            document.kind,
            document.at.timestamp(),
            pieces,
            numbers,
            np.array([(p.part, not p.private, len(w)) for p, w in zip(pieces, words, strict=True)]),
            public,
            (whole if public == len(numbers) else norm(numbers[:public]), whole),
            rows,
            None
            if rows is None
            else _rounded(unit(widened(rows[shown]).sum(axis=0, keepdims=True))),
            # Text, its terms and their postings come to about four bytes for each character.
            1000 + sum(300 + 4 * len(piece.text) for piece in pieces),
            document.has_fix,
        )

    def codes(self, private: bool) -> Codes:
        if private not in self._codes:  # few queries have a code, so they are found on demand
            texts = (piece.text for piece in self.pieces if private or not piece.private)
            self._codes[private] = find_codes("\n".join(texts))
        return self._codes[private]

    def vocabulary(self) -> set[int]:
        return set(self.terms[: self.public_terms].tolist())


def _piece_terms(piece: Piece, kind: Kind) -> list[str]:
    if piece.part is Part.TITLE:
        return terms(piece.text) * 2  # someone chose these words to say what it is about
    repeats_chunks = piece.part is Part.OPENING and kind is not Kind.PROCEDURE
    return [] if repeats_chunks else terms(piece.text)


class Corpus:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = list(entries)
        sizes = np.array([len(entry.pieces) for entry in entries], dtype=np.int64)
        self.starts = np.cumsum(sizes) - sizes
        self.owners = np.repeat(np.arange(len(entries)), sizes)
        layout = np.concatenate([np.zeros((0, 3), np.int64), *(entry.layout for entry in entries)])
        self.parts, self._public = layout[:, 0].astype(np.int8), layout[:, 1].astype(bool)
        self.times = np.array([entry.at for entry in entries])
        self.embedded = np.array([entry.vectors is not None for entry in entries], dtype=bool)
        every_term = np.concatenate([hashed([]), *(entry.terms for entry in entries)])
        self.keywords = Keywords(every_term, layout[:, 2])
        self._norms = np.array([entry.norms for entry in entries]).reshape(-1, 2)
        self._keys = [entry.key for entry in entries]

        width = next((e.vectors.shape[1] for e in entries if e.vectors is not None), 0)
        self.matrix = _stacked([entry.vectors for entry in entries], sizes.tolist(), width)
        self.centres = _stacked([entry.centre for entry in entries], [1] * len(entries), width)
        for entry, start in zip(entries, self.starts.tolist(), strict=True):
            if entry.vectors is not None:  # a view of the matrix, so that there is only one copy
                entry.vectors = self.matrix[start : start + len(entry.pieces)]
        self.size = self.matrix.nbytes + 2 * self.centres.nbytes + sum(e.size for e in entries)

    def rows(self, position: int) -> slice:
        start = int(self.starts[position])
        return slice(start, start + len(self.entries[position].pieces))

    def shown(self, among: Collection[str]) -> Mask:
        keys = among if isinstance(among, set | frozenset | dict) else set(among)
        return np.fromiter(map(keys.__contains__, self._keys), dtype=bool, count=len(self._keys))

    def readable(self, shown: Mask, private: bool) -> Mask:
        """The pieces of the shown documents that the reader may see."""
        return shown[self.owners] if private else shown[self.owners] & self._public

    def norms(self, private: bool) -> Scores:
        return self._norms[:, int(private)]

    def gists(self, positions: Integers) -> Vectors:
        """What each document is about: its title and its first words, as one unit vector."""
        titles = self.starts[positions]
        firsts = np.minimum(titles + 1, len(self.matrix) - 1)
        usable = (self.owners[firsts] == positions) & self._public[firsts]
        return unit(
            widened(self.matrix[titles]) + widened(self.matrix[np.where(usable, firsts, titles)])
        )

    def best(self, scores: Scores) -> Scores:
        """Each document's highest score among those of its pieces."""
        return np.maximum.reduceat(scores, self.starts)


def _stacked(blocks: Sequence[Rounded | None], sizes: Sequence[int], width: int) -> Rounded:
    """Joins the blocks of rows, with zeros in place of each one that is missing."""
    filled = (
        np.zeros((size, width), np.int8) if block is None else block
        for block, size in zip(blocks, sizes, strict=True)
    )
    return np.concatenate([np.zeros((0, width), np.int8), *filled])


def unit(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-9), dtype=np.float32)


def _rounded(vectors: Vectors) -> Rounded:
    return np.asarray(np.rint(_STEPS * vectors), dtype=np.int8)


def widened(rows: Rounded) -> Vectors:
    return rows.astype(np.float32) / _STEPS


def cosines_of(rows: Rounded, vector: Vectors) -> Scores:
    """The cosine of each row. One that stands in for a missing vector gets 0."""
    starts = range(0, len(rows), _BLOCK_ROWS)
    products = [rows[start : start + _BLOCK_ROWS].astype(np.float32) @ vector for start in starts]
    return np.concatenate(products, dtype=np.float64) / _STEPS
