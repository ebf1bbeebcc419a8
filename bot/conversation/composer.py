"""The Compose job: recall, let the responder decide, and queue what it decided."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from sqlalchemy import exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.agent.quoter import Quoter
from bot.agent.turn import (
    ForStaff,
    HandOff,
    Outcome,
    Reason,
    Reply,
    Responder,
    Silence,
    Split,
    Turn,
)
from bot.conversation.cases import PAUSED, Case, Cases
from bot.conversation.events import AnswerDropped
from bot.conversation.incident_replies import IncidentReplies
from bot.conversation.job_types import AskApproval, Compose, Learn, Notify
from bot.conversation.policy import is_uninvited
from bot.conversation.ticket_splitter import TicketSplitter
from bot.conversation.transitions import Transitions, finishing
from bot.conversation.turn_builder import TurnBuilder
from bot.conversation.turn_results import event_of, messages_of
from bot.jobs.job import Later
from bot.jobs.queue import Lease, Queue
from bot.slack.markup import escape
from bot.slack.outbox import Outbox
from bot.slack.views.recall import corrected
from bot.store import approvals, seen, spending, threads
from bot.store.cases import AnswerLimits
from bot.store.mode import Mode
from bot.store.tables import jobs

ANSWERS_PER_HOUR = 600  # for one customer; a busy account needs a few dozen


@dataclass(frozen=True, slots=True)
class Composer:
    cases: Cases
    transitions: Transitions
    queue: Queue
    outbox: Outbox
    turns: TurnBuilder
    responder: Responder
    splitter: TicketSplitter
    incidents: IncidentReplies
    daily_spend: float | None  # None without a model

    async def compose(self, job: Compose, lease: Lease) -> None:
        case, limits = await self.cases.get_with_limits(job.ticket_key)
        if not case.thread.awaits_responder(job.turn):
            return
        if (reason := case.reason_not_to_speak) and reason != PAUSED:
            dropped = AnswerDropped(self.queue.clock(), job.turn, reason)
            await self.transitions.finish(lease, case, dropped)
            return
        if limits.answers_this_hour >= ANSWERS_PER_HOUR:
            await self._report_flood(case, lease)
            raise Later(60)

        async with self._showing_status(case):
            turn = await self.turns.build(case, limits.withheld)
            try:
                outcome = await self._decide(case, turn, limits)
                await self._save(case, lease, turn, _as_allowed(case, turn, outcome))
            except Exception:
                # The money is spent, whatever became of the answer.
                await spending.record_alone(self.cases.memory, turn.usage, job.ticket_key)
                raise

    async def _report_flood(self, case: Case, lease: Lease) -> None:
        now, key = self.queue.clock(), case.customer.key
        text = (
            f"*{escape(case.customer.name)}* has had {ANSWERS_PER_HOUR} answers in an hour. "
            "Their further requests are kept, and answered as that limit allows."
        )
        async with lease.holding() as conn:
            if await seen.first_time(conn, f"flood:{key}:{now:%F %H}", now):
                await self.queue.put(conn, Notify(text=text), customer_key=key)

    @asynccontextmanager
    async def _showing_status(self, case: Case) -> AsyncIterator[None]:
        if case.channel.mode is Mode.DRAFT or case.paused or not case.thread.answer_due:
            yield  # the customer may never hear from the bot, so it shows no status
            return
        where = case.channel.slack_id, case.thread.reply_ts or case.thread.top_ts
        showing = asyncio.create_task(self.outbox.show_status(*where, "is looking into this…"))
        try:
            yield
        finally:
            await showing
            await self.outbox.show_status(*where, "")

    async def _decide(self, case: Case, turn: Turn, limits: AnswerLimits) -> Outcome:
        """While the model may not be called, the classifier still tells thanks from a request."""
        if not turn.context.messages:
            return Silence("nothing_left_to_answer")
        if limits.during_incident and (reply := await self.incidents.reply(case, turn)):
            return reply
        is_capped = self.daily_spend is not None and limits.dollars_today >= self.daily_spend
        if not (is_capped or case.paused):
            return await self.responder.respond(turn)
        was_to_answer, turn.may_answer = turn.may_answer, False
        outcome = await Quoter().respond(turn)
        needs_someone = isinstance(outcome, ForStaff) and not outcome.engineer_has_it
        if needs_someone and was_to_answer and not case.paused:
            return HandOff(Reason.SPEND_LIMIT)
        return outcome

    async def _save(self, case: Case, lease: Lease, turn: Turn, outcome: Outcome) -> None:
        tickets, ticket_key = case.unfiltered_memory.tickets, case.thread.ticket_key
        written = await messages_of(turn, outcome)
        async with finishing(lease, case) as tx:
            conn = tx.connection
            await spending.record(conn, turn.usage, ticket_key, turn.now)
            await self._queue_staff_posts(conn, case, turn)
            await self._queue_summaries(conn, case, turn)
            if isinstance(outcome, Split):
                thread = await threads.get(conn, ticket_key, lock=True)
                if thread and thread.awaits_responder(turn.number):
                    await self.splitter.split(tx, case, turn, outcome.message_ids)
                return
            draft = next((each for each in written if each.draft), None)
            draft = draft and await tickets.add(turn.ticket_id, draft, tx=tx)
            event = event_of(case, turn, outcome, draft, self.queue.clock())
            before = (await self.transitions.apply(conn, ticket_key, event)).before
            if before.awaits_responder(turn.number):
                for note in (each for each in written if each.private):
                    await tickets.add(turn.ticket_id, note, tx=tx)
            elif draft:
                await tickets.discard(draft.key, tx=tx)

    async def _queue_staff_posts(self, conn: AsyncConnection, case: Case, turn: Turn) -> None:
        ticket_key = case.thread.ticket_key
        for approval in turn.approvals:
            if await approvals.get(conn, approval.key) is None:
                await approvals.add(conn, approval)
                ask = AskApproval(ticket_key=ticket_key, approval_key=approval.key)
                await self.queue.put(conn, ask, customer_key=case.customer.key)
        if turn.misled and not case.is_personal:
            text = corrected(case.url, turn.misled)
            await self.queue.put(conn, Notify(text=text, ticket_key=ticket_key))

    async def _queue_summaries(self, conn: AsyncConnection, case: Case, turn: Turn) -> None:
        """The model reads a ticket that nobody has, once it is a strong match."""
        for key in turn.unread if self.daily_spend is not None else ():
            if not await conn.scalar(select(exists().where(jobs.c.ticket_key == key))):
                await self.queue.put(conn, Learn(ticket_key=key), customer_key=case.customer.key)


def _as_allowed(case: Case, turn: Turn, outcome: Outcome) -> Outcome:
    """The responder's decision, within what the channel's mode and the thread's state allow."""
    if isinstance(outcome, Silence) and (turn.reopens or turn.approvals) and not turn.resolves:
        return ForStaff()
    if not isinstance(outcome, HandOff):
        return outcome
    is_repeated = case.thread.needs_person
    if not turn.may_answer and (is_repeated or is_uninvited(case.thread, case.channel)):
        return ForStaff()
    is_draft = case.channel.mode is Mode.DRAFT and outcome.reason is Reason.MAY_BE_RELATED
    if (is_repeated or is_draft) and outcome.answer:
        return Reply(outcome.answer)
    if is_repeated or not turn.may_answer or case.channel.mode is Mode.DRAFT:
        return replace(outcome, answer="", message="")
    return outcome
