"""Posts to a customer's thread, unless the thread has moved on."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from itertools import chain

from sqlalchemy import bindparam, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation import hooks, threads
from bot.conversation.cases import CASE, UNINVITED, Case, Cases
from bot.conversation.catch_up import HistoryReader
from bot.conversation.events import PAUSED, AnswerDropped, BotPosted, DraftRequired
from bot.conversation.jobs import Deliver, DiscardDraft, ThreadPost
from bot.conversation.thread import OutgoingAnswer
from bot.jobs.job import Later
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.feature import Registry
from bot.slack.api import unless_refused
from bot.slack.blocks import Block, Content, actions, button, excerpt, prose
from bot.slack.events import intake_key
from bot.slack.ids import moment
from bot.slack.memory_views import cited, for_customers
from bot.slack.outbox import Outbox, Outgoing
from bot.slack.people import People
from bot.slack.rooms import Rooms
from bot.store.mode import Mode
from bot.store.tables import PostKind, answers, channels, jobs, posts
from bot.store.tables import threads as thread_rows
from bot.text.notices import Notices, notices_for
from memory import Message
from memory.sql import messages

LATE = timedelta(seconds=30)  # after this long, the thread is read from Slack again before a post
# An engineer posted at the top level while the answer was being written, so it is written again.
_ENGINEER_POSTED = "engineer_posted"
_WIDENED = "room_widened"  # outsiders came meanwhile, so it is written again too
_PAUSES = (0.05, 0.15, 0.4, 1)  # seconds to wait for the channel's unread events

_UNREAD_EVENTS = select(func.count()).where(
    jobs.c.key == intake_key("") + channels.c.slack_id,
    jobs.c.id <= bindparam("place"),
    jobs.c.failed_at.is_(None),
)
_NEWEST_REPLY = select(func.max(posts.c.ts)).where(
    posts.c.ticket_key == thread_rows.c.ticket_key, posts.c.kind == PostKind.REPLY
)
_WITH_ANSWER = (
    CASE.add_columns(answers, *messages.c["id", "text", "at"])
    .add_columns(_UNREAD_EVENTS.scalar_subquery().label("unread_events"))
    .add_columns(_NEWEST_REPLY.scalar_subquery().label("newest_reply"))
    .outerjoin(answers, answers.c.message_key == bindparam("answer"))
    .outerjoin(messages, messages.c.key == answers.c.message_key)
)


@dataclass(frozen=True, slots=True)
class AnswerToPost:
    answer: OutgoingAnswer
    message_id: str
    text: str
    begun_at: datetime  # when the responder began to write it


@dataclass(frozen=True, slots=True)
class ThreadPoster:
    cases: Cases
    queue: Queue
    outbox: Outbox
    people: People
    rooms: Rooms
    history: HistoryReader
    registry: Registry

    @feature.job(Deliver)
    async def deliver(self, job: Deliver, lease: Lease) -> None:
        case, to_post = await self.current_case(job, lease, job.message_key)
        self.outbox.name_posts(lease, job.message_key, case.channel.slack_id, case.thread.reply_ts)
        if to_post is None:
            await self._replace_erased(case, lease, job.turn)
            return
        answer, now = to_post.answer, self.queue.clock()
        if await self.outbox.posted_before(lease):
            await self._post_answer(case, lease, to_post)
        elif reason := _reason_to_drop(case, to_post):
            rewrites = reason in (_ENGINEER_POSTED, _WIDENED) or case.waits_for_resume
            dropped = AnswerDropped(now, answer.turn, reason, rewrites, job.message_key)
            await self.cases.finish(lease, case, dropped)
        elif case.channel.mode is Mode.DRAFT and not answer.sender:  # staff have just changed it
            await self.cases.finish(lease, case, DraftRequired(now, answer))
        else:
            await self._post_answer(case, lease, to_post)

    @feature.job(DiscardDraft)
    async def discard(self, job: DiscardDraft, lease: Lease) -> None:
        case = await self.cases.get(job.ticket_key)
        await case.unfiltered_memory.tickets.discard(job.message_key)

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
            sent = await self._send(lease, case, parts)
        tickets = case.unfiltered_memory.tickets
        async with case.finishing(lease) as tx:
            if draft and sent:
                await tickets.deliver(draft.key, at=moment(sent[0]), tx=tx)
            elif draft:
                await tickets.discard(draft.key, tx=tx)
            if sent:
                posted = BotPosted(self.queue.clock(), message_id=draft.id if draft else "")
                await self._record(tx.connection, case, sent, posted)

    async def current_case(
        self, job: ThreadPost, lease: Lease, message_key: str | None = None
    ) -> tuple[Case, AnswerToPost | None]:
        """The case once every earlier event has been read, since one may be an engineer's reply.

        With it comes the answer that has this key, unless that is gone.
        """
        read = partial(self.cases.read, _WITH_ANSWER, job.ticket_key, answer=message_key)
        case, row = await read(place=lease.place)
        is_late = self.queue.clock() - moment(max(row.top_ts, row.newest_reply or "")) > LATE
        is_late = is_late or await self.history.is_behind(case.thread.root_ts)
        if is_late and lease.progress.get("looked") != lease.attempts:
            # We may have been down, and catching up may not have reached this thread yet.
            # After a passing failure, waiting is better than talking over an engineer.
            with unless_refused("thread_not_read", ticket=case.thread.ticket_id):
                await self.rooms.with_readers(await self.rooms.describe(case.channel.slack_id))
                await self.history.read_thread(case.channel, case.thread.reply_ts)
            await lease.move_to_back(looked=lease.attempts)
            case, row = await read(place=lease.place)
        # Being put off costs two writes, which hold up the very events that we are waiting for.
        for pause in _PAUSES:
            if row.unread_events:
                await asyncio.sleep(pause)
                case, row = await read(place=lease.place)
        if row.unread_events:
            raise Later(min(0.5 * row.unread_events, 5))
        id, text, at = (row._mapping[column] for column in messages.c["id", "text", "at"])
        return case, AnswerToPost(threads.answer_of(row), id, text, at) if id else None

    async def _post_answer(self, case: Case, lease: Lease, to_post: AnswerToPost) -> None:
        answer = to_post.answer
        sender = await self.people.get(answer.sender) if answer.sender else None
        notices = await notices_for(to_post.text)
        ending = cited(for_customers(await case.for_thread.describe(answer.shown)), notices.sources)
        if not answer.resolves:
            ending.append(_buttons(answer, notices))
            ending += chain(*await self.registry.ask(hooks.under_answer, case, notices))
        sent = await self._send(lease, case, in_parts(to_post.text, ending))
        async with case.finishing(lease) as tx:
            await case.unfiltered_memory.tickets.deliver(
                answer.message_key,
                at=moment(sent[0]),
                author=sender.id if sender else None,
                author_name=sender.name if sender else None,
                tx=tx,
            )
            posted = BotPosted(self.queue.clock(), answer, to_post.message_id)
            await self._record(tx.connection, case, sent, posted)

    async def _replace_erased(self, case: Case, lease: Lease, turn: int) -> None:
        """The answer drew on words that are gone. It is written again, unless it was posted."""
        sent, now = await self.outbox.posted_before(lease), self.queue.clock()
        async with case.finishing(lease) as tx:
            if self.outbox.is_all_posted(lease):
                await self._record(tx.connection, case, sent, BotPosted(now, erased_turn=turn))
            else:
                dropped = AnswerDropped(now, turn, "erased", rewrites=True)
                await self.cases.apply(tx.connection, case.key, dropped)

    async def _send(self, lease: Lease, case: Case, parts: Sequence[Content]) -> list[str]:
        where = case.channel.slack_id, case.thread.reply_ts
        return await self.outbox.send(lease, [Outgoing(*where, part) for part in parts])

    async def _record(
        self, conn: AsyncConnection, case: Case, sent: Sequence[str], event: BotPosted
    ) -> None:
        id = event.message_id or None
        for ts in sent:
            await threads.add_post(conn, case.key, case.channel.key, ts, PostKind.REPLY, id)
        await self.cases.apply(conn, case.key, event)


def in_parts(text: str, ending: Sequence[Block] = ()) -> list[Content]:
    """One message, or several for a long text. `ending` goes on the last."""
    *first, last = (Content(excerpt(each["text"], 300), [each]) for each in prose(text))
    return [*first, last + ending]


def _buttons(answer: OutgoingAnswer, notices: Notices) -> Block:
    return actions(
        button(notices.resolved, "resolve", answer.ticket_key, "primary"),
        button(notices.get_person, "get_person", answer.ticket_key),
        button(notices.why, "why", answer.message_key),
    )


def _reason_to_drop(case: Case, to_post: AnswerToPost) -> str | None:
    answer = to_post.answer
    if not case.thread.awaits_answer(answer.turn):
        return "stale"
    if case.engineer_posted_since(to_post.begun_at) and not answer.sender:
        return _ENGINEER_POSTED
    if case.widened_since(to_post.begun_at) and case.thread.belongs_in(case.channel):
        return _WIDENED
    reason = case.reason_not_to_speak
    return None if reason in (PAUSED, UNINVITED) and answer.sender else reason
