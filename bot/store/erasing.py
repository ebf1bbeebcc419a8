"""Erasure, including the one place where the bot holds people's words: events in the queue."""

from sqlalchemy import delete, select

from bot.store.channels import Channels
from bot.store.tables import jobs
from memory import MemoryManager, Receipt
from memory.audience import EVERYTHING, View
from memory.store.tables import customers


async def erase(
    memory: MemoryManager,
    customer_id: str,
    *,
    item: str | None = None,
    person: str | None = None,
    requested_by: str,
    view: View = EVERYTHING,
    request: str | None = None,
) -> Receipt:
    if person is not None:
        # Other events go by cascade. These go first, so that memory's scrub covers them too.
        owners = select(customers.c.key).where(customers.c.id.in_([customer_id, person]))
        theirs = jobs.c.customer_key.in_(owners) | jobs.c.customer_key.is_(None)
        async with memory.database.write() as conn:
            await conn.execute(delete(jobs).where(jobs.c.author == person, theirs))
    receipt = await memory.erase(
        customer_id, item=item, person=person, requested_by=requested_by, view=view, request=request
    )
    if any(channel.account == customer_id for channel in await Channels(memory.database).linked()):
        await memory.add_customer(customer_id)
    return receipt
