"""What happened to each ticket and when, for reports and for the per-customer limit."""

from datetime import datetime

from sqlalchemy import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation.events import Milestone
from bot.store.tables import milestones

_RECORD = insert(milestones)


async def record(
    conn: AsyncConnection, ticket_key: str, kind: Milestone, at: datetime, detail: str = ""
) -> None:
    await conn.execute(
        _RECORD, {"ticket_key": ticket_key, "kind": kind, "at": at, "detail": detail}
    )
