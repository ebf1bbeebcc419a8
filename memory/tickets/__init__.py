"""Episodic memory: tickets that are over, and what they teach."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from memory.erasure.removal import Removal, Targets
from memory.procedures import clean_steps, reviews, track_record
from memory.recall.shelves import EveryoneShelf, OwnShelf
from memory.records import Closure, Ticket, Verdict, quoted_summary
from memory.records.results import Stored
from memory.scope import CustomerWrite
from memory.search.index import Progress
from memory.store.tickets import Learning, load_tool_results
from memory.tickets import history, sanitizer, tool_log
from memory.tickets.learning import add_kinds, learn
from memory.tickets.proposals import Extractor
from memory.tickets.working import WorkingMemory


class Tickets(WorkingMemory):
    """A customer's tickets, from the first message to what is learned at the end."""

    async def resolve(
        self, ticket_id: str, closure: Closure, *, tx: CustomerWrite | None = None
    ) -> bool:
        """Resolves a ticket. False if it was resolved already, unless that was only assumed."""
        async with self._scope.write(tx) as change:
            ticket = await change.ticket(ticket_id)
            confirms = ticket.closure is Closure.ASSUMED and closure is not Closure.ASSUMED
            if ticket.resolved_at and not confirms:
                return False
            ticket = replace(ticket, resolved_at=change.now, closure=closure)
            ticket = ticket.with_summary(quoted_summary.summarize(ticket))
            await change.save(ticket, learning=Learning.PENDING)
        return True

    async def reopen(
        self, ticket_id: str, *, failed: bool = True, tx: CustomerWrite | None = None
    ) -> bool:
        """Reopens a ticket. `failed` says that the problem is back, and counts against its fix."""
        async with self._scope.write(tx) as change:
            ticket = await change.ticket(ticket_id)
            if ticket.resolved_at is None:
                return False
            if failed:
                await track_record.count_relapse(change, ticket)
                review = ticket.review and replace(ticket.review, fix=())
                ticket = replace(ticket, reopened_at=change.now, review=review)
            ticket = replace(ticket, resolved_at=None, closure=None)
            ticket = replace(ticket, summary=quoted_summary.still_standing(ticket))
            await change.save(ticket, learning=Learning.PENDING, unreviewed_since=None)
        return True

    async def split(
        self,
        ticket_id: str,
        message_ids: Collection[str],
        new_id: str,
        *,
        url: str,
        tx: CustomerWrite,
    ) -> Ticket:
        """Moves messages, with their files, to a new ticket that has the same audience."""
        old = await tx.ticket(ticket_id)
        moved = [message for message in old.messages if message.id in message_ids]
        logged = await load_tool_results(tx.connection, old.key)
        # This leaves no tombstone, so the messages can be stored again.
        await Removal(tx).move_out(old, moved)
        new = await self.open(
            new_id,
            subject="",
            created_at=moved[0].at,
            audience=old.audience,
            url=url,
            messages=moved,
            tx=tx,
        )
        for file in logged:
            if file.message_id in message_ids:
                await tool_log.put(tx, new_id, file)
        return new

    async def learn(
        self, ticket_id: str, extractor: Extractor | None = None, *, even_if_open: bool = False
    ) -> bool:
        """Summarizes a resolved ticket, and keeps its facts and fix. False if nothing was new.

        With `even_if_open`, a model also reads an open ticket, which teaches no fix.
        """
        return await learn(self._scope, ticket_id, extractor, even_if_open=even_if_open)

    async def keep_fix(self, ticket_id: str, message_id: str | None = None) -> Ticket:
        """Staff confirm the fix, or name the reply that was it. Later summaries leave it."""
        return await reviews.review(self._scope, ticket_id, Verdict.KEPT, message_id=message_id)

    async def edit_fix(self, ticket_id: str, steps: Sequence[str]) -> Ticket:
        """Staff replace the fix with these steps, in every ticket and procedure that gives it."""
        return await reviews.review(self._scope, ticket_id, Verdict.EDITED, clean_steps(steps))

    async def reject_fix(self, ticket_id: str) -> Ticket:
        """Staff say that it is no fix, so no ticket or procedure gives it any more."""
        return await reviews.review(self._scope, ticket_id, Verdict.REJECTED)

    async def undo_review(self, ticket_id: str) -> Ticket:
        """Takes back what staff decided about the fix, wherever that applied."""
        return await reviews.undo(self._scope, ticket_id)

    async def store(self, tickets: Sequence[Ticket]) -> list[Stored]:
        """Stores many tickets in one transaction. Call `index` afterwards to embed them."""
        cleaned = await sanitizer.clean_tickets(tickets)
        async with self._scope.write() as change:
            return await history.store(change, cleaned)

    async def mirror(self, tickets: Sequence[Ticket]) -> list[Stored]:
        """Like `store`, for tickets that are whole and current, as a helpdesk's API gives them.

        What a ticket no longer says, or no longer says in public, goes with all that was derived
        from it. What was erased here stays out.
        """
        return await history.mirror(self._scope, await sanitizer.clean_tickets(tickets))

    async def remove(self, ticket_id: str) -> bool:
        """Drops a ticket that its source deleted. Unlike an erased one, it can be stored again."""
        async with self._scope.write() as change:
            if ticket := await change.find_ticket(ticket_id):
                await Removal(change).erase(Targets(tickets={ticket.key}))
        return ticket is not None

    async def index(self, progress: Progress | None = None, *, for_staff: bool = True) -> None:
        """Embeds this customer's tickets, and then updates the staff's search of all customers.

        That last step lists every ticket in the store. So when indexing many customers in a row,
        pass `for_staff=False` for all but the last.
        """
        services = self._scope.services
        async with services.database.read() as connection:
            key = await self._scope.key(connection)
        if key:
            await add_kinds(self._scope)
            await services.search.sync(OwnShelf(services, key), progress)
        if for_staff:
            await services.search.pool(EveryoneShelf(services))
