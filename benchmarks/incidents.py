"""False cards among unrelated tickets, and the share of outages that is found.

    python -m benchmarks.incidents DATA [--choose] [--dump FOLDER] [--replies FILE]

DATA has the suites `repeat-issues` and `procedures`. Every set is cut in two. `--choose` tries
other bars on the first half, and without it the product's own bars are scored on the second.

`--dump` writes the requests that the bot would send to the model, without labels. `--replies`
scores what a model made of them: a line such as {"id": "...", "outages": [[1, 2, 4]]} for each.
"""

import argparse
import asyncio
import hashlib
import json
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product
from pathlib import Path
from random import Random
from typing import Any
from unittest.mock import patch

import anthropic
import numpy as np

from benchmarks.recall import print_table
from bot.features.issues import grouping as rules
from bot.features.issues.grouping import FaultReport, Likeness
from memory import MemoryManager
from memory.recall import everyone
from memory.search.embedding import cache_folder
from prompts.outages import OutageReading, outage_input, outage_instructions

BUSY, QUIET = 30, 4  # tickets in half an hour, each from another customer
SHUFFLES = 20  # streams that are drawn from the outages
REQUESTS_IN_FILE = 60
OUTAGES = Path(__file__).parent / "data" / "outages" / "reports.jsonl"

Texts = Sequence[str]


@dataclass(frozen=True)
class Half:
    public: Mapping[str, Sequence[Texts]]  # streams of unrelated tickets, by the name of their set
    outages: Sequence[Texts]  # five reports of each

    @property
    def texts(self) -> list[str]:
        return sorted({*flat(self.outages), *flat(flat(self.public.values()))})

    def faults(self, each: int) -> list[Texts]:
        """Streams in which every ticket reports a fault, and too few report any one of them."""
        random = Random(each)
        streams = [flat(random.sample(o, each) for o in self.outages) for _ in range(SHUFFLES)]
        return [random.sample(stream, len(stream)) for stream in streams]

    def windows(self, size: int, reports: int) -> list[tuple[Texts, Texts]]:
        """Some reports of one outage, with the tickets before them. A third report other faults."""
        random, found = Random(size), []
        for outage in self.outages:
            for some in combinations(outage, reports):
                faults = [random.choice(each) for each in self.outages if each is not outage]
                others = random.sample(faults, (size - reports) // 3)
                stream = random.choice(random.choice([*self.public.values()]))
                others += random.sample(stream, size - reports - len(others))
                found.append((some, others))
        return found


@dataclass
class Model:
    """Stands in for the model with recorded replies, and keeps the requests that it gets."""

    replies: Mapping[str, OutageReading]
    requests: dict[str, dict[str, Any]] = field(default_factory=dict)

    def groups(self, reports: Sequence[FaultReport]) -> list[list[FaultReport]]:
        if not reports:
            return []
        request = {
            "instructions": outage_instructions(),
            "input": outage_input([each.text for each in reports]),
            "schema": anthropic.transform_schema(OutageReading),
        }
        id = digest(request)
        self.requests[id] = {"id": id, **request}
        groups = self.replies[id].groups(reports) if id in self.replies else []
        return [each for each in groups if rules.has_enough_customers(each)]

    def dump(self, folder: Path) -> None:
        """In the order of their digests, which says nothing of where each came from."""
        folder.mkdir(parents=True, exist_ok=True)
        lines = [json.dumps(self.requests[id]) + "\n" for id in sorted(self.requests)]
        for number, start in enumerate(range(0, len(lines), REQUESTS_IN_FILE), 1):
            text = "".join(lines[start : start + REQUESTS_IN_FILE])
            (folder / f"requests-{number}.jsonl").write_text(text, encoding="utf-8")


def rows(path: Path) -> list[dict[str, Any]]:
    lines = path.read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines if line.strip()]


def grouped(pairs: Iterable[tuple[str, Any]]) -> list[list[Any]]:
    groups = defaultdict(list)
    for name, value in pairs:
        groups[name].append(value)
    return [groups[name] for name in sorted(groups)]


def flat(groups: Iterable[Iterable[Any]]) -> list[Any]:
    return [each for group in groups for each in group]


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def load(data: Path, half: int) -> Half:
    tickets = sorted(rows(data / "repeat-issues/tickets.jsonl"), key=lambda t: t["created_at"])
    products = grouped((each["customer"], each) for each in tickets)[half::2]
    texts = [
        ["\n".join([t["subject"], *(m["text"] for m in t["messages"][:1])]) for t in each]
        for each in products
    ]
    requests = rows(data / "procedures/queries.jsonl")
    intents = grouped((q["relevant"][0], q["text"]) for q in requests if q["relevant"])
    return Half(
        public={
            "bug reports of one product": texts,
            "their titles alone": [[t["subject"] for t in each] for each in products],
            "short requests": list(zip(*intents, strict=True))[half::2],
        },
        outages=grouped((r["outage"], r["text"]) for r in rows(OUTAGES))[half::2],
    )


