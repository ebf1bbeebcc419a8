"""Guesses which known account a typed id or a channel's name means, for a person to confirm."""

import re
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher, get_close_matches

from sqlalchemy import select

from bot.text.characters import keyword
from memory import MemoryManager
from memory.sql import customers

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
