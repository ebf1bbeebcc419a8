"""The tickets that are on someone's list, and when each will breach its target."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

from sqlalchemy import ColumnElement, select
from sqlalchemy import case as sql_case

from bot.conversation import threads
from bot.conversation.service_levels import ServiceLevels
from bot.conversation.thread import AnswerStage
from bot.conversation.ticket_cards import DRAFT, PRIVATE_TICKET
from bot.slack.blocks import duration, excerpt
from bot.slack.markup import link, shorten
from bot.slack.outbox import Place
from bot.store.tables import answers, cards, channels
from bot.store.tables import threads as thread_rows
from memory import Circle, MemoryManager, StaffAccess
from memory.sql import customers, tickets

_DRAFT_CARD = (
    select(cards.c.places)
    .join(answers, answers.c.message_key == cards.c.subject)
    .where(answers.c.ticket_key == thread_rows.c.ticket_key, answers.c.stage == AnswerStage.REVIEW)
    .where(cards.c.kind == DRAFT)
    .limit(1)
    .scalar_subquery()
)
_IS_READABLE = tickets.c.staff_access == StaffAccess.READABLE
_LISTED = (
    select(
        *thread_rows.c["ticket_key", "ticket_id", "customer_key"],
        *customers.c["id", "name"],
        sql_case((_IS_READABLE, tickets.c.subject), else_=PRIVATE_TICKET),
        tickets.c.url,
        (thread_rows.c.circle == Circle.ROOM) & channels.c.link_mode.is_(None),
        *thread_rows.c["asker", "owner", "owed", "needs_person", "urgent"],
        *thread_rows.c["waiting_since", "snoozed_until"],
        sql_case((thread_rows.c.owed, _DRAFT_CARD)),
    )
    .join_from(thread_rows, tickets, tickets.c.key == thread_rows.c.ticket_key)
    .join(customers, customers.c.key == thread_rows.c.customer_key)
    .join(channels, channels.c.key == thread_rows.c.channel_key)
    .where(tickets.c.staff_access >= StaffAccess.LISTED)
    .order_by(thread_rows.c.root_ts)
)
WAITS_OR_IS_OWNED = threads.UNRESOLVED & (
    thread_rows.c.waiting_since.is_not(None) | thread_rows.c.owner.is_not(None)
)
_NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass(slots=True)
class LiveTicket:
    key: str
    id: str
    customer_key: str
    customer_id: str
    customer: str  # the name
    subject: str
    url: str | None
    is_personal: bool  # staff cannot follow its link
    asker: str
    owner: str | None
    answer_due: bool
    needs_person: bool
    urgent: bool
    waiting_since: datetime | None
    snoozed_until: datetime | None
    draft_card: Sequence[Place] | None  # where a draft waits for staff
    due_at: datetime = _NEVER

    @property
    def needs_owner(self) -> bool:
        """While only an answer is due, the ticket is the bot's, or else among the drafts."""
        return not self.owner and (self.needs_person or not self.answer_due)

    @property
    def title(self) -> str:
        subject = link(None if self.is_personal else self.url, shorten(self.subject, 120) or "…")
        return f"*{excerpt(self.customer, 100)}* · {subject}"

    def is_overdue(self, now: datetime) -> bool:
        return self.due_at <= now

    def standing(self, now: datetime) -> str:
        mark = "*Urgent* · " if self.urgent else ""
        if self.waiting_since is None:
            return f"{mark}The customer has had a reply"
        left = duration(abs(self.due_at - now))
        target = f"overdue by {left}" if self.is_overdue(now) else f"due in {left}"
        return f"{mark}Waiting {duration(now - self.waiting_since)}, {target}"


async def live_tickets(
    memory: MemoryManager, levels: ServiceLevels, which: ColumnElement[bool] = WAITS_OR_IS_OWNED
) -> list[LiveTicket]:
    """The nearest breach comes first, and those in which nobody waits come last."""
    async with memory.database.read() as conn:
        rows: Sequence[Sequence[Any]] = (await conn.execute(_LISTED.where(which))).all()
    found = [LiveTicket(*row) for row in rows]
    plans = await levels.plans_of_customers(memory)
    for each in found:
        if each.waiting_since:
            plan = plans[each.customer_key]
            each.due_at = levels.after(each.waiting_since, plan.target(each.urgent), plan)
    return sorted(found, key=attrgetter("due_at"))
