"""Finds the customer that a command means, and what the caller may do with their memory."""

import re
from dataclasses import dataclass
from typing import Self

from pydantic import BaseModel

from bot.runtime.requests import Caller, NotAllowedError
from bot.slack.message_text import plain
from bot.slack.people import Person
from bot.store.channels import Channel
from bot.store.markers import is_paused
from memory import (
    STAFF_VIEW,
    Customer,
    CustomerMemory,
    InvalidInputError,
    Item,
    MemoryManager,
    NotFoundError,
    View,
)

_USER = re.compile(r"<@([UW]\w+)(?:\|[^>]*)?>")
LONGEST_SEARCH = 300
KEPT_BY_ACCOUNTS = (
    "Anything said in a customer's channel is kept with that account, and `forget me` there "
    "erases its author's part."
)


@dataclass(frozen=True, slots=True)
class Access:
    """What one person may do with one customer's memory."""

    customer_id: str
    view: View
    may_erase_items: bool
    may_erase_all: bool


def access_of(person: Person, channel: Channel, named: str | None = None) -> Access:
    """The customer of this room, or the one that was named, as this person may see them."""
    here = channel.account or person.id
    customer_id = named or here
    if person.staff:
        return Access(customer_id, View(STAFF_VIEW.circles, channel.audience.room), True, True)
    if customer_id == person.id:
        return Access(customer_id, channel.view, True, True)
    if customer_id == here:
        return Access(customer_id, channel.view, not person.member, False)
    raise NotAllowedError("Only support staff can name another customer.")


class Target(BaseModel):
    """What an Erase button carries: keys, which a later customer of the same name cannot have."""

    customer_key: str
    item: str | None = None
    person: str | None = None
    fact_key: str | None = None  # every value that it has had
    for_user: str | None = None  # who asked, when staff have to approve

    @classmethod
    def of(cls, customer: Customer, item: Item) -> Self:
        return cls(customer_key=customer.key, item=item.key)

    @property
    def value(self) -> str:
        return self.model_dump_json(exclude_none=True)


@dataclass(frozen=True, slots=True)
class Subject:
    """The customer that a command is about, with their memory as the caller may see it."""

    customer: Customer
    access: Access
    memory: CustomerMemory


@dataclass(frozen=True, slots=True)
class CustomerLookup:
    memory: MemoryManager

    async def subject_in(self, caller: Caller, text: str) -> tuple[Subject, str]:
        """The customer that `text` opens with, else this room's; and the rest of the text."""
        named, rest = await self.split_name(caller, text)
        customer_id = access_of(caller.person, caller.channel, named).customer_id
        try:
            return await self._subject(caller, await self.memory.customer(customer_id)), rest
        except NotFoundError:  # its message suggests other customers' names, so it is replaced
            is_own = customer_id == caller.person.id
            whom = f"you here. {KEPT_BY_ACCOUNTS}" if is_own else "that customer."
            if caller.person.staff and not named:
                whom += " To see a customer, put their id first."
            raise NotFoundError(f"I remember nothing about {whom}") from None

    async def subject_by_key(self, caller: Caller, key: str) -> Subject:
        if (customer := await self.memory.customer_by_key(key)) is None:
            raise NotFoundError("That memory has already been erased.")
        return await self._subject(caller, customer)

    async def split_name(self, caller: Caller, text: str) -> tuple[str | None, str]:
        if user := _USER.match(text):
            return user[1], text[user.end() :].strip()
        # For anyone else a name is just a word, so that they cannot probe for who is a customer.
        words = text.split() if caller.person.staff else []
        for count in range(min(len(words), 4), 0, -1):
            name = " ".join(words[:count]).replace("&amp;", "&")
            if customer := await self.memory.find_customer(name):
                return customer.id, " ".join(words[count:])
        return None, text

    async def _subject(self, caller: Caller, customer: Customer) -> Subject:
        # A pause may be for a wrong link, as one that a restore has brought back.
        async with self.memory.database.read() as conn:
            if not caller.person.staff and await is_paused(conn):
                raise NotAllowedError("I am paused. Try again later, or ask support staff.")
        access = access_of(caller.person, caller.channel, customer.id)
        return Subject(customer, access, self.memory.for_customer(customer, access.view))


def search_words(text: str) -> str:
    if len(text) > LONGEST_SEARCH:
        raise InvalidInputError(f"Search with at most {LONGEST_SEARCH} characters.")
    return plain(text, {}).strip("` ")
