"""Scores how often a recall holds the right ticket, with and without following ties.

    python -m benchmarks.graph SUITE [--database-url URL] [--embedding-model NAME]

SUITE is as for benchmarks.recall, with a summaries.jsonl too: a model's reply to the request for
each ticket's summary. Those replies are served again, so no language model is called.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from statistics import fmean

from benchmarks.recall import Row, best_by_bm25, main, percent, print_table, read, store_tickets
from memory import MemoryManager, Recall, Ticket
from memory.search.embedding import Model


@dataclass(frozen=True)
class StoredReply:
    reply: Row

    async def extract(self, instructions, text, schema):
        return schema.model_validate(self.reply)


def figures(asked: Sequence[tuple[Row, Recall]], histories: dict[str, list[Ticket]]) -> list[str]:
    """A ticket counts only if the block that the model reads has room for it.

    BM25 may return as many tickets as the recall did.
    """
    by_bm25, searched, given = [], [], []
    for query, recall in asked:
        asked_at = datetime.fromisoformat(query["asked_at"])
        earlier = [each for each in histories[query["customer"]] if each.created_at < asked_at]
        best = best_by_bm25(earlier, query["text"], len(recall.tickets))
        by_bm25.append(not best.isdisjoint(query["relevant"]))
        found = [h for h in recall.tickets if h.id in query["relevant"]]
        found = [hit for hit in found if f"Ticket {hit.id}," in recall.text]
        searched.append(any(not hit.via for hit in found))
        given.append(bool(found))
    return [
        str(len(asked)),
        percent(by_bm25),
        percent(searched),
        percent(given),
        f"{fmean(sum(bool(hit.via) for hit in recall.tickets) for _, recall in asked):.1f}",
        f"{fmean(recall.tokens for _, recall in asked):.0f}",
    ]


async def score(manager: MemoryManager, _: Model, suites: Sequence[Path]) -> None:
    for suite in suites:
        replies = {row["id"]: row["reply"] for row in read(suite / "summaries.jsonl")}
        histories = await store_tickets(manager, suite)
        for customer, tickets in histories.items():
            memory = manager.for_customer(customer)
            for ticket in (each for each in tickets if each.id in replies):
                await memory.tickets.learn(ticket.id, StoredReply(replies[ticket.id]))
            await memory.tickets.index()
        by_tag = defaultdict(list)
        for query in (each for each in read(suite / "queries.jsonl") if each["relevant"]):
            recall = await manager.for_customer(query["customer"]).recall(
                query["text"], as_of=datetime.fromisoformat(query["asked_at"])
            )
            by_tag[query["tag"]].append((query, recall))
        print_table(
            suite.name,
            ["Tag", "Queries", "BM25", "By search", "With ties", "Tied tickets", "Tokens"],
            [[tag, *figures(group, histories)] for tag, group in sorted(by_tag.items())],
        )


if __name__ == "__main__":
    main("Scores recall with and without following ties.", score)
