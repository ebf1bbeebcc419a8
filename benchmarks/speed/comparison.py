"""Measures this checkout beside release 0.2.0, and prints a Markdown table. Linux only.

python -m benchmarks.speed.comparison [ROW ...]
"""

import argparse
import asyncio
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from random import Random
from statistics import median

from benchmarks.speed import bot_process, history, load
from benchmarks.speed.bot_process import BotProcess
from benchmarks.speed.checkout import ROOT, Checkout

RELEASE = "df35822"
ROWS = ("cost", "sql", "files", "rate", "recall", "memory", "start", "command")
_QUESTIONS_A_ROUND, _QUESTIONS_A_SECOND = 40, 5
_QUIET_SECONDS = 0.3

Figures = Mapping[str, float]
Table = Mapping[str, Sequence[str]]  # for each measure: the release, this checkout, their ratio


async def cost(checkouts: Sequence[Checkout], rounds: int) -> Table:
    """New questions, at a rate that both keep up with. The model takes its usual two seconds."""

    async def one_round(bot: BotProcess) -> Figures:
        before = await bot.sample()
        await bot.traffic.ask_and_wait(_QUESTIONS_A_ROUND, _QUESTIONS_A_SECOND)
        await asyncio.sleep(_QUIET_SECONDS)
        seconds = (await bot.sample()).processor_seconds - before.processor_seconds
        return {"Processor time for an answered message, ms": 1000 * seconds / _QUESTIONS_A_ROUND}

    async with AsyncExitStack() as stack:
        bots = [await stack.enter_async_context(_warm_bot(each)) for each in checkouts]
        return await medians([partial(one_round, bot) for bot in bots], rounds)


async def sql(checkouts: Sequence[Checkout], rounds: int) -> Table:
    """All that one question causes, with BEGIN, COMMIT and the worker's looks at the queue."""

    async def one_question(bot: BotProcess, trace: Path) -> Figures:
        bot.traffic.model_seconds = 0
        before = len(await _once_quiet(trace))
        await bot.traffic.ask_and_wait()
        statements = (await _once_quiet(trace))[before:]
        return {
            "SQL statements for it": len(statements),
            "Write transactions for it": sum(each.startswith("BEGIN") for each in statements),
        }

    async with AsyncExitStack() as stack:
        questions = []
        for checkout in checkouts:
            trace = checkout.scratch / "statements.sql"
            bot = await stack.enter_async_context(_warm_bot(checkout, ("trace", trace)))
            questions.append(partial(one_question, bot, trace))
        return await medians(questions, 3 * rounds, places=0)


async def files(checkout: Checkout) -> str:
    """The fewest of three questions, since a routine may run beside one."""
    listing, counts = checkout.scratch / "files.txt", []
    async with _warm_bot(checkout, ("files", listing)) as bot:
        bot.traffic.model_seconds = 0
        for _ in range(3):
            await asyncio.sleep(_QUIET_SECONDS)
            listing.unlink()
            await bot.traffic.ask_and_wait()
            counts.append(len(set(await _once_quiet(listing))))
    return str(min(counts))


async def rate(checkout: Checkout, rates: Sequence[float], seconds: float) -> str:
    """Tries each rate on a new bot, from the lowest, until one is too much."""
    tried = []
    for each in sorted(rates):
        run = await load.run(checkout, seconds, each)
        verdict = "yes" if run.kept_up else "no"
        tried.append(
            f"{each:g}: {verdict} ({run.cores:.2f} cores; {load.series(run.backlog)} jobs)"
        )
        if not run.kept_up:
            break
    return "; ".join(tried)


async def recall(checkout: Checkout) -> str:
    return (await checkout.run("recall", checkout.scratch / "recall")).splitlines()[-1]


async def memory(checkout: Checkout, minutes: float) -> str:
    run = await load.run(checkout, 60 * minutes, 10)
    return load.series(run.megabytes) + ("" if run.kept_up else " (it fell behind)")


async def start(checkouts: Sequence[Checkout], rounds: int) -> Table:
    """The first answer is timed too, since work that is put off past connecting shows there."""

    async def one_start(checkout: Checkout) -> Figures:
        async with BotProcess.connect(checkout) as bot:
            connected = time.monotonic() - bot.started_at
            bot.traffic.model_seconds = 0
            await bot.traffic.ask_and_wait()
            answered = time.monotonic() - bot.started_at
        return {"Start to connected, s": connected, "Start to the first answer, s": answered}

    return await medians([partial(one_start, each) for each in checkouts], rounds, places=2)


