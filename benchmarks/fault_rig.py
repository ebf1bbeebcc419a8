"""Real bot processes between a loopback Slack and a flaky, scripted Claude, and their customers."""

import asyncio
import json
import signal
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path
from random import Random

from pydantic import SecretStr
from sqlalchemy import func, select

from benchmarks import fault_bot, fault_tally
from benchmarks.fault_claude import FlakyModel
from benchmarks.fault_customers import Account, Customers
from bot.app import routine_kinds
from bot.operations.backup import back_up
from bot.operations.restore import restore_backup
from bot.settings import Settings
from bot.slack.ids import file_result_id
from bot.slack.manifest import EVENTS, SCOPES
from bot.slack.pacing import TIERS, Tiers
from bot.store import links, tables
from bot.store.database import MIGRATIONS, VERSION_TABLE
from bot.store.mode import Mode
from memory import MemoryManager
from memory.sql import tool_results
from tests.support import claude as scripted
from tests.support.slack import FakeSlack
from tests.support.slack_api import SLACK_TIERS

PATIENCE = 400  # seconds; longer than a job's longest backoff
SPEED_UP = 10  # of Slack's rate tiers, since a run packs days of requests into minutes
REPORT_EVERY = 250  # requests


def _sped_up(tiers: Tiers) -> Tiers:
    return {method: calls * SPEED_UP for method, calls in tiers.items()}


