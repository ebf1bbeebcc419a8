"""Chooses the procedure that fits a request, or none."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from memory.search.codes import agreement
from memory.search.corpus import Corpus
from memory.search.documents import Kind, Match
from memory.search.embedding import Vectors
from memory.search.query import Query
from memory.search.shelf import Shelf

_CLOSEST_SHARE = 0.3  # the rest goes to the centre of the name and all the triggers
_COVERAGE_WEIGHT = 0.1
_FITS = 0.45
_CLEAR = 0.64  # the least sum of the best score and its lead over the next
_KEYWORD_FLOOR = 0.25  # without vectors, puts coverage on the scale of a cosine
_SAME_PROCEDURE = 0.85
_MOST = 10  # from one shelf


@dataclass(frozen=True, slots=True)
class _Fit:
    match: Match
    centre: Vectors | None


def best_procedures(
    query: Query, candidates: Sequence[tuple[Shelf, Collection[str]]]
) -> list[Match]:
    """Best first, and empty when none fits.

    A request for something that has no procedure tends to fall between several that exist. So
    a middling score counts only with a lead over the next procedure that is a different one.
    """
    fits = [
        fit
        for shelf, among in candidates
        for fit in _fits(shelf.corpora[Kind.PROCEDURE], query, among)
    ]
    fits.sort(key=lambda fit: -fit.match.score)
    if not fits:
        return []
    best = fits[0].match.score
    rival = next((fit.match.score for fit in fits[1:] if not _same(fit, fits[0])), 0.0)
    if best + (best - rival) < _CLEAR:
        return []
    return [fit.match for fit in fits if fit.match.score >= _FITS]


def _fits(corpus: Corpus, query: Query, among: Collection[str]) -> list[_Fit]:
    shown = corpus.shown(among)
    if not shown.any():
        return []
    hits = corpus.keywords.find(query.terms, corpus.readable(shown, False)).by(corpus.owners)
    coverage = hits.coverage(len(shown), hits.weights(int(shown.sum())))
    # One word in common is no reason to suggest a procedure, unless it is all that was asked.
    enough = np.bincount(hits.units, minlength=len(shown)) >= min(2, len(hits.asked))
    scores = np.where(enough, _KEYWORD_FLOOR + (1 - _KEYWORD_FLOOR) * coverage, 0)
    compared = corpus.embedded & (query.vectors is not None)
    if query.vectors is not None and compared.any():
        meaning = np.max(
            [
                (1 - _CLOSEST_SHARE) * (corpus.centres @ vector)
                + _CLOSEST_SHARE * corpus.best(corpus.cosines(vector))
                for vector in query.vectors
            ],
            axis=0,
        )
        scores = np.where(compared, meaning + _COVERAGE_WEIGHT * coverage, scores)

    positions = np.flatnonzero(shown)
    fits = []
    for position in positions[np.argsort(-scores[positions], kind="stable")[:_MOST]].tolist():
        entry = corpus.entries[position]
        if not query.codes or agreement(query.codes, entry.codes(False)) >= 0:
            score = float(scores[position])
            match = Match(entry.key, score, score >= _CLEAR, entry.pieces[0].text)
            fits.append(_Fit(match, corpus.centres[position] if compared[position] else None))
    return fits


def _same(first: _Fit, second: _Fit) -> bool:
    """A customer's procedure and its copy in the playbook are no rivals."""
    if first.centre is None or second.centre is None:
        return first.match.excerpt == second.match.excerpt
    return bool(first.centre @ second.centre >= _SAME_PROCEDURE)
