"""The rules for tying a channel to an account, and a guess at which for a person to confirm."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher, get_close_matches

from sqlalchemy import select

from bot.settings import Settings
from bot.store.channels import Channel, Channels
from bot.store.mode import Mode
from bot.store.tables import threads
from bot.text.characters import keyword
from memory import Customer, InvalidInputError, MemoryManager
from memory.sql import customers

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
    known = await memory.customer_ids()
    customer = await memory.add_customer(customer_id)
    if customer.is_person:
        raise InvalidInputError(f"{customer.id} is a person. Link the channel to an account's id.")
    channels = Channels(memory.database)
    before = await channels.ensure(slack_id, memory.clock())
    await channels.link(slack_id, customer.id, mode, memory.clock())
    new = [] if customer.id in known else [_new_customer(customer.id, known)]
    return new + await _left_behind(memory, before, customer)


def _new_customer(id: str, known: Collection[str]) -> str:
    """Names the customers that may have been meant, as an imported acme-inc is by "acme"."""
    typed = id.casefold()
    parts = [each for each in sorted(known) if typed in each.casefold() or each.casefold() in typed]
    near = list(dict.fromkeys(parts + get_close_matches(typed, known, cutoff=0.75)))[:3]
    hint = f" If you meant {' or '.join(near)}, link it again." if near else ""
    return f"{id} is a new customer, with no history.{hint}"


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


# What a company's name or domain may end in, and a channel's name leaves out.
_LEGAL_FORM = re.compile("ab|ag|bv|co|com|corp|gmbh|inc|io|llc|ltd|plc|sa")
_LEAST_RESEMBLANCE = 0.88

Names = dict[str, set[str]]  # the spellings of each account, by its id


async def account_names(memory: MemoryManager) -> Names:
    """An unlinked shared channel has an account of its own, named after it, which is left out."""
    query = select(customers.c.id, customers.c.name).where(
        ~customers.c.is_person, ~customers.c.name.startswith("#")
    )
    async with memory.database.read() as conn:
        return {
            row.id: _spellings(row.id) | _spellings(row.name) for row in await conn.execute(query)
        }


def likely_customer(channel_name: str, accounts: Names) -> str | None:
    """The account that most of the name spells out. None if there is none, or two fit as well."""
    runs = _runs(_words(channel_name))
    fits = {
        id: max((_fit(name, runs) for name in names), default=0) for id, names in accounts.items()
    }
    best = max(fits.values(), default=0)
    leaders = [id for id, fit in fits.items() if fit == best]
    return leaders[0] if best and len(leaders) == 1 else None


def _fit(name: str, runs: set[str]) -> float:
    """The length of a name that is there, or half of that for one that is slightly misspelt."""
    if name in runs:
        return len(name)
    alike = (run for run in runs if abs(len(run) - len(name)) < 2 and run[0] == name[0])
    is_near = any(SequenceMatcher(None, name, run).ratio() >= _LEAST_RESEMBLANCE for run in alike)
    return len(name) / 2 if is_near else 0


def _spellings(name: str) -> set[str]:
    words = _words(name)
    short = words[:-1] if len(words) > 1 and _LEGAL_FORM.fullmatch(words[-1]) else words
    return {"".join(words), "".join(short)} - {""}


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", keyword(name.lower()))


def _runs(words: Sequence[str]) -> set[str]:
    """Each stretch of neighbouring words, joined, so that big-corp and BigCorp are the same."""
    ends = range(len(words) + 1)
    return {"".join(words[start:end]) for end in ends for start in range(end)}
