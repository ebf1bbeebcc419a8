"""The real bot, signed in to a Slack on loopback, and what its store holds about a thread there."""

import asyncio
import logging
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Self

from pydantic import SecretStr
from sqlalchemy import func, select

from bot import logs
from bot.agent.turn import ANSWER_PREFIX
from bot.app import Bot, routine_kinds, running
from bot.conversation import threads
from bot.conversation.cases import Case, Cases
from bot.sandbox.slack.records import SlackChannel, SlackMessage
from bot.sandbox.slack.server import LoopbackSlack
from bot.settings import PROVIDER_SETTINGS, QUOTING, Settings
from bot.slack.pacing import Tiers
from bot.store import links, tables
from bot.store.database import temporary_store
from bot.store.mode import Mode
from memory import (
    Clock,
    Fact,
    InvalidInputError,
    Item,
    MemoryManager,
    Message,
    Procedure,
    ProcedureStatus,
    Promise,
    Ticket,
    utc_now,
)
from memory.procedures.rows import load_outcomes
from memory.search.embedding import Embedder, needs_download

_ROUTINES = routine_kinds()
_MODEL_SETTINGS = (
    *PROVIDER_SETTINGS,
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
            slack_api_url=slack.api_url,
            casekeep_data_dir=folder,
            casekeep_model=QUOTING,
            casekeep_staff_channel=self.staff_channel.id,
        ).model_copy(update=settings)
        self.tiers: Tiers = {}  # a Slack on loopback has no rate limits
        self._running = AsyncExitStack()
        self.bot: Bot

    @classmethod
    @asynccontextmanager
    async def open(
        cls, folder: Path, settings: dict[str, Any], clock: Clock = utc_now
    ) -> AsyncIterator[Self]:
        """The bot is not started yet."""
        async with cls._start_slack(clock) as slack:
            harness = cls(slack, folder, settings)
            try:
                yield harness
            finally:
                await harness.stop()

    @property
    def memory(self) -> MemoryManager:
        return self.bot.memory

    async def start(self, **changes: Any) -> None:
        """Start the bot, or restart it, with these changes to its settings."""
        await self._restart(changes)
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

    @staticmethod
    def _start_slack(clock: Clock) -> AbstractAsyncContextManager[LoopbackSlack]:
        return LoopbackSlack.start(clock=clock)

    async def _restart(self, changes: dict[str, Any], http: str | None = None) -> None:
        await self.stop()
        self.settings = self.settings.model_copy(update=changes)
        self.bot = await self._running.enter_async_context(
            running(self.settings, http=http, clock=self.slack.clock, tiers=self.tiers)
        )


@asynccontextmanager
async def temporary_harness(
    settings: Settings, clock: Clock, *, claude: bool, warn: Callable[[str], None]
) -> AsyncIterator[Harness]:
    """A harness with the user's models, in a folder that is removed afterwards."""
    if claude:
        _require_claude(settings)
    logs.configure(logging.ERROR)
    # One person plays every part here, so two quick posts are two requests.
    changes = model_settings(settings, claude=claude) | {"casekeep_burst_seconds": 0}
    with tempfile.TemporaryDirectory(prefix="casekeep-") as name:
        folder = Path(name)
        if not await _load_model(settings.casekeep_embedding_model, warn):
            # Point at a missing folder, so that the bot does not wait for the network again.
            changes["casekeep_embedding_model"] = str(folder / "no-model")
        async with Harness.open(folder, changes, clock) as harness:
            if claude:
                await _check_claude(harness.settings)
            yield harness


def _require_claude(settings: Settings) -> None:
    if name := settings.missing_for_claude:
        raise InvalidInputError(
            f"--claude needs {name.upper()}. Set it in the environment or in .env, or leave "
            "the flag out to run without a key."
        )
    if settings.quoting:
        raise InvalidInputError("--claude needs a model, but CASEKEEP_MODEL is none. Unset it.")


async def _check_claude(settings: Settings) -> None:
    """Fail early on a bad key, since the bot would just hand every question to staff."""
    from bot.agent.claude import Claude  # slow to import, and most runs have no use for it

    async with temporary_store(settings) as memory, Claude.open(settings, memory) as claude:
        if problems := await claude.check():
            raise InvalidInputError(problems[0])


async def _load_model(model: str, warn: Callable[[str], None]) -> bool:
    if await asyncio.to_thread(needs_download, model):
        warn(f"Downloading the embedding model {model}. This happens once.")
    embedder = Embedder(model)
    if await embedder.load():
        return True
    warn(f"Searching by keyword only, since the embedding model cannot be had: {embedder.problem}")
    return False


class StoryClock:
    """Runs like the real one, from some days ago, and can skip ahead."""

    def __init__(self, days_ago: float = 0) -> None:
        self._behind = timedelta(days_ago)

    def __call__(self) -> datetime:
        return utc_now() - self._behind

    def skip(self, days: float) -> None:
        self._behind -= timedelta(days)


@dataclass(frozen=True, slots=True)
class SuppliedAnswer:
    """One answer, and the items of memory that it was given."""

    answer: Message
    items: list[Item]
    cited: tuple[str, ...]  # keys of those that are linked under the answer


@dataclass(frozen=True, slots=True)
class Inspection:
    case: Case
    ticket: Ticket
    supplies: list[SuppliedAnswer]  # oldest first, with drafts and hand-off notes
    facts: list[Fact]  # stated in this ticket
    promises: list[Promise]  # made in it
    procedures: list[Procedure]  # that this ticket taught, or counted for or against

    @property
    def supplied(self) -> list[Item]:
        return list({item.key: item for each in self.supplies for item in each.items}.values())


async def inspect(cases: Cases, post: SlackMessage) -> Inspection | None:
    """For any message of a ticket, or a card about it. None if there is no such ticket now."""
    if (found := await cases.locate(post.channel.id, post.ts)) is None:
        return None
    case = found[0]
    memory = case.unfiltered_memory
    ticket = await memory.tickets.get(case.thread.ticket_id)
    written = [m for m in ticket.messages if m.sources or m.id.startswith(ANSWER_PREFIX)]
    async with cases.memory.database.read() as conn:
        sent = [await threads.get_answer(conn, each.key) for each in written]
        outcomes = await load_outcomes(conn, case.customer.key)
    supplies = [
        SuppliedAnswer(
            message, await memory.describe(message.sources), answer.shown if answer else ()
        )
        for message, answer in zip(written, sent, strict=True)
    ]
    tried = {each.procedure_key for each in outcomes if each.ticket_key == ticket.key}
    known = [
        *await memory.procedures.list(),
        *await cases.memory.playbook.list(ProcedureStatus.APPROVED),
    ]
    return Inspection(
        case,
        ticket,
        supplies,
        [fact for fact in await memory.facts.history() if fact.source == ticket.id],
        [each for each in await memory.promises.list(done=True) if each.ticket_id == ticket.id],
        [procedure for procedure in known if procedure.key in tried],
    )
