"""Counts the calls to Claude in one scripted week, and their cost, beside release 0.2.0.

python -m benchmarks.speed.week
"""

import argparse
import asyncio
import json
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.speed import week_script
from benchmarks.speed.checkout import ROOT, Checkout
from benchmarks.speed.comparison import RELEASE
from bot.agent.prices import cost
from tests.support.claude_cache import PromptCache
from tests.support.claude_requests import Request

_KINDS = {
    "Turn": "turns",
    "PromiseReading": "promises",
    "ProposedSummary": "summaries",
    "ProposedPage": "consolidation",
}


async def play(folder: Path, source: Path | str) -> dict:
    checkout = Checkout.copy(folder, source)
    for name in ("week_script.py", "week_player.py"):
        shutil.copy(Path(__file__).with_name(name), folder / "code/benchmarks/speed")
    await checkout.run("week", folder)
    return json.loads((folder / "week.json").read_text())


async def play_both(release: Path | str) -> tuple[dict, dict]:
    with tempfile.TemporaryDirectory(prefix="casekeep-week-") as name:
        return await asyncio.gather(play(Path(name, "old"), release), play(Path(name, "new"), ROOT))


def dollars(calls: list[dict], *, expires: bool) -> Counter[str]:
    """By kind of call. Both versions' requests go through the same cache, at the same prices."""
    cache, spent = PromptCache(), Counter[str]()
    for call in calls:
        request = Request(call["body"])
        used = cache.usage(request, call["at"] if expires else 0)
        cached = used["cache_read_input_tokens"], used["cache_creation_input_tokens"]
        tokens = used["input_tokens"], call["output_tokens"], *cached, request.cached_for_an_hour
        spent[call["kind"]] += cost(request.model, *tokens)
    return spent


def figures(played: dict, lines: list[week_script.Line]) -> dict[str, float]:
    calls = Counter(each["kind"] for each in played["calls"])
    spent = dollars(played["calls"], expires=True)
    kept = {line.keeps for line in lines}
    made = [line.promise for line in lines if line.promise]
    return {
        "Calls": calls.total(),
        **{f"Calls for {name}": calls[kind] for kind, name in _KINDS.items()},
        "Dollars": spent.total(),
        **{f"Dollars for {name}": float(spent[kind]) for kind, name in _KINDS.items()},
        "Dollars if the cache never expired": dollars(played["calls"], expires=False).total(),
        f"Of {len(made)} promises, stored once and rightly open or done": sum(
            [bool(is_done) for text, is_done in played["promises"] if text == each]
            == [each in kept]
            for each in made
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed.week", description=__doc__)
    parser.add_argument("--release", type=Path, help=f"a checkout of {RELEASE}; by default git's")
    _, lines = week_script.week()
    played = asyncio.run(play_both(parser.parse_args().release or RELEASE))
    old, new = (figures(each, lines) for each in played)
    print("| Measure | Release | This checkout | Ratio |\n|---|---|---|---|")
    for measure, before in old.items():
        now, places = new[measure], 3 if isinstance(before, float) else 0
        ratio = f"{now / before:.2f}x" if before else ""
        print(f"| {measure} | {before:.{places}f} | {now:.{places}f} | {ratio} |")


if __name__ == "__main__":
    main()
