"""A thread with its channel and its customer: loads it, and applies events to it.

Locks are taken in one order, so that a step cannot deadlock with an erasure: the customer, the
job, the thread.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

import structlog
from sqlalchemy import Row, Select, bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation import threads
from bot.conversation.events import (
    PAUSED,
    Enqueue,
    LogSilence,
    Milestone,
    RecordMilestone,
    SaveAnswer,
    SetStaffAccess,
    StateChanged,
    ThreadEvent,
    WithdrawDrafts,
)
from bot.conversation.jobs import DiscardDraft
from bot.conversation.policy import is_uninvited
from bot.conversation.step import step
from bot.conversation.thread import Thread
from bot.conversation.threads import Located
from bot.jobs.job import LeaseLostError
from bot.jobs.queue import Lease, Queue
from bot.runtime.cards import Cards
from bot.runtime.feature import Registry
from bot.runtime.requests import Caller
from bot.slack.events import Click
from bot.slack.ids import permalink
from bot.store.channels import CHANNEL_COLUMNS, Channel, channel_of, key_of
from bot.store.markers import IS_PAUSED
from bot.store.tables import channels
from bot.store.tables import threads as thread_rows
from bot.text.notices import Notices, notices_for
from memory import (
    STAFF_VIEW,
    Customer,
    CustomerMemory,
    InvalidInputError,
    MemoryManager,
    Message,
    NotFoundError,
    Role,
    StaffAccess,
)
from memory.records import ticket_text
from memory.sql import CustomerWrite, customers, set_staff_access, tickets

TICKET_GONE = "That ticket is no longer in memory."
UNINVITED = "uninvited"  # the channel went into mention mode after the answer fell due
_LOGGED = (Milestone.ANSWERED, Milestone.HANDED_OFF, Milestone.RESOLVED)

CUSTOMER_COLUMNS = [customers.c[field.name] for field in fields(Customer)]
# A job that needs more adds its own columns, so that it still reads once.
CASE = (
    select(thread_rows, *CHANNEL_COLUMNS, *CUSTOMER_COLUMNS, tickets.c.staff_access)
    .add_columns(IS_PAUSED.label("paused"))
    .join_from(thread_rows, channels, channels.c.key == thread_rows.c.channel_key)
    .join(customers, customers.c.key == thread_rows.c.customer_key)
    .join(tickets, tickets.c.key == thread_rows.c.ticket_key)
    .where(thread_rows.c.ticket_key == bindparam("ticket"))
)

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Case:
    """A thread, with its channel and its customer as they were when it was loaded."""

    thread: Thread
    channel: Channel
    customer: Customer
    staff_access: StaffAccess
    paused: bool  # staff have paused the bot
    url: str
    _memory: MemoryManager

    @property
    def key(self) -> str:
        """The ticket's."""
        return self.thread.ticket_key

    @property
    def is_personal(self) -> bool:
        """Whether it is in a DM or an unlinked private channel, which staff cannot open."""
        return self.thread.is_private and not self.channel.linked

    @property
    def reason_not_to_speak(self) -> str | None:
        if not self.thread.belongs_in(self.channel):
            return "channel_changed"
        if self.thread.answer_due and is_uninvited(self.thread, self.channel):
            return UNINVITED
        return PAUSED if self.paused else None

    @property
    def waits_for_resume(self) -> bool:
        """Staff cannot answer in the bot's place, so a request must outlast the pause."""
        return self.paused and self.staff_access is StaffAccess.HIDDEN

    def engineer_posted_since(self, at: datetime) -> bool:
        """At the channel's top level, where it may be a reply to this thread."""
        return (self.channel.engineer_posted_at or at) > at

    def widened_since(self, at: datetime) -> bool:
        """If so, words that were begun then may draw on what the new readers may not see."""
        return (self.channel.widened_at or at) > at

    @property
    def unfiltered_memory(self) -> CustomerMemory:
        """For writing. What is read through this may be hidden from the thread and from staff."""
        return self._memory.for_customer(self.customer)

    @property
    def for_thread(self) -> CustomerMemory:
        return self._memory.for_customer(self.customer, self.channel.view)

    @property
    def for_staff(self) -> CustomerMemory:
        return self._memory.for_customer(self.customer, STAFF_VIEW)

    async def public_messages(self) -> Sequence[Message]:
        """The ticket's messages that are in the Slack thread, oldest first."""
        ticket = await self.unfiltered_memory.tickets.get(self.thread.ticket_id)
        return ticket_text.public(ticket.messages)

    async def notices(self) -> Notices:
        """Our fixed words, in the language of the customer's messages."""
        ticket = await self.unfiltered_memory.tickets.get(self.thread.ticket_id)
        theirs = (each.text for each in reversed(ticket.messages) if each.role is Role.CUSTOMER)
        return await notices_for("\n".join(theirs))

    @asynccontextmanager
    async def finishing(self, lease: Lease) -> AsyncIterator[CustomerWrite]:
        """The transaction that ends a job. Writes to the customer's memory can join it."""
        async with self.unfiltered_memory.transaction() as tx:
            await lease.finish(tx.connection)
            yield tx


@dataclass(frozen=True, slots=True)
class Transition:
    before: Thread
    after: Thread


