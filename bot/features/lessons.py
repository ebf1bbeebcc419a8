"""What a resolved ticket taught, and staff's verdicts on it: Keep, Edit, Not a fix and Undo."""

from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass

from bot.conversation import hooks
from bot.conversation.cases import TICKET_GONE, Case, Cases
from bot.runtime import feature
from bot.runtime.cards import Card
from bot.runtime.feature import Registry
from bot.runtime.listings import PAGE_LENGTH, HomePlace, Listing
from bot.runtime.requests import Caller
from bot.slack.blocks import Block, Content, actions, button, excerpt, section
from bot.slack.markup import link
from bot.slack.people import Person
from memory import (
    STAFF_VIEW,
    Circle,
    Customer,
    CustomerMemory,
    Item,
    ItemKind,
    MemoryManager,
    NotFoundError,
    Ticket,
    Verdict,
)
from memory.records import ticket_text

REVIEWED = "reviewed"  # a reply. Its subject is the ticket's key, and its detail our words
_VERDICTS = {
    Verdict.KEPT: "Staff kept this fix",
    Verdict.EDITED: "Staff edited the fix",
    Verdict.REJECTED: "This ticket offers no fix.",
}
_WHICH = "Was one of these replies the fix?"
_MOST_REPLIES = 5
_LIST = "lessons"
_MOST_COUNTED = 10  # in Home's overview


@dataclass(frozen=True, slots=True)
class Lessons:
    """Each button's value starts with the ticket's key."""

    memory: MemoryManager
    cases: Cases
    registry: Registry

    @hooks.resolved_card
    async def on_card(self, case: Case) -> Content:
        return Content("", _on_card(await case.for_staff.tickets.get(case.thread.ticket_id)))

    @hooks.source_corrections
    async def corrections(self, item: Item) -> list[Block]:
        return [actions(*_corrections(item.key))] if item.kind is ItemKind.TICKET else []

    @hooks.home_parts
    async def on_home(self, person: Person, place: HomePlace) -> list[Listing | Content]:
        wanted = place.start + PAGE_LENGTH + 1 if place.list_name == _LIST else _MOST_COUNTED
        found = await self.memory.lessons.unreviewed(wanted)

        def row(each: tuple[Customer, Ticket]) -> Content:
            return Content("", _on_home(*each)).showing(each[1].key)

        return [Listing(_LIST, "I learned this", found, row, is_whole=len(found) < wanted)]

    @feature.button("keep_fix", staff=True)
    @feature.button("keep_reply", staff=True)
    async def keep(self, caller: Caller, value: str) -> None:
        ticket_key, _, message_id = value.partition(" ")
        memory, ticket_id = await self._find(ticket_key)
        review = memory.tickets.keep_fix(ticket_id, message_id or None)
        await self._review(caller, memory, review, "Kept as the fix." if message_id else "Kept.")

    @feature.button("edit_fix", staff=True)
    async def edit(self, caller: Caller, ticket_key: str) -> None:
        memory, ticket_id = await self._find(ticket_key)
        summary = (await memory.tickets.get(ticket_id)).summary
        fields = {"Steps, one on each line": "\n".join(summary.fix if summary else ())}
        await caller.open_modal("Edit the fix", "Save", "save_fix", ticket_key, fields)

    @feature.button("save_fix", staff=True)
    async def save(self, caller: Caller, ticket_key: str) -> None:
        memory, ticket_id = await self._find(ticket_key)
        review = memory.tickets.edit_fix(ticket_id, caller.click.text.splitlines())
        await self._review(caller, memory, review, "Saved. I will give the fix in your words.")

    @feature.button("reject_fix", staff=True)
    async def reject(self, caller: Caller, ticket_key: str) -> None:
        memory, ticket_id = await self._find(ticket_key)
        review = memory.tickets.reject_fix(ticket_id)
        await self._review(caller, memory, review, "I will not offer that as a fix.")

    @feature.button("undo_review", staff=True)
    async def undo(self, caller: Caller, ticket_key: str) -> None:
        memory, ticket_id = await self._find(ticket_key)
        await memory.tickets.undo_review(ticket_id)
        await caller.tell("Undone.")

    @feature.card(REVIEWED)
    async def reviewed(self, card: Card) -> Content | None:
        with suppress(NotFoundError):
            memory, ticket_id = await self._find(card.subject)
            if (ticket := await memory.tickets.get(ticket_id)).review:
                return Content(card.detail, _with_undo(card.detail, ticket)).showing(ticket.key)
        return None

    async def _find(self, ticket_key: str) -> tuple[CustomerMemory, str]:
        """The ticket's memory as staff see it, and its id. An imported ticket has no thread."""
        if (found := await self.cases.owner_of(ticket_key)) is None:
            raise NotFoundError(TICKET_GONE)
        customer, ticket_id = found
        return self.memory.for_customer(customer, STAFF_VIEW), ticket_id

    async def _review(
        self, caller: Caller, memory: CustomerMemory, review: Awaitable[Ticket], reply: str
    ) -> None:
        """Makes the review, and lists the answers that had the old fix or its procedure."""
        before = {each.key for each in await memory.procedures.list()}
        ticket = await review
        async with caller.lease.finishing():
            pass  # a reply that fails must not have the review made twice
        offers = []
        is_kept = ticket.review and ticket.review.verdict is Verdict.KEPT
        if not is_kept and (found := await self.cases.owner_of(ticket.key)):
            keys = [ticket.key, *before - {each.key for each in await memory.procedures.list()}]
            offers = await self.registry.ask(hooks.corrected, ItemKind.TICKET, keys, found[0])
        await caller.tell(Card(REVIEWED, ticket.key, detail=reply), *offers)


