"""The Compose job: recall, let the responder decide, and apply what it decided."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from sqlalchemy import bindparam, exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.agent.models import Models
from bot.agent.proof import Citation, Proof
from bot.agent.quoter import Quoter
from bot.agent.turn import (
    ANSWER_PREFIX,
    ForStaff,
    HandOff,
    Outcome,
    Reason,
    Reply,
    Silence,
    Split,
    Turn,
)
from bot.conversation import hooks, threads
from bot.conversation.cases import CASE, Case, Cases
from bot.conversation.events import (
    PAUSED,
    AnswerDropped,
    JobGaveUp,
    MessageDeleted,
    MessagePosted,
    Milestone,
    TurnEnded,
)
from bot.conversation.jobs import Compose, Deliver, Learn
from bot.conversation.policy import IncomingMessage, is_uninvited
from bot.conversation.thread import AnswerStage, OutgoingAnswer, Thread
from bot.conversation.turns import TurnBuilder
from bot.jobs.job import Later, TicketJob
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.feature import Registry
from bot.runtime.staff import Notify
from bot.slack.ids import permalink, ticket_id
from bot.slack.markup import escape
from bot.slack.outbox import Outbox
from bot.slack.people import Person
from bot.store import spending
from bot.store.markers import first_time
from bot.store.mode import Mode
from bot.store.tables import PostKind, jobs, milestones
from bot.store.tables import threads as thread_rows
from memory import Message, Role
from memory.sql import CustomerWrite

ANSWERS_PER_HOUR = 600  # for one customer; a busy account needs a few dozen

_theirs = thread_rows.alias("theirs")
_COMPOSED_SINCE = (
    select(func.count())
    .join_from(_theirs, milestones, milestones.c.ticket_key == _theirs.c.ticket_key)
    .where(_theirs.c.customer_key == thread_rows.c.customer_key)
    .where(_theirs.c.active_at > bindparam("since"))
    .where(milestones.c.kind == Milestone.COMPOSED, milestones.c.at > bindparam("since"))
)
_WITH_LIMITS = CASE.add_columns(
    _COMPOSED_SINCE.scalar_subquery().label("answers_this_hour"),
    func.coalesce(spending.SPENT.scalar_subquery(), 0).label("dollars_today"),
)


@dataclass(frozen=True, slots=True)
class Composer:
    cases: Cases
    queue: Queue
    outbox: Outbox
    turns: TurnBuilder
    models: Models
    registry: Registry

    @feature.job(Compose)
    async def compose(self, job: Compose, lease: Lease) -> None:
        now = self.queue.clock()
        periods = {"since": now - timedelta(hours=1), "day": now.date()}
        case, used = await self.cases.read(_WITH_LIMITS, job.ticket_key, **periods)
        if not case.thread.awaits_responder(job.turn):
            return
        if (reason := case.reason_not_to_speak) and reason != PAUSED:
            await self.cases.finish(lease, case, AnswerDropped(now, job.turn, reason))
            return
        if used.answers_this_hour >= ANSWERS_PER_HOUR:
            await self._report_flood(case, lease)
            raise Later(60)

        async with self._showing_status(case):
            turn = await self.turns.build(case)
            try:
                outcome = await self._decide(case, turn, used.dollars_today)
                await self._save(case, lease, turn, _within_limits(case, turn, outcome))
            except Exception:
                # The money is spent, whatever became of the answer.
                await spending.record_alone(self.cases.memory, turn.usage, job.ticket_key)
                raise

    @feature.failure(Compose, Deliver)
    async def give_up(self, conn: AsyncConnection, job: TicketJob, cause: str) -> None:
        await self.cases.apply(conn, job.ticket_key, JobGaveUp(self.queue.clock()))

    async def _report_flood(self, case: Case, lease: Lease) -> None:
        now, key = self.queue.clock(), case.customer.key
        text = (
            f"*{escape(case.customer.name)}* has had {ANSWERS_PER_HOUR} answers in an hour. "
            "Their further requests are kept, and answered as that limit allows."
        )
        async with lease.holding() as conn:
            if await first_time(conn, f"flood:{key}:{now:%F %H}", now):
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

    async def _decide(self, case: Case, turn: Turn, dollars_today: float) -> Outcome:
        """While the model may not be called, the classifier still tells thanks from a request."""
        if not turn.context.messages:
            return Silence("nothing_left_to_answer")
        if not (dollars_today >= self.models.daily_spend or case.paused):
            return await self.models.responder.respond(turn)
        was_to_answer, turn.may_answer = turn.may_answer, False
        outcome = await Quoter().respond(turn)
        needs_someone = isinstance(outcome, ForStaff) and not outcome.engineer_has_it
        if needs_someone and was_to_answer and not case.paused:
            return HandOff(Reason.SPEND_LIMIT)
        return outcome

    async def _save(self, case: Case, lease: Lease, turn: Turn, outcome: Outcome) -> None:
        tickets = case.unfiltered_memory.tickets
        draft, note = await _messages_of(turn, outcome)
        async with case.finishing(lease) as tx:
            conn = tx.connection
            await spending.record(conn, turn.usage, case.key, turn.now)
            await self._queue_summaries(conn, case, turn)
            await self.registry.ask(hooks.turn_saved, conn, case, turn)
            if isinstance(outcome, Split):
                thread = await threads.get(conn, case.key, lock=True)
                if thread and thread.awaits_responder(turn.number):
                    await self._split(tx, case, turn, outcome.message_ids)
                return
            draft = draft and await tickets.add(turn.ticket_id, draft, tx=tx)
            ended = self._turn_ended(case, turn, outcome, draft)
            before = (await self.cases.apply(conn, case.key, ended)).before
            is_current = before.awaits_responder(turn.number)
            if draft and is_current and (proof := _proof(turn, draft)) != Proof():
                entry = proof.as_entry(draft, case.key)
                await case.unfiltered_memory.tool_log.add(turn.ticket_id, entry, tx=tx)
            if note and is_current:
                await tickets.add(turn.ticket_id, note, tx=tx)
            if draft and not is_current:
                await tickets.discard(draft.key, tx=tx)

    def _turn_ended(
        self,
        case: Case,
        turn: Turn,
        outcome: Reply | HandOff | ForStaff | Silence,
        draft: Message | None,
    ) -> TurnEnded:
        stage = AnswerStage.REVIEW if _needs_review(case, turn) else AnswerStage.READY
        words = None
        if draft:
            shown = tuple(turn.shown)
            words = OutgoingAnswer(
                draft.key, case.key, turn.number, stage, shown, turn.grounding, turn.resolves
            )
        # Staff cannot open a personal room, so they get a copy of all that waits for them.
        forwards = isinstance(outcome, ForStaff) and (outcome.forwards or case.is_personal)
        return TurnEnded(
            self.queue.clock(),
            turn.number,
            outcome,
            words,
            grounding=turn.grounding,
            resolves=turn.resolves,
            fix_failed=turn.fix_failed,
            urgent=turn.is_urgent,
            reminds=case.channel.answers_unasked and not case.paused,
            waits_for_resume=case.waits_for_resume,
            forward_keys=tuple(each.key for each in turn.new_messages) if forwards else (),
        )

    async def _queue_summaries(self, conn: AsyncConnection, case: Case, turn: Turn) -> None:
        """The model reads a ticket that nobody has, once it is a strong match."""
        for key in turn.unread if self.models.advise else ():
            if not await conn.scalar(select(exists().where(jobs.c.ticket_key == key))):
                await self.queue.put(conn, Learn(ticket_key=key), customer_key=case.customer.key)

    async def _split(self, tx: CustomerWrite, case: Case, turn: Turn, ids: Collection[str]) -> None:
        """Moves an unrelated request out of a burst or a DM, into a ticket of its own."""
        conn, channel, old = tx.connection, case.channel, turn.context.ticket
        moved = [each for each in old.messages if each.id in ids]
        staying = [e.at for e in old.messages if e.id not in ids and e.role is not Role.BOT]
        for message in moved:
            await threads.drop_post(conn, old.key, message.id)
        tops = tuple(await threads.posted(conn, old.key, PostKind.TOP))
        gone = (
            MessageDeleted(
                tx.now, each.id, next((at for at in staying if at > each.at), None), tops
            )
            for each in reversed(moved)
        )
        await self.cases.apply(conn, old.key, *gone)

        root_ts = moved[0].id
        new = await case.unfiltered_memory.tickets.split(
            old.id,
            ids,
            ticket_id(channel.slack_id, root_ts),
            url=permalink(self.cases.workspace_url, channel.slack_id, root_ts),
            tx=tx,
        )
        for message in moved:
            await threads.add_post(conn, new.key, channel.key, message.id, PostKind.TOP, message.id)
        thread = Thread.begin(new, case.customer, channel, moved[0].author, root_ts, tx.now)
        asker, invited = Person(thread.asker, ""), turn.may_answer or case.thread.history.invited
        posted = MessagePosted(tx.now, IncomingMessage(root_ts, None, asker, invited), channel)
        await self.cases.begin(conn, replace(thread, top_ts=moved[-1].id), posted)


def _within_limits(case: Case, turn: Turn, outcome: Outcome) -> Outcome:
    """The responder's decision, within what the channel's mode and the thread's state allow."""
    if isinstance(outcome, Silence) and (turn.reopens or turn.approvals) and not turn.resolves:
        return ForStaff()
    if turn.doubts and turn.personal:  # a draft could show staff what an earlier DM said
        outcome = HandOff(Reason.UNSUPPORTED)
    if not isinstance(outcome, HandOff):
        return outcome
    is_repeated = case.thread.needs_person
    if not turn.may_answer and (is_repeated or is_uninvited(case.thread, case.channel)):
        return ForStaff()
    is_draft = case.channel.mode is Mode.DRAFT and outcome.reason is Reason.MAY_BE_RELATED
    if (is_repeated or is_draft) and outcome.answer:
        return Reply(outcome.answer)
    if is_repeated or not turn.may_answer:
        return replace(outcome, answer="", message="")
    if _needs_review(case, turn):
        return replace(outcome, message="")
    return outcome


