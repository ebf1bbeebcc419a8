"""Finds tickets that report the same problem."""

from collections.abc import Collection

import numpy as np

from memory.search.corpus import Corpus


def groups(corpus: Corpus, among: Collection[str]) -> list[list[str]]:
    positions = np.flatnonzero(corpus.shown(among) & corpus.embedded)
    gists = corpus.matrix[corpus.starts[positions]]
    free = np.ones(len(positions), dtype=bool)
    found = []
    for leader in range(len(positions)):
        if free[leader]:
            members = np.flatnonzero(free & (gists @ gists[leader] > 0.8))
            free[members] = False
            if len(members) > 1:
                found.append([corpus.entries[position].key for position in positions[members]])
    return found
