"""Measures customers' pages on real histories, with replies that a model wrote beforehand.

    python -m benchmarks.pages DATA WORK

DATA has `customers/tickets.jsonl`. WORK keeps the store, and `rep/*.jsonl` holds the replies, each
line an `id` and a `reply`. A request that has none is written to WORK/unanswered.txt, so run it
again once they are answered. WORK/lines.txt then has each written line with its tickets, for a
reader to label. The replies quote the data, so they are not kept here.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import anthropic

from benchmarks.recall import print_table
from bot.agent.tools.lookups import ticket_text
from memory import STAFF_VIEW, Closure, MemoryManager, Message, NoteKind, Role, Summary, Ticket
from memory.text import estimate_tokens


class UnansweredError(Exception):
    pass


class StoredReplies:
    """An extractor that gives the stored reply for whichever id it was last told."""

    def __init__(self, work):
        lines = (
            line for path in work.glob("rep/*.jsonl") for line in path.read_text().splitlines()
        )
        self.replies = {each["id"]: each["reply"] for each in map(json.loads, lines)}
        self.id, self.calls, self.unanswered, self.instructions = "", 0, {}, set()

    async def extract(self, instructions, text, schema):
        self.calls += 1
        if self.id in self.replies:
            return schema.model_validate(self.replies[self.id])
        shape = json.dumps(anthropic.transform_schema(schema))
        self.instructions.add(f"{instructions}\n\nJSON schema of a reply:\n{shape}")
        self.unanswered[self.id] = text
        raise UnansweredError

    async def run(self, id, work):
        self.id = id
        try:
            await work
        except UnansweredError:
            return


async def tickets_of(customer):
    ids = [record["id"] async for record in customer.export() if "messages" in record]
    return [await customer.tickets.get(id) for id in ids]


async def measure(work):
    model, rows, to_label = StoredReplies(work), [], []
    async with MemoryManager.open(work / "store") as memory:
        everyone = {
            id: memory.for_customer(id, STAFF_VIEW) for id in sorted(await memory.customer_ids())
        }
        for id, customer in everyone.items():
            for each in await tickets_of(customer):
                learning = customer.tickets.learn(each.id, model, even_if_open=True)
                await model.run(f"{id}/{each.id}", learning)
        for id, customer in {} if model.unanswered else everyone.items():
            await model.run(f"{id}/page", customer.consolidate(model))
            calls = model.calls
            await model.run(f"{id}/page", customer.consolidate(model))
            page, history = await customer.account(), {t.id: t for t in await tickets_of(customer)}
            written = [each for each in page.notes if each.kind is not NoteKind.ALIKE]
            whole = sum(estimate_tokens(ticket_text(each)) for each in history.values())
            values = Counter(each.key for each in page.facts)
            rows.append({
                "customer": id,
                "tickets": page.total,
                "lines proposed": len(model.replies.get(f"{id}/page", {}).get("notes", ())),
                "lines kept": len(written),
                "page / history": f"{estimate_tokens(page.text) / whole:.1%}",
                "facts": len(page.facts),
                "keys with two values": sum(count > 1 for count in values.values()),
                "calls when unchanged": model.calls - calls,
            })  # fmt: skip
            to_label.append(f"=========== CUSTOMER {id}")
            to_label += [f"FACT {each.label}" for each in page.facts]
            to_label += [f"LINE {each.text} CITES {', '.join(each.tickets)}" for each in written]
            cited = {id for each in written for id in each.tickets}
            to_label += [f"----- {ticket_text(history[id])}" for id in sorted(cited)]
    requests = (f"=========== REQUEST {id}\n{text}" for id, text in model.unanswered.items())
    (work / "unanswered.txt").write_text("\n\n".join([*model.instructions, *requests]))
    (work / "lines.txt").write_text("\n".join(to_label))
    print(f"Requests without a reply: {len(model.unanswered)}")
    return rows


async def input_tokens(count):
    """For one consolidation of a customer with this many summarized tickets."""
    start, model = datetime(2020, 1, 1, tzinfo=UTC), StoredReplies(Path(os.devnull))

    def ticket(n):
        at, text = (
            start + timedelta(hours=n),
            f"Export {n} of warehouse {n % 37} fails with E{n % 90}",
        )
        said = (Message("1", "dana", Role.CUSTOMER, text, at),)
        summary = Summary(f"{text}, since a token had expired.", fix=("Renew the token.",))
        return Ticket(f"T{n}", text, at, messages=said, closure=Closure.IMPORTED, summary=summary)

    with tempfile.TemporaryDirectory() as folder:
        async with MemoryManager.open(folder) as memory:
            customer = memory.for_customer("large")
            await customer.tickets.store([ticket(n) for n in range(count)])
            await model.run("page", customer.consolidate(model))
    return estimate_tokens(model.unanswered["page"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    given = parser.parse_args()
    if not (store := given.work / "store").exists():
        casekeep = Path(sys.executable).with_name("casekeep")
        settings = {"CASEKEEP_DATA_DIR": str(store), "CASEKEEP_DATABASE_URL": ""}
        history = given.data / "customers" / "tickets.jsonl"
        subprocess.run([casekeep, "import", history], env=os.environ | settings, check=True)
    if rows := asyncio.run(measure(given.work)):
        print_table("Pages", list(rows[0]), [list(map(str, row.values())) for row in rows])
    small, large = (asyncio.run(input_tokens(count)) for count in (500, 5000))
    print(f"Input at 5,000 tickets against 500: {large / small:.2f}x")


if __name__ == "__main__":
    main()
