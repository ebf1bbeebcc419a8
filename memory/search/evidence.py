"""Measures how each document resembles a query, by meaning and by wording."""

from dataclasses import dataclass

import numpy as np

from memory.search.corpus import Corpus, sample
from memory.search.keywords import Integers, Mask, Scores
from memory.search.query import Query

_HEADLINE_SHARE = 1 / 3
_PASSAGE_WEIGHT = 0.1  # for the query's words together in one piece
_WORDING_WEIGHT = 0.25  # for wording like the query's throughout
_BLANDNESS_WEIGHT = 0.5
_MOST_BLANDNESS = 0.05  # either way, so a problem that keeps coming back is not buried


@dataclass(frozen=True, slots=True)
class Evidence:
    """One value for each document, unless it says otherwise."""

    shown: Mask
    compared: Mask  # both it and the query have vectors
    meaning: Scores  # the cosine of its closest piece
    wording: Scores  # the cosine of its terms
    coverage: Scores  # how much of the query it holds
    shared: Integers  # how many of the query's terms it holds
    scores: Scores
    piece_scores: Scores  # for each piece; -inf if the reader may not see it


def gather(corpus: Corpus, query: Query, shown: Mask, private: bool) -> Evidence:
    readable = corpus.readable(shown, private)
    in_pieces = corpus.keywords.find(query.terms, readable)
    passages = _scaled(in_pieces.bm25(corpus.keywords.lengths * readable))
    hits, population = in_pieces.by(corpus.owners), int(shown.sum())
    weights = hits.weights(population)
    # Rarity counts twice, because the documents' side of the cosine leaves it out.
    wording = hits.cosine(corpus.norms(private), weights * hits.rarity(population))
    coverage = hits.coverage(len(shown), weights)

    compared = corpus.embedded & (query.vectors is not None)
    # Where there is no vector, coverage stands in, so new documents can rank beside the others.
    stand_in = np.where(readable, np.where(compared, 0, coverage / 2)[corpus.owners], -np.inf)
    vectors = [] if query.vectors is None else list(query.vectors)
    cosines = [corpus.cosines(vector) + stand_in for vector in vectors] or [stand_in]
    by_piece = [each + _PASSAGE_WEIGHT * passages for each in cosines]
    whole, headline = corpus.best(by_piece[0]), corpus.best(by_piece[-1])
    return Evidence(
        shown,
        compared,
        corpus.best(cosines[0]),
        wording,
        coverage,
        np.bincount(hits.units, minlength=len(shown)),
        (1 - _HEADLINE_SHARE) * whole
        + _HEADLINE_SHARE * headline
        + _WORDING_WEIGHT * _scaled(wording)
        - _blandness(corpus, compared & shown),
        by_piece[0],
    )


def _blandness(corpus: Corpus, compared: Mask) -> Scores:
    """A document that resembles all the others is close to every query, which proves little."""
    some = sample(np.flatnonzero(compared))
    if not len(some):
        return np.zeros(len(compared))
    typical = corpus.centres @ corpus.centres[some].mean(axis=0)
    excess = _BLANDNESS_WEIGHT * (typical - typical[some].mean())
    return np.where(compared, np.clip(excess, -_MOST_BLANDNESS, _MOST_BLANDNESS), 0.0)


def _scaled(scores: Scores) -> Scores:
    return scores / float(scores.max() or 1)
