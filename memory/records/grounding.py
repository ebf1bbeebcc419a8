"""Checks the evidence for what a model proposes to remember.

What a message means is for the model to say. Code checks only that the quote is in the message,
that its speaker may be the source, and that the numbers agree.
"""

import re
import unicodedata
from collections.abc import Collection

from memory.errors import InvalidInputError
from memory.records import Message, Role
from memory.records.ticket_text import own_words
from memory.text.words import keywords, words

PEOPLE = (Role.CUSTOMER, Role.AGENT)
_STEM_LENGTH = 6  # "Postgres" and "PostgreSQL" are one word

_DIGITS = r"\d+(?:[.,]\d+|[ ']\d{3}(?!\d))*"
_ANY_NUMBER = re.compile(rf"({_DIGITS})([kKM]\b)?")
# Digits inside a name, as in "S3" or "us-east-1", are not a number that anyone stated.
_STATED_NUMBER = re.compile(rf"(?<![A-Za-z\d.,_])(?<![A-Za-z]-){_DIGITS}")
_MULTIPLIERS = {"k": 1_000, "K": 1_000, "M": 1_000_000}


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


def numbers_agree(text: str, quote: str, source: str, year: int) -> bool:
    """Whether `source` has every number in `text`, whichever separators they were written with.

    A quote with no digits contradicts none.
    Dates around `year` are not compared, because a model works those out from "until Sunday".
    """
    text, source = (unicodedata.normalize("NFKC", each) for each in (text, source))
    stated = set(map(_bare, _STATED_NUMBER.findall(_without_dates(text, year)))) - {""}
    return not _ANY_NUMBER.search(quote) or stated <= _readings(source)


def _without_dates(text: str, year: int) -> str:
    """Takes out each nearby year, with the day before it or the month and day after it."""
    years = f"(?:{year - 1}|{year}|{year + 1})"
    day_first = r"(?:\d\d?[^\d%]{1,16})?"
    day_last = r"(?:[-/年]\d\d?(?:[-/月]\d\d?)?)?"
    return re.sub(rf"(?<!\d){day_first}{years}(?!\d){day_last}", " ", text)


def _readings(text: str) -> set[str]:
    """Each way to read its numbers: "1,200" may be one number or two, and "5k" is also 5000."""
    found = set()
    for digits, suffix in _ANY_NUMBER.findall(text):
        found |= {_bare(part) for part in (digits, *re.split(r"\D", digits))}
        if suffix and re.fullmatch(r"\d{1,9}(\.\d+)?", digits):
            found.add(str(round(float(digits) * _MULTIPLIERS[suffix])))
    return found


def _bare(number: str) -> str:
    """Without separators, leading zeros or zero cents."""
    return re.sub(r"[.,]00$|\D", "", number).lstrip("0")
