"""What happened to each ticket and when, for reports and for the per-customer limit."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import bindparam, func, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.store.tables import milestones, threads


class Milestone(StrEnum):
    ASKED = "asked"  # a customer began to wait for us
    COMPOSED = "composed"  # the model had its turn; detail: the Grounding
    ANSWERED = "answered"  # an answer reached the thread; detail: the Grounding
    STAFF_REPLIED = "staff_replied"
    HANDED_OFF = "handed_off"  # detail: the Reason
    RESOLVED = "resolved"  # detail: the Closure
    REOPENED = "reopened"
    RATED = "rated"  # detail: "up" or "down"; the last one counts
    DRAFT = "draft"  # detail: "sent", "edited", "discarded" or "stale"


_COMPOSED_SINCE = (
    select(func.count())
    .select_from(threads.join(milestones, milestones.c.ticket_key == threads.c.ticket_key))
    .where(
        threads.c.customer_key == bindparam("customer"),
        threads.c.active_at > bindparam("since"),
        milestones.c.kind == Milestone.COMPOSED,
        milestones.c.at > bindparam("since"),
    )
)


async def record(
    conn: AsyncConnection, ticket_key: str, kind: Milestone, at: datetime, detail: str = ""
) -> None:
    await conn.execute(
        insert(milestones), {"ticket_key": ticket_key, "kind": kind, "at": at, "detail": detail}
    )


async def composed_since(conn: AsyncConnection, customer_key: str, since: datetime) -> int:
    return await conn.scalar(_COMPOSED_SINCE, {"customer": customer_key, "since": since}) or 0
