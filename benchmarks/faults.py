"""Counts what is lost, doubled, crossed or out of order while things break. Linux only.

    python -m benchmarks.faults [--requests 1000] [--customers 50] [--kills 8] [--seed 1]
    python -m benchmarks.faults --replicas      # PostgreSQL's programs must be on PATH

The seed fixes the script of requests and faults. Where in its work a kill finds the bot varies.
The run fails unless these are zero, and no deleted file is kept. Nothing leaves 127.0.0.1. To end
a long run early, send it SIGUSR1: it skips to each remaining fault, and then judges the requests.
"""

import argparse
import asyncio
import gc
import json
import logging
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.fault_rig import PATIENCE, Rig
from benchmarks.fault_tally import is_clean
from bot import logs
from tests.support.claude_replies import spend_cap
from tests.support.damage import another_model, damage_index
from tests.support.postgres import Postgres

DURING_A_FAULT = 3  # requests
SLACK_METHODS = (
    *("apps.connections.open", "assistant.threads.setStatus", "auth.test", "socket", "users.info"),
    *("chat.delete", "chat.postMessage", "chat.update", "usergroups.users.list"),
    *("conversations.history", "conversations.info", "conversations.replies"),
    *("conversations.members", "files.info", "users.conversations", "users.list"),
)


