"""Posts drafts to the staff channel."""

from dataclasses import dataclass

from bot.conversation.cases import Case, Cases
from bot.conversation.events import STALE, DraftOffered
from bot.conversation.job_types import OfferDraft, WithdrawDraft
from bot.conversation.thread import OutgoingAnswer
from bot.conversation.transitions import Transitions, finishing
from bot.jobs.queue import Lease, Queue
from bot.slack.blocks import Content
from bot.slack.staff_notifier import StaffNotifier
from bot.slack.views import staff as views
from bot.slack.views import ticket_state
from bot.slack.views.search import also_seen
from bot.store import answers
from bot.store.cards import Card, CardKind
from bot.store.threads import PostKind
from memory import Role


@dataclass(frozen=True, slots=True)
class DraftCards:
    cases: Cases
    transitions: Transitions
    queue: Queue
    staff: StaffNotifier

    async def offer(self, job: OfferDraft, lease: Lease) -> None:
        case = await self.cases.get(job.ticket_key)
        async with self.queue.database.read() as conn:
            answer = await answers.get(conn, job.message_key)
        card_ts = await self.staff.posted_before(lease)
        if answer and not card_ts and (content := await draft(case, answer)):
            card_ts = await self.staff.send(lease, content)

        async with finishing(lease, case) as tx:
            conn = tx.connection
            is_open = await answers.set_card(conn, job.message_key, card_ts)
            kind = PostKind.DRAFT if is_open else PostKind.CARD
            await self.staff.record_card(conn, Card(job.ticket_key, CardKind.DRAFT), card_ts, kind)
            if is_open:
                await self.transitions.apply(conn, job.ticket_key, DraftOffered(self.queue.clock()))
            elif card_ts:  # it went stale while the card was on its way
                await self.queue.put(
                    conn, WithdrawDraft(**dict(job), card_ts=card_ts, verdict=STALE)
                )


async def draft(case: Case, answer: OutgoingAnswer) -> Content | None:
    """The card of a draft that waits for staff, unless its words have been erased."""
    if (message := await case.unfiltered_memory.tickets.message(answer.message_key)) is None:
        return None
    ticket = await case.for_staff.tickets.get(case.thread.ticket_id)
    asked = [each for each in ticket.messages if each.role is Role.CUSTOMER]
    sources = await case.for_staff.describe(answer.shown)
    content = views.draft(case.heading, asked[-3:], message, sources)
    elsewhere = also_seen(await case.seen_elsewhere(ticket))
    return content.followed_by([*elsewhere, *ticket_state.footer(case.thread)])