class Rig:
    def __init__(self, slack, claude, folder: Path, url: str | None, seed: int, lease: float):
        self.slack, self.claude, self.folder, self.url = slack, claude, folder, url
        self.lease = lease
        slack.access.tiers = _sped_up(SLACK_TIERS)
        self.is_cut_short = False
        self.random = Random(seed)
        self.faults: Counter[str] = Counter()
        self.processes: list[BaseProcess] = []
        self._staff = slack.add_channel("support-staff", private=True)
        self._engineer = slack.add_user("Sam")
        self._started = time.monotonic()
        self.customers = Customers(slack, self._staff, self.random, self.faults)
        self.model = FlakyModel(claude, seed + 1, self.faults)  # the order of its calls varies

    @classmethod
    @asynccontextmanager
    async def open(
        cls, folder: Path, url: str | None, seed: int, lease: float
    ) -> AsyncIterator["Rig"]:
        async with (
            FakeSlack.start(scopes=SCOPES, subscriptions=EVENTS) as slack,
            scripted.FakeClaude.start() as claude,
        ):
            rig = cls(slack, claude, folder, url, seed, lease)
            loop = asyncio.get_running_loop()
            loop.add_signal_handler(signal.SIGUSR1, setattr, rig, "is_cut_short", True)
            try:
                yield rig
            finally:
                loop.remove_signal_handler(signal.SIGUSR1)
                for process in rig.processes:
                    await rig.kill(process)

    def _settings(self, **changes: str) -> Settings:
        # Built without reading the environment, which may point at production.
        return Settings.model_construct(
            slack_api_url=self.slack.api_url,
            slack_bot_token=SecretStr(self.slack.bot_token),
            slack_app_token=SecretStr(self.slack.app_token),
            anthropic_base_url=self.claude.url,
            anthropic_api_key=SecretStr(self.claude.api_key),
            casekeep_data_dir=self.folder / "data",
            casekeep_database_url=SecretStr(self.url) if self.url else None,
            casekeep_staff=(self._engineer.id,),
            casekeep_staff_channel=self._staff.id,
            casekeep_daily_spend=1_000_000,
            casekeep_burst_seconds=0,
            casekeep_health_address="off",
            **changes,
        )

    async def back_up(self) -> None:
        async with self._memory() as memory:
            await back_up(self._settings(), memory, self.folder / "backup.db")

    async def restore(self) -> None:
        await restore_backup(self._settings(), self.folder / "backup.db", overwrite=True)

    async def spawn(self, **changes: str) -> BaseProcess:
        settings = self._settings(**changes)
        log = self.folder / f"bot-{len(self.processes)}.log"
        start = partial(fault_bot.start, settings, self.lease, _sped_up(TIERS), log)
        self.processes.append(await asyncio.to_thread(start))
        return self.processes[-1]

    async def connected(self, bots: int) -> None:
        def are_connected() -> bool:
            if sum(process.is_alive() for process in self.processes) < bots:
                raise RuntimeError(f"A bot has stopped by itself. Its log is in {self.folder}.")
            return self.slack.link.connections == bots

        await self.slack.until(are_connected, within=PATIENCE)

    async def kill(self, process: BaseProcess) -> None:
        process.kill()
        await self.slack.until(lambda: not process.is_alive())

    async def add_accounts(self, customers: int) -> None:
        """The first is a team in our own workspace, and the rest are other organizations."""
        kinds = ["member", *["external"] * (customers - 1)]
        await self.link(*map(self.customers.add_account, kinds))

    async def link(self, *accounts: Account) -> None:
        async with self._memory() as memory:
            for each in accounts:
                await links.link(memory, each.channel.id, each.customer, Mode.AUTO)

    async def ask(self, times: int = 1) -> None:
        """Requests, with edits, deletions and check marks between them."""
        for _ in range(times):
            await self.customers.ask()
            await self.customers.change_something()
            self.model.check_prompts()
            if self.customers.asked % REPORT_EVERY == 0:
                counts = self.judge()
                counts["waiting"] = counts.pop("lost")
                self.say(json.dumps(counts))

    def note(self, fault: str) -> None:
        self.faults[fault] += 1
        self.say(fault)

    def say(self, news: str) -> None:
        seconds = time.monotonic() - self._started
        print(f"{time.strftime('%X')} {seconds:5.0f} s  {news}", file=sys.stderr)

    async def finish(self) -> dict[str, object]:
        """Waits for the queue to empty, and judges what is then in Slack."""
        routines = routine_kinds()
        queued = tables.jobs.c
        left = select(func.count()).where(queued.failed_at.is_(None), queued.kind.not_in(routines))
        await self.slack.events.settled()
        async with self._memory() as memory, memory.database.read() as conn:
            quiet = 0
            for _ in range(PATIENCE * 2):
                quiet = 0 if await conn.scalar(left) else quiet + 1
                if quiet == 6:  # long enough for a catch-up that is about to be queued
                    break
                await asyncio.sleep(0.5)
            failed = await conn.execute(
                select(queued.kind, queued.error).where(queued.failed_at.is_not(None))
            )
            deleted = [file_result_id(id) for id in self.slack.deleted_files]
            kept = await conn.scalar(select(func.count()).where(tool_results.c.id.in_(deleted)))
        return {
            **self.judge(),
            "files_kept": kept,
            "calls": len(self.slack.calls),
            "calls_past_a_tier": sum(each.error == "ratelimited" for each in self.slack.calls),
            **self.model.counts,
            "copies_withdrawn": len(self.slack.called("chat.delete")),
            "leases_lost": sum(self.logged("lease_lost")),
            "failed_jobs": dict(Counter(f"{kind} {error.split()[0]}" for kind, error in failed)),
            "faults": dict(sorted(self.faults.items())),
        }

    def judge(self) -> dict[str, int]:
        """Counts as things stand, and writes the story of each flawed thread to flaws.json."""
        self.model.check_prompts()
        conversations, prompts = self.customers.conversations(), self.model.crossed_prompts
        flawed = [
            {"counts": counts, "story": self.customers.story(thread)}
            for thread, conversation in conversations.items()
            if not fault_tally.is_clean(counts := fault_tally.judge(conversation))
        ]
        evidence = json.dumps({"threads": flawed, "prompts": prompts}, indent=1)
        (self.folder / "flaws.json").write_text(evidence)
        return fault_tally.tally(conversations.values(), prompts)

    def logged(self, event: str) -> list[int]:
        """How often each process logged this."""
        logs = (self.folder / f"bot-{number}.log" for number in range(len(self.processes)))
        return [path.read_text().count(json.dumps(event)) for path in logs]

    @asynccontextmanager
    async def _memory(self) -> AsyncIterator[MemoryManager]:
        async with MemoryManager.open(self.folder / "data", database_url=self.url) as memory:
            await memory.database.migrate(MIGRATIONS, VERSION_TABLE)
            yield memory
