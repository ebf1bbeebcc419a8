"""Keep, Edit and Not a fix on what a ticket taught, and Looked at it on a poor rating."""

from dataclasses import dataclass

from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation.access import require_staff
from bot.conversation.cases import TICKET_GONE, Cases
from bot.conversation.job_types import RefreshCards, RefreshStaleCards
from bot.jobs.queue import Queue
from bot.slack.blocks import ActionId, Content, section
from bot.slack.views import lessons as views
from bot.staff.caller import Caller, RequestHandler
from bot.store import cards, poor_ratings
from bot.store import cases as case_rows
from memory import STAFF_VIEW, CustomerMemory, NotFoundError


@dataclass(frozen=True, slots=True)
class LessonButtons:
    cases: Cases
    queue: Queue

    @property
    def clicks(self) -> dict[str, RequestHandler]:
        return {
            ActionId.KEEP_FIX: self.keep,
            ActionId.KEEP_REPLY: self.keep_reply,
            ActionId.UNDO_REVIEW: self.undo,
            ActionId.EDIT_FIX: self.edit,
            ActionId.SAVE_FIX: self.save,
            ActionId.REJECT_FIX: self.reject,
            ActionId.CLEAR_RATING: self.clear_rating,
        }

    async def keep(self, caller: Caller, ticket_key: str) -> None:
        memory, ticket_id = await self._find(caller, ticket_key)
        await memory.tickets.keep_fix(ticket_id)
        await self._finish(caller, ticket_key, "Kept.")

    async def keep_reply(self, caller: Caller, value: str) -> None:
        ticket_key, _, message_id = value.partition(" ")
        memory, ticket_id = await self._find(caller, ticket_key)
        await memory.tickets.keep_fix(ticket_id, message_id)
        await self._finish(caller, ticket_key, "Kept as the fix.")

    async def undo(self, caller: Caller, ticket_key: str) -> None:
        memory, ticket_id = await self._find(caller, ticket_key)
        await memory.tickets.undo_review(ticket_id)
        async with caller.lease.finishing() as conn:
            await self._redraw(conn, ticket_key)
        await caller.tell("Undone.")

    async def edit(self, caller: Caller, ticket_key: str) -> None:
        memory, ticket_id = await self._find(caller, ticket_key)
        summary = (await memory.tickets.get(ticket_id)).summary
        fields = {"Steps, one on each line": "\n".join(summary.fix if summary else ())}
        await caller.open_modal("Edit the fix", "Save", ActionId.SAVE_FIX, ticket_key, fields)

    async def save(self, caller: Caller, ticket_key: str) -> None:
        memory, ticket_id = await self._find(caller, ticket_key)
        await memory.tickets.edit_fix(ticket_id, caller.click.text.splitlines())
        await self._finish(caller, ticket_key, "Saved. I will give the fix in your words.")

    async def reject(self, caller: Caller, ticket_key: str) -> None:
        memory, ticket_id = await self._find(caller, ticket_key)
        await memory.tickets.reject_fix(ticket_id)
        await self._finish(caller, ticket_key, "I will not offer that as a fix.")

    async def clear_rating(self, caller: Caller, key: str) -> None:
        require_staff(caller.person)
        async with caller.lease.finishing() as conn:
            if ticket_key := await poor_ratings.remove(conn, key):
                await self.queue.put(conn, RefreshCards(ticket_key=ticket_key))

    async def _find(self, caller: Caller, ticket_key: str) -> tuple[CustomerMemory, str]:
        """The ticket's id, and its memory as staff see it. An imported ticket has no thread."""
        require_staff(caller.person)
        if case := await self.cases.find(ticket_key):
            return case.for_staff, case.thread.ticket_id
        async with self.queue.database.read() as conn:
            found = await case_rows.owner_of(conn, ticket_key)
        if found is None:
            raise NotFoundError(TICKET_GONE)
        customer, ticket_id = found
        return self.cases.memory.for_customer(customer, STAFF_VIEW), ticket_id

    async def _finish(self, caller: Caller, ticket_key: str, reply: str) -> None:
        async with caller.lease.finishing() as conn:
            await self._redraw(conn, ticket_key)
        await caller.tell(Content(reply, [section(reply, views.undo(ticket_key))]))

    async def _redraw(self, conn: AsyncConnection, ticket_key: str) -> None:
        """A review may apply to several of the customer's tickets."""
        if found := await case_rows.owner_of(conn, ticket_key):
            await cards.mark_stale(conn, [found[0].key])
            await self.queue.put(conn, RefreshStaleCards())
