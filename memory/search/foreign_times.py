"""Finds a time that is named in another language, and says it in English.

The words are dateparser's. Its own search is slow, and takes ordinary words for dates.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from memory.text.words import SPACED_LETTER, is_unspaced

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

# Each language, with what leads to a month that has no day or year. Mars and Julio are names too.
_BEFORE_MONTH = {
    "de": "(?:im|seit|vom|ab|letzten|anfang|mitte|ende) ",
    "fr": "(?:en|depuis|de|debut|fin) ",
    "es": "(?:en|desde|de) ",
    "pt": "(?:em|desde|de) ",
    "it": "(?:a|ad|in|da|di|scorso) ",
    "nl": "(?:in|sinds|van|begin|eind) ",
    "id": "(?:bulan|pada|sejak) ",
    "ro": "(?:in|din) ",
    "tr": r"(?=\w+(?:'[dt][ae]| ay))",
    **dict.fromkeys(("sv", "da", "nb"), "(?:i|sedan|siden) "),
    **dict.fromkeys(("pl", "cs", "sk"), "(?:we?|ve?|od|z) "),
    **dict.fromkeys(("fi", "vi", "ru", "uk", "el", "ar", "he", "hi"), ""),
    **dict.fromkeys(("ja", "zh", "zh-Hant", "ko", "th", "lo"), ""),
}
_OTHER_MEANINGS = {"среда", "pazar", "minggu"}  # weekdays that also mean environment, market, week
# In German and Dutch, "hier" is "here". So it is "yesterday" only among other French words.
_FRENCH = re.compile(r"\b(?:[djlnc]'\w|(?:le|la|les|une?|nous|pas|est|depuis|soir|matin)\b)")
_COUNTS = {
    word: digit
    for digit, words in {
        "1": "un una une um uma einem einer een en ett 一",
        "2": "dos due deux dois duas zwei twee tva to два две 二 两 兩",
        "3": "tres tre trois drei drie три 三",
        "4": "cuatro quattro quatre quatro vier fyra fire четыре 四",
    }.items()
    for word in words.split()
}

_SHORTEST_WORD = 5  # a shorter one may be an abbreviation, and has no ending to vary
_NUMBER = r"(\d++[.,]?\d*+)"  # as dateparser's phrases have it
_PAST = re.compile(r"([1-9]|\\1) (day|week|month|year) ago")
_YEAR = r"(?:19|20)\d\d"
_BEFORE = rf"(?:(?P<year1>{_YEAR})[年년.] ?|(?<![\d.:])(?P<day1>\d\d?)(?:\.|er)? (?:de )?)?"
_AFTER = rf"(?: ?(?P<day2>\d\d?)[日일号]|(?: de| nam|,)? (?P<year2>{_YEAR}))?(?! ?\d\d:)"


class ForeignTime(NamedTuple):
    english: str
    rest: str  # the text, less the phrase if it is relative to today


class _Phrase(NamedTuple):
    clue: str  # text that every match has, since trying all the patterns would be slow
    pattern: str
    english: str
    cue: str | None = None  # for a month, what must come before it if it has no number


def find_foreign_time(text: str) -> ForeignTime | None:
    folded = _fold(text)
    for phrase in (each for each in phrases() if each.clue in folded):
        if phrase.clue == "hier" and not _FRENCH.search(folded):
            continue
        for found in re.finditer(phrase.pattern, folded):
            if phrase.cue is None:
                count = found.groupdict().get("count") or ""
                english = phrase.english.replace(r"\1", _COUNTS.get(count, count))
                return ForeignTime(english, f"{text[: found.start()]} {text[found.end() :]}")
            day, year = found["day1"] or found["day2"], found["year1"] or found["year2"]
            cued = rf"(?<!{SPACED_LETTER}){phrase.cue}{re.escape(found[0])}"
            if day or year or not phrase.cue or re.search(cued, folded):
                return ForeignTime(" ".join(filter(None, ("in", day, phrase.english, year))), text)
    return None


@cache
def phrases() -> list[_Phrase]:
    """Longest first, since "avant-hier" holds "hier". The first call takes a moment."""
    found = (
        phrase
        for language, cue in _BEFORE_MONTH.items()
        for phrase in (*_relative(language), *_weekdays(language), *_months(language, cue))
    )
    return sorted(dict.fromkeys(found), key=lambda phrase: -len(phrase.clue))


def _relative(language: str) -> Iterator[_Phrase]:
    words = _words(language)
    count = rf"(?<!\d)(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})"
    for meaning, spellings in (words["relative-type"] | words["relative-type-regex"]).items():
        if not (past := _PAST.fullmatch(meaning)):
            continue
        last = "yesterday" if past[2] == "day" else f"last {past[2]}"
        for spelling in spellings:
            parts = [_fold(part) for part in spelling.split(_NUMBER)]
            stems = [_stem(word) for part in parts for word in part.split()]
            if all(part.replace(" ", "")[:1].isalpha() for part in parts if part):  # not "-3 d"
                pattern = count.join(" ?".join(map(_inflected, part.split(" "))) for part in parts)
                english = last if past[1] == "1" else meaning
                yield _Phrase(max(stems, key=len), _whole(pattern, "".join(parts)), english)


def _weekdays(language: str) -> Iterator[_Phrase]:
    for weekday in WEEKDAYS:
        names = {_fold(name) for name in _words(language)[weekday]} - _OTHER_MEANINGS
        for name in sorted(names):
            is_long = len(name) >= _SHORTEST_WORD or is_unspaced(name)
            if is_long and not _is_cut(name, names):
                yield _Phrase(name, _whole(re.escape(name), name), f"last {weekday}")


def _months(language: str, cue: str) -> Iterator[_Phrase]:
    for month in MONTHS:
        names = {_fold(name) for name in _words(language)[month]}
        for name in sorted(names):
            # "mar" is short for "marzo", but "mart" is no abbreviation of "marta".
            if len(name) >= _SHORTEST_WORD or not _is_cut(
                name, names, by=1 if len(name) < 4 else 2
            ):
                # Russian and Ukrainian change the last letter for "in March".
                stem = re.sub("[ая]$", "", name)
                ending = "" if stem == name else "[аяеі]"
                pattern = _whole(rf"(?<!\d){re.escape(stem)}{ending}", name)
                yield _Phrase(stem, _BEFORE + pattern + _AFTER, month, cue)


def _is_cut(name: str, names: Iterable[str], by: int = 1) -> bool:
    """Whether it is an abbreviation of another of the names."""
    return any(other.startswith(name) and len(other) >= len(name) + by for other in names)


def _stem(word: str) -> str:
    return word[:-1] if len(word) >= _SHORTEST_WORD and not is_unspaced(word) else word


def _inflected(word: str) -> str:
    """Lets a word's ending vary, so that "letzte Woche" also finds "letzten Woche"."""
    return re.escape(_stem(word)) + ("" if _stem(word) == word else r"\w{1,2}")


def _whole(pattern: str, words: str) -> str:
    return pattern if is_unspaced(words) else rf"(?<!{SPACED_LETTER}){pattern}(?!\w)"


def _words(language: str) -> Mapping[str, Any]:
    from dateparser.languages.loader import default_loader  # slow to import

    return default_loader.get_locale(language).info


def _fold(text: str) -> str:
    """Lower case without accents, which people often leave out. No character changes its place."""
    return text.translate(_unaccented()).lower()


@cache
def _unaccented() -> dict[int, str]:
    letters = {code: unicodedata.normalize("NFD", chr(code))[0] for code in range(0xC0, 0x530)}
    return letters | {0x2019: "'", 0xA0: " ", ord("\n"): " "}
