"""Tokens used, and the day's estimated spend."""

from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import insert, select

from bot.store.tables import spend, usage
from memory.store.database import Database
from memory.store.tables import tickets


@dataclass(frozen=True, slots=True)
class Usage:
    model: str
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    dollars: float | None  # None for a model whose price we do not know


async def record(database: Database, used: Usage, ticket_key: str | None, now: datetime) -> None:
    # The money is spent even if the ticket was erased during the call.
    ticket = select(tickets.c.key).where(tickets.c.key == ticket_key).scalar_subquery()
    today = database.insert(spend).values(day=now.date(), dollars=used.dollars or 0)
    async with database.write() as conn:
        await conn.execute(insert(usage).values(ticket_key=ticket, at=now, **asdict(used)))
        await conn.execute(
            today.on_conflict_do_update(
                index_elements=[spend.c.day],
                set_={"dollars": spend.c.dollars + today.excluded.dollars},
            )
        )


async def spent_today(database: Database, now: datetime) -> float:
    async with database.read() as conn:
        return await conn.scalar(select(spend.c.dollars).where(spend.c.day == now.date())) or 0.0
