"""One customer's documents, or the team's, in memory and ready to rank."""

from collections.abc import Collection, Mapping

from memory.search import groups as grouping
from memory.search.corpus import Corpus, Entry, widened
from memory.search.documents import Kind, Match
from memory.search.index import Embedded
from memory.search.keywords import Scores
from memory.search.query import Query
from memory.search.ranking import rank, rank_tickets

_SMALL_BYTES = 2 * 2**20  # such a shelf is quicker to search, or to copy, than to hand to a thread


class Shelf:
    """The searchable documents of one owner. It never changes, so any thread may search it.

    `among` holds the keys that the reader may see. All statistics come from those alone, so what is
    hidden cannot be guessed from the scores.
    """

    def __init__(self, entries: Mapping[str, Entry], earlier: "Shelf | None" = None) -> None:
        self.corpora: dict[Kind, Corpus] = {}
        for kind in Kind:
            ours = [entry for entry in entries.values() if entry.kind is kind]
            ours.sort(key=lambda entry: (-entry.at, entry.key))
            unchanged = earlier is not None and earlier.corpora[kind].entries == ours
            self.corpora[kind] = earlier.corpora[kind] if earlier and unchanged else Corpus(ours)
        corpora = self.corpora.values()
        self.entries = {entry.key: entry for corpus in corpora for entry in corpus.entries}
        self.embedded = all(corpus.embedded.all() for corpus in corpora)
        self.size = 10_000 + sum(corpus.size for corpus in corpora)  # bytes, roughly
        self.is_small = self.size <= _SMALL_BYTES

    def vectors(self, keys: Collection[str]) -> dict[str, Embedded]:
        """Returns the vectors that it has for these documents, at whatever revision."""
        found = {}
        for key in keys:
            if (
                (entry := self.entries.get(key))
                and entry.vectors is not None
                and not entry.is_estimate
            ):
                digests = (piece.digest for piece in entry.pieces)
                vectors = dict(zip(digests, widened(entry.vectors), strict=True))
                found[key] = Embedded(key, entry.revision, vectors)
        return found

    def tickets(
        self,
        query: Query,
        among: Collection[str],
        *,
        private: bool,
        limit: int,
        rarity: Scores | None = None,
    ) -> list[Match]:
        """Best first. With `private`, staff notes are searched and quoted too."""
        return rank_tickets(
            self.corpora[Kind.TICKET], query, among, private=private, limit=limit, rarity=rarity
        )

    def facts(self, query: Query, among: Collection[str], limit: int) -> list[Match]:
        return rank(self.corpora[Kind.FACT], query, among, limit)

    def sections(self, query: Query, among: Collection[str], limit: int) -> list[Match]:
        return rank(self.corpora[Kind.SECTION], query, among, limit)

    def groups(self, among: Collection[str]) -> list[list[str]]:
        """Sets of two or more tickets that are the same problem, each newest first."""
        return grouping.groups(self.corpora[Kind.TICKET], among)
