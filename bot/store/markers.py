"""What every replica must agree on: what has already happened once, and whether we are paused."""

import hashlib
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import delete, exists, func, insert, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.store.tables import insert_if_new, jobs, seen, switches

REMEMBERED_FOR = timedelta(days=7)  # at least; Slack redelivers for up to a day

MARK_SEEN = insert_if_new(seen)


async def first_time(conn: AsyncConnection, what: str, now: datetime) -> bool:
    return (await conn.execute(MARK_SEEN[conn.dialect.name], seen_row(what, now))).rowcount == 1


def seen_row(what: str, now: datetime) -> dict[str, Any]:
    return {"digest": hashlib.sha256(what.encode()).hexdigest()[:32], "at": now}


async def remembered_since(conn: AsyncConnection, now: datetime) -> datetime:
    """Every event that we have seen since this time still has its marker."""
    oldest: datetime | None = await conn.scalar(select(func.min(seen.c.at)))
    return min(oldest or now, now - REMEMBERED_FOR)


async def is_catching_up(conn: AsyncConnection) -> bool:
    queued = exists().where(jobs.c.kind.startswith("CatchUp"), jobs.c.failed_at.is_(None))
    return bool(await conn.scalar(select(queued)))


async def prune_seen(conn: AsyncConnection, now: datetime) -> None:
    """Not while catching up, which needs the markers from before the outage, however long ago."""
    if await is_catching_up(conn):
        return
    horizon = now - REMEMBERED_FOR
    if (await conn.execute(delete(seen).where(seen.c.at < horizon))).rowcount:
        await first_time(conn, f"pruned:{horizon}", horizon)  # for `remembered_since`


IS_PAUSED = exists().where(switches.c.name == "paused")
_TURN_ON = text("INSERT INTO switches (name) VALUES ('paused') ON CONFLICT DO NOTHING")
_TURN_OFF = delete(switches).where(switches.c.name == "paused")


async def is_paused(conn: AsyncConnection) -> bool:
    return bool(await conn.scalar(select(IS_PAUSED)))


async def set_paused(conn: AsyncConnection, paused: bool) -> None:
    await conn.execute(_TURN_ON if paused else _TURN_OFF)


# A store that was restored with nothing to say what happened since keeps the time, as a `ts`.
RESTORED = "restored:"
RESTORED_AT = (
    select(func.substr(func.max(switches.c.name), len(RESTORED) + 1))
    .where(switches.c.name.startswith(RESTORED))
    .scalar_subquery()
)


async def mark_restored(conn: AsyncConnection, ts: str) -> None:
    await conn.execute(insert(switches).values(name=RESTORED + ts))