async def command(checkouts: Sequence[Checkout], rounds: int) -> Table:
    async def one_recall(checkout: Checkout, store: Mapping[str, str]) -> Figures:
        question, started = history.question(Random(0)), time.monotonic()
        await checkout.run("casekeep", "recall", "--customer", "acme", question, settings=store)
        return {"A whole `casekeep recall`, s": time.monotonic() - started}

    recalls = [
        partial(one_recall, each, await each.new_store(["acme"], bot_process.TICKETS))
        for each in checkouts
    ]
    return await medians(recalls, rounds, places=2)


@asynccontextmanager
async def _warm_bot(
    checkout: Checkout, launcher: Sequence[object] = ("casekeep",)
) -> AsyncIterator[BotProcess]:
    async with BotProcess.connect(checkout, launcher) as bot:
        await bot.ready()
        await bot.traffic.warm_up()
        yield bot


async def _once_quiet(trace: Path) -> list[str]:
    size = -1
    while size != (size := trace.stat().st_size):
        await asyncio.sleep(_QUIET_SECONDS)
    return trace.read_text().splitlines()


async def medians(
    calls: Sequence[Callable[[], Awaitable[Figures]]], rounds: int, places: int = 1
) -> Table:
    """The release's call and ours take turns, so that a busy moment falls on both alike."""
    found: defaultdict[str, tuple[list[float], ...]] = defaultdict(lambda: ([], []))
    for number in range(rounds):
        for side in (number % 2, 1 - number % 2):
            for measure, value in (await calls[side]()).items():
                found[measure][side].append(value)
    middle = {measure: [median(side) for side in sides] for measure, sides in found.items()}
    return {
        measure: (f"{old:.{places}f}", f"{new:.{places}f}", f"{new / old:.2f}x")
        for measure, (old, new) in middle.items()
    }


async def compare(checkouts: Sequence[Checkout], options: argparse.Namespace) -> None:
    async def each(measure: str, call: Callable[..., Awaitable[str]], *arguments: object) -> Table:
        return {measure: [*[await call(checkout, *arguments) for checkout in checkouts], ""]}

    rounds, seconds, minutes = options.rounds, options.seconds, options.minutes
    rows = {
        "cost": partial(cost, checkouts, rounds),
        "sql": partial(sql, checkouts, rounds),
        "files": partial(each, "Source files that one question runs", files),
        "rate": partial(
            each, f"Messages a second kept up with for {seconds} s", rate, options.rates, seconds
        ),
        "recall": partial(each, "Recall just after a write, against its floor", recall),
        "memory": partial(
            each, f"Peak MB in each fifth of {minutes:g} min at 10 a second", memory, minutes
        ),
        "start": partial(start, checkouts, rounds),
        "command": partial(command, checkouts, rounds),
    }
    print("| Measure | Release | This checkout | Ratio |\n|---|---|---|---|")
    for name in options.rows or ROWS:
        for measure, cells in (await rows[name]()).items():
            print(f"| {measure} | {' | '.join(cells)} |", flush=True)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed.comparison", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", help=f"any of {', '.join(ROWS)}; by default all")
    add("--release", type=Path, help=f"a checkout of {RELEASE}; by default git makes one")
    add("--rounds", type=int, default=3, help="for cost, sql, start and command")
    add("--rates", type=float, nargs="+", default=[10, 25], help="messages a second, for rate")
    add("--seconds", type=int, default=30, help="at each rate")
    add("--minutes", type=float, default=1, help="for memory")
    options = parser.parse_args(arguments)
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"there is no row {min(unknown)!r}. Choose from {', '.join(ROWS)}.")
    if min(options.rounds, options.seconds, options.minutes, *options.rates) <= 0:
        parser.error("every number must be above zero.")
    if options.release and not (options.release / "bot").is_dir():
        parser.error(f"{options.release} is not a checkout of Casekeep.")
    with tempfile.TemporaryDirectory(prefix="casekeep-comparison-") as folder:
        release = Checkout.copy(Path(folder, "release"), options.release or RELEASE)
        asyncio.run(compare([release, Checkout.copy(Path(folder, "today"), ROOT)], options))


if __name__ == "__main__":
    main()
