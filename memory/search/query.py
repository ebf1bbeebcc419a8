"""A parsed question, with the time that it refers to, such as "last Tuesday" or "in March"."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from memory.search.embedding import Vectors, unit
from memory.search.foreign_times import MONTHS, WEEKDAYS, find_foreign_time
from memory.text.words import Codes, find_codes, terms

_COUNTS = {"a": 1, "one": 1, "two": 2, "a couple of": 2, "three": 3, "a few": 3, "four": 4}
_COUNTS |= {"five": 5, "six": 6, "seven": 7, "eight": 8, "nine": 9, "ten": 10}
_UNITS = {"day": 1, "week": 7, "month": 30, "year": 365}

_MONTH = "(?P<month>" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS) + r"|sept)\b\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)\b"
_LATEST = r"\b(?:last|previous|latest|most recent) (?:time|ticket|issue|thread|problem|incident)\b"
_RELATIVE = rf"{_LATEST}|\byesterday\b|\blast (?:night|week|month|year|{'|'.join(WEEKDAYS)})\b"

_LONGEST_QUESTION = 4000  # characters; the middle of a longer question is dropped
_LONGEST_HEADLINE = 300


@dataclass(frozen=True, slots=True)
class Period:
    start: datetime
    end: datetime


def find_period(text: str, now: datetime) -> Period | None:
    """Returns the most exact past period that the text names, in the time zone of `now`."""
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    lowered = " ".join(text.lower().split())
    for pattern, read in _RULES:
        if found := re.search(pattern, lowered):
            try:
                return read(found.groupdict(), today)
            except (ValueError, OverflowError):  # no such date, like 31 February
                continue
    return None


def _days(start: datetime, count: float) -> Period:
    return Period(start, start + timedelta(days=count))


def _month_of(day: datetime) -> Period:
    start = day.replace(day=1)
    return Period(start, (start + timedelta(days=31)).replace(day=1))


def _year(number: int, today: datetime) -> Period:
    start = today.replace(year=number, month=1, day=1)
    return Period(start, start.replace(year=number + 1))


def _date(found: dict[str, str], today: datetime) -> Period:
    """Reads a day or a whole month. Without a year, it is the latest one that has begun."""
    name, day = found["month"], found.get("day")
    month = int(name) if name.isdigit() else [m[:3] for m in MONTHS].index(name[:3]) + 1
    start = today.replace(year=int(found.get("year") or today.year), month=month, day=int(day or 1))
    if start > today and not found.get("year"):
        start = start.replace(year=start.year - 1)
    return _days(start, 1) if day else _month_of(start)


def _weekday(found: dict[str, str], today: datetime) -> Period:
    back = (today.weekday() - WEEKDAYS.index(found["name"])) % 7 or 7
    return _days(today - timedelta(days=back), 1)


def _ago(found: dict[str, str], today: datetime) -> Period:
    unit = _UNITS[found["unit"]]
    back = unit * (_COUNTS.get(found["count"]) or int(found["count"]))
    return _days(today - timedelta(days=back + unit // 2), unit)


def _last(found: dict[str, str], today: datetime) -> Period:
    monday = today - timedelta(days=today.weekday() + 7)
    return {
        "week": _days(monday, 7),
        "weekend": _days(monday + timedelta(days=5), 2),
        "month": _month_of(today.replace(day=1) - timedelta(days=1)),
        "year": _year(today.year - 1, today),
    }[found["unit"]]


_RULES: tuple[tuple[str, Callable[[dict[str, str], datetime], Period]], ...] = (
    # A date with a time after it comes from a pasted log, so it is skipped.
    (rf"\b{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)\b(?! \d\d:)", _date),
    (rf"\b{_DAY} (?:of )?{_MONTH},? ?(?:{_YEAR})?(?! ?\d)", _date),
    (rf"\b{_MONTH} {_DAY},? ?(?:{_YEAR})?(?! ?\d)", _date),
    (rf"\b(?:last|on|since|from|past) (?P<name>{'|'.join(WEEKDAYS)})\b", _weekday),
    (r"\b(?:yesterday|last night)\b", lambda _, today: _days(today - timedelta(days=1), 1)),
    (rf"\b(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)}) (?P<unit>{'|'.join(_UNITS)})s? ago\b", _ago),
    (rf"\b{_MONTH},? (?:of )?{_YEAR}", _date),
    (rf"\b(?:in|last|since|during|from) {_MONTH}", _date),
    (r"\blast (?P<unit>weekend|week|month|year)\b", _last),
    (rf"\b(?:in|during) {_YEAR}", lambda found, today: _year(int(found["year"]), today)),
)


@dataclass(frozen=True)
class Query:
    text: str
    headline: str  # the first real line, or empty if the text has only one
    now: datetime
    terms: tuple[str, ...]
    codes: Codes
    period: Period | None
    latest: bool  # whether it asks about "last time"
    vectors: Vectors | None = None  # of `wordings`; None when search is by keyword only

    @classmethod
    def parse(cls, text: str, now: datetime) -> "Query":
        if len(text) > _LONGEST_QUESTION:  # the question is usually before or after a pasted log
            text = f"{text[: _LONGEST_QUESTION // 2]}\n{text[-_LONGEST_QUESTION // 2 :]}"
        text = text.strip()
        period, searched = find_period(text, now), text
        if period is None and (foreign := find_foreign_time(text)):
            period, searched = find_period(foreign.english, now), foreign.rest
        # A phrase like "last Tuesday" is not searched for, since it meant another day in a ticket.
        searched = re.sub(_RELATIVE, " ", f"{searched}\n{_headline(searched)}", flags=re.IGNORECASE)
        latest = re.search(_LATEST, text, re.IGNORECASE) is not None
        words = tuple(terms(searched))
        return cls(text, _headline(text), now, words, find_codes(text), period, latest)

    @property
    def wordings(self) -> list[str]:
        """The texts to embed. The headline is embedded apart, so a log cannot outweigh it."""
        return [self.text, self.headline] if self.headline else [self.text]

    @cached_property
    def vector(self) -> Vectors | None:
        """The mean of `vectors`, at unit length."""
        return None if self.vectors is None else unit(self.vectors.sum(axis=0, keepdims=True))[0]


def _headline(text: str) -> str:
    """Returns the first line that is more than a greeting."""
    line = next((line for line in text.splitlines() if len(set(terms(line))) > 2), text)
    return "" if line == text else line[:_LONGEST_HEADLINE].strip()
