"""A real `casekeep run`, with Slack and Claude played from this process."""

import asyncio
import json
import os
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.speed.history import QuickVectors
from benchmarks.speed.traffic import Traffic
from bot.slack.manifest import EVENTS, SCOPES
from bot.store import links
from bot.store.database import MIGRATIONS, VERSION_TABLE
from bot.store.mode import Mode
from memory import MemoryManager
from tests.support.claude import FakeClaude
from tests.support.slack import FakeSlack

CUSTOMERS, TICKETS = 50, 50
_START_SECONDS = 120
_USERS_OWN = ("SLACK_", "ANTHROPIC_", "CASEKEEP_")
# The bot is what is measured here, and not Slack's rate limits.
_UNPACED = """
from bot.cli.main import main
from bot.slack.pacing import TIERS
TIERS.clear()
main()
"""


@dataclass(frozen=True)
class Sample:
    backlog: float
    megabytes: float
    processor_seconds: float
    failed_jobs: float


class BotProcess:
    def __init__(self, folder: Path, traffic: Traffic, session: aiohttp.ClientSession):
        self.traffic = traffic
        self._log = folder / "bot.log"
        self._session = session
        self._metrics_url = ""

    @classmethod
    @asynccontextmanager
    async def connect(cls, folder: Path) -> AsyncIterator[Self]:
        """Starts it on a new store, and gives it as soon as Slack has its connection."""
        async with AsyncExitStack() as stack:
            enter = stack.enter_async_context
            slack = await enter(FakeSlack.start(scopes=SCOPES, subscriptions=EVENTS))
            traffic = Traffic(slack, await enter(FakeClaude.start()), CUSTOMERS)
            bot = cls(folder, traffic, await enter(aiohttp.ClientSession()))
            await _fill_store(folder / "data", traffic)
            output = stack.enter_context(bot._log.open("wb"))
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-c", _UNPACED, "run"),
                cwd=folder,
                env=_clean_environment() | _settings(folder / "data", traffic),
                stdout=output,
                stderr=output,
            )
            stack.push_async_callback(_kill, process)
            async with asyncio.timeout(_START_SECONDS):
                while not slack.link.connections:
                    if process.returncode is not None:
                        raise SystemExit(f"The bot did not start:\n{bot._log.read_text()}")
                    await asyncio.sleep(0.01)
            yield bot

    async def ready(self) -> None:
        """Waits for the embedding model to load, and for the work of starting up to end."""
        async with asyncio.timeout(_START_SECONDS):
            while "serving_health" not in (log := self._log.read_text()):
                await asyncio.sleep(0.2)
            [line] = [each for each in log.splitlines() if "serving_health" in each]
            self._metrics_url = json.loads(line)["url"] + "/metrics"
            while True:
                now = await self._metrics()
                if not (now["casekeep_keyword_only"] or now.get("casekeep_jobs_backlog", 1)):
                    return
                await asyncio.sleep(0.5)

    async def sample(self) -> Sample:
        now = await self._metrics()
        return Sample(
            now.get("casekeep_jobs_backlog", float("inf")),  # absent if the store was too slow
            now["process_resident_memory_bytes"] / 1e6,
            now["process_cpu_seconds_total"],
            now.get("casekeep_jobs_failed", 0),
        )

    async def _metrics(self) -> dict[str, float]:
        async with self._session.get(self._metrics_url) as response:
            families = text_string_to_metric_families(await response.text())
        return {sample.name: sample.value for family in families for sample in family.samples}


async def _fill_store(folder: Path, traffic: Traffic) -> None:
    vectors = await QuickVectors.load()
    async with MemoryManager.open(folder) as memory:
        await memory.database.migrate(MIGRATIONS, VERSION_TABLE)
        for channel in traffic.channels:
            await vectors.fill(memory, channel.name, TICKETS)
            await links.link(memory, channel.id, channel.name, Mode.AUTO)


def _clean_environment() -> dict[str, str]:
    """No setting, key or proxy of the user's reaches the bot."""
    return {
        name: value
        for name, value in os.environ.items()
        if not (name.upper().startswith(_USERS_OWN) or name.upper().endswith("_PROXY"))
    }


def _settings(folder: Path, traffic: Traffic) -> dict[str, str]:
    slack, claude = traffic.slack, traffic.claude
    return {
        "SLACK_API_URL": slack.api_url,
        "SLACK_BOT_TOKEN": slack.bot_token,
        "SLACK_APP_TOKEN": slack.app_token,
        "ANTHROPIC_BASE_URL": claude.url,
        "ANTHROPIC_API_KEY": claude.api_key,
        "CASEKEEP_DATA_DIR": str(folder),
        "CASEKEEP_STAFF": traffic.engineer.id,
        "CASEKEEP_STAFF_CHANNEL": slack.add_channel("support-staff", private=True).id,
        "CASEKEEP_BURST_SECONDS": "0",
        "CASEKEEP_DAILY_SPEND": "1000000",  # a long run would reach the usual limit
        "CASEKEEP_HEALTH_ADDRESS": "127.0.0.1:0",
    }


async def _kill(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    await process.wait()
