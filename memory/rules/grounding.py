"""Checks the evidence for what a model proposes to remember.

What a message means is for the model to say. Code checks only that the quote is in the message,
that its speaker may be the source, and that the numbers agree.
"""

import re
import unicodedata
from collections.abc import Collection

from memory.core import limits
from memory.core.errors import InvalidInputError
from memory.core.records import Message, Role
from memory.rules.reconcile import normal_key
from memory.text.mail import own_words
from memory.text.masking import mask
from memory.text.numbers import numbers_agree
from memory.text.words import keywords, words

PEOPLE = (Role.CUSTOMER, Role.AGENT)
_STEM_LENGTH = 6  # "Postgres" and "PostgreSQL" are one word


def clean(key: str, value: str) -> tuple[str, str]:
    """A fact's key and value as they are stored: within the limits, normalized and masked."""
    limits.check_length(key, limits.FACT_KEY_LENGTH, "A fact's key")
    limits.check_length(value, limits.FACT_VALUE_LENGTH, "A fact's value")
    key, value = normal_key(mask(key)), " ".join(mask(value).split())
    if not key or not value:
        raise InvalidInputError("A fact needs a key and a value, such as 'database' and 'MySQL 8'.")
    # A password looks like any other word until it is read beside its key.
    label = f"{key.replace(' ', '_')}="
    together = mask(label + value)
    return key, together.removeprefix(label) if together.startswith(label) else value


def check(
    message: Message | None,
    quote: str,
    text: str = "",
    *,
    speakers: Collection[Role] = PEOPLE,
    context: str = "",
) -> Message:
    """Returns the message if it is evidence for `text`, and otherwise raises the reason.

    The numbers in `text` may come from the message or from `context`.
    """
    message = check_speaker(message, speakers)
    if not is_quote(quote, own_words(message.text)):
        raise InvalidInputError("That message does not say so. Quote its exact words.")
    if not numbers_agree(text, quote, f"{message.text}\n{context}", message.at.year):
        raise InvalidInputError("That message does not say so. It gives other numbers.")
    return message


def check_speaker(message: Message | None, speakers: Collection[Role] = PEOPLE) -> Message:
    if message is None or message.private or message.draft or message.role not in speakers:
        raise InvalidInputError(
            f"Cite a message from the {' or '.join(speakers)} in this thread. "
            "The bot's own words and staff notes are no source."
        )
    return message


def is_quote(quote: str, text: str) -> bool:
    """Whether `text` has these words in this order, whatever the case, spacing and punctuation."""
    wanted, there = (" ".join(words(unicodedata.normalize("NFKC", each))) for each in (quote, text))
    return bool(wanted and re.search(f"(?<![a-z0-9]){re.escape(wanted)}(?![a-z0-9])", there))


def quote_for(key: str, value: str, message: Message) -> str:
    """The quote for a caller who gave none: the value, or a message that has half of its words.

    The speaker's name counts as said, since "I am the admin" names them.
    """
    wanted = _stems(value) - _stems(key) or _stems(value)
    there = _stems(f"{message.author_name or message.author} {message.text}")
    said = own_words(message.text)
    if is_quote(value, said):
        return value
    return said if 2 * len(wanted & there) >= len(wanted) else ""


def _stems(text: str) -> set[str]:
    found = keywords(text.lower()) or words(text)
    return {word[:_STEM_LENGTH] if word.isalpha() else word for word in found}
