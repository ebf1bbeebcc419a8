"""Takes in changes to what is already there: edits, deletions, check marks and channels."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select

from bot.agent.turn import Reason
from bot.conversation import threads
from bot.conversation.cases import Case, Cases
from bot.conversation.erasure import retract_queued
from bot.conversation.events import (
    AnswerDropped,
    CheckMarkRemoved,
    JobGaveUp,
    MessageDeleted,
    MessageEdited,
    Resolved,
)
from bot.conversation.parser import MessageParser
from bot.conversation.policy import closure_by, may_decide
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.cards import Cards
from bot.slack import events as slack_events
from bot.slack.ids import file_result_id, moment
from bot.slack.people import People
from bot.slack.rooms import Rooms
from bot.store.channels import Channels
from bot.store.tables import PostKind
from memory import Message, Role
from memory.sql import CustomerWrite, tool_results


@dataclass(frozen=True, slots=True)
class ChangeIntake:
    queue: Queue
    cases: Cases
    cards: Cards
    channels: Channels
    rooms: Rooms
    people: People
    parser: MessageParser

    @feature.job(slack_events.Edited)
    async def take_edit(self, job: slack_events.Edited, lease: Lease) -> None:
        if (found := await self.cases.locate(job.channel, job.post.ts)) is None:
            # The edit may have added the mention.
            if self.parser.mentions_bot(job.post) and not job.lost_file:
                posted = slack_events.Posted(channel=job.channel, post=job.post)
                async with lease.finishing() as conn:
                    await self.queue.put(conn, posted)
            return
        case, located = found
        if located.message_id is None:
            return
        memory, thread = case.unfiltered_memory, case.thread
        parsed = await self.parser.parse(job.post)
        text = await memory.mask(parsed.text)
        spoken = await case.public_messages()
        # The text is already known if it was read from Slack before this event came.
        is_known = any(each.id == located.message_id and each.text == text for each in spoken)
        asks_nothing = job.lost_file or (is_known and not parsed.message.mentions_bot)
        had_reply = asks_nothing or _had_reply(job, case, spoken)
        event = MessageEdited(self.queue.clock(), parsed.message, case.channel, had_reply)
        edited_at = moment(job.edited_ts) if job.edited_ts else None
        async with case.finishing(lease) as tx:
            is_changed = await memory.tickets.edit(
                thread.ticket_id, located.message_id, text, at=edited_at, tx=tx
            )
            if (is_changed or is_known) and located.kind is not PostKind.NOTE:
                await self._retract(tx, case, event)
        await self.cards.follow_memory()

    @feature.job(slack_events.Deleted)
    async def take_deletion(self, job: slack_events.Deleted, lease: Lease) -> None:
        if (found := await self.cases.locate(job.channel, job.ts)) is None:
            async with lease.finishing() as conn:
                await retract_queued(conn, job.channel, job.ts)
            return
        case, located = found
        tickets = case.unfiltered_memory.tickets
        remaining = [each for each in await case.public_messages() if each.id != located.message_id]
        async with case.finishing(lease) as tx:
            conn = tx.connection
            await retract_queued(conn, job.channel, job.ts)
            await threads.drop_post(conn, case.key, job.ts)
            if located.kind in (PostKind.TOP, PostKind.REPLY):
                tops = await threads.posted(conn, case.key, PostKind.TOP)
                await self._retract(tx, case, self._deletion(case, job.ts, remaining, tops))
            if located.message_id is not None:
                await tickets.delete(case.thread.ticket_id, located.message_id, tx=tx)
        await self.cards.follow_memory()

    @feature.job(slack_events.FileDeleted)
    async def take_file_deletion(self, job: slack_events.FileDeleted, lease: Lease) -> None:
        result_id = file_result_id(job.file_id)
        async with self.queue.database.read() as conn:
            holders = await conn.scalars(select(tool_results.c.ticket_key).filter_by(id=result_id))
        for ticket_key in holders:
            if (case := await self.cases.find(ticket_key)) is None:
                continue
            memory = case.unfiltered_memory
            async with memory.transaction() as tx:
                await memory.tool_log.delete(case.thread.ticket_id, result_id, tx=tx)
                thread = await threads.get(tx.connection, ticket_key, lock=True)
                if thread and thread.needs_responder:
                    again = AnswerDropped(tx.now, thread.turn, "file_deleted", rewrites=True)
                    await self.cases.apply(tx.connection, ticket_key, again)
        await self.cards.follow_memory()

    @feature.job(slack_events.Overdue)
    async def take_overdue(self, job: slack_events.Overdue, lease: Lease) -> None:
        """After days of silence a customer is owed a person. Staff cannot open a personal room."""
        if found := await self.cases.locate(job.channel, job.ts):
            case = found[0]
            if case.thread.answer_due and not case.is_personal:
                missed = JobGaveUp(self.queue.clock(), reason=Reason.MISSED)
                await self.cases.finish(lease, case, missed)

    @feature.job(slack_events.Checked)
    async def take_check_mark(self, job: slack_events.Checked, lease: Lease) -> None:
        if (found := await self.cases.locate(job.channel, job.ts)) is None:
            return
        case, located = found
        if located.kind is PostKind.TOP or (case.channel.direct and located.kind is PostKind.REPLY):
            person = await self.people.get(job.user)
            if may_decide(person, case.thread, case.channel):
                event = Resolved(self.queue.clock(), closure_by(person, case.thread), job.mark)
                await self.cases.finish(lease, case, event)

    @feature.job(slack_events.Unchecked)
    async def take_check_removal(self, job: slack_events.Unchecked, lease: Lease) -> None:
        if found := await self.cases.locate(job.channel, job.ts):
            event = CheckMarkRemoved(self.queue.clock(), job.mark)
            await self.cases.finish(lease, found[0], event)

    @feature.job(slack_events.SharingChanged)
    async def take_sharing(self, job: slack_events.SharingChanged, lease: Lease) -> None:
        await self.rooms.refresh(job.channel, shared=job.shared)

    @feature.job(slack_events.MemberJoined)
    async def take_arrival(self, job: slack_events.MemberJoined, lease: Lease) -> None:
        """A channel that we have not used yet has its members listed when we do."""
        channel = await self.channels.find(job.channel)
        if channel and (channel.listed_at or channel.shared):
            await self.rooms.with_readers(channel, await self.people.get(job.user))

    @feature.job(slack_events.MemberLeft)
    async def take_departure(self, job: slack_events.MemberLeft, lease: Lease) -> None:
        if channel := await self.channels.find(job.channel):
            await self.rooms.note_departure(channel)

    @feature.job(slack_events.Renumbered)
    async def take_new_id(self, job: slack_events.Renumbered, lease: Lease) -> None:
        await self.channels.rename(job.former_id, job.channel)
        # An id changes when sharing begins or ends.
        await self.rooms.refresh(job.channel)

    async def _retract(
        self, tx: CustomerWrite, case: Case, event: MessageEdited | MessageDeleted
    ) -> None:
        """A turn that is under way has read the old words, so it may store nothing more."""
        before = (await self.cases.apply(tx.connection, case.key, event)).before
        if before.needs_responder:
            await tx.make_handles_stale()

    def _deletion(
        self, case: Case, ts: str, remaining: Sequence[Message], tops: Sequence[str]
    ) -> MessageDeleted:
        later = (
            each.at for each in remaining if each.role is not Role.BOT and each.at > moment(ts)
        )
        went_to_staff = case.thread.history.went_to_staff
        # An engineer's only reply may have been meant for another thread.
        has_engineer = any(each.role is Role.AGENT for each in remaining)
        asked = [each for each in remaining if each.role is Role.CUSTOMER]
        waits = asked and not has_engineer and (went_to_staff or remaining[-1] is asked[-1])
        return MessageDeleted(
            self.queue.clock(),
            ts,
            next_request_at=next(later, None),
            tops=tuple(tops),
            unanswered_since=asked[-1].at if waits else None,
            reminds=went_to_staff or case.channel.answers_unasked,
        )


def _had_reply(job: slack_events.Edited, case: Case, spoken: Sequence[Message]) -> bool:
    later = [each for each in spoken if each.at > moment(job.post.ts)]
    if any(each.role is Role.AGENT for each in later):
        return True
    if case.thread.resolved and job.post.ts != case.thread.root_ts:
        return False  # the bot's goodbye to "that worked" does not answer what it was edited into
    # An answer that landed after the edit was written without it.
    return any(
        each.role is Role.BOT and (job.edited_ts is None or each.at < moment(job.edited_ts))
        for each in later
    )
