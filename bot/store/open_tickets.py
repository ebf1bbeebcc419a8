"""The team's queue: every unresolved ticket that waits or has an owner, in one read."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import case, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation.thread import AnswerStage
from bot.store.tables import answers, channels, threads
from bot.store.threads import IS_PERSONAL, STAFF_MAY_READ, UNRESOLVED
from memory.sql import customers, tickets

PRIVATE_TICKET = "A private ticket"  # what Home shows where it may not quote one

_DRAFT_CARD = (
    select(answers.c.card_ts)
    .where(answers.c.ticket_key == threads.c.ticket_key, answers.c.stage == AnswerStage.REVIEW)
    .limit(1)
    .scalar_subquery()
)
_MAY_QUOTE = STAFF_MAY_READ | _DRAFT_CARD.is_not(None)
# These are listed without their words, since a reminder also tells the team who waits and where.
_MAY_LIST = channels.c.link_mode.is_not(None) | threads.c.owner.is_not(None)
_OPEN = (
    select(
        threads.c.ticket_key,
        customers.c.name,
        case((_MAY_QUOTE, tickets.c.subject), else_=PRIVATE_TICKET),
        tickets.c.url,
        IS_PERSONAL,
        *threads.c["asker", "owner", "owed", "waiting_since", "snoozed_until"],
        _DRAFT_CARD,
    )
    .join_from(threads, tickets, tickets.c.key == threads.c.ticket_key)
    .join(customers, customers.c.key == threads.c.customer_key)
    .join(channels, channels.c.key == threads.c.channel_key)
    .where(UNRESOLVED, threads.c.waiting_since.is_not(None) | threads.c.owner.is_not(None))
    .where(_MAY_QUOTE | _MAY_LIST)
    .order_by(threads.c.waiting_since.nulls_last(), threads.c.root_ts)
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
    waiting_since: datetime | None
    snoozed_until: datetime | None
    draft_card: str | None  # the `ts` of a draft that waits in the staff channel


async def load(conn: AsyncConnection) -> list[OpenTicket]:
    """The longest wait comes first."""
    return [OpenTicket(*row) for row in (await conn.execute(_OPEN)).all()]
