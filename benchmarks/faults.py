"""Counts what is lost, doubled, crossed or out of order while things break. Linux only.

    python -m benchmarks.faults [--requests 1000] [--customers 50] [--kills 24] [--seed 1]
    python -m benchmarks.faults --replicas      # PostgreSQL's programs must be on PATH

The seed fixes the script of requests and faults. Where in its work a kill finds the bot varies.
The run fails unless all four counts are zero. Nothing leaves 127.0.0.1.
"""

import argparse
import asyncio
import json
import os
import resource
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.fault_rig import Rig
from benchmarks.fault_tally import is_clean
from tests.support.claude import spend_cap
from tests.support.damage import another_model, damage_index
from tests.support.postgres import Postgres

DURING_AN_OUTAGE = 3  # requests


async def one_bot(rig: Rig, requests: int, customers: int, kills: int) -> dict[str, object]:
    await rig.add_accounts(customers)
    await rig.spawn()
    await rig.connected(1)
    rare = [_full_disk, _events_vanish, _spend_cap] * max(1, requests // 300) + [_archive]
    script = [_kill] * kills + rare
    script += [_ask] * (requests - DURING_AN_OUTAGE * len(script))
    rig.random.shuffle(script)
    for step in script:
        await step(rig)
    return await rig.finish()


async def replicas(rig: Rig, requests: int, customers: int, server: Postgres) -> dict[str, object]:
    killed, paused, _ = [await rig.spawn() for _ in range(3)]  # all three migrate at once
    await rig.connected(3)
    await rig.add_accounts(customers)

    async def pause() -> None:
        os.kill(paused.pid, signal.SIGSTOP)
        await asyncio.sleep(rig.lease * 3)
        os.kill(paused.pid, signal.SIGCONT)

    troubles = {
        requests * 2 // 5: ("pause", pause),
        requests * 3 // 5: ("database restart", lambda: asyncio.to_thread(server.restart)),
        requests * 4 // 5: ("kill", lambda: rig.kill(killed)),
    }
    async with asyncio.TaskGroup() as group:
        for number in range(requests):
            await _ask(rig)
            if number in troubles:
                name, trouble = troubles[number]
                rig.faults[name] += 1
                group.create_task(trouble())
    return await rig.finish() | {"answers_by_replica": rig.logged("answered")}


async def _ask(rig: Rig, times: int = 1) -> None:
    for _ in range(times):
        if rig.random.random() < 0.1:
            method = rig.random.choice(["chat.postMessage"] * 3 + ["conversations.replies"])
            kind = rig.random.choice(["rate_limit", "unavailable", "lose_response"])
            getattr(rig.slack.faults, kind)(method)
            rig.faults[f"slack {kind}"] += 1
        await rig.ask()
        await rig.breathe()


async def _kill(rig: Rig) -> None:
    await rig.kill(rig.processes[-1])
    await rig.connected(0)
    rig.faults["kill"] += 1
    for _ in range(DURING_AN_OUTAGE):
        await rig.ask()
    settings = {}
    match rig.faults["kill"] % 8:
        case 2:
            rig.faults["damaged index"] += damage_index(rig.folder / "data") > 0
        case 4:
            rig.faults["changed embedding model"] += 1
            model = another_model(rig.folder / f"model-{len(rig.processes)}")
            settings = {"casekeep_embedding_model": model}
        case 6:
            rig.faults["missing embedding model"] += 1
            settings = {"casekeep_embedding_model": str(rig.folder / "nowhere")}
    await rig.spawn(**settings)
    await rig.connected(1)


async def _full_disk(rig: Rig) -> None:
    """The kernel refuses the bot's every write to a file, its log included."""
    rig.faults["full disk"] += 1
    bot = rig.processes[-1].pid
    limits = resource.prlimit(bot, resource.RLIMIT_FSIZE)
    resource.prlimit(bot, resource.RLIMIT_FSIZE, (0, limits[1]))
    for _ in range(DURING_AN_OUTAGE):
        await rig.ask()
    resource.prlimit(bot, resource.RLIMIT_FSIZE, limits)


async def _events_vanish(rig: Rig) -> None:
    rig.faults["events dropped, then a reconnect"] += 1
    rig.slack.events.drop()
    await _ask(rig, DURING_AN_OUTAGE)
    await rig.slack.events.resume()
    await rig.slack.link.refresh()
    await rig.connected(1)


async def _spend_cap(rig: Rig) -> None:
    rig.faults["claude spend cap"] += 1
    rig.claude.answers.add(*[spend_cap()] * 12)
    await _ask(rig, DURING_AN_OUTAGE)


async def _archive(rig: Rig) -> None:
    await _ask(rig, DURING_AN_OUTAGE - 1)
    rig.faults["archived channel"] += 1
    await rig.slack.archive((await rig.ask()).account.channel)


async def main(options: argparse.Namespace, folder: Path) -> dict[str, object]:
    sizes = options.requests, options.customers
    if not options.replicas:
        async with Rig.open(folder, None, options.seed, options.lease) as rig:
            return await one_bot(rig, *sizes, options.kills)
    if (initdb := shutil.which("initdb")) is None:
        sys.exit("initdb is not on PATH. Install PostgreSQL and pgvector.")
    server = Postgres(Path(initdb).resolve().parent)
    try:
        server.start()
        async with Rig.open(folder, server.new_database(), options.seed, options.lease) as rig:
            return await replicas(rig, *sizes, server)
    finally:
        server.remove()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--replicas", action="store_true")
    for name, default in {"requests": 1000, "customers": 50, "kills": 24, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--lease", type=float, default=5, help="seconds; the bot's own is 30")
    options, started = parser.parse_args(), time.monotonic()
    folder = Path(tempfile.mkdtemp(prefix="casekeep-faults-"))
    report = asyncio.run(main(options, folder))
    print(json.dumps(report | {"seconds": round(time.monotonic() - started)}, indent=2))
    if not is_clean(report):
        sys.exit(f"The store and the logs are kept in {folder}")
    shutil.rmtree(folder)
