"""Authors of imported tickets who may be a person that asked to be forgotten. Staff decide."""

import re
from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import select

from bot.runtime import feature
from bot.runtime.cards import Card
from bot.runtime.customers import Target
from bot.slack.blocks import Block, Content, button, excerpt, mention, section
from bot.slack.ids import is_user_id
from bot.slack.people import People, Person
from memory import MemoryManager, Role
from memory.sql import messages, tickets
from memory.text import counted

NAMESAKES = "namesakes"  # a card. Its subject is a customer's key, and its detail a user's id
FINAL = "This cannot be undone."
MOST_SHOWN = 5


@dataclass(frozen=True, slots=True)
class Namesakes:
    memory: MemoryManager
    people: People

    @feature.card(NAMESAKES)
    async def card(self, card: Card) -> Content | None:
        person = await self.people.get(card.detail)
        if not (namesakes := await find_namesakes(self.memory, card.subject, person)):
            return None
        content = Content.of(
            f"{mention(person.id)} asked to be forgotten, and what they wrote in Slack is gone. "
            f"These authors of imported tickets have a like name. Erase any who is them. {FINAL}"
        )
        for author, keys in list(namesakes.items())[:MOST_SHOWN]:
            target = Target(customer_key=card.subject, person=author, for_user=person.id)
            line = f"*{excerpt(author, 200)}*, in {counted(len(keys), 'ticket')}"
            content += Content("", [section(line, erase_button(target))]).showing(*keys)
        return content


async def find_namesakes(
    memory: MemoryManager, customer_key: str, person: Person
) -> dict[str, set[str]]:
    """The authors outside Slack who may be this person, with the keys of their tickets."""
    query = select(*messages.c["author", "author_name", "ticket_key"]).join(tickets).distinct()
    query = query.where(tickets.c.customer_key == customer_key, messages.c.role != Role.BOT)
    found = defaultdict(set)
    async with memory.database.read() as conn:
        for author, name, key in await conn.execute(query.order_by(messages.c.author)):
            if not is_user_id(author) and _are_alike(person.name, name or author):
                found[author].add(key)
    return found


def erase_button(target: Target) -> Block:
    return button("Erase", "erase", target.value, "danger")


def _are_alike(name: str, other: str) -> bool:
    """Whether one has all the words of the other, as dana.lee@acme.com has those of Dana."""
    first, second = (
        set(re.findall(r"[^\W_]+", e.partition("@")[0].casefold())) for e in (name, other)
    )
    return bool(first and second) and (first <= second or second <= first)
