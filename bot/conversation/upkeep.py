"""Repeating jobs: thread timers, indexing and daily maintenance."""

import asyncio
import ctypes
import sys
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import structlog
from sqlalchemy import exists, false, or_, select

from bot.conversation import hooks, threads
from bot.conversation.cases import Cases
from bot.conversation.events import TimerFired
from bot.conversation.jobs import Learn
from bot.jobs.job import Routine, SingletonJob
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.cards import Cards
from bot.runtime.feature import Registry
from bot.settings import Settings
from bot.store.markers import IS_PAUSED, prune_seen
from bot.store.tables import answers, jobs
from bot.store.tables import threads as thread_rows
from memory import MemoryManager

_SUMMARY_WAITS = timedelta(minutes=5)  # for quiet, so that one call reads several late remarks
# A singleton, such as a reading for promises, can wait an hour, and neither answers nor summarizes.
_HAS_JOB = exists().where(jobs.c.ticket_key == thread_rows.c.ticket_key, jobs.c.singleton.is_(None))
_HAS_ANSWER = exists().where(
    answers.c.ticket_key == thread_rows.c.ticket_key, answers.c.turn == thread_rows.c.turn
)
# An answer is due and has no job and no draft, as when an erasure took the draft.
_IS_STRANDED = thread_rows.c.owed & ~_HAS_JOB.where(jobs.c.failed_at.is_(None)) & ~_HAS_ANSWER

log = structlog.get_logger()


class Sweep(Routine):
    kind = "Sweep"
    every = timedelta(seconds=30)


class Reindex(Routine):
    kind = "Reindex"
    every = timedelta(minutes=10)
    runs_at_start = True  # the embedding model may have changed


class Maintain(Routine):
    kind = "Maintain"
    every = timedelta(days=1)


class FinishErasures(SingletonJob):
    kind = "FinishErasures"


@dataclass(frozen=True, slots=True)
class Upkeep:
    settings: Settings
    memory: MemoryManager
    queue: Queue
    cases: Cases
    cards: Cards
    registry: Registry

    async def schedule(self) -> None:
        """Called at start-up, for the routines of every feature."""
        routines = [
            each.name() for each in self.registry.all("job") if issubclass(each.name, Routine)
        ]
        async with self.queue.database.write() as conn:
            await self.queue.put(conn, FinishErasures())
            for routine in routines:
                await self.queue.put(conn, routine, delay=routine.every.total_seconds())
                if routine.runs_at_start:
                    await self.queue.make_due(conn, routine)

    @feature.job(Sweep)
    async def sweep(self, job: Sweep, lease: Lease) -> None:
        """Close quiet threads, and restart answers that have lost their job."""
        now = self.queue.clock()
        long_ago = now - timedelta(hours=self.settings.casekeep_idle_hours)
        nobody_waits = thread_rows.c.waiting_since.is_(None) & thread_rows.c.triage.is_(None)
        is_owed = or_(false(), *await self.registry.ask(hooks.still_owed))
        async with self.queue.database.read() as conn:
            unresolved = partial(threads.where, conn, threads.UNRESOLVED)
            idle = set(await unresolved(thread_rows.c.active_at < long_ago, nobody_waits, ~is_owed))
            stranded = set(await unresolved(_IS_STRANDED, ~IS_PAUSED))
        for thread in idle | stranded:
            key = thread.ticket_key
            async with lease.holding() as conn:
                # If it has changed since the read above, the timer no longer applies.
                if await threads.get(conn, key, lock=True) == thread:
                    owed = await threads.where(conn, thread_rows.c.ticket_key == key, is_owed)
                    event = TimerFired(now, thread in idle, thread in stranded, bool(owed))
                    await self.cases.apply(conn, key, event)
        await self.cards.follow_memory()  # the command line may have changed something
        await asyncio.to_thread(_trim_heap)

    @feature.job(Reindex)
    async def reindex(self, job: Reindex, lease: Lease) -> None:
        """Embed what waits, and have each resolved ticket that has changed summarized again.

        The fix is often written down after the check mark, in several messages. So this waits
        for the thread to be quiet.
        """
        await self.memory.catch_up_index()
        is_quiet = thread_rows.c.active_at <= self.queue.clock() - _SUMMARY_WAITS
        ready = select(thread_rows.c.ticket_key).where(~_HAS_JOB, is_quiet)
        for customer, ticket_id in await self.memory.unlearned():
            query = ready.filter_by(customer_key=customer.key, ticket_id=ticket_id)
            # One that is not ready, as an imported one never is, must not take the write lock.
            async with self.queue.database.read() as conn:
                if not await conn.scalar(query):
                    continue
            async with lease.holding() as conn:
                if key := await conn.scalar(query):
                    await self.queue.put(conn, Learn(ticket_key=key), customer_key=customer.key)

    @feature.job(Maintain)
    async def maintain(self, job: Maintain, lease: Lease) -> None:
        async with lease.holding() as conn:
            await prune_seen(conn, self.queue.clock())
        await self.memory.maintain(retention_days=self.settings.casekeep_retention_days)
        log.info("maintained")

    @feature.job(FinishErasures)
    async def finish_erasures(self, job: FinishErasures, lease: Lease) -> None:
        await self.memory.finish_erasures()


def _trim_heap() -> None:
    """Gives freed memory back to the system. Under load, glibc would keep some 50 MB."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
