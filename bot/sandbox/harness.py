"""The real bot, signed in to a Slack on loopback."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, Self

from pydantic import SecretStr
from sqlalchemy import func, select

from bot.app.build import Bot, running
from bot.jobs.job import Routine
from bot.sandbox.slack.records import SlackChannel
from bot.sandbox.slack.server import LoopbackSlack
from bot.settings import QUOTING, Settings
from bot.slack.manifest import EVENTS, SCOPES
from bot.store import links, tables
from bot.store.mode import Mode
from memory import Clock, MemoryManager, utc_now

_ROUTINES = [routine.kind for routine in Routine.__subclasses__()]
_MODEL_SETTINGS = (
    "anthropic_api_key",
    "anthropic_base_url",
    "casekeep_model",
    "casekeep_summary_model",
    "casekeep_instructions",
)


def model_settings(settings: Settings, *, claude: bool) -> dict[str, Any]:
    """Only the user's model settings, so that their Slack, store and tools are never touched."""
    names = ("casekeep_embedding_model", *(_MODEL_SETTINGS if claude else ()))
    return {name: getattr(settings, name) for name in names}


class Harness:
    """Starts and stops the bot for the demo, the sandbox, the tests and the benchmarks."""

    def __init__(self, slack: LoopbackSlack, folder: Path, settings: dict[str, Any]) -> None:
        self.slack = slack
        self.staff_channel = slack.add_channel("support-staff", private=True)
        # Built without reading the environment, which may point at production.
        self.settings = Settings.model_construct(
            slack_bot_token=SecretStr(slack.bot_token),
            slack_app_token=SecretStr(slack.app_token),
            slack_signing_secret=SecretStr(slack.signing_secret),
            slack_api_url=slack.api_url,
            casekeep_data_dir=folder,
            casekeep_model=QUOTING,
            casekeep_staff_channel=self.staff_channel.id,
        ).model_copy(update=settings)
        self._running = AsyncExitStack()
        self.bot: Bot

    @classmethod
    @asynccontextmanager
    async def open(
        cls, folder: Path, settings: dict[str, Any], clock: Clock = utc_now
    ) -> AsyncIterator[Self]:
        """The workspace grants just what the manifest asks for. The bot is not started yet."""
        async with LoopbackSlack.start(
            clock=clock, scopes=SCOPES, subscriptions=EVENTS, ack_timeout=30
        ) as slack:
            harness = cls(slack, folder, settings)
            try:
                yield harness
            finally:
                await harness.stop()

    @property
    def memory(self) -> MemoryManager:
        return self.bot.memory

    async def start(self, *, http: bool = False, **changes: Any) -> None:
        """Start the bot, or restart it, with these changes to its settings."""
        await self.stop()
        self.settings = self.settings.model_copy(update=changes)
        address = "127.0.0.1:0" if http else None
        self.bot = await self._running.enter_async_context(
            running(self.settings, http=address, clock=self.slack.clock)
        )
        if url := self.bot.transport.url:
            self.slack.link.use_http(url)
        else:
            await self.slack.until(lambda: self.slack.link.connections)

    async def stop(self) -> None:
        await self._running.aclose()

    async def link(self, channel: SlackChannel, customer: str, mode: Mode = Mode.AUTO) -> None:
        await links.link(self.memory, channel.id, customer, mode)

    async def settle(self, within: float = 300) -> None:
        """Wait until the bot has done all that it is going to do about what has happened."""
        queued = tables.jobs.c
        work = queued.kind.not_in(_ROUTINES) | (queued.run_at <= self.slack.clock())
        pending = select(func.count()).where(
            queued.failed_at.is_(None), work | queued.lease.is_not(None)
        )
        async with asyncio.timeout(within):
            while True:
                await self.slack.events.settled()
                if not self.bot.worker.is_idle:  # reading the queue would only slow it down
                    await asyncio.sleep(0.005)
                    continue
                async with self.memory.database.read() as conn:
                    # A handler may still be replying after its row is gone.
                    if not await conn.scalar(pending) and self.bot.worker.is_idle:
                        return
                self.bot.queue.wake_up.set()
                await asyncio.sleep(0.02)
