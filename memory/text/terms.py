"""Text as the terms that keyword search compares."""

import re
import struct
import unicodedata
import zlib
from collections.abc import Set
from functools import lru_cache
from itertools import pairwise
from typing import TypeVar

from py_rust_stemmers import SnowballStemmer

T = TypeVar("T")

_STOP_WORDS = frozenset(
    """a about after again all also am an and any are aren as at be because been before being both
    but by can could couldn d did didn do does doesn doing don during each for from had has hasn
    have haven having he hello her here hers hey hi him his how i if in into is isn it its just ll m
    me more most my no nor not of on once only or other our ours own please re s same she should so
    some such t than thank thanks that the their theirs them then there these they this those
    through to too until us ve very was wasn we were weren what when where which while who whom why
    will with won would you your yours""".split()  # noqa: SIM905
)

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|({_LETTER}+(?:[-_.]{_LETTER}+)*)")
_JOINT = re.compile(r"[-_.]")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_LONGEST_WORD = 80  # anything longer is a blob
_END_LENGTH = 80_000


def terms(text: str) -> list[str]:
    """Stems of the words that matter. An identifier counts whole as well as by its parts."""
    found: list[str] = []
    for unspaced, word in _TOKEN.findall(unicodedata.normalize("NFKC", text)):
        if unspaced:
            # These scripts put no space between words, and most of their words have two characters.
            found += [first + second for first, second in pairwise(unspaced)] or [unspaced]
        else:
            found += _word_terms(word[:_LONGEST_WORD])
    return found


def overlap(first: Set[T], second: Set[T]) -> float:
    """The share of their terms that two texts have in common."""
    return 2 * len(first & second) / (len(first) + len(second) or 1)


@lru_cache(maxsize=65_536)
def _word_terms(word: str) -> tuple[str, ...]:
    parts = [part.casefold() for joined in _JOINT.split(word) for part in _HUMP.split(joined)]
    kept = [_stem(part) for part in parts if part and part not in _STOP_WORDS]
    return tuple(kept) if len(parts) == 1 else (*kept, _stem(word.casefold()))


def _stem(word: str) -> str:
    return str(SnowballStemmer("english").stem_word(word))


def term_number(term: str) -> int:
    """An even number that stands for the term, and is the same in every process."""
    return zlib.crc32(term.encode(errors="replace")) & ~1


def packed_terms(public: str, private: str) -> bytes:
    """A ticket's distinct terms as 32-bit numbers, which is how the database stores them.

    A term that only the private text has is given the next odd number, so that a search for a
    reader who may not see staff notes cannot match it.
    """
    shown, hidden = ({*map(term_number, {*terms(_ends(text))})} for text in (public, private))
    numbers = sorted(shown | {number + 1 for number in hidden - shown})
    return struct.pack(f"<{len(numbers)}I", *numbers)


def _ends(text: str) -> str:
    """Ranking reads only the start and the end of a very long ticket, so no more is kept here."""
    is_long = len(text) > 2 * _END_LENGTH
    return f"{text[:_END_LENGTH]} {text[-_END_LENGTH:]}" if is_long else text
