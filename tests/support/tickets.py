"""Plays tickets into memory, with a clock that moves and a model that says what it is told to."""

from datetime import UTC, datetime, timedelta

from memory import Audience, Circle, Closure, Message, Role, StaffAccess, View
from memory.sql import set_staff_access
from tests.support.claude_replies import as_summary

DM = Audience(Circle.ROOM, "D1")
IN_DM = View(frozenset({Circle.CUSTOMER}), "D1")
SSO = "SSO login fails with a SAML signature error since this morning"
SSO_FIX = "Upload the new signing certificate from your identity provider, then sign in again."
EXPORT = "The nightly CSV export times out after ten minutes"
EXPORT_FIX = "Split the export by month and turn on compression."
_ROLES = {"eve": Role.AGENT, "bot": Role.BOT}


def day(year, month, number):
    return datetime(year, month, number, 10, tzinfo=UTC)


class Clock:
    """Ticks a second each time it is read."""

    def __init__(self):
        self.now = day(2026, 7, 1)

    def __call__(self):
        self.now += timedelta(seconds=1)
        return self.now


class Model:
    def __init__(self, *, meanwhile=None, **fields):
        self.fields = {"summary": "A summary.", **fields}
        self.meanwhile = meanwhile
        self.asked = []

    async def extract(self, instructions, text, schema):
        self.asked.append(f"{instructions}\n{text}")
        if self.meanwhile:
            await self.meanwhile()
        return schema.model_validate(as_summary(self.fields))


def cite(message, quote, text=None):
    return {"message": message, "quote": quote, "text": text or quote}


def fact(message, key, value, **more):
    return {"message": message, "key": key, "value": value, **more}


class Desk:
    """One customer. Eve is our engineer, "bot" is the bot, and anyone else is the customer's."""

    def __init__(self, manager, customer="acme"):
        self.memory = manager.for_customer(customer)
        self.clock = manager.clock
        self.count = 0

    async def open(self, id, *lines, at=None, audience=None):
        await self.memory.tickets.open(
            id, subject="", created_at=at or self.clock(), audience=audience or Audience()
        )
        return [await self.say(id, *line, at=at) for line in lines]

    async def say(self, id, author, text, sources=(), *, at=None, **more):
        self.count += 1
        role = _ROLES.get(author, Role.CUSTOMER)
        message = Message(
            f"m{self.count}", author, role, text, at or self.clock(), sources=tuple(sources), **more
        )
        return await self.memory.tickets.add(id, message)

    async def close(self, id, model=None, closure=Closure.CONFIRMED):
        await self.memory.tickets.resolve(id, closure)
        await self.memory.tickets.learn(id, model)

    async def solve(self, id, *lines, model=None, closure=Closure.CONFIRMED, **more):
        said = await self.open(id, *lines, **more)
        await self.close(id, model, closure)
        return said

    async def facts(self, **more):
        return {(each.key, each.value) for each in await self.memory.facts.current(**more)}

    async def export(self):
        return [record async for record in self.memory.export()]


def naming(*names, message=1):
    """A model that finds these entities in a message, and ties the first to each of the others."""
    first, *others = names
    cited = {"message": message, "quote": first}
    return Model(
        entities=[{"name": each, "kind": "system", **cited, "quote": each} for each in names],
        ties=[{"source": first, "relation": "uses", "target": each, **cited} for each in others],
    )


async def share_with_staff(manager, customer, ticket_id):
    """What the bot does when it hands a private ticket off."""
    ticket = await manager.for_customer(customer).tickets.get(ticket_id)
    async with manager.database.write() as conn:
        await set_staff_access(conn, ticket.key, StaffAccess.READABLE)
