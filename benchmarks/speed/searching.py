"""One customer's search in a full store, beside the peers, with the same vectors."""

import asyncio
from collections import defaultdict
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from random import Random

from benchmarks.speed import history, peers
from benchmarks.speed.figures import Row, ms, ratio, timed
from benchmarks.speed.peers import PEERS, Peer
from memory import CUSTOMER_VIEW, MemoryManager, utc_now
from memory.recall import candidates
from memory.recall.visible import VisibleMemory, load_visible
from memory.scope import Scope
from memory.search.embedding import Vectors
from memory.search.query import Query

TICKETS = 19  # about 150 chunks
_TOP = 10
_SEARCHED, _ROUNDS = 20, 4
_TARGETS = {"Mem0": 20, "ChromaFiltered": 3}


async def measure(folder: Path, vectors: history.QuickVectors, customers: int) -> list[Row]:
    names, chunks = [f"customer-{number}" for number in range(customers)], folder / "chunks"
    async with MemoryManager.open(folder / "ours") as memory:
        for name in names:
            await vectors.fill(memory, name, TICKETS)
        stored = await peers.export(memory, names, chunks)

    random = Random(0)
    searched = random.sample(names, min(_SEARCHED, customers))
    first, later = defaultdict(list), defaultdict(list)
    async with AsyncExitStack() as stack:
        others = {k: await stack.enter_async_context(Peer.open(k, folder, chunks)) for k in PEERS}
        await asyncio.gather(*(peer.call("preload") for peer in others.values()))
        memory = await stack.enter_async_context(MemoryManager.open(folder / "ours"))
        await memory.warm_up()
        for seconds in (first, *[later] * _ROUNDS):
            asked = [(name, history.question(random)) for name in searched]
            embedded = await vectors.model.embed([text for _, text in asked])
            for (name, text), vector in zip(asked, embedded, strict=True):
                visible = await load_visible(Scope(memory._services, name, CUSTOMER_VIEW))
                seconds["ours"].append(await timed(_search(visible, text, vector)))
            for kind, peer in others.items():
                for (name, text), vector in zip(asked, embedded, strict=True):
                    took, found = await peer.call("search", name, text, vector.tolist())
                    assert found, f"{PEERS[kind]} found nothing"
                    seconds[kind].append(took)

    ours = later["ours"]
    rows = [Row(f"Search, {stored:,} chunks: Casekeep", f"p50 {ms(ours)}, p95 {ms(ours, 95)}")]
    for kind, name in PEERS.items():
        times, target = ratio(later[kind], ours), _TARGETS.get(kind)
        verdict = f"{times:.1f}x faster" if times >= 1 else f"{1 / times:.1f}x slower"
        result = f"p50 {ms(later[kind])}, p95 {ms(later[kind], 95)}: we are {verdict}"
        goal = (f"{target}x faster", times >= target) if target else ()
        rows.append(Row(f"Search: {name}", result, *goal))
    cold = (f"{name}: {ms(first[kind])}" for kind, name in ({"ours": "Casekeep"} | PEERS).items())
    return [*rows, Row("A customer's first search, p50", "; ".join(cold))]


async def _search(visible: VisibleMemory, text: str, vector: Vectors) -> None:
    """Reads the question, asks SQL which tickets may be shown and are current, and ranks them."""
    query = replace(Query.parse(text, utc_now()), vectors=vector[None])
    found = await candidates.of_customer(visible, query, _TOP)
    assert found.ranked(query, visible.view, _TOP), "we found nothing"
