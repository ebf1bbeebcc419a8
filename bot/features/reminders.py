"""Reminds staff of customers who wait, escalates a breach, and calls them to an urgent ticket."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic import BaseModel
from sqlalchemy import ColumnElement
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation import threads
from bot.conversation.cases import Case, Cases
from bot.conversation.events import BecameUrgent, Breached, MarkedUrgent, Reminded, ThreadEvent
from bot.conversation.service_levels import Plan, ServiceLevels
from bot.conversation.thread import Thread
from bot.conversation.ticket_cards import REMINDER, TicketCards, footer, heading
from bot.jobs.job import Routine
from bot.jobs.queue import Lease
from bot.runtime import feature
from bot.runtime.cards import Card, Cards
from bot.runtime.requests import Caller
from bot.slack.blocks import Content, context, duration, mention, section
from bot.slack.people import People
from bot.store.tables import threads as thread_rows
from memory import MemoryManager
from memory.sql import new_key
from memory.text import counted

URGENT, SEVERAL = "urgent", "reminders"  # cards; the detail of the second is a `Batch`
MOST_LISTED = 30
_SOON = timedelta(minutes=10)  # a repeat that is due this soon joins a post that goes out anyway


class SendReminders(Routine):
    kind = "SendReminders"
    every = timedelta(seconds=30)


class Batch(BaseModel):
    lead: str  # with the mentions
    tickets: list[str]


@dataclass(frozen=True, slots=True)
class Reminders:
    memory: MemoryManager
    cases: Cases
    cards: Cards
    ticket_cards: TicketCards
    people: People
    levels: ServiceLevels

    @feature.job(SendReminders)
    async def send(self, job: SendReminders, lease: Lease) -> None:
        now = self.memory.clock()
        if in_time := await self._waiting(~thread_rows.c.breached):
            await self._escalate(lease, in_time, now)
        if due := await self._waiting(thread_rows.c.remind_at <= now + _SOON):
            await self._remind(lease, due, now)

    @feature.card(REMINDER)
    @feature.card(URGENT)
    async def card(self, card: Card) -> Content | None:
        if (case := await self.cases.find(card.subject)) is None:
            return None
        if case.thread.resolved or case.thread.history.withdrawn:
            return await self.ticket_cards.closed(case, card) if card.places else None
        lead = card.detail if case.thread.waiting_since else "Nobody is waiting now."
        if card.kind == URGENT:
            call = map(mention, await self.people.responsible(card.owner))
            lead = " ".join([*call, "Marked as urgent:"])
        return Content.of(f"{lead} {heading(case)}") + footer(case.thread)

    @feature.card(SEVERAL)
    async def card_of_several(self, card: Card) -> Content | None:
        batch, now = Batch.model_validate_json(card.detail), self.memory.clock()
        found = [await self.cases.find(key) for key in batch.tickets[:MOST_LISTED]]
        if not (cases := [case for case in found if case]):
            return None
        lead = f"{batch.lead} Still waiting: {counted(len(batch.tickets), 'ticket')}.".strip()
        content = Content.of(lead, *(section(_line(case, now)) for case in cases))
        if len(batch.tickets) > MOST_LISTED:
            content += [context("The rest are on my Home tab.")]
        return content.showing(*(case.key for case in cases))

    @feature.button("mark_urgent", staff=True)
    @feature.button("unmark_urgent", staff=True)
    async def set_urgent(self, caller: Caller, ticket_key: str) -> None:
        case = await self.cases.open_for_caller(caller, ticket_key)
        event = MarkedUrgent(self.memory.clock(), caller.click.action == "mark_urgent")
        await self.cases.finish(caller.lease, case, event)

    @feature.effect(BecameUrgent)
    async def call_at_once(self, conn: AsyncConnection, thread: Thread, _: BecameUrgent) -> None:
        key = thread.ticket_key
        await self.cards.add(conn, Card(URGENT, key, key, owner=thread.owner))

    async def _waiting(self, condition: ColumnElement[bool]) -> list[Thread]:
        async with self.memory.database.read() as conn:
            has_reminder = thread_rows.c.remind_at.is_not(None)
            return await threads.where(conn, threads.UNRESOLVED, has_reminder, condition)

    async def _escalate(self, lease: Lease, waiting: Sequence[Thread], now: datetime) -> None:
        plans = await self.levels.plans_of_customers(self.memory)
        late = [each for each in waiting if self._has_used(each, plans, now, share=1)]
        if late:
            async with lease.holding() as conn:
                late = await self._apply_if_unchanged(conn, late, Breached(now))
                if self.levels.escalate_to and (late := [e for e in late if not e.snoozed_until]):
                    await self._post(
                        conn, f"{mention(self.levels.escalate_to)} Overdue.", late, None
                    )

    async def _remind(self, lease: Lease, waiting: Sequence[Thread], now: datetime) -> None:
        """Tickets that call for the same people share a post."""
        plans = await self.levels.plans_of_customers(self.memory)
        posts: defaultdict[tuple[str | None, bool], list[Thread]] = defaultdict(list)
        for thread in waiting:
            may_come_early = thread.reminders and not thread.snoozed_until
            if (may_come_early or _is_due(thread, now)) and await self._is_time(thread, plans, now):
                posts[thread.owner, self._calls_others(thread)].append(thread)
        for (owner, calls_others), group in posts.items():
            if any(_is_due(each, now) for each in group):
                call = await self.people.responsible(owner)
                if calls_others:
                    above = self.levels.escalate_to
                    call += [above] if above else await self.people.on_call()
                mentions = " ".join(map(mention, dict.fromkeys(call)))
                async with lease.holding() as conn:
                    if group := await self._apply_if_unchanged(conn, group, Reminded(now)):
                        await self._post(conn, mentions, group, None if calls_others else owner)

    def _calls_others(self, thread: Thread) -> bool:
        """Whether its reminder goes beyond those who are responsible for it."""
        if self.levels.escalate_to:  # who is told of a breach at once, unless it is snoozed
            return thread.breached and thread.snoozed_until is not None
        return thread.breached and thread.reminders > 0 and thread.owner is not None

    async def _is_time(self, thread: Thread, plans: Mapping[str, Plan], now: datetime) -> bool:
        """What is not urgent waits for half its target to pass, and for someone's day."""
        if thread.urgent:
            return True
        if not (thread.snoozed_until or self._has_used(thread, plans, now, share=0.5)):
            return False
        plan, is_unnoticed = plans[thread.customer_key], not (thread.owner or thread.reminders)
        if is_unnoticed and self.levels.is_working_time(now, plan):
            return True
        zones = await self.people.zones_of_responsible(thread.owner)
        return any(self.levels.is_daytime(now, zone, plan) for zone in zones)

    def _has_used(
        self, thread: Thread, plans: Mapping[str, Plan], now: datetime, share: float
    ) -> bool:
        """Whether the wait has taken up this share of its target."""
        plan = plans[thread.customer_key]
        span = plan.target(thread.urgent) * share
        return self.levels.after(thread.waiting_since or now, span, plan) <= now

    async def _apply_if_unchanged(
        self, conn: AsyncConnection, group: Sequence[Thread], event: ThreadEvent
    ) -> list[Thread]:
        """Leaves out a thread that has changed since it was read. The next run sees it."""
        applied = []
        for thread in group:
            if await threads.get(conn, thread.ticket_key, lock=True) == thread:
                await self.cases.apply(conn, thread.ticket_key, event)
                applied.append(thread)
        return applied

    async def _post(
        self, conn: AsyncConnection, lead: str, group: Sequence[Thread], owner: str | None
    ) -> None:
        first, now = group[0], self.memory.clock()
        if len(group) > 1:
            batch = Batch(lead=lead, tickets=[each.ticket_key for each in group])
            card = Card(SEVERAL, new_key(), None, batch.model_dump_json(), owner)
        else:
            opening = f"{lead} Still waiting after {duration(now - (first.waiting_since or now))}:"
            card = Card(REMINDER, first.ticket_key, first.ticket_key, opening.strip(), owner)
        await self.cards.add(conn, card)


def _is_due(thread: Thread, now: datetime) -> bool:
    return thread.remind_at is not None and thread.remind_at <= now


def _line(case: Case, now: datetime) -> str:
    since = case.thread.waiting_since
    return f"{heading(case)}: {f'for {duration(now - since)}' if since else 'no longer'}"
