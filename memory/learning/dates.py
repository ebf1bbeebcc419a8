"""Reads "yesterday" and "since March" from the day they were said."""

import re
from datetime import UTC, datetime

from dateutil.parser import parse
from dateutil.relativedelta import relativedelta

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_DAYS = {"yesterday": -1, "last night": -1, "tomorrow": 1}
_UNIT = "day|week|month|year"
_RELATIVE = re.compile(
    rf"\b(?:(?P<day>{'|'.join(_DAYS)})"
    rf"|(?P<count>\d{{1,3}}|an?|{'|'.join(_NUMBERS)}) (?P<unit>{_UNIT})s? ago"
    rf"|(?P<way>last|next|since) (?P<span>{_UNIT}|{'|'.join(_WEEKDAYS)}))\b",
    re.IGNORECASE,
)
_HAS_DATE = re.compile(r"\d{4}|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.IGNORECASE)
_AHEAD = re.compile(r"\b(next|from|starting|will)\b", re.IGNORECASE)


def relative_date(text: str, said_at: datetime) -> datetime | None:
    found = _RELATIVE.search(text)
    return _resolve(found, said_at) if found else None


def with_dates(text: str, said_at: datetime) -> str:
    """The text with "yesterday" and the like spelled out, so that it stays true."""

    def spelled(found: re.Match[str]) -> str:
        return f"{_resolve(found, said_at):%Y-%m-%d}" if found["day"] else found[0]

    return _RELATIVE.sub(spelled, text)


def read_date(text: str, said_at: datetime) -> datetime | None:
    if relative := relative_date(text, said_at):
        return relative
    if not _HAS_DATE.search(text):
        return None
    try:
        start = datetime(said_at.year, 1, 1, tzinfo=UTC)
        moment = parse(text[:80], default=start, fuzzy=True, ignoretz=True).replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
    if moment > said_at and not re.search(r"\d{4}", text) and not _AHEAD.search(text):
        moment -= relativedelta(years=1)  # "since November", said in March
    # A bare date is midnight, which would put it before all else that was said that day.
    return said_at if moment.date() == said_at.date() else moment


def _resolve(found: re.Match[str], said_at: datetime) -> datetime:
    parts = {name: (text or "").casefold() for name, text in found.groupdict().items()}
    if parts["day"]:
        return _shift(said_at, "day", _DAYS[parts["day"]])
    if count := parts["count"]:
        number = (
            int(count) if count.isdigit() else _NUMBERS.index(count) + 1 if count in _NUMBERS else 1
        )
        return _shift(said_at, parts["unit"], -number)
    way = 1 if parts["way"] == "next" else -1
    if parts["span"] not in _WEEKDAYS:
        return _shift(said_at, parts["span"], way)
    days = (way * (_WEEKDAYS.index(parts["span"]) - said_at.weekday())) % 7 or 7
    return _shift(said_at, "day", way * days)


def _shift(moment: datetime, unit: str, count: int) -> datetime:
    if unit in ("day", "week"):
        return moment + relativedelta(days=count * (7 if unit == "week" else 1))
    return moment + relativedelta(months=count * (12 if unit == "year" else 1))
