"""Documents of one kind as arrays, so that a search is one dot product and a few look-ups."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from memory.search.documents import Document, Kind, Part, Piece
from memory.search.embedding import Vectors, unit
from memory.text.words import Codes, find_codes, term_number, terms

Integers: TypeAlias = NDArray[np.int64]
Scores: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]

_UNSEEN_UNITS = 20
_PIECE_BITS = 2**24 - 1  # left clear in a term's number, so that a posting is one integer

# In memory a unit vector takes one byte a dimension. That moves a cosine by about 0.002.
Rounded: TypeAlias = NDArray[np.int8]
_STEPS = np.float32(127)
_BLOCK_ROWS = 512  # that are widened to floats at a time, to stay in the processor's cache


def hashed(terms: Sequence[str]) -> Integers:
    """Terms as numbers. They hold within one process, and are never stored."""
    return np.array([hash(term) for term in terms], dtype=np.int64) & ~_PIECE_BITS


def norm(terms: Integers) -> float:
    """The length of a text's term vector. It leaves rarity out, so it holds for every reader."""
    return math.hypot(*(1 + math.log(count) for count in Counter(terms.tolist()).values()))


def inverse_frequency(holders: Integers, population: int) -> Scores:
    """How rare each term is, as if there were some more units that have none of these terms.

    Without those, every word of a customer's only ticket would count as commonplace.
    """
    return np.log1p((population + _UNSEEN_UNITS - holders + 0.5) / (holders + 0.5))


def _damped(counts: Scores) -> Scores:
    return 1 + np.log(counts)


@dataclass(frozen=True, slots=True)
class Hits:
    """Which of a query's terms are in which units (pieces or documents), and how often."""

    terms: Integers  # positions in the query's distinct terms, in rising order
    units: Integers
    counts: Scores
    asked: Scores  # how often the query has each of its terms

    def by(self, owners: Integers) -> "Hits":
        """The same hits, counted by each unit's owner."""
        units = owners[self.units]
        starts = np.flatnonzero(np.diff(self.terms, prepend=-1) | np.diff(units, prepend=-1))
        counts = np.add.reduceat(self.counts, starts)
        return Hits(self.terms[starts], units[starts], counts, self.asked)

    def rarity(self, population: int) -> Scores:
        return inverse_frequency(np.bincount(self.terms, minlength=len(self.asked)), population)

    def weights(self, rarity: Scores) -> Scores:
        return rarity * _damped(self.asked)

    def cosine(self, norms: Scores, weights: Scores) -> Scores:
        """How alike each unit's wording is to the query's, from 0 to 1."""
        products = self._total(weights[self.terms] * _damped(self.counts), len(norms))
        return products / np.maximum(norms, 1) / float(np.linalg.norm(weights) or 1)

    def coverage(self, units: int, weights: Scores) -> Scores:
        """The share of the query, by weight, that each unit holds."""
        return self._total(weights[self.terms] / (weights.sum() or 1), units)

    def _total(self, weights: Scores, units: int) -> Scores:
        return np.bincount(self.units, weights, minlength=units).astype(np.float64)


class Keywords:
    """An inverted index in one sorted array."""

    def __init__(self, terms: Integers, lengths: Integers) -> None:
        """`terms` are those of every piece in turn, and `lengths` says how many each has."""
        pieces = np.repeat(np.arange(len(lengths)), lengths)
        self._postings = np.sort(terms | pieces)  # one for each use of a term in a piece

    def find(self, terms: Sequence[str], visible: Mask) -> Hits:
        asked = Counter(terms)
        wanted = hashed(list(asked))
        starts = np.searchsorted(self._postings, wanted)
        sizes = np.searchsorted(self._postings, wanted | _PIECE_BITS, side="right") - starts
        rows = np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
        pieces = self._postings[rows] & _PIECE_BITS
        seen = visible[pieces]
        uses = Hits(
            np.repeat(np.arange(len(wanted)), sizes)[seen],
            pieces[seen],
            np.ones(np.count_nonzero(seen)),
            np.array(list(asked.values()), dtype=np.float64),
        )
        return uses.by(np.arange(len(visible)))  # adds up a term's uses in each piece


