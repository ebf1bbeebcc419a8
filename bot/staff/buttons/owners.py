"""Take, Assign and Snooze, on a card or on Home."""

from dataclasses import dataclass
from datetime import timedelta

from bot.conversation.access import require_staff
from bot.conversation.cases import TICKET_GONE, Case, Cases
from bot.conversation.events import Assigned, Snoozed
from bot.conversation.job_types import Notify
from bot.conversation.transitions import Transitions, finishing
from bot.jobs.queue import Queue
from bot.slack.blocks import ActionId, mention
from bot.slack.markup import link
from bot.slack.people import People
from bot.slack.views.ticket_state import SNOOZE_HOURS
from bot.staff.caller import Caller, RequestHandler
from memory import InvalidInputError, NotFoundError


@dataclass(frozen=True, slots=True)
class OwnerButtons:
    cases: Cases
    transitions: Transitions
    people: People
    queue: Queue

    @property
    def clicks(self) -> dict[str, RequestHandler]:
        return {
            ActionId.TAKE: self.take,
            ActionId.ASSIGN: self.assign,
            ActionId.SNOOZE: self.snooze,
        }

    async def take(self, caller: Caller, ticket_key: str) -> None:
        case = await self._open_case(caller, ticket_key)
        event = Assigned(self.queue.clock(), caller.person.id)
        await self.transitions.finish(caller.lease, case, event)

    async def assign(self, caller: Caller, ticket_key: str) -> None:
        case = await self._open_case(caller, ticket_key)
        owner = await self.people.verify(caller.click.text)
        if not owner.staff:
            raise InvalidInputError(f"{owner.name} is not support staff, so cannot own a ticket.")
        async with finishing(caller.lease, case) as tx:
            event = Assigned(self.queue.clock(), owner.id)
            before = (await self.transitions.apply(tx.connection, ticket_key, event)).before
            if owner.id not in (caller.person.id, before.owner):
                ticket = link(None if case.is_personal else case.url, "a ticket")
                text = f"{mention(caller.person.id)} assigned you {ticket}. It is on my Home tab."
                told = Notify(text=text, user=owner.id, ticket_key=ticket_key)
                await self.queue.put(tx.connection, told)

    async def snooze(self, caller: Caller, ticket_key: str) -> None:
        case = await self._open_case(caller, ticket_key)
        if case.thread.waiting_since is None:
            raise InvalidInputError("Nobody waits in that ticket, so there is nothing to snooze.")
        now = self.queue.clock()
        until = now + timedelta(hours=SNOOZE_HOURS[caller.click.text])
        await self.transitions.finish(caller.lease, case, Snoozed(now, caller.person.id, until))

    async def _open_case(self, caller: Caller, ticket_key: str) -> Case:
        require_staff(caller.person)
        if (case := await self.cases.find(ticket_key)) is None:
            raise NotFoundError(TICKET_GONE)
        if case.thread.resolved:
            raise InvalidInputError("That ticket is already resolved.")
        return case
