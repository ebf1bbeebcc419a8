"""What the cards of one ticket have in common: the heading, how it stands, and the controls."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from bot.conversation import hooks
from bot.conversation.cases import Case
from bot.conversation.thread import Thread
from bot.runtime.cards import THREAD_STATE, Card, Cards
from bot.runtime.feature import Registry
from bot.slack.blocks import (
    Block,
    Content,
    actions,
    bullets,
    button,
    context,
    excerpt,
    local_time,
    mention,
    plain_text,
)
from bot.slack.markup import link
from bot.slack.memory_views import hit_line
from memory import CustomerHit, MemoryManager, Role, StaffAccess, Ticket

SEARCH_SECONDS = 10
PRIVATE_TICKET = "A private ticket"  # what Home shows where it may not quote one
NOTES = "Replies under this card are private notes on the ticket."
SNOOZE_HOURS = {"1 hour": 1, "4 hours": 4, "1 day": 24, "3 days": 72, "1 week": 168}


# Stored kinds. A ticket's newest hand-off or draft is its main card, or else its newest reminder.
HAND_OFF, DRAFT, REMINDER = "brief", "draft", "reminder"


def heading(case: Case) -> str:
    who = f"*{excerpt(case.customer.name, 100)}* · {mention(case.thread.asker)}"
    if case.is_personal:
        return f"{who} · in private, so message them directly"
    return f"{who} in <#{case.channel.slack_id}> · {link(case.url, 'open the thread')}"


def problem_in(ticket: Ticket) -> str:
    """The longest of the customer's first messages, since the very first may be a greeting."""
    asked = [each.text for each in ticket.messages if each.role is Role.CUSTOMER]
    return max(asked[:3], key=len, default="")


def state_sentence(thread: Thread) -> str:
    if thread.resolved:
        return "Closed, since it went quiet." if thread.history.assumed else "Resolved."
    if thread.history.withdrawn:
        return "The request was deleted, so nobody is waiting."
    if thread.snoozed_until:
        return f"Snoozed until {local_time(thread.snoozed_until)}."
    if thread.waiting_since:
        return "The customer is waiting."
    return "An engineer has replied." if thread.taken else "The customer has had a reply."


def footer(thread: Thread) -> Content:
    """The end of an open ticket's card."""
    name = f"{thread.owner}"
    row = controls(thread.ticket_key, name, bool(thread.waiting_since), thread.urgent)
    mark = "*Urgent.* " if thread.urgent else ""
    state = context(f"{mark}{state_sentence(thread)} {owner_label(thread.owner)}")
    return Content("", [state, row]).showing(thread.ticket_key, THREAD_STATE)


def owner_label(user: str | None) -> str:
    return f"Owner: {mention(user)}" if user else "No owner"


def controls(
    ticket_key: str, name: str, is_waiting: bool, is_urgent: bool = False, *, may_take: bool = True
) -> Block:
    """A menu carries no value, so the ticket's key follows `name` in the block's id.

    Slack keeps a menu's choice for as long as that id stays the same.
    """
    take = button("Take", "take", ticket_key)
    assign = {
        "type": "users_select",
        "action_id": "assign",
        "placeholder": plain_text("Assign"),
    }
    snooze = {
        "type": "static_select",
        "action_id": "snooze",
        "placeholder": plain_text("Snooze"),
        "options": [{"text": plain_text(label), "value": label} for label in SNOOZE_HOURS],
    }
    urgent = button("Urgent", "mark_urgent", ticket_key)
    if is_urgent:
        urgent = button("Not urgent", "unmark_urgent", ticket_key)
    row = actions(take if may_take else None, assign, snooze if is_waiting else None, urgent)
    return row | {"block_id": f"{name} {ticket_key}"}


@dataclass(frozen=True, slots=True)
class TicketCards:
    memory: MemoryManager
    cards: Cards
    registry: Registry

    async def is_main(self, card: Card) -> bool:
        posted = await self.cards.of_ticket(card.ticket_key or "", HAND_OFF, DRAFT, REMINDER)
        ranked = sorted(posted, key=lambda each: each.kind != REMINDER)
        return bool(ranked) and ranked[-1].key == card.key

    async def ending(self, case: Case, card: Card) -> Content:
        """What the ticket taught, on its main card once it is resolved."""
        parts = []
        is_readable = case.staff_access is StaffAccess.READABLE
        if case.thread.resolved and is_readable and await self.is_main(card):
            parts = await self.registry.ask(hooks.resolved_card, case)
        return Content.join(parts).showing(case.key, THREAD_STATE)

    async def closed(self, case: Case, card: Card) -> Content:
        lead = Content.of(f"{state_sentence(case.thread)} {heading(case)}")
        return lead + await self.ending(case, card)

    async def related(self, case: Case, ticket: Ticket) -> Content:
        """What else bears on an open ticket. For staff alone."""
        parts = await self.registry.ask(hooks.on_open_card, case, ticket)
        return await self._also_seen(case, ticket) + Content.join(parts)

    async def _also_seen(self, case: Case, ticket: Ticket) -> Content:
        """Strong matches among other customers, one for each, with fixes first."""
        hits: Sequence[CustomerHit] = ()
        if problem := problem_in(ticket):
            with suppress(TimeoutError):  # the card matters more than these lines
                async with asyncio.timeout(SEARCH_SECONDS):
                    hits = await self.memory.search(problem, without=case.customer.id)
        best: dict[str, CustomerHit] = {}
        for hit in sorted(hits, key=lambda each: not each.ticket.fix):
            if hit.ticket.strong:
                best.setdefault(hit.customer.key, hit)
        shown = list(best.values())[:3]
        blocks = bullets("Also seen at", [hit_line(hit, " — ") for hit in shown])
        return Content("", blocks).showing(*(hit.ticket.key for hit in shown))