def _needs_review(case: Case, turn: Turn) -> bool:
    return case.channel.mode is Mode.DRAFT or bool(turn.doubts)


def _proof(turn: Turn, answer: Message) -> Proof:
    starts = ((each, answer.text.find(each.sentence)) for each in turn.cited)
    citations = [
        Citation(key=each.key, start=start, end=start + len(each.sentence), passage=each.passage)
        for each, start in starts
        if start >= 0
    ]
    return Proof(citations=citations, doubts=turn.doubts, promises=turn.promises)


async def _messages_of(turn: Turn, outcome: Outcome) -> tuple[Message | None, Message | None]:
    """The draft for the customer, and the note for staff. An erasure follows their sources."""
    for_customer, for_staff = [], ""
    if isinstance(outcome, Reply):
        for_customer = [outcome.text, *turn.caveats]
    elif isinstance(outcome, HandOff):
        for_customer = [outcome.answer, outcome.message]
        # In a DM the note could draw on earlier DMs, which staff may not see.
        for_staff = "" if turn.personal else outcome.note

    async def message(id: str, text: str, **flags: Any) -> Message | None:
        if not text:
            return None
        text, sources = await turn.memory.mask(text), tuple(turn.sources)
        return Message(
            id, turn.bot_user, Role.BOT, text, turn.now, "Casekeep", sources=sources, **flags
        )

    text = "\n\n".join(filter(str.strip, for_customer))
    cited = tuple(turn.shown) if turn.has_citations else None
    draft = await message(f"{ANSWER_PREFIX}{turn.number}", text, draft=True, cited=cited)
    return draft, await message(f"hand-off-{turn.number}", for_staff, private=True)
