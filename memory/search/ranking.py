"""Measures how documents resemble a query, and ranks them. docs/recall.md gives the reasons."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import islice
from textwrap import indent
from typing import NamedTuple

import numpy as np

from memory.search.corpus import Corpus, Integers, Mask, Scores, cosines_of
from memory.search.documents import Match, Part
from memory.search.query import Query
from memory.text.words import agreement, overlap

# These weights are fitted, and `python -m benchmarks.fit` reproduces them.
# A document's score. The weights are scaled so that a score reads like a cosine.
RANKING = {"passage": 1.0, "centre": 0.28, "wording": 1.47, "recent": 0.36, "named_time": 0.25}
# A match is strong if this sum is above 0.
STRONG = {"lead": 6.04, "meaning": 1.75, "constant": -3.26}
# A procedure is offered if this sum is above 0.
PROCEDURE = {"share": 7.78, "closest": 2.48, "small_playbook": -2.31, "constant": -4.21}

_COVERAGE_AS_COSINE = 0.5  # what holding all of the query's terms is worth, beside a cosine
_SAME_FIELD = 0.3  # the usual cosine between two different problems with one product

_CODE_WEIGHT = 0.6  # not fitted, because the labelled suites have few error codes
_SPARE = 100  # candidates beyond the limit, which error codes and copies may bring forward
_SHORT_LIST = 3

# These decide which documents are worth returning, and which are very likely the same problem.
_RELATED_MEANING = 0.25
_RELATED_COVERAGE = 0.2
_PLAUSIBLE_MEANING = 0.4
_PLAUSIBLE_COVERAGE = 0.5
_STRONG_WORDING = 0.14  # these two decide only where there are no vectors
_STRONG_COVERAGE = 0.3
_RIVALS = 5
_SAME_TOPIC = 0.6  # a low score for a ticket that shares only its topic with the query
_MOST_COMPARED = 50

# A ticket's date only ever adds to its score, since an old fix is still a fix.
_DAY = 86_400
_RECENT_HALF_LIFE = 90 * _DAY
_QUESTION_SHARE = 0.1  # of a report's preference for recent tickets; enough to break a tie
_NAMED_HALF_LIFE = 2 * _DAY  # people misremember the day, and report things a little later
_NAMED_ALONE = 2  # how much more a named time counts when the words match no ticket


class _Likeness(NamedTuple):
    """How alike two documents must be."""

    cosine: float
    overlap: float  # of their terms, where either has no vector


_COPY = _Likeness(0.9, 0.8)
_SAME_PROBLEM = _Likeness(0.7, 0.5)


def weighted(weights: Mapping[str, float], signals: Mapping[str, Scores]) -> Scores:
    """Adds up the signals by their weights. A signal that is not given counts as 0."""
    terms = [weights[name] * values for name, values in signals.items()]
    return np.asarray(sum(terms) + weights.get("constant", 0.0))


def leaders(scores: Scores, among: Mask, count: int) -> Integers:
    """Returns the positions of the highest scores, best first. Ties keep their order."""
    positions = np.flatnonzero(among)
    return positions[np.argsort(-scores[positions], kind="stable")[:count]]


@dataclass(frozen=True, slots=True)
class Evidence:
    """One value for each document, unless it says otherwise."""

    shown: Mask
    compared: Mask  # whether both it and the query have vectors
    meaning: Scores  # the cosine of its closest piece
    wording: Scores  # the TF-IDF cosine of its terms
    coverage: Scores  # the share of the query's terms that it holds, weighted by rarity
    shared: Integers  # how many of the query's terms it holds
    signals: dict[str, Scores]  # what it is ranked by, named as in `RANKING`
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
    scores, wanted = weighted(RANKING, evidence.signals), _related_matches(evidence)
    best = leaders(scores, wanted, limit + _SPARE)
    candidates = _candidates(corpus, query, evidence, scores, best, private=False)
    return [_match(corpus, evidence, candidate) for candidate in candidates[:limit]]


def rank_tickets(
    corpus: Corpus,
    query: Query,
    among: Collection[str],
    private: bool,
    limit: int,
    rarity: Scores | None = None,
) -> list[Match]:
    """Like `rank`, but dates count, and copies of a better match go to the back.

    With `private`, staff notes are searched and quoted too.
    """
    shown = corpus.shown(among)
    if not shown.any():
        return []
    evidence = gather(corpus, query, shown, private, rarity)
    evidence.signals["recent"] = recency(corpus.times, query)
    # A named time orders the list, but does not make a ticket the same problem.
    named, dated = nearness_to_named_time(corpus.times, query, shown, plausible_matches(evidence))
    scores = weighted(RANKING, evidence.signals | {"named_time": named})
    best = leaders(scores, _related_matches(evidence) | dated, limit + _SPARE)
    candidates = _candidates(corpus, query, evidence, scores, best, private)

    copies = _clusters(corpus, [candidate.position for candidate in candidates], _COPY)
    repeated = {position for group in islice(copies, max(limit, 1)) for position in group[1:]}
    firsts = [candidate for candidate in candidates if candidate.position not in repeated]
    repeats = [candidate for candidate in candidates if candidate.position in repeated]
    # A short list keeps one copy, to show that the problem recurs. A long list keeps them all.
    chosen = firsts + (repeats if limit > _SHORT_LIST else repeats[:1])
    chosen = _with_a_fix(corpus, chosen[:limit], candidates, limit)
    return [_match(corpus, evidence, candidate) for candidate in chosen]


def _with_a_fix(
    corpus: Corpus, chosen: list[_Candidate], candidates: list[_Candidate], limit: int
) -> list[_Candidate]:
    """Keeps a place for the best match's fix, which repeats that have none would push out."""
    fixed = [each for each in candidates if corpus.entries[each.position].has_fix]
    if not (chosen and fixed) or chosen[0] in fixed:
        return chosen
    same = next(_clusters(corpus, [each.position for each in (chosen[0], *fixed)], _SAME_PROBLEM))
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
    strong = _strong_matches(corpus, query, evidence)[positions]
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


