"""Counts the calls to Claude in one scripted week, and their cost.

python -m benchmarks.speed.week
"""

import asyncio
import logging
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.recall import print_table
from benchmarks.speed import week_script
from benchmarks.speed.week_player import play
from bot import logs
from bot.agent.prices import cost
from tests.support.claude_cache import PromptCache
from tests.support.claude_requests import Request

_KINDS = {
    "Turn": "turns",
    "PromiseReading": "promises",
    "ProposedSummary": "summaries",
    "ProposedPage": "consolidation",
}


def dollars(calls: list[dict], *, expires: bool) -> Counter[str]:
    """By kind of call, through a simulated cache and at list prices."""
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
    logs.configure(logging.WARNING)
    with tempfile.TemporaryDirectory(prefix="casekeep-week-") as folder:
        played = asyncio.run(play(Path(folder)))
    _, lines = week_script.week()
    rows = ([name, f"{round(value, 3):g}"] for name, value in figures(played, lines).items())
    print_table("One week", ["Measure", "Result"], rows)


if __name__ == "__main__":
    main()
