"""Measures speed, cost and erasure beside mem0 and Chroma, and prints a Markdown table.

python -m benchmarks.speed [PART ...] [--quick]
"""

import argparse
import asyncio
import logging
import os
import platform
import re
import sqlite3
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import structlog

from benchmarks.speed import (
    erasing,
    history,
    home_tab,
    large_stores,
    load,
    peers,
    prompting,
    recalling,
    searching,
)

PARTS = ("search", "recall", "everyone", "home", "large", "prompt", "erasure", "load")
_SUITE = Path(__file__).parents[1] / "data" / "multi-hop"
_VERDICTS = {None: "", True: "met", False: "**missed**"}
_OURS = ("casekeep", "lancedb", "numpy", "onnxruntime", "sqlalchemy", "anthropic", "slack-bolt")


async def measure(options: argparse.Namespace) -> None:
    """Prints each part as it ends. Targets are for the full sizes, so a smaller run has none."""
    vectors, scale = await history.QuickVectors.load(), 1 if options.quick else 10
    seconds = options.seconds or 30 * scale
    parts = {
        "search": lambda folder: searching.measure(folder, vectors, 20 * scale),
        "recall": lambda folder: recalling.measure(folder, vectors, scale, 500 * scale),
        "everyone": lambda folder: large_stores.everyone(folder, vectors, 20 * scale),
        "home": lambda folder: home_tab.measure(folder, vectors, 20 * scale),
        "large": lambda folder: large_stores.large_customer(
            folder, vectors, 5000 * scale, options.suite
        ),
        "prompt": lambda folder: prompting.measure(folder, vectors),
        "erasure": lambda folder: erasing.measure(folder, vectors),
        "load": lambda folder: load.measure(folder, seconds, options.rate),
    }
    is_full = not options.quick and seconds >= 300
    print("| Measure | Result | Target | |\n|---|---|---|---|")
    for name in options.parts or PARTS:
        with tempfile.TemporaryDirectory(prefix="casekeep-speed-") as folder:
            for row in await parts[name](Path(folder)):
                goal = f"{row.target} | {_VERDICTS[row.met]}" if is_full else " | "
                print(f"| {row.measure} | {row.result} | {goal} |", flush=True)


def setting() -> str:
    described = Path("/proc/cpuinfo")
    named = described.exists() and re.search(r"model name\s*: (.+)", described.read_text())
    gibibytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    versions = {"Python": platform.python_version(), "SQLite": sqlite3.sqlite_version}
    versions |= {name: version(name) for name in _OURS} | peers.versions()
    return (
        f"Hardware: {os.cpu_count()} cores of {named[1] if named else platform.processor()}, "
        f"{gibibytes:.0f} GiB, {platform.system()} {platform.machine()}.\n"
        f"Versions: {', '.join(f'{name} {number}' for name, number in versions.items())}."
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--quick", action="store_true", help="a tenth of each size")
    parser.add_argument("--seconds", type=int, help="of load; by default 300")
    parser.add_argument(
        "--rate", type=float, nargs="+", default=[10, 25], help="people's messages a second"
    )
    parser.add_argument(
        "--suite", type=Path, default=_SUITE, help="the labelled tickets that `large` looks for"
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}. Choose from {', '.join(PARTS)}.")
    is_sane = options.seconds is None or 5 <= options.seconds <= 3600
    if not (is_sane and all(0 < rate <= 200 for rate in options.rate)):
        parser.error("--rate goes up to 200, and --seconds from 5 to 3600.")
    if {"everyone", "large", "load"} & set(options.parts or PARTS) and sys.platform != "linux":
        parser.error("everyone, large and load read memory use on Linux only. Name the others.")
    structlog.configure(
        wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING),
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
    asyncio.run(measure(options))
    print(f"\n{setting()}")


if __name__ == "__main__":
    main()
