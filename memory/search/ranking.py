"""Turns the evidence for a query into a short list of matches. docs/recall.md gives the reasons."""

from collections.abc import Collection
from textwrap import indent
from typing import NamedTuple

import numpy as np

from memory.search import confidence, recency
from memory.search.chunks import Part
from memory.search.codes import agreement
from memory.search.corpus import Corpus
from memory.search.documents import Match
from memory.search.evidence import Evidence, gather
from memory.search.groups import copies, same_problem
from memory.search.keywords import Integers, Scores
from memory.search.query import Query
from memory.search.weights import RANKING, leaders, weighted

_CODE_WEIGHT = 0.6  # not fitted, because the labelled suites have few error codes
_SPARE = 100  # candidates beyond the limit, which error codes and copies may bring forward
_TOP = 3


class _Candidate(NamedTuple):
    position: int
    score: float
    strong: bool


def rank(corpus: Corpus, query: Query, among: Collection[str], limit: int) -> list[Match]:
    """Returns the related documents, best first. `among` holds the keys that the reader may see."""
    shown = corpus.shown(among)
    if not shown.any():
        return []
    evidence = gather(corpus, query, shown, private=False)
    scores, wanted = weighted(RANKING, evidence.signals), confidence.related(evidence)
    best = leaders(scores, wanted, limit + _SPARE)
    candidates = _candidates(corpus, query, evidence, scores, best, private=False)
    return [_match(corpus, evidence, candidate) for candidate in candidates[:limit]]


def rank_tickets(
    corpus: Corpus,
    query: Query,
    among: Collection[str],
    *,
    private: bool,
    limit: int,
    rarity: Scores | None = None,
) -> list[Match]:
    """Like `rank`, but dates count, and copies of a better match go to the back."""
    shown = corpus.shown(among)
    if not shown.any():
        return []
    evidence = gather(corpus, query, shown, private, rarity)
    evidence.signals["recent"] = recency.recent(corpus.times, query)
    # A named time orders the list, but does not make a ticket the same problem.
    named, dated = recency.named(corpus.times, query, shown, confidence.plausible(evidence))
    scores = weighted(RANKING, evidence.signals | {"named_time": named})
    best = leaders(scores, confidence.related(evidence) | dated, limit + _SPARE)
    candidates = _candidates(corpus, query, evidence, scores, best, private)

    repeated = copies(corpus, [candidate.position for candidate in candidates], limit)
    firsts = [candidate for candidate in candidates if candidate.position not in repeated]
    repeats = [candidate for candidate in candidates if candidate.position in repeated]
    # A short list keeps one copy, to show that the problem recurs. A long list keeps them all.
    chosen = firsts + (repeats if limit > _TOP else repeats[:1])
    chosen = _with_a_fix(corpus, chosen[:limit], candidates, limit)
    return [_match(corpus, evidence, candidate) for candidate in chosen]


def _with_a_fix(
    corpus: Corpus, chosen: list[_Candidate], candidates: list[_Candidate], limit: int
) -> list[_Candidate]:
    """Keeps a place for the best match's fix, which repeats that have none would push out."""
    fixed = [each for each in candidates if corpus.entries[each.position].has_fix]
    if not (chosen and fixed) or chosen[0] in fixed:
        return chosen
    same = same_problem(corpus, [each.position for each in (chosen[0], *fixed)])
    solutions = [each for each in fixed if each.position in same]
    if not solutions or any(each in chosen for each in solutions):
        return chosen
    return [*chosen[: limit - 1], solutions[0]]


def _candidates(
    corpus: Corpus,
    query: Query,
    evidence: Evidence,
    scores: Scores,
    positions: Integers,
    private: bool,
) -> list[_Candidate]:
    """Adds what error codes say to the scores of these documents, and sorts them again."""
    strong = confidence.strong(corpus, query, evidence)[positions]
    scores = scores[positions]
    if query.codes:
        theirs = (corpus.entries[position].codes(private) for position in positions.tolist())
        agrees = np.array([agreement(query.codes, codes) for codes in theirs])
        scores, strong = scores + _CODE_WEIGHT * agrees, strong & (agrees >= 0)
    candidates = map(_Candidate, positions.tolist(), scores.tolist(), strong.tolist())
    return sorted(candidates, key=lambda candidate: -candidate.score)


def _match(corpus: Corpus, evidence: Evidence, candidate: _Candidate) -> Match:
    entry, rows = corpus.entries[candidate.position], corpus.rows(candidate.position)
    scores = np.where(corpus.parts[rows] == Part.CHUNK, evidence.piece_scores[rows], -np.inf)
    piece = entry.pieces[int(np.argmax(scores))]  # the title, if nothing else is readable
    excerpt = indent(piece.text, "(staff note) ") if piece.private else piece.text
    return Match(entry.key, candidate.score, candidate.strong, excerpt)
