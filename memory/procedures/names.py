"""The one check for words that every customer may read: they name no customer and no person."""

import asyncio
import re
from collections.abc import AsyncIterator, Collection, Iterator

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.errors import InvalidInputError
from memory.records import Role
from memory.store.tables import customers, messages, sections
from memory.text.words import SPACED_LETTER, WORD, is_unspaced, words

NOT_A_NAME = frozenset(
    {"the", "and", "inc", "ltd", "llc", "corp", "com", "team", "support", "customer", "agent"}
    | {"bot", "admin", "user", "name", "host", "url", "email", "phone", "ticket"}
)

ALSO_A_WORD = frozenset(
    """will mark bill may grant page price max chase drew rob sue pat art dawn hope ray rich frank
    long young white black brown green gray key field case cook day love low power read post more
    best close link lock march min new park short small strong""".split()  # noqa: SIM905
)

_TELLING_LENGTH = 4  # without spaces, a shorter part of a name is found inside common words


async def check_for_everyone(connection: AsyncConnection, *texts: str) -> None:
    """Refuses texts that name any customer, or anyone who has written for one."""
    async for name in _refused_names(connection, "\n".join(texts)):
        raise NamesCustomerError(name)


async def without_names(connection: AsyncConnection, text: str) -> str:
    names = {name async for name in _refused_names(connection, text)}
    for name in sorted(names, key=len, reverse=True):
        alone = rf"(?<!{SPACED_LETTER}){re.escape(name)}(?!{SPACED_LETTER})"
        text = re.sub(re.escape(name) if is_unspaced(name) else alone, "<name>", text)
    return text


async def _refused_names(connection: AsyncConnection, text: str) -> AsyncIterator[str]:
    accounts = select(customers.c.id, customers.c.name).where(~customers.c.name.startswith("#"))
    people = select(messages.c.author, messages.c.author_name).filter_by(role=Role.CUSTOMER)
    rows = [*await connection.execute(accounts), *await connection.execute(people.distinct())]
    names = {name for row in rows for name in row}
    for name, is_whole in await asyncio.to_thread(list, _names_in(text, names)):
        if is_whole or not await _is_in_public_docs(connection, name):
            yield name


class NamesCustomerError(InvalidInputError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"Every customer could read this, and it names {name}, which is in the name of a "
            "customer or of one of their people. Reword it."
        )
        self.name = name


def name_parts(names: Collection[str]) -> set[str]:
    parts = (word for name in names for word in words(name))
    return {word for word in parts if can_be_a_name(word) and word.isalpha()}


def can_be_a_name(name: str) -> bool:
    return len(name) >= (3 if name.isascii() else 2) and name.casefold() not in NOT_A_NAME


def _names_in(text: str, names: Collection[str]) -> Iterator[tuple[str, bool]]:
    """The words that are one of the names (True), or a telling part of one (False).

    A part counts only with a capital, so that "Data Systems" does not rule out "your data".
    """
    for name in filter(is_unspaced, names):  # `words` does not find where a Thai word ends
        long_parts = (part for part in name.split() if len(part) >= _TELLING_LENGTH)
        for each in {name, *long_parts}:
            if can_be_a_name(each) and each in text:
                yield each, each == name
    spellings = (words(name.partition("@")[0]) for name in names)
    whole = {
        tuple(each[:-1] if each[1:] and each[-1] in NOT_A_NAME else each) for each in spellings
    }
    parts = name_parts([word for name in whole for word in name])
    found, said = list(WORD.finditer(text)), words(text)
    lengths = sorted({len(name) for name in whole} - {0, 1}, reverse=True)
    for place, (word, match) in enumerate(zip(said, found, strict=True)):
        for end in (place + length for length in lengths):
            if end <= len(said) and tuple(said[place:end]) in whole:
                yield text[match.start() : found[end - 1].end()], True
        if word not in parts:
            continue
        is_name = match[0][0].isupper()
        if word in ALSO_A_WORD:  # "Mark it as paid" is a step, whereas "ask Mark" names someone
            is_name = is_name and text[: match.start()].rstrip()[-1:].islower()
        elif (word,) in whole:
            is_name = True
        if is_name:
            yield match[0], (word,) in whole


async def _is_in_public_docs(connection: AsyncConnection, word: str) -> bool:
    """Such a word is the product's too, as Security is in a customer's "Security Team"."""
    query = select(sections.c.text).where(~sections.c.staff_only, sections.c.text.icontains(word))
    return any(word.casefold() in words(text) for text in await connection.scalars(query))