@dataclass(frozen=True, slots=True)
class Cases:
    memory: MemoryManager
    queue: Queue
    cards: Cards
    registry: Registry
    workspace_url: str

    async def find(self, ticket_key: str) -> Case | None:
        async with self.memory.database.read() as conn:
            row = (await conn.execute(CASE, {"ticket": ticket_key})).first()
        return None if row is None else self._case_of(row)

    async def get(self, ticket_key: str) -> Case:
        """For a job of the ticket's. Those are erased with it, so a missing one is a lost lease."""
        return (await self.read(CASE, ticket_key))[0]

    async def read(
        self, query: Select[Any], ticket_key: str, **values: Any
    ) -> tuple[Case, Row[Any]]:
        """Like `get`, with the whole row of a query that extends `CASE`."""
        async with self.memory.database.read() as conn:
            row = (await conn.execute(query, {"ticket": ticket_key, **values})).first()
        if row is None:
            raise LeaseLostError
        return self._case_of(row), row

    async def for_caller(self, caller: Caller, ticket_key: str) -> Case:
        """The case behind a button. Outside its own channel, only staff may act on it."""
        case, request = await self.find(ticket_key), caller.request
        if case is None and isinstance(request, Click) and request.message_ts:
            # Joining two customers gives a ticket a new key, and its posted buttons keep the old.
            found = await self.locate(request.channel, request.message_ts)
            case = found[0] if found else None
        if case is None:
            raise NotFoundError(TICKET_GONE)
        if caller.channel.key != case.channel.key:
            caller.require_staff()
        return case

    async def open_for_caller(self, caller: Caller, ticket_key: str) -> Case:
        case = await self.for_caller(caller, ticket_key)
        if case.thread.resolved:
            raise InvalidInputError("That ticket is already resolved.")
        return case

    async def locate(self, slack_id: str, ts: str) -> tuple[Case, Located] | None:
        """The case that a Slack message belongs to, and what kind of message it is."""
        async with self.memory.database.read() as conn:
            located = await threads.locate(conn, await key_of(conn, slack_id) or "", ts)
        case = located and await self.find(located.thread.ticket_key)
        return (case, located) if case and located else None

    async def owner_of(self, ticket_key: str) -> tuple[Customer, str] | None:
        """A ticket's customer and its id. It need not have a thread."""
        query = select(*CUSTOMER_COLUMNS, tickets.c.id).join_from(tickets, customers)
        async with self.memory.database.read() as conn:
            row = (await conn.execute(query.where(tickets.c.key == ticket_key))).first()
        return None if row is None else (customer_of(row), row[-1])

    async def finish(self, lease: Lease, case: Case, event: ThreadEvent) -> Transition:
        """End a job with an event in its thread: both happen, or neither."""
        async with case.finishing(lease) as tx:
            return await self.apply(tx.connection, case.key, event)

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
        self, conn: AsyncConnection, thread: Thread, effects: Sequence[tuple[object, datetime]]
    ) -> None:
        key = thread.ticket_key
        for effect, at in effects:
            match effect:
                case Enqueue(job, delay):
                    await self.queue.put(conn, job, delay=delay, customer_key=thread.customer_key)
                case RecordMilestone(milestone, detail):
                    await threads.record_milestone(conn, key, milestone, at, detail)
                    if milestone in _LOGGED:
                        log.info(milestone.value, ticket=thread.ticket_id, detail=detail)
                case SaveAnswer(answer):
                    await threads.save_answer(conn, answer)
                case WithdrawDrafts(outcome):
                    await self._withdraw_drafts(conn, thread, outcome, at)
                case SetStaffAccess(access):
                    await set_staff_access(conn, key, access)
                case StateChanged():
                    await self.cards.follow_thread(conn, key)
                case LogSilence(reason):
                    log.info("silent", ticket=thread.ticket_id, reason=reason)
            for handler in self.registry.named("effect", type(effect)):
                await handler.run(conn, thread, effect)

    async def _withdraw_drafts(
        self, conn: AsyncConnection, thread: Thread, outcome: str, at: datetime
    ) -> None:
        for message_key in await threads.remove_drafts(conn, thread.ticket_key):
            await threads.record_milestone(conn, thread.ticket_key, Milestone.DRAFT, at, outcome)
            job = DiscardDraft(ticket_key=thread.ticket_key, message_key=message_key)
            await self.queue.put(conn, job, customer_key=thread.customer_key)

    def _case_of(self, row: Row[Any]) -> Case:
        thread, channel = threads.thread_of(row), channel_of(row)
        url = permalink(self.workspace_url, channel.slack_id, thread.root_ts)
        access = StaffAccess(row.staff_access)
        return Case(thread, channel, customer_of(row), access, row.paused, url, self.memory)


def customer_of(row: Row[*tuple[Any, ...]]) -> Customer:
    return Customer(*(row._mapping[column] for column in CUSTOMER_COLUMNS))


def _run(
    thread: Thread, events: Sequence[ThreadEvent]
) -> tuple[Thread, list[tuple[object, datetime]]]:
    timed: list[tuple[object, datetime]] = []
    for event in events:
        thread, effects = step(thread, event)
        timed += [(effect, event.at) for effect in effects]
    return thread, timed
