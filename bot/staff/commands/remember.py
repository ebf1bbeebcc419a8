"""`/memory remember [customer] <key> = <value>`."""

from dataclasses import dataclass

from bot.conversation.access import NotAllowedError, access_of
from bot.slack.blocks import Content, excerpt
from bot.slack.message_text import plain
from bot.slack.people import People
from bot.slack.views.recall import relied_on
from bot.staff.caller import Caller
from bot.staff.customer_lookup import CustomerLookup
from memory import Audience, InvalidInputError, MemoryManager, Role


@dataclass(frozen=True, slots=True)
class RememberCommand:
    lookup: CustomerLookup
    memory: MemoryManager
    people: People

    async def run(self, caller: Caller, text: str) -> None:
        person, channel, memory = caller.person, caller.channel, self.memory
        about, _, value = (part.strip() for part in text.partition("=" if "=" in text else ":"))
        named, key = await self.lookup.split_name(caller, about)
        if not key or not value:
            raise InvalidInputError(
                "Nothing is remembered yet. Write it as `remember plan = Enterprise`. "
                "If you need help instead, ask again without the word remember."
            )
        access = access_of(person, channel, named)
        if not access.may_erase_items:
            raise NotAllowedError(
                "Only the customer or support staff can state a fact for an account."
            )

        is_own = access.customer_id == person.id
        is_person = is_own or about.startswith("<@")
        name = (await self.people.get(access.customer_id)).name if is_person else None
        customer = await memory.add_customer(access.customer_id, name=name, is_person=is_person)
        remembered = await memory.for_customer(customer, access.view).facts.remember(
            plain(key, {}),
            plain(value, {}),
            speaker=person.id,
            role=Role.AGENT if person.staff else Role.CUSTOMER,
            audience=channel.audience if is_own or customer.id == channel.account else Audience(),
        )
        fact = excerpt(f"{remembered.fact.key}: {remembered.fact.value}", 500)
        how = ", as a claim that staff have not confirmed" * remembered.fact.is_claim
        lead = f"Remembered about *{excerpt(customer.name, 100)}*{how}: {fact}"
        if person.staff and is_own:
            lead += "\nThat is you. To name a customer, start with their exact id."
        elif person.staff and (channel.shared or customer.id != channel.account):
            lead += f"\n*They can see this.* To undo it, forget `{remembered.fact.id}`."
        await caller.tell(Content.of(lead, *relied_on(remembered.answers)))
