"""Runs `step` on a stored thread, and saves the thread and the effects in one transaction.

Locks are taken in one order, so that a step cannot deadlock with an erasure: the customer, the
job, the thread.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime

import structlog
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation.cases import Case
from bot.conversation.events import (
    Effect,
    Enqueue,
    LogSilence,
    Milestone,
    RecordMilestone,
    SaveAnswer,
    ThreadEvent,
    WithdrawDrafts,
)
from bot.conversation.job_types import WithdrawDraft
from bot.conversation.step import step
from bot.conversation.thread import Thread
from bot.jobs.job import LeaseLostError
from bot.jobs.queue import Lease, Queue
from bot.store import answers, milestones, threads
from memory.sql import CustomerWrite

_LOGGED = (Milestone.ANSWERED, Milestone.HANDED_OFF, Milestone.RESOLVED)

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Transition:
    before: Thread
    after: Thread


@asynccontextmanager
async def finishing(lease: Lease, case: Case) -> AsyncIterator[CustomerWrite]:
    """The transaction that ends a job. Writes to the customer's memory can join it."""
    async with case.unfiltered_memory.transaction() as tx:
        await lease.finish(tx.connection)
        yield tx


@dataclass(frozen=True, slots=True)
class Transitions:
    queue: Queue

    async def finish(self, lease: Lease, case: Case, event: ThreadEvent) -> Transition:
        """End a job with an event in its thread: both happen, or neither."""
        async with finishing(lease, case) as tx:
            return await self.apply(tx.connection, case.thread.ticket_key, event)

    async def apply(
        self, conn: AsyncConnection, ticket_key: str, *events: ThreadEvent
    ) -> Transition:
        before = await threads.get(conn, ticket_key, lock=True)
        if before is None:
            raise LeaseLostError
        after, effects = _run(before, events)
        await threads.save(conn, after, before)
        await self._save_effects(conn, after, effects)
        return Transition(before, after)

    async def begin(self, conn: AsyncConnection, thread: Thread, *events: ThreadEvent) -> None:
        """Store a new thread and apply the events, to the old one if its ticket has one already."""
        after, effects = _run(thread, events)
        if await threads.add(conn, after):
            await self._save_effects(conn, after, effects)
        else:
            await self.apply(conn, thread.ticket_key, *events)

    async def _save_effects(
        self, conn: AsyncConnection, thread: Thread, effects: Sequence[tuple[Effect, datetime]]
    ) -> None:
        for effect, at in effects:
            match effect:
                case Enqueue(job, delay):
                    await self.queue.put(conn, job, delay=delay, customer_key=thread.customer_key)
                case RecordMilestone(milestone, detail):
                    await milestones.record(conn, thread.ticket_key, milestone, at, detail)
                    if milestone in _LOGGED:
                        log.info(milestone.value, ticket=thread.ticket_id, detail=detail)
                case SaveAnswer(answer):
                    await answers.save(conn, answer)
                case WithdrawDrafts():
                    await self._withdraw_drafts(conn, thread, effect, at)
                case LogSilence(reason):
                    log.info("silent", ticket=thread.ticket_id, reason=reason)

    async def _withdraw_drafts(
        self, conn: AsyncConnection, thread: Thread, effect: WithdrawDrafts, at: datetime
    ) -> None:
        key = thread.ticket_key
        withdrawn: dict[str | None, str | None] = {}  # each card, and the key of its draft
        for draft in await answers.in_review(conn, key):
            await answers.remove(conn, draft.message_key)
            await milestones.record(conn, key, Milestone.DRAFT, at, effect.outcome)
            withdrawn[draft.card_ts] = draft.message_key
        # An erasure may have removed a draft before now, and left its card.
        cards = dict.fromkeys(await threads.close_draft_cards(conn, key)) | withdrawn
        for card_ts, message_key in cards.items():
            job = WithdrawDraft(
                ticket_key=key, message_key=message_key, card_ts=card_ts, verdict=effect.verdict
            )
            await self.queue.put(conn, job, customer_key=thread.customer_key)


def _run(
    thread: Thread, events: Sequence[ThreadEvent]
) -> tuple[Thread, list[tuple[Effect, datetime]]]:
    timed: list[tuple[Effect, datetime]] = []
    for event in events:
        thread, effects = step(thread, event)
        timed += [(effect, event.at) for effect in effects]
    return thread, timed
