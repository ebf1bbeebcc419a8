"""`/memory promises [customer]`, `/memory promises done <id>` and the Done button."""

from dataclasses import dataclass
from datetime import date

from bot.conversation.access import require_staff
from bot.conversation.job_types import RefreshStaleCards
from bot.jobs.queue import Queue
from bot.slack.blocks import ActionId, excerpt
from bot.slack.views import promises as views
from bot.staff.caller import Caller, RequestHandler
from bot.staff.customer_lookup import CustomerLookup
from memory import MemoryManager, NotFoundError


@dataclass(frozen=True, slots=True)
class PromisesCommand:
    lookup: CustomerLookup
    memory: MemoryManager
    queue: Queue

    @property
    def clicks(self) -> dict[str, RequestHandler]:
        return {ActionId.KEEP_PROMISE: self.done}

    async def run(self, caller: Caller, text: str) -> None:
        require_staff(caller.person)
        verb, _, promise_id = text.partition(" ")
        if verb.lower() == "done":
            await self.done(caller, promise_id.strip("` "))
            return
        named, _ = await self.lookup.split_name(caller, text)
        if text and not named:
            raise NotFoundError("I know no such customer. Give a customer, or `done` and an id.")
        today = self.memory.clock().date()
        promises = [
            each
            for each in await self.memory.promises.list(private=True)
            if named in (None, each.customer)
        ]
        # Nearest to today first, since an import brings promises that are years overdue.
        promises.sort(key=lambda each: _days_apart(each.due or each.made_at.date(), today))
        await caller.tell(views.listing(promises, today))

    async def done(self, caller: Caller, promise_id: str) -> None:
        require_staff(caller.person)
        promise = await self.memory.promises.done(promise_id, private=True)
        async with caller.lease.finishing() as conn:
            await self.queue.put(conn, RefreshStaleCards())
        await caller.tell(f"Done: {excerpt(promise.text, 500)}")


def _days_apart(one: date, other: date) -> int:
    return abs((one - other).days)
