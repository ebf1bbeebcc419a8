"""Tokens used, and the day's estimated spend."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import bindparam, insert, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.store.tables import spend, usage
from memory import MemoryManager
from memory.sql import Database, tickets

# The ticket may have been erased during the call, and the cost must still be recorded.
_USE = insert(usage).values(
    ticket_key=select(tickets.c.key).where(tickets.c.key == bindparam("ticket")).scalar_subquery()
)
_SPEND = text(
    "INSERT INTO spend (day, dollars) VALUES (:day, :dollars) "
    "ON CONFLICT (day) DO UPDATE SET dollars = spend.dollars + excluded.dollars"
).bindparams(*[bindparam(column.name, type_=column.type) for column in spend.c])
SPENT = select(spend.c.dollars).where(spend.c.day == bindparam("day"))


@dataclass(frozen=True, slots=True)
class Usage:
    model: str
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    dollars: float | None  # None for a model whose price we do not know
    counted: float  # what it adds to the day's spend, which is never unknown


async def record(
    conn: AsyncConnection, calls: Sequence[Usage], ticket_key: str | None, now: datetime
) -> None:
    if calls:
        rows = [{k: v for k, v in asdict(c).items() if k != "counted"} for c in calls]
        await conn.execute(_USE, [{"ticket": ticket_key, "at": now, **row} for row in rows])
        dollars = sum(call.counted for call in calls)
        await conn.execute(_SPEND, {"day": now.date(), "dollars": dollars})


async def record_alone(
    memory: MemoryManager, calls: Sequence[Usage], ticket_key: str | None
) -> None:
    """Record the calls in a transaction of their own."""
    if calls:
        async with memory.database.write() as conn:
            await record(conn, calls, ticket_key, memory.clock())


async def spent_today(database: Database, now: datetime) -> float:
    async with database.read() as conn:
        return await conn.scalar(SPENT, {"day": now.date()}) or 0.0
