"""Counts the answers that wait for staff: those that a model wrote, and an altered copy of each.

    python -m benchmarks.inventions PAGES WORK

WORK/questions.jsonl has an `id` and a `text` on each line. The first run asks the bot each one over
the docs in PAGES, and writes what it sent to WORK/requests/. Have a model answer those in
WORK/answers*.jsonl, with `id`, `answer`, and `altered`: the same with one invented link, amount or
version. The next run scores them. The requests quote the docs, so none of this is kept here.
"""

import argparse
import asyncio
import logging
import tempfile
from pathlib import Path

from benchmarks.recall import percent, print_table, read
from bot import logs
from bot.agent.inventions import inventions
from bot.importing.docs import library
from tests.support.world import World


async def write_requests(pages: Path, work: Path) -> None:
    (work / "requests").mkdir()
    with tempfile.TemporaryDirectory() as folder:
        async with World.open(Path(folder)) as world:
            await world.start(casekeep_embedding_model=str(work / "none"))  # keywords are enough
            await library.add(world.memory, library.read_docs(pages, None), staff_only=False)
            for question in read(work / "questions.jsonl"):
                await world.wait(minutes=2)  # which keeps it under the limit on answers
                await world.say(world.dana, world.acme, question["text"])
                await world.memory.erase("acme", requested_by="benchmark")
                (work / "requests" / question["id"]).write_text(world.prompts[-1].text)


def score(work: Path) -> None:
    rows = [row for path in sorted(work.glob("answers*.jsonl")) for row in read(path)]
    held: dict[str, list[bool]] = {"answer": [], "altered": []}
    for row in rows:
        evidence = (work / "requests" / row["id"]).read_text()
        for kind, results in held.items():
            found = inventions(row[kind], evidence)
            results.append(bool(found))
            if bool(found) == (kind == "answer"):
                print(f"{row['id']}, {kind}: {found or 'not held'}")
    print_table(
        f"{len(rows)} answers",
        ["Held, as written", "Held, altered"],
        [[percent(results) for results in held.values()]],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", type=Path)
    parser.add_argument("work", type=Path)
    options = parser.parse_args()
    logs.configure(logging.WARNING)
    if (options.work / "requests").exists():
        score(options.work)
    else:
        asyncio.run(write_requests(options.pages, options.work))
