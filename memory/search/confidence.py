"""Decides which documents are worth returning, and which are very likely the same problem.

The cosines here are those of all-MiniLM-L6-v2 and models like it, where unrelated texts score
about 0.1.
"""

import numpy as np

from memory.search.corpus import Corpus, sample
from memory.search.evidence import Evidence
from memory.search.keywords import Mask
from memory.search.query import Query

_RELATED_MEANING = 0.25
_RELATED_COVERAGE = 0.2
_PLAUSIBLE_MEANING = 0.4
_PLAUSIBLE_COVERAGE = 0.5
_STRONG = 0.53
_BACKGROUND_SHARE = 0.75
_STRONG_WORDING = 0.14
_STRONG_COVERAGE = 0.3
_UNRELATED = (0.05,) * 5  # stands for the history that a new customer does not have yet
_SAME_SUBJECT = 0.6


def related(evidence: Evidence) -> Mask:
    by_meaning = (evidence.meaning >= _RELATED_MEANING) | (evidence.coverage >= _RELATED_COVERAGE)
    return np.where(evidence.compared, by_meaning, evidence.shared > 0)


def plausible(evidence: Evidence) -> Mask:
    """What the query seems to be about, even if it is not the same problem."""
    return (evidence.meaning >= _PLAUSIBLE_MEANING) | (evidence.coverage >= _PLAUSIBLE_COVERAGE)


def strong(corpus: Corpus, query: Query, evidence: Evidence) -> Mask:
    likeness = evidence.meaning + evidence.wording
    stands_out = likeness - _BACKGROUND_SHARE * _background(corpus, evidence) >= _STRONG
    same_words = (
        (evidence.wording >= _STRONG_WORDING)
        & (evidence.coverage >= _STRONG_COVERAGE)
        & (evidence.shared >= min(2, len(set(query.terms))))
    )
    return np.where(evidence.compared, stands_out, same_words)


def _background(corpus: Corpus, evidence: Evidence) -> float:
    """How like the query an ordinary document is. All tickets about one product sound alike.

    Those on the best one's subject are left out, or a problem that keeps coming back would
    become its own background.
    """
    positions = np.flatnonzero(evidence.shown & evidence.compared)
    if not len(positions):
        return 0.0
    best = corpus.gists(positions[[np.argmax(evidence.meaning[positions])]])[0]
    some = sample(positions)
    others = some[corpus.gists(some) @ best < _SAME_SUBJECT]
    return float(np.median([*(evidence.meaning + evidence.wording)[others], *_UNRELATED]))
