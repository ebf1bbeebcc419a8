"""Keeps the cards in the staff channel in step with their tickets.

A card is always drawn afresh from the thread and from memory, so it shows the present state, and
nothing that has been erased or deleted.
"""

from dataclasses import dataclass

from bot.agent.turn import Reason
from bot.conversation import draft_cards, handoff
from bot.conversation.cases import Case, Cases
from bot.conversation.job_types import RefreshCards, RefreshStaleCards, ReportRating, WithdrawDraft
from bot.conversation.promise_reminders import PromiseReminders
from bot.jobs.queue import Lease, Queue
from bot.slack.blocks import Block, Content, context
from bot.slack.events import ShowHome
from bot.slack.staff_notifier import StaffNotifier
from bot.slack.views import lessons, ticket_state
from bot.slack.views import staff as views
from bot.store import answers, approvals, cards, homes, poor_ratings
from bot.store.approvals import ApprovalStage
from bot.store.cards import Card, CardKind


@dataclass(frozen=True, slots=True)
class TicketCards:
    cases: Cases
    queue: Queue
    staff: StaffNotifier
    promises: PromiseReminders

    async def refresh(self, job: RefreshCards | WithdrawDraft, lease: Lease) -> None:
        async with self.queue.database.read() as conn:
            posted = await cards.of_ticket(conn, job.ticket_key)
        if not posted:
            return
        case, main = await self.cases.get(job.ticket_key), _main_card(posted)
        for card in posted:
            content = await self._draw(case, card, is_main=card is main)
            if content and content.digest != card.digest:
                await self.staff.replace(card.ts, content)
                async with lease.holding() as conn:
                    await cards.set_digest(conn, card.ts, content.digest)

    async def withdraw_draft(self, job: WithdrawDraft, lease: Lease) -> None:
        """Take the buttons off the card. The words leave memory too, unless they were sent."""
        case = await self.cases.get(job.ticket_key)
        if job.message_key:
            await case.unfiltered_memory.tickets.discard(job.message_key)
        if job.card_ts:
            async with lease.holding() as conn:
                card = Card(job.ticket_key, CardKind.DRAFT, job.verdict, job.card_ts)
                await cards.save(conn, card)
            await self.refresh(job, lease)

    async def report_rating(self, job: ReportRating, lease: Lease) -> None:
        case = await self.cases.get(job.ticket_key)
        if content := await self._rating(case, job.rating_key):
            card = Card(job.ticket_key, CardKind.RATING, job.rating_key)
            owner = case.thread.owner
            await self.staff.finish_with_card(lease, card, content, to=[owner] if owner else ())

    async def queue_stale(self) -> None:
        async with self.queue.database.read() as conn:
            found = await cards.stale(conn) or await homes.any_stale(conn)
        if found:
            async with self.queue.database.write() as conn:
                await self.queue.put(conn, RefreshStaleCards())

    async def refresh_stale(self, job: RefreshStaleCards, lease: Lease) -> None:
        """Home tabs go stale for the same reason as cards, so they are redrawn here too."""
        async with lease.holding() as conn:
            for user in await homes.remove_stale(conn):
                await self.queue.put(conn, ShowHome(user=user))
            found = await cards.stale(conn)
        queued = set()
        for card in found:
            closing = None if card.ticket_key else await self._closing_words(card)
            if closing:
                await self.staff.replace(card.ts, closing)
            async with lease.holding() as conn:
                await (cards.remove if closing else cards.mark_fresh)(conn, card.ts)
                if card.ticket_key and card.ticket_key not in queued:
                    queued.add(card.ticket_key)
                    await self.queue.put(conn, RefreshCards(ticket_key=card.ticket_key))

    async def _closing_words(self, card: Card) -> Content | None:
        if card.kind == CardKind.PROMISE:
            return await self.promises.closing_words(card.detail)
        return views.erased()

    async def _draw(self, case: Case, card: Card, *, is_main: bool) -> Content | None:
        thread = case.thread
        match card.kind:
            case CardKind.HAND_OFF | CardKind.REMINDER if (
                thread.resolved or thread.history.withdrawn
            ):
                lesson = await _lesson(case) if is_main and case.staff_may_read else []
                return Content.of(f"{ticket_state.sentence(thread)} {case.heading}", *lesson)
            case CardKind.HAND_OFF:
                return await handoff.hand_off_card(
                    case, Reason(card.detail) if card.detail else None
                )
            case CardKind.REMINDER:
                return views.reminder(case.heading, card.detail, thread)
            case CardKind.DRAFT:
                return await self._draft(case, card, is_main=is_main)
            case CardKind.FORWARD:
                message = await case.unfiltered_memory.tickets.message(card.detail)
                return views.forwarded(message) if message else views.erased()
            case CardKind.RATING:
                return await self._rating(case, card.detail) or views.rating_closed(case.heading)
            case CardKind.APPROVAL:
                return await self._erased_approval(case, card.detail)
        return None

    async def _erased_approval(self, case: Case, key: str) -> Content | None:
        """None leaves the card as it is: its call is still in memory, or staff have decided."""
        async with self.queue.database.read() as conn:
            approval = await approvals.get(conn, key)
        if approval is None or approval.stage is not ApprovalStage.WAITING:
            return None
        call = await case.unfiltered_memory.tool_log.get(case.thread.ticket_id, approval.result_id)
        return None if call else views.erased_approval(case.heading, key)

    async def _draft(self, case: Case, card: Card, *, is_main: bool) -> Content:
        async with self.queue.database.read() as conn:
            waiting = await answers.in_review(conn, case.thread.ticket_key)
        for answer in waiting:
            if answer.card_ts == card.ts and (live := await draft_cards.draft(case, answer)):
                return live
        settled, thread = views.settled(case.heading, card.detail), case.thread
        if not is_main:
            return settled
        if thread.waiting_since and not thread.answer_due:
            return settled.followed_by(ticket_state.footer(thread))
        return settled.followed_by([context(ticket_state.sentence(thread)), *await _lesson(case)])

    async def _rating(self, case: Case, key: str) -> Content | None:
        async with self.queue.database.read() as conn:
            rating = await poor_ratings.get(conn, key)
        if rating is None:
            return None
        sources = await case.for_staff.describe(rating.sources.split())
        return lessons.rating_card(str(case.heading), rating, sources)


def _main_card(posted: list[Card]) -> Card | None:
    """The card that shows what the ticket taught: its newest hand-off or draft, else a reminder."""
    reminders = [each for each in posted if each.kind == CardKind.REMINDER]
    whole = [each for each in posted if each.kind in (CardKind.HAND_OFF, CardKind.DRAFT)]
    return next(reversed(reminders + whole), None)


async def _lesson(case: Case) -> list[Block]:
    if not case.thread.resolved or case.is_hidden_from_staff:
        return []
    return lessons.on_card(await case.for_staff.tickets.get(case.thread.ticket_id))
