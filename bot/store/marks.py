"""Small facts that every replica must agree on: the pause switch, and what was already seen."""

import hashlib
from datetime import datetime, timedelta

from sqlalchemy import bindparam, delete, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.store.tables import seen, switches

# Slack redelivers for up to a day, and catching up looks back less far than this.
REMEMBERED_FOR = timedelta(days=7)

_PAUSED = select(switches.c.name).where(switches.c.name == "paused")
_PAUSE = text("INSERT INTO switches (name) VALUES ('paused') ON CONFLICT DO NOTHING")
_SEE = text(
    "INSERT INTO seen (digest, at) VALUES (:digest, :at) ON CONFLICT DO NOTHING"
).bindparams(*[bindparam(column.name, type_=column.type) for column in seen.c])


async def paused(conn: AsyncConnection) -> bool:
    return await conn.scalar(_PAUSED) is not None


async def set_paused(conn: AsyncConnection, on: bool) -> None:
    await conn.execute(_PAUSE if on else delete(switches).where(switches.c.name == "paused"))


async def first_time(conn: AsyncConnection, what: str, now: datetime) -> bool:
    digest = hashlib.sha256(what.encode()).hexdigest()[:32]
    return (await conn.execute(_SEE, {"digest": digest, "at": now})).rowcount == 1


async def prune(conn: AsyncConnection, now: datetime) -> None:
    await conn.execute(delete(seen).where(seen.c.at < now - REMEMBERED_FOR))
