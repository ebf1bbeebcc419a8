"""Guesses from a channel's name which customer it belongs to. A person confirms each guess."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from sqlalchemy import select

from bot.text.characters import keyword
from memory.manager import MemoryManager
from memory.sql import customers

# What a company's name or domain may end in, and a channel's name leaves out.
_LEGAL_FORMS = {
    "ab",
    "ag",
    "bv",
    "co",
    "com",
    "corp",
    "gmbh",
    "inc",
    "io",
    "llc",
    "ltd",
    "plc",
    "sa",
}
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
    return len(name) / 2 * is_near


def _spellings(name: str) -> set[str]:
    words = _words(name)
    short = words[:-1] if len(words) > 1 and words[-1] in _LEGAL_FORMS else words
    return {"".join(words), "".join(short)} - {""}


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", keyword(name.lower()))


def _runs(words: Sequence[str]) -> set[str]:
    """Each stretch of neighbouring words, joined, so that big-corp and BigCorp are the same."""
    ends = range(len(words) + 1)
    return {"".join(words[start:end]) for end in ends for start in range(end)}
