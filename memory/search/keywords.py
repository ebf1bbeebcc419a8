"""An inverted index in three arrays, and BM25 over whichever pieces a reader may see."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.int64]
Scores: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]

_SATURATION = 1.2  # BM25's k1 and b, at their usual values
_LENGTH_WEIGHT = 0.75


def hashed(terms: Sequence[str]) -> Integers:
    """Terms as numbers. They hold within one process, and are never stored."""
    return np.array([hash(term) for term in terms], dtype=np.int64)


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
        holders = np.bincount(self.terms, minlength=len(self.asked))
        return np.log1p((population - holders + 0.5) / (holders + 0.5))

    def bm25(self, lengths: Scores, rarity: Scores) -> Scores:
        """A score for each unit. Those that the reader may not see have length 0."""
        usual = lengths.sum() / max(np.count_nonzero(lengths), 1)
        damping = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * lengths[self.units] / (usual or 1)
        gain = self.counts * (_SATURATION + 1) / (self.counts + _SATURATION * damping)
        return self._total(rarity[self.terms] * gain, len(lengths))

    def coverage(self, units: int, rarity: Scores) -> Scores:
        """The share of the query that each unit holds, with rare terms counting for more."""
        return self._total(rarity[self.terms] / (rarity.sum() or 1), units)

    def _total(self, weights: Scores, units: int) -> Scores:
        return np.bincount(self.units, weights, minlength=units).astype(np.float64)


class Keywords:
    def __init__(self, terms: Integers, lengths: Integers) -> None:
        """`terms` are those of every piece in turn, and `lengths` says how many each has."""
        order = np.argsort(terms, kind="stable")
        terms, pieces = terms[order], np.repeat(np.arange(len(lengths)), lengths)[order]
        starts = np.flatnonzero(np.diff(terms, prepend=-1) | np.diff(pieces, prepend=-1))
        self._terms = terms[starts]
        self._pieces = pieces[starts].astype(np.int32)
        self._counts = np.diff(starts, append=len(terms)).astype(np.int32)
        self.lengths = lengths.astype(np.float64)

    def find(self, terms: Sequence[str], visible: Mask) -> Hits:
        asked = Counter(terms)
        wanted = hashed(list(asked))
        starts = np.searchsorted(self._terms, wanted)
        sizes = np.searchsorted(self._terms, wanted, side="right") - starts
        rows = np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
        seen = visible[self._pieces[rows]]
        rows = rows[seen]
        return Hits(
            np.repeat(np.arange(len(wanted)), sizes)[seen],
            self._pieces[rows].astype(np.int64),
            self._counts[rows].astype(np.float64),
            np.array(list(asked.values()), dtype=np.float64),
        )