def score_packed(
    tickets: Sequence[bytes], terms: Sequence[str], *, private: bool
) -> tuple[Scores, Scores]:
    """Scores tickets by their `packed_terms`, and also returns the rarity of each distinct term."""
    numbers = np.frombuffer(b"".join(tickets), "<u4")
    lengths = np.fromiter(map(len, tickets), np.int64) // numbers.itemsize
    asked = np.array([term_number(term) for term in dict.fromkeys(terms)], np.uint32)
    wanted, order = np.unique(asked, return_inverse=True)

    # A table of the low 16 bits rules out nearly every number at the cost of one look-up.
    possible = np.zeros(2**16, dtype=bool)
    possible[wanted & 0xFFFF] = True
    possible[(wanted + 1) & 0xFFFF] = private
    places = np.flatnonzero(possible.take(numbers.view("<u2")[::2]))
    found = numbers[places] & 0xFFFFFFFE
    term = np.minimum(np.searchsorted(wanted, found), len(wanted) - 1)
    is_match = wanted[term] == found

    held = np.diff(np.searchsorted(places[is_match], np.cumsum(lengths)), prepend=0)
    term, holder = term[is_match], np.repeat(np.arange(len(tickets)), held)
    rarity = inverse_frequency(np.bincount(term, minlength=len(wanted)), len(tickets))
    scores = np.bincount(holder, (rarity**2)[term], len(tickets)) / np.log(np.e + lengths)
    return scores, rarity[order]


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
        rows = centre = None
        if vectors is not None:
            rows = _rounded(np.array(vectors))
            shown = widened(rows[[not piece.private for piece in pieces]])
            centre = _rounded(unit(shown.sum(axis=0, keepdims=True)))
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
            centre,
            # Text, its terms and their postings come to about two bytes for each character.
            2500 + sum(150 + 2 * len(piece.text) for piece in pieces),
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
        self.matrix = _joined([entry.vectors for entry in entries], sizes.tolist(), width)
        self.centres = _joined([entry.centre for entry in entries], [1] * len(entries), width)
        for entry, start in zip(entries, self.starts.tolist(), strict=True):
            if entry.vectors is not None:  # a view of the matrix, so that there is only one copy
                entry.vectors = self.matrix[start : start + len(entry.pieces)]
        self.size = self.matrix.nbytes + 2 * self.centres.nbytes + sum(e.size for e in entries)

    def rows(self, position: int) -> slice:
        start = int(self.starts[position])
        return slice(start, start + len(self.entries[position].pieces))

    def shown(self, among: Collection[str]) -> Mask:
        return np.fromiter(map(among.__contains__, self._keys), dtype=bool, count=len(self._keys))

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


def _joined(blocks: Sequence[Rounded | None], sizes: Sequence[int], width: int) -> Rounded:
    """Joins the blocks of rows, with zeros in place of each one that is missing."""
    filled = (
        np.zeros((size, width), np.int8) if block is None else block
        for block, size in zip(blocks, sizes, strict=True)
    )
    return np.concatenate([np.zeros((0, width), np.int8), *filled])


def _rounded(vectors: Vectors) -> Rounded:
    return np.asarray(np.rint(_STEPS * vectors), dtype=np.int8)


def widened(rows: Rounded) -> Vectors:
    return rows.astype(np.float32) / _STEPS


def cosines_of(rows: Rounded, vector: Vectors) -> Scores:
    """The cosine of each row. One that stands in for a missing vector gets 0."""
    starts = range(0, len(rows), _BLOCK_ROWS)
    products = [rows[start : start + _BLOCK_ROWS].astype(np.float32) @ vector for start in starts]
    return np.concatenate(products, dtype=np.float64) / _STEPS
