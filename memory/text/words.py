"""Takes text apart into words, search terms and error codes, and shortens and formats it."""

import re
import struct
import unicodedata
import zlib
from collections.abc import Iterable, Set
from datetime import datetime
from functools import lru_cache
from itertools import pairwise
from typing import TypeAlias, TypeVar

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

_UNSPACED_SCRIPTS = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17d3"  # Thai, Lao, Burmese and Khmer
    "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
)
SPACED_LETTER = rf"(?:[^\W_{_UNSPACED_SCRIPTS}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])"
_TERM = re.compile(rf"([{_UNSPACED_SCRIPTS}]+)|({SPACED_LETTER}+(?:[-_.]{SPACED_LETTER}+)*)")
_JOINT = re.compile(r"[-_.]")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_LONGEST_WORD = 80  # anything longer is a blob
_END_LENGTH = 80_000

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")  # noqa: RUF001
_E_MAIL = re.compile(r"\be-mail", re.IGNORECASE)

# Letters merge into tokens; digits barely do; marks and other scripts cost about one each.
_PROMPT_TOKEN = re.compile(r"[A-Za-z]{1,6}|[0-9]{1,2}|\S|\n")

Codes: TypeAlias = frozenset[tuple[str, str]]  # family and number: ERR_CONN-42 is ("errconn", "42")

_START, _END = r"(?<![a-z0-9_-])", r"(?![a-z0-9]|\.\d)"
_NUMBER = r"(?P<number>0x[0-9a-f]{2,16}|\d{2,8})"
_CODE_PATTERNS = (
    # Order and invoice numbers look the same, but differ between two reports of one problem.
    # So a code needs a prefix like ERR, or a word like "error" or "status" beside it.
    rf"{_START}(?P<family>(?:[a-z]{{1,12}}[_-]){{0,3}}err(?:or)?(?:[_-][a-z]{{1,12}}){{0,3}}|e|ora)"
    rf"[_-]?{_NUMBER}{_END}",
    rf"{_START}(?:error|errno|status|http|(?:error|exit|status) code)[ :=#]{{1,3}}"
    rf"(?P<family>(?:[a-z]{{1,12}}[_-]){{0,3}}[a-z]{{0,12}}){_NUMBER}{_END}",
    rf"{_START}(?P<family>)(?P<number>[45]\d\d) errors?\b",
)


def terms(text: str) -> list[str]:
    """Stems of the words that matter. An identifier counts whole as well as by its parts."""
    found: list[str] = []
    for unspaced, word in _TERM.findall(unicodedata.normalize("NFKC", text)):
        if unspaced:
            # These scripts put no space between words, and most of their words have two characters.
            found += [first + second for first, second in pairwise(unspaced)] or [unspaced]
        else:
            found += _word_terms(word[:_LONGEST_WORD])
    return found


def is_unspaced(text: str) -> bool:
    """Whether any of it is in a script that puts no space between words."""
    return re.search(f"[{_UNSPACED_SCRIPTS}]", text) is not None


def overlap(first: Set[T], second: Set[T]) -> float:
    """The share of their terms that two texts have in common."""
    return 2 * len(first & second) / (len(first) + len(second) or 1)


def find_codes(text: str) -> Codes:
    """Error codes must match exactly, and an embedding model cannot tell them apart."""
    lowered = text.lower()
    return frozenset(
        (re.sub("[_-]", "", found["family"]), found["number"])
        for pattern in _CODE_PATTERNS
        for found in re.finditer(pattern, lowered)
    )


def agreement(ours: Codes, theirs: Codes) -> int:
    """Returns 1 for a shared code, -1 for only different codes of one family, and otherwise 0."""
    if ours & theirs:
        return 1
    return -1 if {family for family, _ in ours} & {family for family, _ in theirs} else 0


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


def estimate_tokens(text: str) -> int:
    """Meant to err high, so that a budget also holds for logs, ids and Chinese."""
    return max(len(_PROMPT_TOKEN.findall(text)), (len(text) + 3) // 4)


def day(moment: datetime) -> str:
    return f"{moment.day} {moment:%b %Y}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
