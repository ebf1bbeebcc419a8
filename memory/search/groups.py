"""Finds tickets that are copies of one another, and tickets that report the same problem."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from memory.search.codes import agreement
from memory.search.corpus import Corpus
from memory.search.keywords import Integers
from memory.text.terms import overlap


class Likeness(NamedTuple):
    """How alike two documents must be."""

    cosine: float
    overlap: float  # of their terms, where either has no vector


_COPY = Likeness(0.9, 0.8)
SAME_PROBLEM = Likeness(0.7, 0.5)


def copies(corpus: Corpus, ranked: Sequence[int], enough: int) -> set[int]:
    """Returns the positions that are copies of one of the list's first `enough` originals."""
    found: set[int] = set()
    for originals, group in enumerate(_clusters(corpus, np.array(ranked, dtype=np.int64), _COPY)):
        found.update(group[1:])
        if originals + 1 >= enough:
            break
    return found


def same_problem(corpus: Corpus, positions: Sequence[int]) -> set[int]:
    """Returns the positions that report the same problem as the first of them."""
    return set(next(_clusters(corpus, np.array(positions, dtype=np.int64), SAME_PROBLEM)))


def groups(corpus: Corpus, among: Collection[str]) -> list[list[str]]:
    """Returns the keys of each set of two or more tickets that report one problem."""
    positions = np.flatnonzero(corpus.shown(among))
    return [
        [corpus.entries[position].key for position in group]
        for group in _clusters(corpus, positions, SAME_PROBLEM)
        if len(group) > 1
    ]


def _clusters(corpus: Corpus, positions: Integers, least: Likeness) -> Iterator[list[int]]:
    """Groups each document that has no group yet with the later ones that resemble it.

    Members are compared with the group's first document, and not with each other, so that a
    chain of small differences cannot join two problems.
    """
    entries = [corpus.entries[position] for position in positions.tolist()]
    gists, embedded = corpus.gists(positions), corpus.embedded[positions]
    vocabulary = cache(lambda member: entries[member].vocabulary())
    free = np.ones(len(entries), dtype=bool)
    for leader, entry in enumerate(entries):
        if not free[leader]:
            continue
        free[leader] = False
        alike = free & (gists @ gists[leader] >= least.cosine)
        for other in np.flatnonzero(free & ~(embedded & embedded[leader])).tolist():
            alike[other] = overlap(vocabulary(leader), vocabulary(other)) >= least.overlap
        members = [
            member
            for member in np.flatnonzero(alike).tolist()
            if agreement(entry.codes(False), entries[member].codes(False)) >= 0
        ]
        free[members] = False
        yield positions[[leader, *members]].tolist()
