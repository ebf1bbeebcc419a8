"""Scores recall on labelled suites, through the code that the bot uses, beside two baselines.

    python -m benchmarks.recall DATA [--keep FOLDER] [--database-url URL] [--embedding-model NAME]

A suite is a folder with queries.jsonl and either tickets.jsonl or procedures.jsonl, as
docs/quality.md describes. It uses the shipped weights; for the suites that they were fitted to, run
benchmarks.fit, which holds each customer out. No language model is called.
"""

import argparse
import asyncio
import json
import logging
import tempfile
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import structlog

from memory import Closure, MemoryManager, Message, Procedure, Role, Ticket
from memory.search.corpus import Keywords, Mask, Scores, hashed
from memory.search.embedding import DEFAULT_MODEL, Embedder, Model
from memory.text.words import terms

Row = dict[str, Any]
Around = Callable[[Row], AbstractContextManager[object]]  # is entered while a query is asked
Job = Callable[[MemoryManager, Model, Sequence[Path]], Awaitable[None]]
TOP = 3
K1, B = 1.2, 0.75  # BM25's usual values


@dataclass(frozen=True)
class Outcome:
    """What each method returned for one query about tickets."""

    customer: str
    relevant: set[str]
    found: dict[str, list[str]]
    strong: set[str]


class Bm25:
    def __init__(self, texts: Sequence[str]) -> None:
        words = [terms(text) for text in texts]
        self._lengths = np.array(list(map(len, words)))
        self._keywords = Keywords(hashed([t for found in words for t in found]), self._lengths)

    def scores(self, text: str, shown: Mask) -> Scores:
        hits = self._keywords.find(sorted(set(terms(text))), shown)
        damping = 1 - B + B * self._lengths[hits.units] / self._lengths[shown].mean()
        gains = hits.counts * (K1 + 1) / (hits.counts + K1 * damping)
        bm25 = np.bincount(hits.units, hits.rarity(shown.sum())[hits.terms] * gains, len(shown))
        return np.where(shown, bm25, -1)


def best_by_bm25(tickets: Sequence[Ticket], text: str, count: int) -> set[str]:
    scores = Bm25(list(map(whole_text, tickets))).scores(text, np.ones(len(tickets), dtype=bool))
    return {tickets[place].id for place in np.argsort(-scores)[:count]}


def whole_text(ticket: Ticket) -> str:
    return "\n".join([ticket.subject, *(message.text for message in ticket.messages)])


class Baselines:
    """Each record as one text: one vector for it, and BM25 over it."""

    def __init__(self, model: Model, texts: Sequence[str], vectors: Any) -> None:
        self._model = model
        self._vectors = vectors
        self._bm25 = Bm25(texts)

    @classmethod
    async def of(cls, model: Model, texts: Sequence[str]) -> "Baselines":
        return cls(model, texts, await model.embed(texts))

    async def scores(self, text: str, shown: Mask) -> dict[str, Scores]:
        cosines = self._vectors @ (await self._model.embed([text]))[0]
        return {"One vector": np.where(shown, cosines, -1), "BM25": self._bm25.scores(text, shown)}


async def store_tickets(manager: MemoryManager, suite: Path) -> dict[str, list[Ticket]]:
    histories = {}
    for customer, rows in by_customer(read(suite / "tickets.jsonl")).items():
        histories[customer] = [ticket_of(row) for row in rows]
        await manager.for_customer(customer).tickets.store(histories[customer])
        await manager.for_customer(customer).tickets.index()
    return histories


async def score_tickets(manager: MemoryManager, model: Model, suite: Path, around: Around) -> None:
    histories = await store_tickets(manager, suite)
    outcomes = []
    for customer, queries in by_customer(read(suite / "queries.jsonl")).items():
        tickets, memory = histories[customer], manager.for_customer(customer)
        baselines = await Baselines.of(model, list(map(whole_text, tickets)))
        for query in queries:
            asked_at = datetime.fromisoformat(query["asked_at"])
            with around(query):
                hits = (await memory.recall(query["text"], as_of=asked_at, limit=TOP)).tickets
            found = {"Casekeep": [hit.id for hit in hits]}
            shown = np.array([ticket.created_at < asked_at for ticket in tickets])
            for method, scores in (await baselines.scores(query["text"], shown)).items():
                found[method] = [tickets[place].id for place in np.argsort(-scores)[:TOP]]
            strong = {hit.id for hit in hits if hit.strong}
            outcomes.append(Outcome(customer, set(query["relevant"]), found, strong))

    groups = {name: [o for o in outcomes if o.customer == name] for name in sorted(histories)}
    print_table(
        suite.name,
        [
            *("Customer", "With a match", "Without"),
            *(f"{method} hit@{TOP}" for method in outcomes[0].found),
            *("Strong, true", "Strong, false"),
        ],
        [[name, *ticket_figures(group)] for name, group in {"all": outcomes, **groups}.items()],
    )


