"""Fits the weights in memory/search/ranking.py, and scores them on data that they did not see.

    python -m benchmarks.fit DATA [--keep FOLDER] [--embedding-model NAME]

Each customer's queries are asked with weights fitted to the other customers. The procedures suite
has one customer, so it is split into five folds by procedure. The weights printed last are fitted
to everything, and are the ones to ship.
"""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks import recall
from benchmarks.recall import Row, by_customer, read
from benchmarks.regression import fit_choice, fit_logistic
from benchmarks.speed.history import ticket_corpus
from memory import MemoryManager
from memory.search import procedures
from memory.search.corpus import Corpus, Entry, Mask, Scores
from memory.search.documents import Document, Kind, Passage, pieces
from memory.search.embedding import Model
from memory.search.query import Query
from memory.search.ranking import (
    PROCEDURE,
    RANKING,
    STRONG,
    Evidence,
    gather,
    nearness_to_named_time,
    plausible_matches,
    recency,
    strength_signals,
    weighted,
)
from memory.store.tables import child_key

FALSE_STRONG = 0.16  # of the searches in a whole history that holds no match
SHORT_HISTORIES = (1, 2, 4, 8, 16)
PLAYBOOKS = ((1, 5), (0.8, 5), (0.8, 2), (0.8, 1), (0.2, 5), (0.2, 1), (0.05, 3), (0.05, 1))
PROCEDURE_FOLDS = 5

Weights = dict[str, float]


@dataclass(frozen=True)
class TicketSearch:
    """One query in one history."""

    customer: str
    corpus: Corpus
    evidence: Evidence
    named_time: Scores
    relevant: Mask
    is_whole: bool  # false for a history that was cut short

    @property
    def has_match(self) -> bool:
        return bool((self.relevant & self.evidence.shown).any())


@dataclass(frozen=True)
class ProcedureSearch:
    """One request in one playbook, with the signals of its likeliest procedure."""

    fold: str
    signals: dict[str, float]
    is_right: bool
    has_match: bool
    is_whole: bool


class Examples:
    def __init__(self, manager: MemoryManager, model: Model) -> None:
        self._manager, self._model = manager, model
        self._random = np.random.default_rng(0)
        self._ranking: list[TicketSearch] = []
        self._strong: list[TicketSearch] = []
        self._procedures: list[ProcedureSearch] = []
        self._fitted: dict[str | None, tuple[Weights, Weights, Weights]] = {}

    async def add_tickets(self, suite: Path) -> None:
        rows = read(suite / "queries.jsonl")
        # Only a suite that also has queries with no match can show what is the same problem.
        has_repeats = not all(row["relevant"] for row in rows)
        await recall.store_tickets(self._manager, suite)
        for customer, queries in by_customer(rows).items():
            corpus = await ticket_corpus(self._manager, customer)
            customer_key = (await self._manager.customer(customer)).key
            for row in queries:
                keys = {child_key(customer_key, "ticket", id) for id in row["relevant"]}
                query = await self._query(row["text"], row)
                self._add_query(customer, corpus, query, corpus.shown(keys), has_repeats)
                if query.headline:  # in Slack, people often write no more than that
                    short = await self._query(query.headline, row)
                    self._add_query(customer, corpus, short, corpus.shown(keys), has_repeats)

    def _add_query(
        self, customer: str, corpus: Corpus, query: Query, relevant: Mask, has_repeats: bool
    ) -> None:
        def search(shown: Mask, is_whole: bool) -> TicketSearch:
            evidence = gather(corpus, query, shown, private=False)
            evidence.signals["recent"] = recency(corpus.times, query)
            named, _ = nearness_to_named_time(
                corpus.times, query, shown, plausible_matches(evidence)
            )
            return TicketSearch(customer, corpus, evidence, named, relevant, is_whole)

        earlier = corpus.times < query.now.timestamp()
        whole = search(earlier, True)
        if whole.has_match:
            self._ranking.append(whole)
        if has_repeats:
            self._strong.append(whole)
            if whole.has_match:
                self._strong.append(search(earlier & ~relevant, True))
            others = self._random.permutation(np.flatnonzero(earlier & ~relevant))
            short = earlier & relevant & (self._random.random() < 0.5)
            short[others[: self._random.choice(SHORT_HISTORIES)]] = True
            self._strong.append(search(short, False))

    async def add_procedures(self, suite: Path) -> None:
        """Asks each request of the whole playbook, and of ones with fewer procedures and triggers.

        A smaller playbook is asked only what comes near one of its procedures, or nearly every
        request would be an easy refusal.
        """
        playbook, rows = read(suite / "procedures.jsonl"), read(suite / "queries.jsonl")
        queries = [await self._query(row["text"], row) for row in rows]
        ids = [procedure["id"] for procedure in playbook]
        corpora = {count: await self._playbook(playbook, count) for _, count in set(PLAYBOOKS)}
        for row, query in zip(rows, queries, strict=True):
            nearest = procedures.candidates(corpora[PLAYBOOKS[0][1]], query, ids)[:2]
            for share, count in PLAYBOOKS:
                kept = {id for id in ids if self._random.random() < share}
                kept.add(nearest[int(self._random.random() < 0.2)].entry.key)
                rivals = procedures.candidates(corpora[count], query, kept)
                signals = procedures.signals(query.vectors, rivals)
                best = int(signals["share"].argmax())
                search = ProcedureSearch(
                    fold_of(row),
                    {name: values[best] for name, values in signals.items()},
                    rivals[best].entry.key in row["relevant"],
                    bool(kept & set(row["relevant"])),
                    share == 1,
                )
                self._procedures.append(search)

    async def _playbook(self, rows: Sequence[Row], most_triggers: int) -> Corpus:
        entries = []
        for row in rows:
            triggers = tuple(Passage("", text) for text in row["triggers"][:most_triggers])
            document = Document(
                row["id"], 1, Kind.PROCEDURE, row["name"], datetime.now(UTC), triggers
            )
            cut = pieces(document)
            vectors = await self._model.embed([piece.wording for piece in cut])
            entries.append(Entry.of(document, cut, list(vectors)))
        return Corpus(entries)

    async def _query(self, text: str, row: Row) -> Query:
        query = Query.parse(text, datetime.fromisoformat(row["asked_at"]))
        return replace(query, vectors=await self._model.embed(query.wordings))

    def fit(self, without: str | None = None) -> tuple[Weights, Weights, Weights]:
        """Returns RANKING, STRONG and PROCEDURE, fitted to all but one customer or fold."""
        if without not in self._fitted:
            ranking = fit_ranking([each for each in self._ranking if each.customer != without])
            with patch.dict(RANKING, ranking):
                strong = fit_strong([each for each in self._strong if each.customer != without])
            procedure = fit_procedure([each for each in self._procedures if each.fold != without])
            self._fitted[without] = ranking, strong, procedure
        return self._fitted[without]

    @contextmanager
    def held_out(self, row: Row) -> Iterator[None]:
        """Gives the product weights that were fitted without this query's customer or fold."""
        is_ticket = any(each.customer == row["customer"] for each in self._ranking)
        ranking, strong, procedure = self.fit(row["customer"] if is_ticket else fold_of(row))
        with (
            patch.dict(RANKING, ranking),
            patch.dict(STRONG, strong),
            patch.dict(PROCEDURE, procedure),
        ):
            yield


