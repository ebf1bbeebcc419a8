"""A customer's page, with the ratings that only the bot knows of."""

from collections import Counter
from dataclasses import replace

from sqlalchemy import select

from bot.store.tables import milestones
from memory import Account, Customer, MemoryManager, View
from memory.sql import tickets


async def load_account(memory: MemoryManager, customer: Customer, view: View) -> Account:
    account = await memory.for_customer(customer, view).account()
    rated = select(*milestones.c["ticket_key", "detail"]).join(tickets).order_by(milestones.c.id)
    rated = rated.where(tickets.c.customer_key == customer.key, milestones.c.kind == "rated")
    async with memory.database.read() as conn:
        last = {row.ticket_key: row.detail for row in await conn.execute(rated)}
    return replace(account, ratings=dict(Counter(last.values())))
