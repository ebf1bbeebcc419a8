"""How well memory reads messages, and tells the kinds of tickets, with no model.

    python -m benchmarks.classifier [FOLDER] [--model NAME] [--mistakes]

The folder holds `sentences.jsonl` and `threads.jsonl`.
"""

import argparse
import asyncio
import json
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from memory import Intent, MemoryManager, Message, Role, Ticket
from memory.search.classifier import examples
from memory.search.embedding import DEFAULT_MODEL

TROUBLE = {Intent.FAILED, Intent.RELAPSE}
START = datetime(2026, 1, 1, tzinfo=UTC)


def rows(path):
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return [json.loads(line) for line in lines]


def report(name, marks):
    if marks := list(marks):
        print(f"{name}: {sum(marks)} of {len(marks)} ({sum(marks) / len(marks):.0%})")


async def score_sentences(memory, sentences, show):
    """The label `reopen` stands for both a failed fix and a relapse."""
    trained = {text.casefold().strip(".!") for text in examples()}  # stock phrases coincide
    sentences = [row for row in sentences if row["text"].casefold().strip(".!") not in trained]
    intents = await memory.classify([row["text"] for row in sentences])
    read = list(zip(sentences, intents, strict=True))

    def is_right(row, intent):
        return intent in TROUBLE if row["label"] == "reopen" else intent == row["label"]

    report("Sentences read rightly", (is_right(*each) for each in read))
    report("  in English", (is_right(r, i) for r, i in read if r.get("language") == "en"))
    report("  unsure", (intent is Intent.UNSURE for intent in intents))
    relapses = [intent for row, intent in read if row["label"] in {"reopen", *TROUBLE}]
    report("Relapses and failures met with silence", (each.asks_nothing for each in relapses))
    report("  not named as such", (each not in TROUBLE for each in relapses))
    requests = [intent for row, intent in read if row["label"] in ("person", "other")]
    report("Other requests met with silence", (each.asks_nothing for each in requests))
    for row, intent in read if show else ():
        if not is_right(row, intent):
            print(f"    {row['label']} read as {intent}: {row['text']}")


async def score_kinds(memory, threads):
    tickets = memory.for_customer("benchmark").tickets
    for thread in threads:
        said = tuple(
            Message(str(n), m["author"], Role(m["role"]), m["text"], START + timedelta(minutes=n))
            for n, m in enumerate(thread["messages"])
        )
        await tickets.store([Ticket(thread["id"], "", START, messages=said)])
    await tickets.index()
    report("Right kind", [(await tickets.get(row["id"])).kind == row["kind"] for row in threads])


async def main(folder, model, show):
    threads = rows(folder / "threads.jsonl")
    with tempfile.TemporaryDirectory() as store:
        async with MemoryManager.open(store, embedding_model=model) as memory:
            await score_sentences(memory, rows(folder / "sentences.jsonl"), show)
            await score_kinds(memory, threads)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path(__file__).parent / "data/judgment"
    )
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--mistakes", action="store_true", help="Print what was misread")
    options = parser.parse_args()
    asyncio.run(main(options.folder, options.model, options.mistakes))
