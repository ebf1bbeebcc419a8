"""Search of every customer, and a customer with years of history.

Both stores are generated, with `QuickVectors` in place of the model. Each is then measured in a
new process, so that building it leaves nothing in the caches or in the figure for memory.
"""

import asyncio
import json
import os
from collections.abc import Callable, Coroutine
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from random import Random

from benchmarks.speed import history
from benchmarks.speed.figures import Row, in_turn, ms, ratio, timed
from memory import MemoryManager
from memory.recall import candidates

_QUESTIONS = 40
_FIRST_RECALLS = 3
_SMALL = 1000


async def everyone(folder: Path, vectors: history.QuickVectors, customers: int) -> list[Row]:
    async with MemoryManager.open(folder) as memory:
        for number in range(customers):
            await vectors.fill(memory, f"customer-{number}", 100)
        await memory.catch_up_index()
    return await _in_new_process(_search_everyone, folder, customers)


async def large_customer(
    folder: Path, vectors: history.QuickVectors, count: int, suite: Path
) -> list[Row]:
    """The suite's tickets, really embedded, are the oldest of the large customer's."""
    async with MemoryManager.open(folder) as memory:
        labelled = _lines(suite / "tickets.jsonl")
        await vectors.fill(memory, "tiny", 5)
        await vectors.fill(memory, "small", _SMALL)
        await vectors.fill(memory, "large", count - len(labelled))
        old = [
            each | {"created_at": "2010-01-01", "resolved_at": "2010-01-02"} for each in labelled
        ]
        for message in (message for each in old for message in each["messages"]):
            message["ts"] = "2010-01-01"
        await memory.for_customer("large").restore(old)
        await memory.catch_up_index()
    exact = await _in_new_process(_hits_at_3, folder, suite, count)
    proposed = await _in_new_process(_hits_at_3, folder, suite, 0)
    runs = [
        [await _in_new_process(_first_recall, folder, name) for name in ("small", "large")]
        for _ in range(_FIRST_RECALLS)
    ]
    (small, small_warm, _), (large, warm, added) = (
        zip(*side, strict=True) for side in zip(*runs, strict=True)
    )
    times = ratio(large, small)
    return [
        Row(
            f"First recall at {count:,} tickets, against {_SMALL:,}",
            f"{ms(large)} against {ms(small)}: {times:.2f}x",
            "at most 2x",
            times <= 2,
        ),
        Row("Later recalls", f"p50 {ms(warm)} against {ms(small_warm)}"),
        Row("Memory that the first adds", f"{max(added):.0f} MB", "under 100 MB", max(added) < 100),
        Row(
            f"hit@3 on {suite.name}, candidates against all in memory",
            f"{proposed:.1f} against {exact:.1f}",
            "within a point",
            proposed >= exact - 1,
        ),
    ]


async def _search_everyone(folder: Path, customers: int) -> list[Row]:
    random = Random(0)
    async with MemoryManager.open(folder) as memory:
        recall = memory.for_customer("customer-0").recall
        await recall(history.question(random))
        corpus, before = await history.ticket_corpus(memory, "customer-0"), _megabytes()
        first = await timed(memory.search(history.question(random)))
        calls = history.with_new_questions({"recall": recall, "search": memory.search}, random)
        seconds = await in_turn(calls, range(_QUESTIONS))
        added = _megabytes() - before
        assert await history.ticket_corpus(memory, "customer-0") is corpus, "a shelf was evicted"
    search, times = seconds["search"], ratio(seconds["search"], seconds["recall"])
    return [
        Row(
            f"Search of {customers} customers and {100 * customers:,} tickets, against one recall",
            f"p50 {ms(search)} against {ms(seconds['recall'])}: {times:.1f}x",
            "at most 30x",
            times <= 30,
        ),
        Row("Memory that it adds", f"{added:.0f} MB", "under 200 MB", added < 200),
        Row("The first such search in a process", ms([first])),
    ]


async def _first_recall(folder: Path, customer: str) -> tuple[float, float, float]:
    """Its seconds, the median of later recalls, and the megabytes that it added.

    A tiny customer is recalled before it, so that loading the model and LanceDB is not counted.
    """
    random = Random(0)
    async with MemoryManager.open(folder) as memory:
        await memory.for_customer("tiny").recall(history.question(random))
        recall, before = memory.for_customer(customer).recall, _megabytes()
        first = await timed(recall(history.question(random)))
        added = _megabytes() - before
        later = sorted([await timed(recall(history.question(random))) for _ in range(11)])
    return first, later[5], added


async def _hits_at_3(folder: Path, suite: Path, most_cached: int) -> float:
    candidates.MOST_CACHED = most_cached
    queries = [each for each in _lines(suite / "queries.jsonl") if each["relevant"]]
    hits = 0
    async with MemoryManager.open(folder) as memory:
        for each in queries:
            found = await memory.for_customer("large").recall(each["text"])
            hits += any(hit.id in each["relevant"] for hit in found.tickets)
    return 100 * hits / len(queries)


async def _in_new_process(work: Callable[..., Coroutine], *arguments: object):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return await asyncio.wrap_future(pool.submit(_run, work, *arguments))


def _run(work: Callable[..., Coroutine], *arguments: object):
    return asyncio.run(work(*arguments))


def _lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def _megabytes() -> float:
    """This process's resident memory, on Linux."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
