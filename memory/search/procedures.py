"""Chooses the procedures that fit a request, or none."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from memory.search.corpus import Corpus, Entry, Scores, cosines_of, widened
from memory.search.documents import Kind, Match
from memory.search.embedding import Vectors
from memory.search.query import Query
from memory.search.ranking import PROCEDURE, leaders, weighted
from memory.search.shelf import Shelf
from memory.text.words import agreement

_MOST_CANDIDATES = 8  # from one shelf
_MOST_TRIGGERS = 10  # of one candidate; those closest to the request are compared
_PENALTY = 0.1
_SAME_PROCEDURE = 0.88  # the least cosine between a procedure and a copy of it
_SAME_TRIGGER = 0.97  # procedures with two triggers this close are for one problem
_STRONG = 0.8  # the least score of a strong match; one of 0.5 is just enough to be offered
_ENOUGH_COVERAGE = 0.4  # decides only where there are no vectors


@dataclass(frozen=True, slots=True)
class Candidate:
    entry: Entry
    triggers: Vectors  # its name counts as one; empty if it or the request has no vector
    centre: Vectors
    coverage: float  # the share of the request's terms that it holds, weighted by rarity


def best_procedures(
    query: Query,
    shelves: Sequence[tuple[Shelf, Collection[str]]],
    procedure_of: Callable[[str], str] = str,
) -> list[Match]:
    """Returns those that fit, best first. `procedure_of` names the procedure of a document key."""
    found = [
        candidate
        for shelf, among in shelves
        for candidate in candidates(shelf.corpora[Kind.PROCEDURE], query, among)
    ]
    compared = [each for each in found if len(each.triggers)]
    scored = [
        (each, each.coverage / (each.coverage + _ENOUGH_COVERAGE))
        for each in found
        if not len(each.triggers)
    ]
    if compared and query.vectors is not None:
        odds = np.exp(weighted(PROCEDURE, signals(query.vectors, compared, procedure_of)))
        scored += zip(compared, (odds / (1 + odds)).tolist(), strict=True)
    return [
        Match(each.entry.key, score, score >= _STRONG, each.entry.pieces[0].text)
        for each, score in sorted(scored, key=lambda pair: -pair[1])
        if score > 0.5
    ]


def candidates(corpus: Corpus, query: Query, among: Collection[str]) -> list[Candidate]:
    """Returns the few procedures nearest to the request, except those for another error code."""
    shown = corpus.shown(among)
    if not shown.any():
        return []
    hits = corpus.keywords.find(query.terms, corpus.readable(shown, False)).by(corpus.owners)
    coverage = hits.coverage(len(shown), hits.weights(hits.rarity(int(shown.sum()))))
    # One word in common is no reason to suggest a procedure, unless it is all that was asked.
    enough = np.bincount(hits.units, minlength=len(shown)) >= min(2, len(hits.asked))
    compared = corpus.embedded & (query.vector is not None)
    nearness, cosines = coverage, np.zeros(len(corpus.owners))
    if query.vector is not None and compared.any():
        nearness = np.where(compared, cosines_of(corpus.centres, query.vector), coverage)
        cosines = cosines_of(corpus.matrix, query.vector)

    found = []
    for position in leaders(nearness, shown & (compared | enough), _MOST_CANDIDATES).tolist():
        entry, rows = corpus.entries[position], corpus.rows(position)
        if not query.codes or agreement(query.codes, entry.codes(False)) >= 0:
            closest = np.argsort(-cosines[rows])[: _MOST_TRIGGERS if compared[position] else 0]
            triggers, held = widened(corpus.matrix[rows][closest]), float(coverage[position])
            found.append(Candidate(entry, triggers, widened(corpus.centres[position]), held))
    return found


def signals(
    wordings: Vectors, rivals: Sequence[Candidate], procedure_of: Callable[[str], str] = str
) -> dict[str, Scores]:
    """Measures each candidate against the request, as `PROCEDURE` names the signals.

    `share` is a kernel ridge regression: it explains the request as a mix of all the triggers, and
    adds up each procedure's part. A request that has no procedure is spread over several, even
    when it is close to one. Procedures for one problem pool their parts. With few procedures a
    large share comes easily, which `small_playbook` makes up for.
    """
    triggers = np.concatenate([each.triggers for each in rivals])
    starts = np.cumsum([0, *(len(each.triggers) for each in rivals[:-1])])
    cosines = triggers @ wordings.T
    between = triggers @ triggers.T
    kernel = np.exp(between - 1) + _PENALTY * np.eye(len(triggers))
    parts = np.add.reduceat(np.linalg.solve(kernel, np.exp(cosines - 1)), starts)
    centres = np.array([each.centre for each in rivals])
    names = np.array([procedure_of(each.entry.key) for each in rivals])
    copies = (centres @ centres.T >= _SAME_PROCEDURE) | (names == names[:, None])
    nearest = np.maximum.reduceat(np.maximum.reduceat(between, starts), starts, axis=1)
    copies |= nearest >= _SAME_TRIGGER
    distinct = (1 / copies.sum(axis=1)).sum()
    return {
        "share": (copies @ parts).max(axis=1),
        "closest": np.maximum.reduceat(cosines, starts).max(axis=1),
        "small_playbook": np.full(len(rivals), max(0, 1 - distinct / _MOST_CANDIDATES)),
    }