async def compare(texts: Texts) -> Likeness:
    """Embedding takes most of a run, so scores are kept until the texts or the formula change."""
    columns = [*texts, *rules.SYMPTOMS]
    recipe = digest([columns, Path(everyone.__file__).read_text(encoding="utf-8")])
    path = cache_folder().with_name("benchmarks") / f"likeness-{recipe}.npy"
    if not path.exists():
        with tempfile.TemporaryDirectory() as folder:
            async with MemoryManager.open(folder) as memory:
                if not await memory.warm_up():
                    raise SystemExit("The embedding model cannot be loaded.")
                path.parent.mkdir(parents=True, exist_ok=True)
                np.save(path, await memory.likeness(texts, columns))
    return Likeness(texts, np.load(path))


def as_reports(texts: Texts) -> list[FaultReport]:
    return [FaultReport(str(n), str(n), text) for n, text in enumerate(texts)]


def cards(
    window: Sequence[FaultReport], new: int, likeness: Likeness, model: Model
) -> tuple[list[Sequence[FaultReport]], list[list[FaultReport]]]:
    """The groups that likeness finds as the last few reports arrive, and those the model adds."""
    trios = rules.trios(window, window[-new:], likeness)
    sure: list[Sequence[FaultReport]] = [t.reports for t in trios if t.strength >= rules.SURE]
    return sure, model.groups(rules.in_doubt(trios, {*window} - {*flat(sure)}))


def false_cards(stream: Texts, size: int, likeness: Likeness, model: Model) -> int:
    """A report that the model has named stays in the window, so no request depends on a reply."""
    reports, taken, named, count = as_reports(stream), set[FaultReport](), set[FaultReport](), 0
    for end in range(1, len(reports) + 1):
        window = [each for each in reports[max(end - size, 0) : end] if each not in taken]
        sure, added = cards(window, 1, likeness, model)
        taken.update(*sure)
        count += len(sure)
        for group in added:
            count += rules.has_enough_customers({*group} - named)
            named.update(group)
    return count


def is_found(some: Texts, others: Texts, likeness: Likeness, model: Model) -> bool:
    """Whether one card holds three of the outage's reports. All after two arrive at once."""
    sure, added = cards(as_reports([*others, *some]), len(some) - 2, likeness, model)
    return any(sum(each.text in some for each in group) >= 3 for group in [*sure, *added])


def share(verdicts: Iterable[object]) -> str:
    counted = list(map(bool, verdicts))
    return f"{sum(counted)} of {len(counted)}"


def detection(half: Half, likeness: Likeness, model: Model) -> dict[str, str]:
    figures = {}
    for reports, size in ((3, 3), (3, BUSY), (5, BUSY)):
        figures[f"found from {reports} reports in {size} tickets"] = share(
            is_found(*window, likeness, model) for window in half.windows(size, reports)
        )
    unrelated = {**half.public, "different faults": half.faults(1), "in pairs": half.faults(2)}
    for name, streams in unrelated.items():
        for size in (BUSY, QUIET):
            false = sum(false_cards(stream, size, likeness, model) for stream in streams)
            figures[f"false, {size} at a time: {name}"] = f"{false} in {len(flat(streams))}"
    return figures


def joining(half: Half, likeness: Likeness) -> dict[str, str]:
    figures = {}
    for size in (1, 3):
        verdicts = defaultdict(list)
        for outage, known in product(half.outages, repeat=2):
            for some in combinations(outage, size):
                examples = {"outage": [each for each in known if each not in some]}
                verdicts[known is outage].append(rules.joined_by(some, examples, likeness))
        figures[f"{size} later: join their outage"] = share(verdicts[True])
        figures[f"{size} later: join another"] = share(verdicts[False])
    return figures


def show(title: str, columns: Mapping[str, Mapping[str, str]]) -> None:
    names = next(iter(columns.values()))
    lines = ([name, *(each[name] for each in columns.values())] for name in names)
    print_table(title, ["", *columns], lines)


def choose(half: Half, likeness: Likeness) -> None:
    found, joined = {}, {}
    for bar in range(30, 61, 5):
        with patch.multiple(rules, SURE=bar / 100, JOIN_BAR=bar / 100, GROUP_JOIN_BAR=bar / 100):
            found[f"0.{bar}"] = detection(half, likeness, Model({}))
            joined[f"0.{bar}"] = joining(half, likeness)
    show("Detection, by its bar", found)
    show("Joining, by its bar", joined)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--choose", action="store_true")
    parser.add_argument("--dump", type=Path, metavar="FOLDER")
    parser.add_argument("--replies", type=Path, metavar="FILE")
    options = parser.parse_args()
    half = load(options.data, 0 if options.choose else 1)
    likeness = asyncio.run(compare(half.texts))
    if options.choose:
        choose(half, likeness)
        return
    silent = Model({})
    columns = {"Likeness alone": detection(half, likeness, silent)}
    print(f"{len(silent.requests)} different requests would go to the model.")
    if options.dump:
        silent.dump(options.dump)
    if options.replies:
        replies = {row["id"]: OutageReading.model_validate(row) for row in rows(options.replies)}
        if missing := silent.requests.keys() - replies.keys():
            raise SystemExit(f"{len(missing)} requests have no reply. Use --dump to get them.")
        columns["With the model"] = detection(half, likeness, Model(replies))
    show("Detection", columns)
    show("Joining", {"Likeness alone": joining(half, likeness)})


if __name__ == "__main__":
    main()