def _on_card(ticket: Ticket) -> list[Block]:
    if ticket.review:
        text = f"*{_VERDICTS[ticket.review.verdict]}*\n{_steps(ticket, 2500)}".strip()
        return _with_undo(text, ticket)
    if ticket.fix:
        return [section(f"*I learned this*\n{_steps(ticket, 2500)}"), _choices(ticket)]
    return [section(f"*{_WHICH}*"), *replies] if (replies := _replies(ticket)) else []


def _on_home(customer: Customer, ticket: Ticket) -> list[Block]:
    title = f"*{excerpt(customer.name, 100)}* · {link(ticket.url, ticket.subject[:120])}"
    if ticket.fix:
        return [section(f"{title}\n{_steps(ticket, 1500)}"), _choices(ticket)]
    # A page of Home has room for two blocks in a row, so the replies share one.
    replies = list(enumerate(ticket_text.staff_replies(ticket)[-_MOST_REPLIES:], 1))
    lines = [f"{number}. {excerpt(each.text, 300)}" for number, each in replies]
    choices = [button(f"Keep {n}", "keep_reply", f"{ticket.key} {each.id}") for n, each in replies]
    none = button("None", "reject_fix", ticket.key)
    return [section("\n".join([title, _WHICH, *lines])), actions(*choices, none)]


def _with_undo(text: str, ticket: Ticket) -> list[Block]:
    blocks = [section(text, button("Undo", "undo_review", ticket.key))]
    return [*blocks, actions(share)] if (share := _share(ticket)) else blocks


def _share(ticket: Ticket) -> Block | None:
    """A one-off action of ours is no advice, and a private room's fix stays there."""
    is_advice = ticket.summary and ticket.summary.fix and ticket.summary.reusable
    if not is_advice or ticket.audience.circle is Circle.ROOM:
        return None
    return button("Use for all customers", "use_for_all", ticket.key)


def _replies(ticket: Ticket) -> list[Block]:
    return [
        section(
            f"> {excerpt(each.text, 500)}",
            button("Keep", "keep_reply", f"{ticket.key} {each.id}"),
        )
        for each in ticket_text.staff_replies(ticket)[-_MOST_REPLIES:]
    ]


def _steps(ticket: Ticket, limit: int) -> str:
    fix = ticket.summary.fix if ticket.summary else ()
    room = max(limit // max(len(fix), 1), 100)
    return "\n".join(f"{number}. {excerpt(step, room)}" for number, step in enumerate(fix, 1))


def _choices(ticket: Ticket) -> Block:
    keep = button("Keep", "keep_fix", ticket.key, "primary")
    return actions(keep, *_corrections(ticket.key), _share(ticket))


def _corrections(ticket_key: str) -> list[Block]:
    return [
        button("Edit", "edit_fix", ticket_key),
        button("Not a fix", "reject_fix", ticket_key, "danger"),
    ]
