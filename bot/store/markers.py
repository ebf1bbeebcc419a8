"""What every replica must agree on: what has already happened once, and whether we are paused."""

import hashlib
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import delete, exists, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.store.tables import insert_if_new, seen, switches

# Slack redelivers for up to a day, and catching up looks back less far than this.
REMEMBERED_FOR = timedelta(days=7)

MARK_SEEN = insert_if_new(seen)


async def first_time(conn: AsyncConnection, what: str, now: datetime) -> bool:
    return (await conn.execute(MARK_SEEN[conn.dialect.name], seen_row(what, now))).rowcount == 1


def seen_row(what: str, now: datetime) -> dict[str, Any]:
    return {"digest": hashlib.sha256(what.encode()).hexdigest()[:32], "at": now}


async def prune_seen(conn: AsyncConnection, now: datetime) -> None:
    await conn.execute(delete(seen).where(seen.c.at < now - REMEMBERED_FOR))


IS_PAUSED = exists().where(switches.c.name == "paused")
_TURN_ON = text("INSERT INTO switches (name) VALUES ('paused') ON CONFLICT DO NOTHING")
_TURN_OFF = delete(switches).where(switches.c.name == "paused")


async def is_paused(conn: AsyncConnection) -> bool:
    return bool(await conn.scalar(select(IS_PAUSED)))


async def set_paused(conn: AsyncConnection, paused: bool) -> None:
    await conn.execute(_TURN_ON if paused else _TURN_OFF)
