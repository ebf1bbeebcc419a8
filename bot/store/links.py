"""The rules for tying a channel to an account, and a guess at which for a person to confirm."""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher, get_close_matches

from sqlalchemy import Table, select, update

from bot.settings import Settings
from bot.store.channels import Channel, Channels
from bot.store.mode import Mode
from bot.store.tables import channels, threads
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
    is_new = await memory.find_customer(customer_id) is None
    customer = await memory.add_customer(customer_id)
    if customer.is_person:
        raise InvalidInputError(f"{customer.id} is a person. Link the channel to an account's id.")
    known = Channels(memory.database)
    before = await known.ensure(slack_id, memory.clock())
    await known.link(slack_id, customer.id, mode, memory.clock())
    new = [f"{customer.id} is a new customer, with no history."] if is_new else []
    return new + await _left_behind(memory, before, customer)


async def join(
    memory: MemoryManager, source: Customer, target: Customer, tables: Sequence[Table]
) -> None:
    """Makes two accounts one, and points the first one's channels and threads at the second."""
    await memory.finish_erasures()  # which find a customer by its own id
    async with memory.join(source, target, tables) as conn:
        for column in (channels.c.account, channels.c.last_account, threads.c.linked_to):
            named = update(column.table).where(column == source.id)
            await conn.execute(named.values({column: target.id}))
    await memory.for_customer(target.id).tickets.index()


async def near_customers(memory: MemoryManager, id: str) -> list[str]:
    """The accounts that a new id may have been meant for. There are none if it is known."""
    return [] if await memory.find_customer(id) else near_ids(id, await account_names(memory))


def near_ids(id: str, known: Collection[str]) -> list[str]:
    """Those that start alike, hold its words or are a slip away. Numbered ids are not near."""
    typed = _words(id)

    def is_near(other: list[str]) -> bool:
        short, long = sorted(("".join(typed), "".join(other)), key=len)
        numbers = [re.findall(r"\d+", each) for each in (short, long)]
        if not short or (all(numbers) and numbers[0] != numbers[1]):
            return False
        is_part = short in _runs(typed) & _runs(other) or (
            len(short) > 2 and long.startswith(short)
        )
        return is_part or bool(get_close_matches(short, [long], cutoff=0.75))

    return [each for each in sorted(known, key=len) if is_near(_words(each))][:3]


def join_command(source: str, target: str) -> str:
    return shlex.join(["casekeep", "join", source, "--into", target])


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
