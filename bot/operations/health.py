"""`/healthz` for a supervisor, and `/metrics` for Prometheus. Neither names a customer."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Self

import structlog
from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from sqlalchemy import delete, func, insert, select

from bot.app import Bot
from bot.conversation.threads import UNRESOLVED
from bot.http_server import AddressError, serving
from bot.importing.sync.syncer import sources_with_states
from bot.settings import Settings
from bot.store import spending
from bot.store.markers import is_paused
from bot.store.tables import jobs, seen, threads
from memory import MemoryManager, StoreError
from memory.sql import new_key

STORE_SECONDS = 3
_MODEL_SECONDS = 0.2

_GAUGES = {
    "slack_connected": "1 while Slack's events can reach this process",
    "store_up": "1 while the store answers",
    "store_writable": "1 unless the disk is full or the store refuses a write",
    "keyword_only": "1 while the embedding model is not loaded",
    "paused": "1 while staff have paused the bot",
    "jobs_backlog": "Jobs that are running, or due and not started",
    "jobs_failed": "Jobs that were given up on",
    "threads_waiting": "Threads in which a customer waits for the bot or for staff",
    "spend_today_dollars": "Estimated spend on the model today (UTC)",
    "spend_limit_dollars": "The daily limit on that spend",
}

LEAST_FREE_BYTES = 2**20

log = structlog.get_logger()


class Health:
    def __init__(self) -> None:
        self.url: str | None = None
        self._taken: str | None = None
        self._bot: Bot | None = None

    @classmethod
    @asynccontextmanager
    async def serve(cls, settings: Settings) -> AsyncIterator[Self]:
        """Open it before the bot, so that a wrong address fails before any event is taken."""
        health, address = cls(), settings.casekeep_health_address
        app = web.Application()
        app.router.add_get("/healthz", health._healthz)
        app.router.add_get("/metrics", health._metrics)
        async with AsyncExitStack() as stack:
            try:
                if address != "off":
                    health.url = await stack.enter_async_context(serving(app, address))
            except AddressError as error:
                if "casekeep_health_address" in settings.model_fields_set:
                    raise AddressError(f"CASEKEEP_HEALTH_ADDRESS is wrong. {error}") from None
                health._taken = address  # most likely by another replica on this host
            yield health

    def watch(self, bot: Bot) -> None:
        self._bot = bot
        if self.url:
            log.info("serving_health", url=self.url)
        elif self._taken:
            fix = "Give each process its own CASEKEEP_HEALTH_ADDRESS, or set it to off."
            log.warning("health_address_taken", address=self._taken, fix=fix)

    async def _healthz(self, _: web.Request) -> web.Response:
        if self._bot is None:
            return web.json_response({"status": "starting"}, status=503)
        slack, store, writable = await asyncio.gather(
            self._bot.transport.is_connected(),
            _store_answers(self._bot),
            _store_is_writable(self._bot),
        )
        parts = {"slack": slack, "store": store, "writable": writable}
        status, code = ("ok", 200) if all(parts.values()) else ("failing", 503)
        return web.json_response({"status": status} | parts, status=code)

    async def _metrics(self, _: web.Request) -> web.Response:
        if self._bot is None:
            return web.Response(text="starting", status=503)
        body = await render_metrics(self._bot)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})


async def _store_answers(bot: Bot) -> bool:
    with suppress(StoreError, TimeoutError):
        async with asyncio.timeout(STORE_SECONDS), bot.memory.database.read() as conn:
            await is_paused(conn)
            return True
    return False


async def _store_is_writable(bot: Bot) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(STORE_SECONDS):
            return await write_problem(bot.memory) is None
    return True  # A long erasure holds the write lock, and a restart would not help it.


async def render_metrics(bot: Bot) -> bytes:
    stored = await _from_store(bot)
    values = stored | {
        "slack_connected": await bot.transport.is_connected(),
        "store_up": bool(stored),
        "store_writable": await _store_is_writable(bot),
        "keyword_only": not await _has_model(bot),
        "spend_limit_dollars": bot.settings.casekeep_daily_spend,
    }
    gauges = [GaugeMetricFamily(f"casekeep_{n}", _GAUGES[n], value) for n, value in values.items()]
    runs = CounterMetricFamily("casekeep_jobs", "Runs of jobs here", labels=("kind", "outcome"))
    for labels, count in bot.worker.outcomes.items():
        runs.add_metric(labels, count)
    snapshot = _Snapshot([*gauges, runs, await _last_syncs(bot)])
    return await asyncio.to_thread(generate_latest, snapshot)


@dataclass(frozen=True, slots=True)
class _Snapshot:
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return [*self.families, *ProcessCollector(registry=None).collect()]


async def _from_store(bot: Bot) -> dict[str, float]:
    """Empty during an outage, so that the other numbers still get out."""
    database, count = bot.memory.database, select(func.count())
    waiting = threads.c.waiting_since.is_not(None) & UNRESOLVED
    with suppress(StoreError, TimeoutError):
        async with asyncio.timeout(STORE_SECONDS):
            values = {
                "jobs_backlog": await bot.queue.backlog(),
                "spend_today_dollars": await spending.spent_today(database, bot.memory.clock()),
            }
            async with database.read() as conn:
                failed = await conn.scalar(count.where(jobs.c.failed_at.is_not(None)))
                return values | {
                    "paused": await is_paused(conn),
                    "jobs_failed": failed or 0,
                    "threads_waiting": await conn.scalar(count.where(waiting)) or 0,
                }
    return {}


async def _last_syncs(bot: Bot) -> Metric:
    family = GaugeMetricFamily(
        "casekeep_sync_last_success_timestamp_seconds",
        "When a helpdesk or docs site was last synced, or 0 for never",
        labels=("source",),
    )
    with suppress(StoreError, TimeoutError):
        async with asyncio.timeout(STORE_SECONDS):
            for source, state in await sources_with_states(bot.settings, bot.memory.database):
                at = state.succeeded_at
                family.add_metric([source.name], at.timestamp() if at else 0)
    return family


async def _has_model(bot: Bot) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(_MODEL_SECONDS):  # it may still be downloading
            return await bot.memory.warm_up()
    return False


async def write_problem(memory: MemoryManager) -> str | None:
    """Why the store cannot take a write, as it must before an event is acknowledged, or None.

    A full disk still serves reads, so a read cannot tell.
    """
    if path := memory.database.path:
        usage = await asyncio.to_thread(shutil.disk_usage, path.parent)
        if usage.free < LEAST_FREE_BYTES:
            return f"The disk that holds {path.parent} is full. Free some space, or enlarge it."
    digest = new_key()
    try:
        async with memory.database.write(urgent=True) as connection:
            await connection.execute(insert(seen).values(digest=digest, at=memory.clock()))
            await connection.execute(delete(seen).where(seen.c.digest == digest))
    except StoreError as error:
        return str(error)
    return None
