"""Chooses the procedure that fits a request, or none."""

from collections.abc import Collection, Sequence

from memory.search.documents import Kind, Match
from memory.search.query import Query
from memory.search.ranking import rank
from memory.search.shelf import Shelf


def best_procedures(
    query: Query, candidates: Sequence[tuple[Shelf, Collection[str]]]
) -> list[Match]:
    """Best first, and empty when none fits."""
    matches = [
        match
        for shelf, among in candidates
        for match in rank(shelf.corpora[Kind.PROCEDURE], query, among, private=False, limit=5)
    ]
    return sorted((match for match in matches if match.strong), key=lambda match: -match.score)
