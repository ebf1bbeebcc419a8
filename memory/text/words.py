"""Small, pure ways to take text apart and to shorten it."""

import re
from collections.abc import Iterable

from memory.text.terms import terms

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")  # noqa: RUF001
_E_MAIL = re.compile(r"\be-mail", re.IGNORECASE)


def words(text: str) -> list[str]:
    """Every word, in lower case. Where a script has no spaces, every character."""
    return [word.casefold() for word in WORD.findall(text)]


def keywords(text: str) -> set[str]:
    """Stems of the words that carry meaning."""
    return set(terms(_E_MAIL.sub("email", text)))


def sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def strings_in(value: object) -> str:
    """All the text in nested tuples, such as `astuple` makes of a record."""
    if isinstance(value, tuple):
        return " ".join(map(strings_in, value))
    return value if isinstance(value, str) else ""


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def one_line(text: str, limit: int) -> str:
    return clip(" ".join(text[: limit * 8].split()), limit)


def lost_words(old: str, new: str) -> set[str]:
    return set(words(old)) - set(words(new))


def holds_any(texts: Iterable[str], wanted: set[str]) -> bool:
    return not wanted.isdisjoint(words(" ".join(texts)))
