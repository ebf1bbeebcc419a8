"""Posts to a customer's thread, unless the thread has moved on."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation.cases import PAUSED, UNINVITED, Case, Cases
from bot.conversation.events import AnswerDropped, BotPosted, DraftRequired
from bot.conversation.job_types import Deliver, ReadPromises, ThreadPost, WithdrawDraft
from bot.conversation.thread import OutgoingAnswer
from bot.conversation.transitions import Transitions, finishing
from bot.jobs.job import Later
from bot.jobs.queue import Lease, Queue
from bot.slack.api import SlackError
from bot.slack.blocks import Content
from bot.slack.catch_up import HistoryReader
from bot.slack.ids import moment
from bot.slack.outbox import Outbox, Outgoing
from bot.slack.people import People
from bot.slack.views import thread as views
from bot.store import threads
from bot.store.cases import AnswerToPost, Traffic
from bot.store.mode import Mode
from bot.store.threads import PostKind
from bot.text.notices import notices_for
from memory import Message

LATE = timedelta(seconds=30)  # after this long, the thread is read from Slack again before a post
# An engineer posted at the top level while the answer was being written, so it is written again.
_ENGINEER_POSTED = "engineer_posted"
_PAUSES = (0.05, 0.15, 0.4, 1)  # seconds to wait for the channel's unread events


@dataclass(frozen=True, slots=True)
class ThreadPoster:
    cases: Cases
    transitions: Transitions
    queue: Queue
    outbox: Outbox
    people: People
    history: HistoryReader

    async def deliver(self, job: Deliver, lease: Lease) -> None:
        case, traffic = await self.current_case(job, lease, job.message_key)
        self.outbox.name_posts(lease, job.message_key, case.channel.slack_id, case.thread.reply_ts)
        if (to_post := traffic.to_post) is None:
            await self._replace_erased(case, lease, job.turn)
            return
        answer = to_post.answer
        if await self.outbox.posted_before(lease):
            await self._post_answer(case, lease, to_post)
        elif reason := _reason_to_drop(case, to_post):
            await self._drop(case, lease, answer, reason)
        elif case.channel.mode is Mode.DRAFT and not answer.sender:  # staff have just changed it
            await self.transitions.finish(lease, case, DraftRequired(self.queue.clock(), answer))
        else:
            await self._post_answer(case, lease, to_post)

    async def post_notice(
        self,
        lease: Lease,
        case: Case,
        parts: Sequence[Content],
        *,
        urgent: bool = False,
        draft: Message | None = None,
    ) -> None:
        """Post something other than an answer. `draft` holds any words of the model's in it."""
        sent = await self.outbox.posted_before(lease)
        may_speak = urgent or not case.reason_not_to_speak
        if parts and may_speak and not case.thread.history.deleted:
            sent = await self.outbox.send(lease, [_to_thread(case, part) for part in parts])
        tickets = case.unfiltered_memory.tickets
        async with finishing(lease, case) as tx:
            if draft and sent:
                await tickets.deliver(draft.key, at=moment(sent[0]), tx=tx)
            elif draft:
                await tickets.discard(draft.key, tx=tx)
            if sent:
                event = BotPosted(self.queue.clock())
                await self._record(tx.connection, case, sent, draft.id if draft else None, event)

    async def current_case(
        self, job: ThreadPost, lease: Lease, message_key: str | None = None
    ) -> tuple[Case, Traffic]:
        """The case once every earlier event has been read, since one may be an engineer's reply."""
        case, traffic = await self.cases.get_with_traffic(job.ticket_key, lease.place, message_key)
        is_late = self.queue.clock() - moment(traffic.newest_ts) > LATE
        if is_late and lease.progress.get("looked") != lease.attempts:
            # We may have been down, and catching up may not have reached this thread yet.
            with suppress(SlackError, Later):
                await self.history.read_thread(case.channel, case.thread.reply_ts)
            await lease.move_to_back(looked=lease.attempts)
            case, traffic = await self.cases.get_with_traffic(
                job.ticket_key, lease.place, message_key
            )
        # Being put off costs two writes, which hold up the very events that we are waiting for.
        for pause in _PAUSES:
            if traffic.unread_events:
                await asyncio.sleep(pause)
                case, traffic = await self.cases.get_with_traffic(
                    job.ticket_key, lease.place, message_key
                )
        if traffic.unread_events:
            raise Later(min(0.5 * traffic.unread_events, 5))
        return case, traffic

    async def _post_answer(self, case: Case, lease: Lease, to_post: AnswerToPost) -> None:
        answer = to_post.answer
        sender = await self.people.get(answer.sender) if answer.sender else None
        sources = await case.for_thread.describe(answer.shown)
        notices = await notices_for(to_post.text)
        parts = views.answer(answer, to_post.text, sources, notices)
        sent = await self.outbox.send(lease, [_to_thread(case, part) for part in parts])

        async with finishing(lease, case) as tx:
            await case.unfiltered_memory.tickets.deliver(
                answer.message_key,
                at=moment(sent[0]),
                author=sender.id if sender else None,
                author_name=sender.name if sender else None,
                tx=tx,
            )
            posted = BotPosted(self.queue.clock(), answer)
            await self._record(tx.connection, case, sent, to_post.message_id, posted)
            if sender:  # a draft that an engineer sends is their word, as a reply would be
                read = ReadPromises(ticket_key=answer.ticket_key, message_id=to_post.message_id)
                await self.queue.put(tx.connection, read, customer_key=case.customer.key)

    async def _replace_erased(self, case: Case, lease: Lease, turn: int | None) -> None:
        """The answer drew on words that are gone. It is written again, unless it was posted."""
        if turn is None:
            return  # the sweep starts the turn again
        sent, now = await self.outbox.posted_before(lease), self.queue.clock()
        async with finishing(lease, case) as tx:
            if self.outbox.is_all_posted(lease):
                posted = BotPosted(now, erased_turn=turn)
                await self._record(tx.connection, case, sent, None, posted)
            else:
                dropped = AnswerDropped(now, turn, "erased", rewrites=True)
                await self.transitions.apply(tx.connection, case.thread.ticket_key, dropped)

    async def _record(
        self,
        conn: AsyncConnection,
        case: Case,
        sent: Sequence[str],
        message_id: str | None,
        event: BotPosted,
    ) -> None:
        ticket_key = case.thread.ticket_key
        for ts in sent:
            await threads.add_post(
                conn, ticket_key, case.channel.key, ts, PostKind.REPLY, message_id
            )
        await self.transitions.apply(conn, ticket_key, event)

    async def _drop(self, case: Case, lease: Lease, answer: OutgoingAnswer, reason: str) -> None:
        withdraw = WithdrawDraft(
            ticket_key=answer.ticket_key,
            message_key=answer.message_key,
            card_ts=answer.card_ts,
            verdict="Not sent: the thread moved on.",
        )
        rewrites = reason == _ENGINEER_POSTED or case.waits_for_resume
        async with finishing(lease, case) as tx:
            dropped = AnswerDropped(self.queue.clock(), answer.turn, reason, rewrites)
            await self.transitions.apply(tx.connection, answer.ticket_key, dropped)
            await self.queue.put(tx.connection, withdraw, customer_key=case.customer.key)


def _reason_to_drop(case: Case, to_post: AnswerToPost) -> str | None:
    answer = to_post.answer
    if not case.thread.awaits_answer(answer.turn):
        return "stale"
    if case.engineer_posted_since(to_post.begun_at) and not answer.sender:
        return _ENGINEER_POSTED
    reason = case.reason_not_to_speak
    return None if reason in (PAUSED, UNINVITED) and answer.sender else reason


def _to_thread(case: Case, content: Content) -> Outgoing:
    return Outgoing(case.channel.slack_id, case.thread.reply_ts, content)
