"""Measures how each document resembles a query, by meaning and by wording."""

from dataclasses import dataclass

import numpy as np

from memory.search.corpus import Corpus, cosines_of
from memory.search.keywords import Integers, Mask, Scores
from memory.search.query import Query

_COVERAGE_AS_COSINE = 0.5  # what holding all of the query's terms is worth, beside a cosine
_SAME_FIELD = 0.3  # the usual cosine between two different problems with one product


@dataclass(frozen=True, slots=True)
class Evidence:
    """One value for each document, unless it says otherwise."""

    shown: Mask
    compared: Mask  # whether both it and the query have vectors
    meaning: Scores  # the cosine of its closest piece
    wording: Scores  # the TF-IDF cosine of its terms
    coverage: Scores  # the share of the query's terms that it holds, weighted by rarity
    shared: Integers  # how many of the query's terms it holds
    signals: dict[str, Scores]  # what it is ranked by, named as in `weights.RANKING`
    piece_scores: Scores  # one for each piece; -inf if the reader may not see it


def gather(
    corpus: Corpus, query: Query, shown: Mask, private: bool, rarity: Scores | None = None
) -> Evidence:
    """Pass the `rarity` of the query's terms if the corpus holds only some of the documents."""
    readable = corpus.readable(shown, private)
    in_pieces = corpus.keywords.find(query.terms, readable)
    hits = in_pieces.by(corpus.owners)
    piece_rarity = in_pieces.rarity(int(readable.sum())) if rarity is None else rarity
    rarity = hits.rarity(int(shown.sum())) if rarity is None else rarity
    weights = hits.weights(rarity)
    # Rarity counts twice, because the documents' side of the cosine leaves it out.
    wording = hits.cosine(corpus.norms(private), weights * rarity)
    coverage = hits.coverage(len(shown), weights)

    # Coverage stands in for a missing vector, so a new document can rank beside the others.
    compared = corpus.embedded & (query.vector is not None)
    centre = np.where(compared, 0, _COVERAGE_AS_COSINE * coverage)
    cosines = np.where(readable, centre[corpus.owners], -np.inf)
    if query.vector is not None and compared.any():
        centre += cosines_of(corpus.centres, query.vector)
        cosines += cosines_of(corpus.matrix, query.vector)
    piece_coverage = in_pieces.coverage(len(readable), in_pieces.weights(piece_rarity))
    piece_scores = cosines + _COVERAGE_AS_COSINE * piece_coverage

    # A document in another language can share no words, so there its meaning stands in for them.
    meaning, shared = corpus.best(cosines), np.bincount(hits.units, minlength=len(shown))
    translated = np.maximum(meaning - _SAME_FIELD, 0)
    signals = {
        "passage": corpus.best(piece_scores),
        "centre": centre,
        "wording": np.where(shared, wording, translated),
    }
    return Evidence(shown, compared, meaning, wording, coverage, shared, signals, piece_scores)
