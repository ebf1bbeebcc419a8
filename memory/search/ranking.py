"""Ranks documents for a query."""

from collections.abc import Collection

import numpy as np

from memory.search.chunking import Part
from memory.search.corpus import Corpus
from memory.search.documents import Match
from memory.search.query import Query


def rank(
    corpus: Corpus, query: Query, among: Collection[str], *, private: bool, limit: int
) -> list[Match]:
    shown = corpus.shown(among)
    if not shown.any():
        return []
    readable = corpus.readable(shown, private)
    cosines = corpus.cosines(query.vector) * readable
    hits = corpus.keywords.find(query.terms, readable).by(corpus.owners)
    rarity = hits.rarity(int(shown.sum()))
    words = hits.bm25(corpus.total(corpus.keywords.lengths * readable), rarity)
    coverage = hits.coverage(len(shown), rarity)
    meaning = np.where(corpus.embedded & (query.vector is not None), corpus.best(cosines), coverage)
    scores = meaning + 0.2 * words / (words.max() or 1)
    matches = []
    for position in np.argsort(-scores)[:limit]:
        if shown[position] and (meaning[position] > 0.25 or words[position] > 0):
            entry, rows = corpus.entries[position], corpus.rows(position)
            quotable = readable[rows] & (corpus.parts[rows] == Part.CHUNK)
            excerpt = entry.pieces[int(np.argmax(np.where(quotable, cosines[rows], -1)))].text
            strong = bool(meaning[position] > 0.6)
            matches.append(Match(entry.key, float(scores[position]), strong, excerpt))
    return matches
