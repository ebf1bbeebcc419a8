"""The jobs that follow a resolve: ask for a rating, tell memory, and learn from the ticket."""

from collections.abc import Callable
from dataclasses import dataclass

from bot.conversation.cases import Case, Cases
from bot.conversation.job_types import AskForRating, Learn, RefreshCards, SaveResolution
from bot.conversation.procedure_cards import ProcedureCards
from bot.conversation.thread_poster import ThreadPoster
from bot.conversation.transitions import finishing
from bot.jobs.job import OVER_LIMIT_SECONDS, Later
from bot.jobs.queue import Lease, Queue
from bot.slack.views import thread as views
from bot.store import cases as case_rows
from bot.store import incidents, spending
from bot.store.mode import Mode
from memory import Extractor


@dataclass(frozen=True, slots=True)
class Resolution:
    cases: Cases
    queue: Queue
    poster: ThreadPoster
    procedure_cards: ProcedureCards
    extractor_for: Callable[[str], Extractor | None]  # by the key of the ticket that pays
    daily_spend: float

    async def ask_for_rating(self, job: AskForRating, lease: Lease) -> None:
        case = await self.cases.get(job.ticket_key)
        is_welcome = case.thread.history.spoke or case.channel.mode is Mode.AUTO
        question = views.rating(job.ticket_key, await case.notices())
        await self.poster.post_notice(
            lease, case, [question] * (is_welcome and case.thread.resolved)
        )

    async def save(self, job: SaveResolution, lease: Lease) -> None:
        """Kept apart from the summary, so that the ticket is searchable however that call goes."""
        case = await self.cases.get(job.ticket_key)
        tickets, ticket_id = case.unfiltered_memory.tickets, case.thread.ticket_id
        async with finishing(lease, case) as tx:
            if job.closure is None:
                await tickets.reopen(ticket_id, failed=job.fix_failed, tx=tx)
            else:
                await tickets.resolve(ticket_id, job.closure, tx=tx)
                learn = Learn(ticket_key=job.ticket_key)
                await self.queue.put(tx.connection, learn, customer_key=case.customer.key)

    async def learn(self, job: Learn, lease: Lease) -> None:
        """An imported ticket has no thread, and is read even if its helpdesk has it as open."""
        case = await self.cases.find(job.ticket_key)
        if case and not case.thread.resolved:
            return
        database, now = self.queue.database, self.queue.clock()
        extractor = self.extractor_for(job.ticket_key)
        if extractor and await spending.spent_today(database, now) >= self.daily_spend:
            raise Later(OVER_LIMIT_SECONDS)
        if case:
            await self._keep_incident_out(case)
        async with database.read() as conn:
            customer, ticket_id = await case_rows.owner_of(conn, job.ticket_key) or (None, "")
        if customer:
            tickets = self.cases.memory.for_customer(customer).tickets
            await tickets.learn(ticket_id, extractor, even_if_open=case is None)
        await self.procedure_cards.queue_due()
        if case and case.thread.history.has_card:
            async with lease.finishing() as conn:
                await self.queue.put(conn, RefreshCards(ticket_key=job.ticket_key))

    async def _keep_incident_out(self, case: Case) -> None:
        """What staff said during an incident was true then, and is no fix to offer later."""
        async with self.queue.database.read() as conn:
            if not await incidents.was_told_about(conn, case.thread.ticket_key):
                return
        tickets = case.unfiltered_memory.tickets
        ticket = await tickets.get(case.thread.ticket_id)
        if ticket.resolved_at and ticket.review is None:
            await tickets.reject_fix(ticket.id)
