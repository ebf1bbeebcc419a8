"""An inverted index in one sorted array, and keyword scores over the pieces a reader may see."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from memory.text.terms import term_number

Integers: TypeAlias = NDArray[np.int64]
Scores: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]

_UNSEEN_UNITS = 20
_PIECE_BITS = 2**24 - 1  # left clear in a term's number, so that a posting is one integer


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

    term, holder = term[is_match], np.searchsorted(np.cumsum(lengths), places[is_match], "right")
    rarity = inverse_frequency(np.bincount(term, minlength=len(wanted)), len(tickets))
    scores = np.bincount(holder, rarity[term] ** 2, len(tickets)) / np.log(np.e + lengths)
    return scores, rarity[order]
