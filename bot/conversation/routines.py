"""Repeating jobs: thread timers, indexing and daily maintenance."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

import structlog

from bot.conversation.events import TimerFired
from bot.conversation.incident_detector import DETECT_SECONDS
from bot.conversation.job_types import (
    DetectIncidents,
    FinishErasures,
    Learn,
    Maintain,
    Reindex,
    Sweep,
    Sync,
)
from bot.conversation.transitions import Transitions
from bot.jobs.job import Later
from bot.jobs.queue import Lease, Queue
from bot.store import pause, seen, threads
from memory import MemoryManager

SWEEP_SECONDS = 30
REINDEX_SECONDS = 600
MAINTAIN_SECONDS = 24 * 3600

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Routines:
    memory: MemoryManager
    queue: Queue
    transitions: Transitions
    chores: Sequence[Callable[[], Awaitable[None]]]  # each queues the posts that have fallen due
    idle_period: timedelta
    retention_days: int | None

    async def schedule(self) -> None:
        """Called at start-up. A routine that is already queued keeps its time by default."""
        async with self.queue.database.write() as conn:
            await self.queue.put(conn, FinishErasures())
            await self.queue.put(conn, Sweep(), delay=SWEEP_SECONDS)
            await self.queue.put(conn, Reindex())
            await self.queue.make_due(conn, Reindex())  # the embedding model may have changed
            await self.queue.put(conn, Sync())
            await self.queue.put(conn, DetectIncidents(), delay=DETECT_SECONDS)
            await self.queue.put(conn, Maintain(), delay=MAINTAIN_SECONDS)

    async def sweep(self, job: Sweep, lease: Lease) -> None:
        """Close quiet threads, send reminders, and restart answers that have lost their job."""
        now = self.queue.clock()
        async with self.queue.database.read() as conn:
            idle = {*await threads.idle(conn, now - self.idle_period)}
            overdue = {*await threads.due_reminders(conn, now)}
            stranded = set() if await pause.is_on(conn) else {*await threads.stranded(conn)}
        for thread in idle | overdue | stranded:
            event = TimerFired(now, quiet=thread in idle, stranded=thread in stranded)
            async with lease.holding() as conn:
                # If it has changed since the read above, the timer no longer applies.
                if await threads.get(conn, thread.ticket_key, lock=True) == thread:
                    await self.transitions.apply(conn, thread.ticket_key, event)
        for chore in self.chores:
            await chore()
        raise Later(SWEEP_SECONDS)

    async def reindex(self, job: Reindex, lease: Lease) -> None:
        """Embed what waits, and ask again for the summaries that an edit or an erasure undid."""
        await self.memory.catch_up_index()
        for customer, ticket_id in await self.memory.unlearned():
            async with lease.holding() as conn:
                if key := await threads.needs_summary(conn, customer.key, ticket_id):
                    await self.queue.put(conn, Learn(ticket_key=key), customer_key=customer.key)
        raise Later(REINDEX_SECONDS)

    async def maintain(self, job: Maintain, lease: Lease) -> None:
        async with lease.holding() as conn:
            await seen.prune(conn, self.queue.clock())
        await self.memory.maintain(retention_days=self.retention_days)
        log.info("maintained")
        raise Later(MAINTAIN_SECONDS)

    async def finish_erasures(self, job: FinishErasures, lease: Lease) -> None:
        await self.memory.finish_erasures()
