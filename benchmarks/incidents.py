"""False incidents among unrelated tickets, and the share of real outages that is found.

    python -m benchmarks.incidents DATA [--choose]

DATA has the suites `repeat-issues` and `procedures`. Every set is cut in two. `--choose` tries
other bars on the first half, and without it the product's own bars are scored on the second.
"""

import argparse
import asyncio
import json
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import combinations
from pathlib import Path
from typing import Any

from benchmarks.recall import print_table
from bot.features.issues import grouping as rules
from bot.features.issues.grouping import FaultReport, Likeness, likeness_of
from memory import MemoryManager

IN_WINDOW = 30  # tickets in half an hour, each from another customer
OUTAGES = Path(__file__).parent / "data" / "outages" / "reports.jsonl"
START = datetime(2026, 1, 1, tzinfo=UTC)

Texts = Sequence[str]


@dataclass(frozen=True)
class Half:
    unrelated: Mapping[str, Sequence[Texts]]  # streams of tickets, by the name of their set
    same: Mapping[str, Sequence[Texts]]  # groups of reports about one thing, likewise
    repeats: Sequence[tuple[Texts, Texts]]  # two reports of one bug, and that product's others


def rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def grouped(pairs: Iterable[tuple[str, Any]]) -> list[list[Any]]:
    groups = defaultdict(list)
    for name, value in pairs:
        groups[name].append(value)
    return [groups[name] for name in sorted(groups)]


def load(data: Path, half: int) -> Half:
    tickets = sorted(rows(data / "repeat-issues/tickets.jsonl"), key=lambda t: t["created_at"])
    products = grouped((each["customer"], each) for each in tickets)[half::2]
    texts = [
        {t["id"]: "\n".join([t["subject"], *(m["text"] for m in t["messages"][:1])]) for t in each}
        for each in products
    ]
    by_product = {p[0]["customer"]: each for p, each in zip(products, texts, strict=True)}
    repeats = [
        ([query["text"], known[id]], [text for other, text in known.items() if other != id])
        for query in rows(data / "repeat-issues/queries.jsonl")[::4]
        if (known := by_product.get(query["customer"]))
        for id in query["relevant"]
    ]
    requests = rows(data / "procedures/queries.jsonl")
    intents = grouped((q["relevant"][0], q["text"]) for q in requests if q["relevant"])
    return Half(
        unrelated={
            "bug reports of one product": [list(each.values()) for each in texts],
            "their titles alone": [[t["subject"] for t in each] for each in products],
            "short requests": list(zip(*intents, strict=True))[half::2],
        },
        same={
            "outages": grouped((r["outage"], r["text"]) for r in rows(OUTAGES))[half::2],
            "short requests": [each[:5] for each in intents[half::2]],
        },
        repeats=repeats,
    )


async def compare(half: Half) -> Likeness:
    batches = [(each, each) for streams in half.unrelated.values() for each in streams]
    batches += [(everything, everything) for everything in map(flat, half.same.values())]
    batches += [(others, pair) for pair, others in half.repeats]
    scores: dict[tuple[str, str], float] = {}
    with tempfile.TemporaryDirectory() as folder:
        async with MemoryManager.open(folder) as memory:
            if not await memory.warm_up():
                raise SystemExit("The embedding model cannot be loaded.")
            for texts, others in batches:
                scores |= await likeness_of(memory, texts, others)
    return scores


def flat(groups: Iterable[Texts]) -> list[str]:
    return [text for group in groups for text in group]


def as_reports(texts: Texts) -> list[FaultReport]:
    return [FaultReport(str(n), str(n), text, START) for n, text in enumerate(texts)]


def incidents_in(stream: Texts, likeness: Likeness, bars: Mapping[int, float]) -> int:
    reports, taken, count = as_reports(stream), set[str](), 0
    for end in range(1, len(reports) + 1):
        window = [r for r in reports[max(end - IN_WINDOW, 0) : end] if r.ticket_key not in taken]
        if group := rules.first_group(window, likeness, bars):
            taken |= {each.ticket_key for each in group}
            count += 1
    return count


def joins(text: str, examples: Texts, likeness: Likeness, bar: float) -> bool:
    return rules.joined_by(text, {"outage": examples}, likeness, bar) is not None


def share(verdicts: Iterable[object]) -> str:
    counted = list(map(bool, verdicts))
    return f"{sum(counted)} of {len(counted)}"


def detection(half: Half, likeness: Likeness, bars: Mapping[int, float]) -> dict[str, str]:
    figures = {}
    for name, streams in half.unrelated.items():
        false = sum(incidents_in(stream, likeness, bars) for stream in streams)
        figures[f"false: {name}"] = f"{false} in {len(flat(streams))}"
    for name, groups in half.same.items():
        for size in (3, 5):
            figures[f"found from {size}: {name}"] = share(
                rules.first_group(as_reports(some), likeness, bars)
                for group in groups
                for some in combinations(group, size)
            )
    return figures


def joining(half: Half, likeness: Likeness, bar: float) -> dict[str, str]:
    figures = {}
    for name, groups in half.same.items():
        figures[f"joins: {name}"] = share(
            joins(text, [each for each in group if each != text], likeness, bar)
            for group in groups
            for text in group
        )
        figures[f"wrongly: {name}"] = share(
            joins(text, group, likeness, bar)
            for group in groups
            for text in flat(groups)
            if text not in group
        )
    figures["wrongly: bug reports"] = share(
        joins(text, pair, likeness, bar) for pair, others in half.repeats for text in others
    )
    return figures


def show(title: str, results: Mapping[str, Mapping[str, str]]) -> None:
    names = list(next(iter(results.values())))
    print_table(title, ["Bars", *names], ([bar, *row.values()] for bar, row in results.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--choose", action="store_true")
    options = parser.parse_args()
    half = load(options.data, 0 if options.choose else 1)
    likeness = asyncio.run(compare(half))
    all_bars, join_bars = [rules.BARS], [rules.JOIN_BAR]
    if options.choose:
        tried = [number / 100 for number in range(48, 77, 4)]
        all_bars += [{size: bar} for size in rules.BARS for bar in tried]
        join_bars += tried
    show("Detection", {str(bars): detection(half, likeness, bars) for bars in all_bars})
    show("Joining", {str(bar): joining(half, likeness, bar) for bar in join_bars})


if __name__ == "__main__":
    main()
