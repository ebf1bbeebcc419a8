"""The queue on Home, and the buttons with which staff own a ticket."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from bot.conversation import hooks, threads
from bot.conversation.cases import Cases
from bot.conversation.events import Assigned, Snoozed
from bot.conversation.service_levels import ServiceLevels
from bot.conversation.ticket_cards import SNOOZE_HOURS, controls, owner_label
from bot.features.team_queue.tickets import LiveTicket, live_tickets
from bot.jobs.job import Routine
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.cards import MAY_SHOW_WORDS, Cards
from bot.runtime.listings import HomePlace, Listing
from bot.runtime.requests import Caller
from bot.runtime.staff import Notify
from bot.slack.blocks import Content, local_time, mention
from bot.slack.ids import permalink
from bot.slack.markup import link
from bot.slack.people import People, Person
from bot.store.markers import first_time
from bot.store.tables import cards
from bot.store.tables import threads as thread_rows
from memory import InvalidInputError, MemoryManager


class ReleaseFormerStaff(Routine):
    kind = "ReleaseFormerStaff"
    every = timedelta(minutes=10)
    runs_at_start = True


@dataclass(frozen=True, slots=True)
class TeamQueue:
    memory: MemoryManager
    queue: Queue
    cases: Cases
    cards: Cards
    people: People
    levels: ServiceLevels

    @feature.button("take", staff=True)
    async def take(self, caller: Caller, ticket_key: str) -> None:
        case = await self.cases.open_for_caller(caller, ticket_key)
        event = Assigned(self.queue.clock(), caller.person.id)
        await self.cases.finish(caller.lease, case, event)

    @feature.button("assign", staff=True)
    async def assign(self, caller: Caller, ticket_key: str) -> None:
        case = await self.cases.open_for_caller(caller, ticket_key)
        owner = await self.people.verify(caller.click.text)
        if not owner.staff:
            raise InvalidInputError(f"{owner.name} is not support staff, so cannot own a ticket.")
        async with case.finishing(caller.lease) as tx:
            event = Assigned(self.queue.clock(), owner.id)
            before = (await self.cases.apply(tx.connection, ticket_key, event)).before
            if owner.id not in (caller.person.id, before.owner):
                ticket = link(None if case.is_personal else case.url, "a ticket")
                text = f"{mention(caller.person.id)} assigned you {ticket}. It is on my Home tab."
                told = Notify(text=text, user=owner.id, ticket_key=ticket_key)
                await self.queue.put(tx.connection, told)

    @feature.button("snooze", staff=True)
    async def snooze(self, caller: Caller, ticket_key: str) -> None:
        case = await self.cases.open_for_caller(caller, ticket_key)
        if case.thread.waiting_since is None:
            raise InvalidInputError("Nobody waits in that ticket, so there is nothing to snooze.")
        now = self.queue.clock()
        until = now + timedelta(hours=SNOOZE_HOURS[caller.click.text])
        await self.cases.finish(caller.lease, case, Snoozed(now, caller.person.id, until))

    @feature.job(ReleaseFormerStaff)
    async def release_former_staff(self, job: ReleaseFormerStaff, lease: Lease) -> None:
        """Their tickets go back on the queue, and their Home and DMs stop showing customers."""
        async with self.queue.database.read() as conn:
            owned = await threads.where(conn, threads.UNRESOLVED, thread_rows.c.owner.is_not(None))
            drawn = await self.cards.find(conn, MAY_SHOW_WORDS, cards.c.is_personal)
        readers = {place.user for card in drawn for place in card.places}
        for user in filter(None, readers | {each.owner for each in owned}):
            name, now = f"not staff:{user}", self.queue.clock()
            if (await self.people.get(user)).staff:
                continue
            async with lease.holding() as conn:
                for thread in (each for each in owned if each.owner == user):
                    if await threads.get(conn, thread.ticket_key, lock=True) == thread:
                        await self.cases.apply(conn, thread.ticket_key, Assigned(now, None))
                for card in (each for each in drawn if user in (p.user for p in each.places)):
                    if await first_time(conn, f"{name}:{card.key}:{card.digest}", now):
                        await self.cards.redraw(conn, card.kind, card.subject)

    @hooks.home_parts
    async def on_home(self, person: Person, place: HomePlace) -> list[Listing | Content]:
        tickets = await live_tickets(self.memory, self.levels)

        def listing(
            title: str, items: list[LiveTicket], length: int, if_empty: str | None = None
        ) -> Listing:
            name = title.lower().replace(" ", "_")
            return Listing(name, title, items, partial(self._row, name, person), length, if_empty)

        mine = [each for each in tickets if each.owner == person.id]
        mine.sort(key=lambda each: each.snoozed_until is not None)
        unassigned = [each for each in tickets if each.needs_owner]
        now = self.queue.clock()
        overdue = [each for each in tickets if each.is_overdue(now) and not each.snoozed_until]
        others = [each for each in tickets if each.owner not in (None, person.id)]
        return [
            listing("Mine", mine, 5, "You own no open ticket."),
            listing("Unassigned", unassigned, 5, "Nobody waits without an owner."),
            listing("Overdue", overdue, 3, "Nobody has waited too long."),
            listing("With others", others, 0),
            listing("Drafts", [each for each in tickets if each.draft_card], 3),
        ]

    def _row(self, list_name: str, viewer: Person, ticket: LiveTicket) -> Content:
        since, snoozed_until = ticket.waiting_since, ticket.snoozed_until
        details = [ticket.standing(self.queue.clock()), owner_label(ticket.owner)]
        if snoozed_until:
            details.append(f"snoozed until {local_time(snoozed_until)}")
        if ticket.is_personal:
            details.append(f"in private, so message {mention(ticket.asker)} directly")
        for channel, ts, *_ in (ticket.draft_card or ())[:1]:
            details.append(
                link(permalink(self.cases.workspace_url, channel, ts), "review the draft")
            )
        name = f"{list_name}:{ticket.owner}:{snoozed_until and snoozed_until.timestamp()}"
        may_take = ticket.owner != viewer.id
        row = Content.of(
            f"{ticket.title}\n{' · '.join(details)}",
            controls(ticket.key, name, since is not None, ticket.urgent, may_take=may_take),
        )
        return row.showing(ticket.key)
