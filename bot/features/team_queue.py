"""The team's queue: who waits and who owns it, on Home and in `/memory`, and the pause switch."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from sqlalchemy import case as sql_case
from sqlalchemy import func, select

from bot.conversation import hooks, threads
from bot.conversation.cases import Case, Cases
from bot.conversation.events import Assigned, Snoozed
from bot.conversation.moves import REMIND_AFTER
from bot.conversation.thread import AnswerStage
from bot.conversation.ticket_cards import (
    DRAFT,
    PRIVATE_TICKET,
    SNOOZE_HOURS,
    controls,
    heading,
    owner_label,
)
from bot.jobs.job import Routine
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.cards import IS_PERSONAL, Cards
from bot.runtime.feature import Registry
from bot.runtime.listings import HomePlace, Listing
from bot.runtime.requests import Caller
from bot.runtime.staff import Notify
from bot.settings import COMMAND_ROLES, Settings
from bot.slack.blocks import Content, bullets, duration, excerpt, local_time, mention
from bot.slack.ids import permalink
from bot.slack.markup import escape, link, shorten
from bot.slack.outbox import Place
from bot.slack.people import People, Person
from bot.store.channels import Channel
from bot.store.markers import first_time, is_paused, set_paused
from bot.store.tables import answers, cards, channels
from bot.store.tables import threads as thread_rows
from memory import Circle, InvalidInputError, NotFoundError, StaffAccess
from memory.sql import customers, tickets

MOST_LISTED = 15
_HELP_ENDING = (
    "In a thread or from another organization, mention me instead: `recall exports`, `resolve`."
)

_DRAFT_CARD = (
    select(cards.c.places)
    .join(answers, answers.c.message_key == cards.c.subject)
    .where(answers.c.ticket_key == thread_rows.c.ticket_key, answers.c.stage == AnswerStage.REVIEW)
    .where(cards.c.kind == DRAFT)
    .limit(1)
    .scalar_subquery()
)
_IS_READABLE = tickets.c.staff_access == StaffAccess.READABLE
_OPEN = (
    select(
        thread_rows.c.ticket_key,
        customers.c.name,
        sql_case((_IS_READABLE, tickets.c.subject), else_=PRIVATE_TICKET),
        tickets.c.url,
        (thread_rows.c.circle == Circle.ROOM) & channels.c.link_mode.is_(None),
        *thread_rows.c["asker", "owner", "owed", "needs_person", "waiting_since", "snoozed_until"],
        _DRAFT_CARD,
    )
    .join_from(thread_rows, tickets, tickets.c.key == thread_rows.c.ticket_key)
    .join(customers, customers.c.key == thread_rows.c.customer_key)
    .join(channels, channels.c.key == thread_rows.c.channel_key)
    .where(threads.UNRESOLVED, tickets.c.staff_access >= StaffAccess.LISTED)
    .where(thread_rows.c.waiting_since.is_not(None) | thread_rows.c.owner.is_not(None))
    .order_by(thread_rows.c.waiting_since.nulls_last(), thread_rows.c.root_ts)
)


class OpenTicket(NamedTuple):
    key: str
    customer: str  # the name
    subject: str
    url: str | None
    is_personal: bool  # staff cannot follow its link
    asker: str
    owner: str | None
    answer_due: bool
    needs_person: bool
    waiting_since: datetime | None
    snoozed_until: datetime | None
    draft_card: Sequence[Place] | None  # where a draft waits for staff


class ReleaseFormerStaff(Routine):
    kind = "ReleaseFormerStaff"
    every = timedelta(minutes=10)
    runs_at_start = True


@dataclass(frozen=True, slots=True)
class TeamQueue:
    settings: Settings
    queue: Queue
    cases: Cases
    cards: Cards
    people: People
    registry: Registry

    @feature.button("take", staff=True)
    async def take(self, caller: Caller, ticket_key: str) -> None:
        case = await self._open_case(caller, ticket_key)
        event = Assigned(self.queue.clock(), caller.person.id)
        await self.cases.finish(caller.lease, case, event)

    @feature.button("assign", staff=True)
    async def assign(self, caller: Caller, ticket_key: str) -> None:
        case = await self._open_case(caller, ticket_key)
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
        case = await self._open_case(caller, ticket_key)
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
            drawn = await self.cards.find(conn, cards.c.digest != "", IS_PERSONAL)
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
        tickets = await self._open_tickets()

        def listing(
            title: str, items: list[OpenTicket], length: int, if_empty: str | None = None
        ) -> Listing:
            name = title.lower().replace(" ", "_")
            return Listing(name, title, items, partial(self._row, name, person), length, if_empty)

        mine = [each for each in tickets if each.owner == person.id]
        mine.sort(key=lambda each: each.snoozed_until is not None)
        # While an answer is due, the ticket is the bot's, or else it is among the drafts.
        unassigned = [each for each in tickets if not (each.owner or each.answer_due)]
        late = self.queue.clock() - REMIND_AFTER
        overdue = [
            each
            for each in tickets
            if each.waiting_since and each.waiting_since <= late and not each.snoozed_until
        ]
        others = [each for each in tickets if each.owner not in (None, person.id)]
        return [
            listing("Mine", mine, 5, "You own no open ticket."),
            listing("Unassigned", unassigned, 5, "Nobody waits without an owner."),
            listing("Overdue", overdue, 3, "Nobody has waited too long."),
            listing("With others", others, 0),
            listing("Drafts", [each for each in tickets if each.draft_card], 3),
        ]

    @feature.command(
        "memory", "`{memory}` shows this channel's customer and, to staff, what is waiting."
    )
    async def overview(self, caller: Caller, text: str) -> None:
        if text:
            await caller.tell(f"I don't know `{excerpt(text.split()[0], 50)}`.\n{self._help()}")
            return
        if caller.person.staff:
            await caller.tell(await self._backlog(caller.channel))
        if recall := self.registry.find("command", "recall"):
            with suppress(NotFoundError) if caller.person.staff else nullcontext():
                await recall.run(caller, "")

    @feature.command("memory help", bare=True)
    async def help(self, caller: Caller, _: str) -> None:
        await caller.tell(self._help())

    @feature.command(
        "memory pause",
        "`{memory} pause` stops all answers while I keep listening; `resume` starts them again.",
        staff=True,
        bare=True,
    )
    async def pause(self, caller: Caller, _: str) -> None:
        async with caller.lease.holding() as conn:
            await set_paused(conn, True)
        await caller.tell("Paused in every channel. I keep listening, and answer nothing.")

    @feature.command("memory resume", staff=True, bare=True)
    async def resume(self, caller: Caller, _: str) -> None:
        async with caller.lease.holding() as conn:
            await set_paused(conn, False)
        await caller.tell("I answer new messages again. Those I missed are still waiting.")

    def _help(self) -> str:
        described = [each for each in self.registry.all("command") if each.usage]
        lines = [each.usage for each in described if not each.staff]
        lines += ["*For staff*", *(each.usage for each in described if each.staff), _HELP_ENDING]
        names = dict(zip(COMMAND_ROLES, self.settings.casekeep_commands, strict=True))
        return escape("\n".join(lines).format_map(names))

    async def _backlog(self, channel: Channel) -> Content:
        """What waits for staff, across all customers. It quotes no message."""
        now, lines = self.queue.clock(), []
        waiting = [each for each in await self._open_tickets() if each.waiting_since]
        for ticket in waiting[:MOST_LISTED]:
            if ticket.waiting_since and (found := await self.cases.find(ticket.key)):
                state = "needs a person" if ticket.needs_person else "unanswered"
                state = "draft to review" if ticket.draft_card is not None else state
                lines.append(f"{heading(found)}: {state}, {duration(now - ticket.waiting_since)}")
        # A ticket that is hidden from staff is still counted.
        everyone = select(func.count()).where(thread_rows.c.waiting_since.is_not(None))
        async with self.queue.database.read() as conn:
            counts = {"Threads waiting": await conn.scalar(everyone) or 0}
            state = "*Answers are paused.* " if await is_paused(conn) else ""
        counts["drafts"] = sum(each.draft_card is not None for each in waiting)
        for more in await self.registry.ask(hooks.waiting_counts):
            counts |= more
        counts["failed jobs"] = len(await self.queue.failures())
        text = ", ".join(f"{name}: {count}" for name, count in counts.items())
        mode = f" This channel's mode is `{channel.mode}`." if channel.linked else ""
        return Content.of(f"{state}{text}.{mode}", *bullets("Waiting longest", lines))

    async def _open_tickets(self) -> list[OpenTicket]:
        """Every unresolved ticket that waits or has an owner. The longest wait comes first."""
        async with self.queue.database.read() as conn:
            return [OpenTicket._make(row) for row in await conn.execute(_OPEN)]

    def _row(self, list_name: str, viewer: Person, ticket: OpenTicket) -> Content:
        subject = link(
            None if ticket.is_personal else ticket.url, shorten(ticket.subject, 120) or "…"
        )
        since, snoozed_until = ticket.waiting_since, ticket.snoozed_until
        waited = since and duration(self.queue.clock() - since)
        details = [f"Waiting {waited}" if waited else "The customer has had a reply"]
        details.append(owner_label(ticket.owner))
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
            f"*{excerpt(ticket.customer, 100)}* · {subject}\n{' · '.join(details)}",
            controls(ticket.key, name, is_waiting=since is not None, may_take=may_take),
        )
        return row.showing(ticket.key)

    async def _open_case(self, caller: Caller, ticket_key: str) -> Case:
        found = await self.cases.for_caller(caller, ticket_key)
        if found.thread.resolved:
            raise InvalidInputError("That ticket is already resolved.")
        return found