def fold_of(row: Row) -> str:
    """Keeps all the requests for one procedure in one fold."""
    name = next(iter(row["relevant"]), row["id"])
    return f"fold {zlib.crc32(name.encode()) % PROCEDURE_FOLDS}"


def fit_ranking(searches: Sequence[TicketSearch]) -> Weights:
    choices = []
    for each in searches:
        signals, shown = (
            each.evidence.signals | {"named_time": each.named_time},
            each.evidence.shown,
        )
        table = np.column_stack([signals[name][shown] for name in RANKING])
        choices.append((table, each.relevant[shown]))
    weights = dict(zip(RANKING, fit_choice(choices), strict=True))
    return rounded({name: weight / weights["passage"] for name, weight in weights.items()})


def fit_strong(searches: Sequence[TicketSearch]) -> Weights:
    """Fits whether the best match is right, then moves the constant to meet `FALSE_STRONG`."""
    rows, labels = [], []
    for each in searches:
        best = weighted(RANKING, each.evidence.signals).argmax()
        signals = strength_signals(each.corpus, each.evidence)
        rows.append({name: values[best] for name, values in signals.items()})
        labels.append(each.relevant[best])
    weights, sums = fit_logistic(rows, labels)
    unmatched = [each.is_whole and not each.has_match for each in searches]
    weights["constant"] -= np.quantile(sums[unmatched], 1 - FALSE_STRONG)
    return rounded(weights)


def fit_procedure(searches: Sequence[ProcedureSearch]) -> Weights:
    """Fits whether the likeliest procedure is right, then moves the constant to be right most."""
    weights, sums = fit_logistic([e.signals for e in searches], [e.is_right for e in searches])
    gains = np.array([e.is_whole * (e.is_right - (not e.has_match)) for e in searches])
    # The step is softened, so that the choice does not hang on one or two requests.
    thresholds = np.linspace(-3, 3, 121)
    weights["constant"] -= max(thresholds, key=lambda least: gains @ np.tanh(2 * (sums - least)))
    return rounded(weights)


def rounded(weights: Weights) -> Weights:
    return {name: round(float(weight), 2) for name, weight in weights.items()}


async def fit_and_score(manager: MemoryManager, model: Model, suites: Sequence[Path]) -> None:
    examples = Examples(manager, model)
    for suite in suites:
        add = examples.add_procedures if recall.has_procedures(suite) else examples.add_tickets
        await add(suite)
    await recall.score(manager, model, suites, examples.held_out)
    shipped = {"RANKING": RANKING, "STRONG": STRONG, "PROCEDURE": PROCEDURE}
    print()
    for (name, ours), fitted in zip(shipped.items(), examples.fit(), strict=True):
        print(f"{name} = {fitted}", "" if fitted == ours else " # differs from the shipped weights")


if __name__ == "__main__":
    recall.main("Fits the ranking weights, and scores them on held-out folds.", fit_and_score)