def ticket_figures(outcomes: Sequence[Outcome]) -> list[str]:
    matched = [outcome for outcome in outcomes if outcome.relevant]
    unmatched = [outcome for outcome in outcomes if not outcome.relevant]
    return [
        str(len(matched)),
        str(len(unmatched)),
        *(
            percent(bool(outcome.relevant & set(outcome.found[method])) for outcome in matched)
            for method in ("Casekeep", "One vector", "BM25")
        ),
        percent(bool(outcome.relevant & outcome.strong) for outcome in matched),
        percent(bool(outcome.strong) for outcome in unmatched),
    ]


async def score_procedures(
    manager: MemoryManager, model: Model, suite: Path, around: Around
) -> None:
    procedures = [
        Procedure(row["id"], row["name"], tuple(row.get("steps", ())), tuple(row["triggers"]))
        for row in read(suite / "procedures.jsonl")
    ]
    await manager.playbook.add(procedures)
    await manager.catch_up_index()
    baselines = await Baselines.of(model, ["\n".join([p.name, *p.triggers]) for p in procedures])
    queries = read(suite / "queries.jsonl")
    chosen: dict[str, list[str | None]] = {"Casekeep": []}
    best: dict[str, list[tuple[str, float]]] = defaultdict(list)
    for query in queries:
        with around(query):
            hit = (await manager.for_customer(query["customer"]).recall(query["text"])).procedure
        chosen["Casekeep"].append(hit.procedure.id if hit else None)
        everything = np.ones(len(procedures), dtype=bool)
        for method, scores in (await baselines.scores(query["text"], everything)).items():
            best[method].append((procedures[int(scores.argmax())].id, float(scores.max())))

    for method, picks in best.items():
        # A baseline needs a threshold too, and is given the best one in hindsight.
        trials = ([id if score >= least else None for id, score in picks] for _, least in picks)
        chosen[method] = max(trials, key=lambda trial: sum(map(is_right, trial, queries)))

    tags = sorted({query["tag"] for query in queries})
    rows = []
    for method, choices in chosen.items():
        marks = [(q["tag"], is_right(c, q)) for c, q in zip(choices, queries, strict=True)]
        by_tag = (percent(right for its, right in marks if its == tag) for tag in tags)
        rows.append([method, percent(right for _, right in marks), *by_tag])
    print_table(suite.name, ["Method", "Right overall", *tags], rows)


def is_right(choice: str | None, query: Row) -> bool:
    return choice in query["relevant"] if query["relevant"] else choice is None


def ticket_of(row: Row) -> Ticket:
    messages = tuple(
        Message(str(n), m["author"], Role(m["role"]), m["text"], datetime.fromisoformat(m["ts"]))
        for n, m in enumerate(row["messages"])
    )
    created_at = datetime.fromisoformat(row["created_at"])
    return Ticket(
        row["id"],
        row["subject"],
        created_at,
        messages=messages,
        resolved_at=messages[-1].at if messages else created_at,
        closure=Closure.IMPORTED,
        resolution=row.get("resolution"),
    )


def read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def by_customer(rows: Iterable[Row]) -> dict[str, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row["customer"]].append(row)
    return grouped


def percent(marks: Iterable[bool]) -> str:
    counted = list(marks)
    return f"{100 * sum(counted) / len(counted):.1f}" if counted else "-"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = ("| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows))
    print(f"\n{title}\n", *lines, sep="\n", flush=True)


def has_procedures(suite: Path) -> bool:
    return (suite / "procedures.jsonl").exists()


async def score(
    manager: MemoryManager, model: Model, suites: Sequence[Path], around: Around = nullcontext
) -> None:
    for suite in suites:
        score_suite = score_procedures if has_procedures(suite) else score_tickets
        await score_suite(manager, model, suite, around)


async def run(options: argparse.Namespace, folder: Path, job: Job) -> None:
    folders = sorted(path.parent for path in options.data.rglob("queries.jsonl"))
    suites = [each for each in folders if has_procedures(each) or (each / "tickets.jsonl").exists()]
    if not suites:
        raise SystemExit(f"No folder in {options.data} has a queries.jsonl.")
    embedder = Embedder(options.embedding_model)
    if (model := await embedder.load()) is None:
        raise SystemExit(f"The embedding model cannot be loaded: {embedder.problem}")
    async with MemoryManager.open(
        folder, database_url=options.database_url, embedding_model=options.embedding_model
    ) as manager:
        await job(manager, model, suites)


def main(description: str, job: Job) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a suite, or a folder of suites")
    parser.add_argument("--keep", type=Path, help="keep the store here, for a faster second run")
    parser.add_argument("--database-url", help="an empty PostgreSQL database, in place of SQLite")
    parser.add_argument("--embedding-model", default=DEFAULT_MODEL)
    options = parser.parse_args()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(run(options, options.keep or Path(scratch), job))


if __name__ == "__main__":
    main("Scores recall on labelled suites.", score)