def _related_matches(evidence: Evidence) -> Mask:
    """Marks the documents that have anything to do with the query."""
    by_meaning = (evidence.meaning >= _RELATED_MEANING) | (evidence.coverage >= _RELATED_COVERAGE)
    return np.where(evidence.compared, by_meaning, evidence.shared > 0)


def plausible_matches(evidence: Evidence) -> Mask:
    """Marks the documents on the query's topic, even if they are not the same problem."""
    return (evidence.meaning >= _PLAUSIBLE_MEANING) | (evidence.coverage >= _PLAUSIBLE_COVERAGE)


def _strong_matches(corpus: Corpus, query: Query, evidence: Evidence) -> Mask:
    """Marks the documents that are very likely the same problem as the query."""
    same_words = (
        (evidence.wording >= _STRONG_WORDING)
        & (evidence.coverage >= _STRONG_COVERAGE)
        & (evidence.shared >= min(2, len(set(query.terms))))
    )
    return np.where(
        evidence.compared, weighted(STRONG, strength_signals(corpus, evidence)) > 0, same_words
    )


def strength_signals(corpus: Corpus, evidence: Evidence) -> dict[str, Scores]:
    """Measures each document against the best match's rivals, the next few by score.

    Tickets on one topic all score well, while a true repeat scores well above the rest of its
    topic. Other reports of the best match's own problem are not rivals, or a problem that keeps
    coming back could never be strong. A rival that is missing or unrelated counts as one on the
    same topic, or the only ticket about exports would be strong for every question about them.
    """
    scores = weighted(RANKING, evidence.signals)
    best = leaders(scores, evidence.shown, _MOST_COMPARED)
    gists = corpus.gists(best)
    rivals = best[1:][gists[1:] @ gists[0] < _SAME_PROBLEM.cosine][:_RIVALS]
    usual = _SAME_TOPIC + np.maximum(scores[rivals] - _SAME_TOPIC, 0).sum() / _RIVALS
    return {"lead": scores - usual, "meaning": evidence.meaning}


def recency(times: Scores, query: Query) -> Scores:
    """Is 1 for a new ticket, and halves with every 90 days of age.

    A report with details tends to repeat a recent ticket. A one-line question is as likely to be
    about an old one, so age counts for little there.
    """
    freshness = np.exp2(-np.maximum(query.now.timestamp() - times, 0) / _RECENT_HALF_LIFE)
    return freshness if query.headline else _QUESTION_SHARE * freshness


def nearness_to_named_time(
    times: Scores, query: Query, shown: Mask, plausible: Mask
) -> tuple[Scores, Mask]:
    """Returns how near each ticket is to the time that the query names, and which to return for it.

    "The export bug from last Tuesday" chooses among the export bugs. In "what did we do last
    Tuesday?" the words match no ticket, so that day's tickets are returned for their date alone.
    """
    candidates = plausible if plausible.any() else shown
    if query.period:
        start, end = query.period.start.timestamp(), query.period.end.timestamp()
        distance = np.maximum(np.maximum(start - times, times - end), 0)
        closeness = np.exp2(-distance / _NAMED_HALF_LIFE)
    elif query.latest:
        closeness = (times == times[candidates].max()).astype(np.float64)
    else:
        closeness = np.zeros(len(times))
    if plausible.any():
        return closeness, np.zeros_like(shown)
    return _NAMED_ALONE * closeness, shown & (closeness == 1)


def recurring_groups(corpus: Corpus, among: Collection[str]) -> list[list[str]]:
    """Returns the keys of each set of two or more tickets that report one problem."""
    groups = _clusters(corpus, np.flatnonzero(corpus.shown(among)).tolist(), _SAME_PROBLEM)
    return [[corpus.entries[each].key for each in group] for group in groups if len(group) > 1]


def _clusters(corpus: Corpus, positions: list[int], least: _Likeness) -> Iterator[list[int]]:
    """Groups each document that has no group yet with the later ones that resemble it.

    Members are compared with the group's first document, and not with each other, so that a
    chain of small differences cannot join two problems.
    """
    entries = [corpus.entries[position] for position in positions]
    gists, embedded = corpus.gists(np.array(positions, np.int64)), corpus.embedded[positions]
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
        yield [positions[member] for member in (leader, *members)]
