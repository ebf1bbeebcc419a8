"""Getting a person: the customer is told once, and staff get a card and later a reminder."""

from dataclasses import dataclass

from bot.agent.turn import Reason
from bot.conversation.cases import Case, Cases
from bot.conversation.job_types import AnnounceHandOff, Forward, PostHandOffCard, Remind
from bot.conversation.policy import is_uninvited
from bot.conversation.thread_poster import ThreadPoster
from bot.jobs.queue import Lease
from bot.slack.blocks import Content, mention
from bot.slack.people import People
from bot.slack.staff_notifier import StaffNotifier
from bot.slack.views import staff as staff_views
from bot.slack.views import thread as thread_views
from bot.slack.views import ticket_state
from bot.slack.views.search import also_seen
from bot.store import cards
from bot.store.cards import Card, CardKind
from bot.store.mode import Mode
from memory import Clock, Message, StaffAccess
from memory.sql import open_to_staff


@dataclass(frozen=True, slots=True)
class HandOffs:
    cases: Cases
    poster: ThreadPoster
    staff: StaffNotifier
    people: People
    clock: Clock

    async def announce(self, job: AnnounceHandOff, lease: Lease) -> None:
        case, _ = await self.poster.current_case(job, lease)
        tickets, thread = case.unfiltered_memory.tickets, case.thread
        draft = await tickets.message(job.words.message_key) if job.words else None
        has_posted = await self.poster.outbox.posted_before(lease)
        if draft and not has_posted and _staff_stepped_in(case, draft):
            await tickets.discard(draft.key)
            draft = None
        # In draft mode the customer has not met the bot, so it speaks up only if they asked.
        is_expected = case.channel.mode is not Mode.DRAFT or job.reason is Reason.ASKED
        parts = []
        if (
            thread.needs_person
            and not thread.taken
            and (is_expected or self._calls_staff_in_thread(case))
        ):
            parts = await self._announcement(job, case, draft)
        # Someone whose private words were shared must be told so, even during a pause.
        await self.poster.post_notice(lease, case, parts, urgent=case.is_personal, draft=draft)

    async def _announcement(
        self, job: AnnounceHandOff, case: Case, draft: Message | None
    ) -> list[Content]:
        notices, words = await case.notices(), job.words if draft else None
        lines = []
        if words is None:
            lines.append(thread_views.hand_off_notice(job.reason, notices))
        elif not words.tells_of_hand_off:
            lines.append(notices.handed_off)
        if self._calls_staff_in_thread(case):
            lines += map(mention, await self.people.on_call())
        if case.is_personal:
            lines.append(notices.shared_conversation)
        sources = await case.for_thread.describe(words.shown if words else ())
        return thread_views.handed_off(draft, sources, " ".join(lines), job.ticket_key, notices)

    async def post_card(self, job: PostHandOffCard, lease: Lease) -> None:
        case = await self.cases.get(job.ticket_key)
        if case.is_personal:
            async with self.cases.memory.database.write() as conn:
                await open_to_staff(conn, job.ticket_key, StaffAccess.READABLE)
        if self._calls_staff_in_thread(case):
            return  # the card is for staff alone, so it waits for /recall
        content = await hand_off_card(case, job.reason, by_dm=self.staff.channel_id is None)
        card = Card(job.ticket_key, CardKind.HAND_OFF, job.reason)
        await self.staff.finish_with_card(lease, card, content)

    async def forward(self, job: Forward, lease: Lease) -> None:
        case = await self.cases.get(job.ticket_key)
        if message := await case.unfiltered_memory.tickets.message(job.message_key):
            content = staff_views.forwarded(message)
            card_ts = await self.staff.newest_hand_off_card(job.ticket_key)
            if ts := await self.staff.send(lease, content, under=card_ts):
                card = Card(job.ticket_key, CardKind.FORWARD, message.key, ts, content.digest)
                async with lease.finishing() as conn:
                    await cards.save(conn, card)

    async def remind(self, job: Remind, lease: Lease) -> None:
        case = await self.cases.get(job.ticket_key)
        if (since := case.thread.waiting_since) is None:
            return
        staff = await self.people.responsible(case.thread.owner)
        # Without a hand-off the bot has had no part in the thread, and would only interrupt it.
        is_unclaimed = case.thread.history.went_to_staff and case.thread.owner is None
        if is_unclaimed and self._calls_staff_in_thread(case):
            reminder = thread_views.reminder(staff, await case.notices())
            await self.poster.post_notice(lease, case, [reminder])
        else:
            opening = staff_views.reminder_opening(staff, self.clock() - since)
            content = staff_views.reminder(case.heading, opening, case.thread)
            card = Card(job.ticket_key, CardKind.REMINDER, opening)
            await self.staff.finish_with_card(lease, card, content, to=staff)

    def _calls_staff_in_thread(self, case: Case) -> bool:
        """With no staff channel, they get a DM wherever a mention in the thread is no use."""
        may_post = not (
            case.thread.taken or case.thread.history.deleted or case.reason_not_to_speak
        )
        return self.staff.channel_id is None and may_post and not case.is_personal


def _staff_stepped_in(case: Case, draft: Message) -> bool:
    """Whether they did something, while the model wrote, that would hold back an answer too."""
    is_held = case.channel.mode is Mode.DRAFT or is_uninvited(case.thread, case.channel)
    return is_held or case.paused or case.engineer_posted_since(draft.at)


async def hand_off_card(
    case: Case, reason: Reason | None = None, *, by_dm: bool = False
) -> Content:
    """One that goes by DM cannot be redrawn after an erasure, so it names no other customer."""
    ticket = await case.for_staff.tickets.get(case.thread.ticket_id)
    recall = await case.for_staff.recall(ticket.subject, ticket=ticket)
    content = staff_views.hand_off(case.heading, reason, ticket, recall)
    elsewhere = [] if by_dm else also_seen(await case.seen_elsewhere(ticket))
    return content.followed_by([*elsewhere, *ticket_state.footer(case.thread)])
