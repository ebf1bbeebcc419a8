"""Posts real bug reports to the running bot, and looks at what reached the model.

    python -m benchmarks.real_reports DATA

DATA holds `repeat-issues`. Its tickets go in through `casekeep import`, and a seeded sample of its
later reports arrives through the loopback Slack. The bot's clock is today's, so unlike in
`recall.py` each report also competes with tickets that were filed after it.
"""

import argparse
import asyncio
import logging
import os
import random
import re
import sys
import tempfile
from pathlib import Path

from benchmarks.recall import TOP, best_by_bm25, read, ticket_of
from bot import logs
from tests.support.claude import DEFAULT_ANSWER
from tests.support.world import World


async def main(suite: Path, count: int, seed: int) -> int:
    tickets = read(suite / "tickets.jsonl")
    repeats = [query for query in read(suite / "queries.jsonl") if query["relevant"]]
    found = by_bm25 = crossed = answered = 0
    with tempfile.TemporaryDirectory() as folder:
        importing = await asyncio.create_subprocess_exec(
            Path(sys.executable).with_name("casekeep"),
            "import",
            suite / "tickets.jsonl",
            cwd=folder,
            env=os.environ | {"CASEKEEP_DATA_DIR": folder, "CASEKEEP_DATABASE_URL": ""},
        )
        if await importing.wait():
            return 1
        async with World.open(Path(folder)) as world:
            world.claude.answers.default = DEFAULT_ANSWER  # also to a report that says "Thanks"
            channels = {}
            for name in {ticket["customer"] for ticket in tickets}:
                channels[name] = world.slack.add_channel(name, connect=True)
                await world.link(channels[name], name)
            for query in random.Random(seed).sample(repeats, count):
                name = query["customer"]
                root = await world.say(world.dana, channels[name], query["text"])
                answered += len(world.replies(root)) == 1
                recalled = world.prompts[-1].results("search_memory")[0]
                shown = [each for each in tickets if is_shown(each, recalled)]
                own = {each["id"] for each in shown if each["customer"] == name}
                found += bool(own & set(query["relevant"]))
                history = [ticket_of(each) for each in tickets if each["customer"] == name]
                by_bm25 += not best_by_bm25(history, query["text"], TOP).isdisjoint(
                    query["relevant"]
                )
                crossed += any(each["id"] not in own for each in shown)
    print(f"{count} reports, {answered} answered once")
    print(f"the earlier duplicate reached the model: {found}")
    print(f"BM25 has it in the first {TOP}: {by_bm25}")
    print(f"another customer's ticket reached the model: {crossed}")
    return int(crossed > 0)


def is_shown(ticket: dict, recalled: str) -> bool:
    """Its id and the start of its subject on one line; a report may mention a bare id."""
    subject = " ".join(ticket["subject"].split())[:20]
    named = re.compile(rf"\b{re.escape(ticket['id'])}\b")
    return any(subject in line and named.search(line) for line in recalled.splitlines())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    logs.configure(logging.WARNING)
    sys.exit(asyncio.run(main(given.data.resolve() / "repeat-issues", given.count, given.seed)))
