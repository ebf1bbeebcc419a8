"""The rules for tying a channel to an account."""

import re
from collections import defaultdict

from sqlalchemy import select

from bot.settings import Settings
from bot.store.channels import Channel, Channels
from bot.store.mode import Mode
from bot.store.tables import threads
from memory import Customer, InvalidInputError, MemoryManager

_MOST_LISTED = 10


def check(
    settings: Settings, slack_id: str, mode: Mode, *, instead: str = "`mention` mode"
) -> None:
    """Refuse a link that cannot work. `instead` is how the user would ask for mention mode."""
    if not re.fullmatch(r"[CG][A-Z0-9_]+", slack_id):
        raise InvalidInputError(
            f"{slack_id!r} is not a channel's id. An id looks like C0123ABCD, and is at the bottom "
            "of the channel's details in Slack. A DM cannot be linked."
        )
    if slack_id == settings.casekeep_staff_channel:
        raise InvalidInputError(f"{slack_id} is the staff channel. Link a customer's channel.")
    if mode is Mode.DRAFT and settings.casekeep_staff_channel is None:
        raise InvalidInputError(
            f"Draft mode needs a staff channel. Set CASEKEEP_STAFF_CHANNEL, or use {instead}."
        )


async def link(memory: MemoryManager, slack_id: str, customer_id: str, mode: Mode) -> list[str]:
    """Link the channel. Returns what whoever did it should know, in sentences."""
    is_new = await memory.find_customer(customer_id) is None
    customer = await memory.add_customer(customer_id)
    if customer.is_person:
        raise InvalidInputError(f"{customer.id} is a person. Link the channel to an account's id.")
    known = Channels(memory.database)
    before = await known.ensure(slack_id, memory.clock())
    await known.link(slack_id, customer.id, mode, memory.clock())
    new = [f"{customer.id} is a new customer, with no history."] if is_new else []
    return new + await _left_behind(memory, before, customer)


async def _left_behind(memory: MemoryManager, channel: Channel, customer: Customer) -> list[str]:
    """A thread's customer is fixed when it starts, so a link moves no ticket.

    `channel` is as it was before the link.
    """
    held = defaultdict(list)
    async with memory.database.read() as conn:
        query = select(threads).where(threads.c.channel_key == channel.key)
        for thread in await conn.execute(query.order_by(threads.c.root_ts)):
            held[thread.customer_key].append(thread.ticket_id)
    its_own = await Channels(memory.database).earlier_accounts(customer.id)
    remarks = []
    for key, ids in held.items():
        holder = await memory.customer_by_key(key)
        if holder is None or holder.is_person or key == customer.key:
            continue
        listed = ", ".join(ids[-_MOST_LISTED:])
        if len(ids) > _MOST_LISTED:
            listed += ", and older ones"
        remarks.append(
            f"This channel's earlier tickets stay under {holder.id}: {listed}. "
            + (
                f"To recall or forget one, name {holder.id} as the customer. "
                f"Erasing {customer.id} erases them too."
                if holder.id in its_own
                else f"They can be recalled for {holder.id}, so forget them if that was a mistake."
            )
        )
    # Imported tickets have no thread, so they can be neither listed nor traced to this channel.
    if channel.account not in (None, customer.id):
        with_history = (each.customer for each in await memory.customers() if each.tickets)
        if any(each.id == channel.account and each.key not in held for each in with_history):
            remarks.append(f"Its earlier tickets stay under {channel.account}.")
    return remarks
