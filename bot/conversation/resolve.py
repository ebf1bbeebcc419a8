"""Resolving a ticket by hand, and the jobs that follow any resolve: tell memory, and learn."""

from dataclasses import dataclass

from bot.agent.models import Models
from bot.conversation import hooks, threads
from bot.conversation.cases import Case, Cases
from bot.conversation.events import Resolved
from bot.conversation.jobs import Learn, SaveResolution
from bot.conversation.policy import closure_by, may_decide
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.cards import Cards
from bot.runtime.feature import Registry
from bot.runtime.requests import Caller, NotAllowedError
from memory import NotFoundError


@dataclass(frozen=True, slots=True)
class Resolution:
    cases: Cases
    cards: Cards
    queue: Queue
    models: Models
    registry: Registry

    @feature.button("resolve")
    async def resolve(self, caller: Caller, ticket_key: str) -> None:
        case = await case_to_decide(self.cases, caller, ticket_key)
        event = Resolved(self.queue.clock(), closure_by(caller.person, case.thread))
        await self.cases.finish(caller.lease, case, event)
        if case.thread.resolved and not case.thread.history.assumed:
            await caller.tell("This is already resolved.")
        elif caller.channel.key != case.channel.key:
            await caller.tell("Marked as resolved.")

    @feature.command("resolve")
    async def resolve_here(self, caller: Caller, _: str) -> None:
        """`resolve`, by mention."""
        channel, thread_ts = caller.channel, caller.request.thread_ts
        async with self.queue.database.read() as conn:
            if thread_ts:
                found = await threads.locate(conn, channel.key, thread_ts)
                thread = found.thread if found else None
            else:
                thread = await threads.latest(conn, channel.key, caller.person.id)
        if thread is None or not (thread_ts or channel.direct):
            raise NotFoundError("There is no ticket here. Mention me in the thread to resolve.")
        await self.resolve(caller, thread.ticket_key)

    @feature.job(SaveResolution)
    async def save(self, job: SaveResolution, lease: Lease) -> None:
        """Kept apart from the summary, so that the ticket is searchable however that call goes."""
        case = await self.cases.get(job.ticket_key)
        tickets, ticket_id = case.unfiltered_memory.tickets, case.thread.ticket_id
        async with case.finishing(lease) as tx:
            if job.closure is None:
                await tickets.reopen(ticket_id, failed=job.fix_failed, tx=tx)
            else:
                await tickets.resolve(ticket_id, job.closure, tx=tx)
                learn = Learn(ticket_key=job.ticket_key)
                await self.queue.put(tx.connection, learn, customer_key=case.customer.key)

    @feature.job(Learn)
    async def learn(self, job: Learn, lease: Lease) -> None:
        """An imported ticket has no thread, and is read even if its helpdesk has it as open."""
        case = await self.cases.find(job.ticket_key)
        if case and not case.thread.resolved:
            return
        extractor = await self.models.extractor_within_limit(job.ticket_key)
        if case:
            await self.registry.ask(hooks.before_learning, case)
        if found := await self.cases.owner_of(job.ticket_key):
            customer, ticket_id = found
            tickets = self.cases.memory.for_customer(customer).tickets
            await tickets.learn(ticket_id, extractor, even_if_open=case is None)
        await self.cards.follow_memory()
        await self.registry.ask(hooks.learned, job.ticket_key)


async def case_to_decide(cases: Cases, caller: Caller, ticket_key: str) -> Case:
    case = await cases.for_caller(caller, ticket_key)
    if not may_decide(caller.person, case.thread, case.channel):
        raise NotAllowedError("Only the customer or support staff can do that here.")
    return case