async def one_bot(
    rig: Rig, requests: int, customers: int, kills: int, outage: float
) -> dict[str, object]:
    await rig.add_accounts(customers)
    await rig.spawn()
    await rig.connected(1)
    await rig.back_up()
    rare = [_full_disk, _events_vanish, _spend_cap] * (1 if requests < 1000 else 2) + [_archive]
    script = [_kill] * kills + rare
    script += [_ask] * (requests - DURING_A_FAULT * len(script) - _during_outages(outage))
    rig.random.shuffle(script)
    script.insert(len(script) // 2, _outsiders_come)
    script.insert(len(script) // 10, lambda rig: _outages(rig, outage))
    for step in script:
        await step(rig)
    return await rig.finish()


async def replicas(
    rig: Rig, requests: int, customers: int, server: Postgres, outage: float
) -> dict[str, object]:
    killed, paused, _ = [await rig.spawn() for _ in range(3)]  # all three migrate at once
    await rig.connected(3)
    await rig.add_accounts(customers)

    async def ask_until(share: float) -> None:
        await _ask(rig, round(requests * share) - rig.customers.asked)

    async def pause() -> None:
        os.kill(paused.pid, signal.SIGSTOP)
        await asyncio.sleep(rig.lease * 3)
        os.kill(paused.pid, signal.SIGCONT)

    await ask_until(0.1)
    await _outages(rig, outage)
    await ask_until(0.3)
    await _outsiders_come(rig)
    await _full_database_disk(rig, server)
    troubles = [
        (0.5, "pause", pause),
        (0.65, "database restart", lambda: asyncio.to_thread(server.restart)),
        (0.8, "kill", lambda: rig.kill(killed)),
    ]
    async with asyncio.TaskGroup() as group:
        for share, name, trouble in troubles:
            await ask_until(share)
            rig.note(name)
            group.create_task(trouble())
        await ask_until(1)
    return await rig.finish() | {"answers_by_replica": rig.logged("answered")}


async def _ask(rig: Rig, times: int = 1) -> None:
    for _ in range(times):
        if rig.is_cut_short:
            return
        if rig.random.random() < 0.1:
            method = rig.random.choice(["chat.postMessage"] * 3 + ["conversations.replies"])
            kind = rig.random.choice(["rate_limit", "unavailable", "lose_response"])
            getattr(rig.slack.faults, kind)(method)
            rig.faults[f"slack {kind}"] += 1
        await rig.ask()
        await rig.customers.wait_for_the_bot()


def _during_outages(seconds: float) -> int:
    """A request every two seconds, and at least one in each of the three stages."""
    return 3 * max(1, round(seconds / 4))


async def _outages(rig: Rig, seconds: float) -> None:
    """Claude is down for this long. Halfway through, Slack's API goes down for as long."""
    bots, requests = rig.slack.link.connections, _during_outages(seconds) // 3

    async def ask_for_half() -> None:
        for _ in range(requests):
            await asyncio.gather(rig.ask(), asyncio.sleep(seconds / 2 / requests))

    rig.note("claude outage")
    rig.model.is_down = True
    await ask_for_half()
    rig.note("slack outage")
    for method in SLACK_METHODS:
        rig.slack.faults.unavailable(method, times=100_000)
    await ask_for_half()
    rig.model.is_down = False
    if seconds >= 60:  # the SDK takes some ten seconds to notice, which a short run cannot spare
        await rig.slack.link.disconnect()
    await ask_for_half()
    rig.slack.faults.clear()
    await rig.connected(bots)
    rig.customers.waiting.clear()  # their jobs are backing off, which says nothing of the pace


async def _kill(rig: Rig) -> None:
    await rig.kill(rig.processes[-1])
    await rig.connected(0)
    rig.note("kill")
    await rig.ask(DURING_A_FAULT)
    rig.customers.waiting.clear()  # their jobs are leased to a dead process
    settings = {}
    match rig.faults["kill"] % 8:
        case 1 | 5:
            rig.faults["restore of an older backup"] += 1
            await rig.restore()
            await rig.back_up()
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


async def _ask_unacked(rig: Rig) -> None:
    """All at once, since Slack waits three seconds for each ack that does not come."""
    await asyncio.gather(*(rig.customers.ask() for _ in range(DURING_A_FAULT)))


async def _full_disk(rig: Rig) -> None:
    """The kernel refuses the bot's every write to a file, its log included."""
    await rig.slack.until(lambda: rig.logged("started")[-1], within=PATIENCE)  # or it would exit
    rig.note("full disk")
    bot = rig.processes[-1].pid
    limits = resource.prlimit(bot, resource.RLIMIT_FSIZE)
    resource.prlimit(bot, resource.RLIMIT_FSIZE, (0, limits[1]))
    await _ask_unacked(rig)
    resource.prlimit(bot, resource.RLIMIT_FSIZE, limits)


async def _full_database_disk(rig: Rig, server: Postgres) -> None:
    """The kernel refuses PostgreSQL's every write. It panics, cannot recover, and is restarted."""
    rig.note("full disk")
    pid_file = Path(server.sql("SHOW data_directory")) / "postmaster.pid"
    owner = pid_file.stat().st_uid  # only a process's own user may lower its limits
    others = server.sql("SELECT pid FROM pg_stat_activity").split()
    for pid in (pid_file.read_text().split()[0], *others):
        command = ["prlimit", "--fsize=0", "--pid", pid]  # fails if that connection has closed
        await asyncio.to_thread(subprocess.run, command, user=owner, capture_output=True)
    await _ask_unacked(rig)
    await rig.slack.until(lambda: not pid_file.exists(), within=PATIENCE)
    await asyncio.to_thread(server.start)


async def _events_vanish(rig: Rig) -> None:
    rig.note("events dropped, then a reconnect")
    rig.slack.events.drop()
    await rig.ask(DURING_A_FAULT)
    await rig.slack.events.resume()
    await rig.slack.link.disconnect()
    await rig.connected(1)


async def _outsiders_come(rig: Rig) -> None:
    """Each gets a new marker, so what the account said before must stay out of their prompts."""
    customers = rig.customers
    team, company = customers.accounts[:2]
    for each in (team, company):
        await customers.retire(each, within=PATIENCE)
    rig.note("a guest in another channel of an internal customer")
    await rig.link(customers.add_account("guest", team.customer))
    rig.note("a second organization in a customer's channel")
    stranger = customers.add_account("external", company.customer, company.channel)
    await rig.slack.invite(stranger.user, stranger.channel)


async def _spend_cap(rig: Rig) -> None:
    rig.note("claude spend cap")
    rig.claude.answers.add(*[spend_cap()] * 12)
    await rig.ask(DURING_A_FAULT)


async def _archive(rig: Rig) -> None:
    await rig.ask(DURING_A_FAULT - 1)
    rig.note("archived channel")
    await rig.slack.archive((await rig.customers.ask()).account.channel)


async def main(options: argparse.Namespace, folder: Path) -> dict[str, object]:
    sizes = options.requests, options.customers
    if not options.replicas:
        async with Rig.open(folder, None, options.seed, options.lease) as rig:
            return await one_bot(rig, *sizes, options.kills, options.outage)
    if (initdb := shutil.which("initdb")) is None:
        sys.exit("initdb is not on PATH. Install PostgreSQL and pgvector.")
    server = Postgres(Path(initdb).resolve().parent)
    try:
        server.start()
        async with Rig.open(folder, server.new_database(), options.seed, options.lease) as rig:
            return await replicas(rig, *sizes, server, options.outage)
    finally:
        server.remove()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--replicas", action="store_true")
    for name, default in {"requests": 1000, "customers": 50, "kills": 8, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--lease", type=float, default=20, help="seconds; the bot's own is 30")
    parser.add_argument("--outage", type=float, default=120, help="seconds, for Claude and Slack")
    options, started = parser.parse_args(), time.monotonic()
    folder = Path(tempfile.mkdtemp(prefix="casekeep-faults-"))
    print(f"The logs and flaws.json are in {folder}", file=sys.stderr)
    logs.configure(logging.WARNING)  # a restore logs in this process, and the report must stay JSON
    gc.set_threshold(100_000)  # the workspace only grows, so looking for garbage is wasted time
    report = asyncio.run(main(options, folder))
    print(json.dumps(report | {"seconds": round(time.monotonic() - started)}, indent=2))
    if not is_clean(report):
        sys.exit(f"The store and the logs are kept in {folder}")
    shutil.rmtree(folder)
