"""Whose Home tab shows something from memory. Slack keeps a tab until we draw it again."""

from collections.abc import Sequence

from sqlalchemy import delete, exists, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.slack.people import Person
from bot.store.tables import homes
from memory.sql import customers


async def record(conn: AsyncConnection, person: Person) -> None:
    """Call it before reading what the tab will show, so that no erasure falls in between."""
    await conn.execute(delete(homes).where(homes.c.user_id == person.id))
    if person.staff or await conn.scalar(select(exists().where(customers.c.id == person.id))):
        row = {"user_id": person.id, "staff": person.staff, "stale": False}
        await conn.execute(insert(homes), row)


async def mark_stale(conn: AsyncConnection, customer_keys: Sequence[str]) -> None:
    """Staff's tabs show every customer. Anyone else's shows their own memory, which may be gone."""
    untouched = select(customers.c.id).where(customers.c.key.not_in(customer_keys))
    affected = homes.c.staff | homes.c.user_id.not_in(untouched)
    await conn.execute(update(homes).where(affected).values(stale=True))


async def any_stale(conn: AsyncConnection) -> bool:
    return bool(await conn.scalar(select(exists().where(homes.c.stale))))


async def remove_stale(conn: AsyncConnection) -> list[str]:
    """Returns the users whose tabs must be drawn again."""
    return list(await conn.scalars(delete(homes).where(homes.c.stale).returning(homes.c.user_id)))
