"""The rules for tying a channel to an account, from Slack and from the command line alike."""

import re
from collections.abc import Collection
from difflib import get_close_matches

from bot.conversation.modes import Mode
from bot.conversation.rooms import Channel
from bot.settings import Settings
from bot.store.channels import Channels
from memory import InvalidInputError, MemoryManager


def check(settings: Settings, slack_id: str, mode: Mode, *, auto: str) -> None:
    """`auto` is how the caller's user would ask for automatic answers."""
    if not re.fullmatch(r"[CG][A-Z0-9_]+", slack_id):
        raise InvalidInputError(
            f"{slack_id!r} is not a channel's id. An id looks like C0123ABCD, and is at the bottom "
            "of the channel's details in Slack. A DM cannot be linked."
        )
    if slack_id == settings.casekeep_staff_channel:
        raise InvalidInputError(f"{slack_id} is the staff channel. Link a customer's channel.")
    if mode is Mode.DRAFT and settings.casekeep_staff_channel is None:
        raise InvalidInputError(
            f"Draft mode needs a staff channel. Set CASEKEEP_STAFF_CHANNEL, or use {auto}."
        )


def warning_if_new(id: str, known: Collection[str]) -> str:
    """Names the customers that may have been meant, as an imported acme-inc is by "acme"."""
    if id in known:
        return ""
    typed = id.casefold()
    parts = [each for each in sorted(known) if typed in each.casefold() or each.casefold() in typed]
    near = list(dict.fromkeys(parts + get_close_matches(typed, known, cutoff=0.75)))[:3]
    hint = f" If you meant {' or '.join(near)}, link it again." if near else ""
    return f"{id} is a new customer, with no history.{hint}"


async def link(memory: MemoryManager, slack_id: str, customer_id: str, mode: Mode) -> Channel:
    customer = await memory.add_customer(customer_id)
    if customer.is_person:
        raise InvalidInputError(f"{customer.id} is a person. Link the channel to an account's id.")
    return await Channels(memory.database).link(slack_id, customer.id, mode, memory.clock())
