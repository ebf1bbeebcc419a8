"""A customer's page, with the ratings that only the bot knows of."""

from collections import Counter
from dataclasses import replace

from sqlalchemy import select

from bot.store.tables import milestones
from memory import Account, Audience, Circle, Customer, MemoryManager, View
from memory.sql import tickets


async def load_account(memory: MemoryManager, customer: Customer, view: View) -> Account:
    account = await memory.for_customer(customer, view).account()
    rated = select(milestones.c.detail, *tickets.c["key", "circle", "room", "staff_access"])
    rated = rated.join_from(milestones, tickets).order_by(milestones.c.id)
    rated = rated.where(tickets.c.customer_key == customer.key, milestones.c.kind == "rated")
    async with memory.database.read() as conn:
        last = {
            row.key: row.detail
            for row in await conn.execute(rated)
            if view.shows(Audience(Circle(row.circle), row.room), row.staff_access)
        }
    return replace(account, ratings=dict(Counter(last.values())))
