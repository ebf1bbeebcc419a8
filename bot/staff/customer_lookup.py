"""Finds the customer that a command means, and what the caller may do with their memory."""

import re
from dataclasses import dataclass

from bot.conversation.access import Access, access_of
from bot.slack.views.erasure import KEPT_BY_ACCOUNTS
from bot.staff.caller import Caller
from memory import Customer, CustomerMemory, MemoryManager, NotFoundError

_USER = re.compile(r"<@([UW]\w+)(?:\|[^>]*)?>")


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
            return self._subject(caller, await self.memory.customer(customer_id)), rest
        except NotFoundError:  # its message suggests other customers' names, so it is replaced
            is_own = customer_id == caller.person.id
            whom = f"you here. {KEPT_BY_ACCOUNTS}" if is_own else "that customer."
            hint = " To see a customer, put their id first." * (caller.person.staff and not named)
            raise NotFoundError(f"I remember nothing about {whom}{hint}") from None

    async def subject_by_key(self, caller: Caller, key: str) -> Subject:
        if (customer := await self.memory.customer_by_key(key)) is None:
            raise NotFoundError("That memory has already been erased.")
        return self._subject(caller, customer)

    async def split_name(self, caller: Caller, text: str) -> tuple[str | None, str]:
        if user := _USER.match(text):
            return user[1], text[user.end() :].strip()
        # For anyone else a name is just a word, so that they cannot probe for who is a customer.
        words = text.split() if caller.person.staff else []
        ids = await self.memory.customer_ids() if words else []
        for count in range(min(len(words), 4), 0, -1):
            name = " ".join(words[:count]).replace("&amp;", "&")
            alike = (
                [name] if name in ids else [id for id in ids if id.casefold() == name.casefold()]
            )
            if len(alike) == 1:
                return alike[0], " ".join(words[count:])
        return None, text

    def _subject(self, caller: Caller, customer: Customer) -> Subject:
        access = access_of(caller.person, caller.channel, customer.id)
        return Subject(customer, access, self.memory.for_customer(customer, access.view))
