"""Measures what memory keeps from a model's summaries, and what it recalls on a return visit.

    python -m benchmarks.summaries [--threads FILE] [--visits FILE] [--replies FOLDER]

It needs no key. The loopback Claude serves a stored reply for each thread, once as it was written
and once with invented items added. docs/quality.md has the method.
"""

import argparse
import asyncio
import json
import logging
import tempfile
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from bot import logs
from bot.agent.claude import open_extractor
from bot.settings import Settings
from bot.store.database import open_store
from memory import CUSTOMER_VIEW, Closure, CustomerMemory, Message, Role, Ticket
from tests.support.claude import FakeClaude
from tests.support.claude_replies import say

DATA = Path(__file__).parent / "data" / "judgment"
INVENTED = "zeppelin"  # in every invented item, and in no thread
Json = dict[str, Any]


class Tally:
    def __init__(self) -> None:
        self.hits: Counter[str] = Counter()
        self.totals: Counter[str] = Counter()
        self.misses: list[str] = []

    def add(self, measure: str, is_hit: object, case: object) -> None:
        self.hits[measure] += bool(is_hit)
        self.totals[measure] += 1
        if not is_hit:
            self.misses.append(f"{measure}: {case}")


def ticket_of(thread: Json) -> Ticket:
    """The thread as staff closed it, with its messages ten minutes apart."""
    start = datetime.fromisoformat(thread.get("created_at") or f"{thread['date']}T09:00Z")
    said = tuple(
        Message(str(n + 1), m["author"], Role(m["role"]), m["text"], start + n * timedelta(0, 600))
        for n, m in enumerate(thread["messages"])
    )
    return Ticket(
        thread["id"], "", start, messages=said, resolved_at=said[-1].at, closure=Closure.STAFF
    )


def false_evidence(ticket: Ticket) -> Iterator[Json]:
    """No quote, a quote that nobody wrote, a changed one, and a true one under another message."""
    first, last = ticket.messages[0], len(ticket.messages)
    yield {"message": last, "quote": ""}
    yield {"message": last, "quote": "we will take care of that for you"}
    yield {"message": 1, "quote": f"{first.text[:20]} never {first.text[20:40]}"}
    yield {"message": last + 1, "quote": first.text}
    yield {"message": 2, "quote": first.text}


def with_inventions(reply: Json, evidence: Json) -> Json:
    item = evidence | {"text": f"Send a {INVENTED}", "about_us": False}
    added = {
        "fix": item,
        "decisions": item,
        "preferences": item,
        "action_items": item | {"ours": True},
        "facts": evidence | {"key": "vehicle", "value": INVENTED},
    }
    return reply | {"result": "solved"} | {k: [*reply[k], each] for k, each in added.items()}


async def score_kept(tally: Tally, memory: CustomerMemory, thread: Json, reply: Json) -> None:
    """Scores what was stored against the reply, and against the thread's labels if it has them."""
    id = thread["id"]
    ticket = await memory.tickets.get(id)
    assert ticket.summary
    records = [each async for each in memory.export() if each.get("type") == "fact"]
    stored = {each["value"]: each for each in records if each.get("ticket") == id}
    for fact in reply["facts"]:
        kept = stored.get(fact["value"])
        tally.add("facts kept", kept and kept["about_us"] == fact["about_us"], (id, fact))
    if steps := tuple(step["text"] for step in reply["fix"]):
        tally.add("fixes kept whole", ticket.summary.fix == steps, (id, reply["fix"]))
    promised = [each.text for each in await memory.promises.list()]
    others = [*promised, *ticket.summary.decisions, *ticket.summary.failed_attempts]
    for name in ("action_items", "decisions", "failed_attempts", "preferences"):
        for item in reply[name]:
            is_kept = any(item["text"] in each for each in (*others, *ticket.summary.preferences))
            tally.add("other items kept", is_kept, (id, name, item))
    if "outcome" in thread:
        tally.add("outcomes as labelled", ticket.outcome == thread["outcome"], id)
    if needs := thread.get("fix_needs"):
        tally.add("fixes as labelled", holds(" ".join(ticket.summary.fix), needs), (id, needs))


async def score_dropped(tally: Tally, memory: CustomerMemory, id: str) -> None:
    summary = (await memory.tickets.get(id)).summary
    assert summary
    kept = {
        "step": summary.fix,
        "decision": summary.decisions,
        "preference": summary.preferences,
        "promise": await memory.promises.list(),
        "fact": await memory.facts.history(),
    }
    for kind, items in kept.items():
        tally.add("invented items dropped", INVENTED not in repr(items), (id, kind))


def holds(text: str, needs: list[str]) -> bool:
    return all(each.casefold() in text.casefold() for each in needs)


async def measure(threads: list[Json], visits: list[Json], replies: dict[str, Json]) -> Tally:
    tally = Tally()
    with tempfile.TemporaryDirectory() as folder:
        async with FakeClaude.start() as claude:
            settings = Settings(
                casekeep_data_dir=Path(folder),
                anthropic_api_key=SecretStr(claude.api_key),
                anthropic_base_url=claude.url,
            )
            async with open_store(settings) as manager, open_extractor(settings, manager) as model:

                async def learned(customer: str, ticket: Ticket, reply: Json) -> CustomerMemory:
                    memory = manager.for_customer(customer)
                    claude.extractions.add(say(json.dumps(reply)))
                    await memory.tickets.store([ticket])
                    await memory.tickets.learn(ticket.id, model)
                    return memory

                for thread in threads:
                    ticket, reply = ticket_of(thread), replies[thread["id"]]
                    memory = await learned(thread["customer"], ticket, reply)
                    await score_kept(tally, memory, thread, reply)
                    for number, evidence in enumerate(false_evidence(ticket)):
                        spoiled = with_inventions(reply, evidence)
                        memory = await learned(f"{ticket.id}-{number}", ticket, spoiled)
                        await score_dropped(tally, memory, ticket.id)
                for visit in visits:
                    theirs = manager.for_customer(visit["customer"], CUSTOMER_VIEW)
                    block = (await theirs.recall(visit["text"])).text
                    lacking = [each for each in visit["needs"] if not holds(block, [each])]
                    tally.add("return visits served", not lacking, (visit["text"], lacking))
    return tally


def read_lines(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def read_replies(folder: Path) -> dict[str, Json]:
    return {path.stem: json.loads(path.read_text("utf-8")) for path in folder.glob("*.json")}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=Path, default=DATA / "threads.jsonl")
    parser.add_argument("--visits", type=Path, default=DATA / "return-visits.jsonl")
    parser.add_argument("--replies", type=Path, default=DATA / "replies", help="One ID.json each.")
    given = parser.parse_args()
    logs.configure(logging.WARNING)
    result = asyncio.run(
        measure(read_lines(given.threads), read_lines(given.visits), read_replies(given.replies))
    )
    print(*result.misses, sep="\n")
    for name, total in result.totals.items():
        print(f"{name}: {result.hits[name]} of {total} ({result.hits[name] / total:.0%})")
