"""An account's page and the joining of two, which both span memory's tables and the bot's."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Table, select, update

from bot.store.tables import channels, milestones, threads
from memory import Account, Customer, MemoryManager, View
from memory.sql import shown_by, tickets


async def load_account(memory: MemoryManager, customer: Customer, view: View) -> Account:
    """With the last rating of each ticket that the view shows."""
    account = await memory.for_customer(customer, view).account()
    rated = (
        select(tickets.c.key, milestones.c.detail)
        .join_from(milestones, tickets)
        .where(tickets.c.customer_key == customer.key, milestones.c.kind == "rated", shown_by(view))
        .order_by(milestones.c.id)
    )
    async with memory.database.read() as conn:
        last = dict((await conn.execute(rated)).all())
    return replace(account, ratings=dict(Counter(last.values())))


async def join(
    memory: MemoryManager, source: Customer, target: Customer, tables: Sequence[Table]
) -> None:
    """Makes two accounts one, and points the first one's channels and threads at the second."""
    await memory.finish_erasures()  # which find a customer by its own id
    async with memory.join(source, target, tables) as conn:
        for column in (channels.c.account, channels.c.last_account, threads.c.linked_to):
            named = update(column.table).where(column == source.id)
            await conn.execute(named.values({column: target.id}))
    await memory.for_customer(target.id).tickets.index()


def join_command(source: str, target: str) -> str:
    return shlex.join(["casekeep", "join", source, "--into", target])
