"""Reads dates in any usual spelling. It never guesses an order, and never fills in today."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Literal
from unicodedata import normalize

from memory import InvalidInputError

Order = Literal["dmy", "mdy", "ymd"]

_NUMERIC = re.compile(r"(\d{1,2})([/.-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?!\d)")
_NUMBER = re.compile(r"\d{5}([.,]\d+)?|\d{9,13}(\.\d+)?")
_OFFSET = re.compile(r":\d\d.*(?:[+-]\d[\d:]*|UTC|GMT|Z)$")
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
_UNLIKE_DEFAULTS = (datetime.fromisoformat("2000-01-01"), datetime.fromisoformat("2004-03-02"))
_LANGUAGES = (  # those that Jira and Zendesk are most used in
    "en fr es pt de it nl sv da nb fi is et pl cs sk hu ro ru uk el tr ja zh ko id vi th"
)
_YEARS = range(1971, 2101)
_ASK_ORDER = "Pass --date-order dmy if the day comes first, or --date-order mdy if the month does"


class DateError(ValueError):
    """Why a value is no date, as a clause that can follow "but"."""


@dataclass(slots=True)
class DateParser:
    """Reads the dates of one file. `zone` is for those that name none."""

    zone: tzinfo | None = None
    order: Order | None = None
    assumed_utc: bool = False

    def settle_order(self, values: Iterable[tuple[object, str]]) -> None:
        """Learn the order from a file's dates and their places: one 31/01 decides every 01/02."""
        if self.order:
            return
        proofs: dict[Order, str] = {}
        doubt = ""
        for place, value in values:
            orders = _possible_orders(value)
            if len(orders) == 1:
                proofs.setdefault(orders[0], f"{place} has {value[:60]!r}")
            elif orders and not doubt:
                doubt = f"{place}: {value[:60]!r} can be read in more than one way"
        if len(proofs) == 1:
            self.order = next(iter(proofs))
        elif doubt:
            conflict = f", since {' but '.join(proofs.values())}" if proofs else ""
            raise InvalidInputError(f"{doubt}{conflict}. {_ASK_ORDER}.")

    def read(self, value: object) -> datetime:
        text = normalize("NFKC", str(value)).strip()
        try:
            moment = _from_number(text) if _NUMBER.fullmatch(text) else self._from_text(text)
            if moment.year not in _YEARS:
                raise DateError("its year is out of range")
        except DateError:
            raise
        except (ArithmeticError, OSError, ValueError):
            raise DateError("it is not a date. Write it like 2026-03-02 10:00") from None
        if moment.tzinfo is None:
            self.assumed_utc |= self.zone is None
            moment = moment.replace(tzinfo=self.zone or UTC)
        return moment.astimezone(UTC)

    def _from_text(self, text: str) -> datetime:
        if len(text) > 80:
            raise ValueError(text)
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            # dateutil gives "GMT+3" the POSIX meaning, which is the opposite of what people mean.
            text = re.sub(r"(?:GMT|UTC) ?(?=[+-]\d)", "", self._year_first(text))
        try:
            return self._from_english(text)
        except ValueError:
            if (moment := _from_other_language(text)) is None:
                raise
        if moment.tzinfo and not _OFFSET.search(text):
            self._zone(moment.tzname(), None)
            return moment.replace(tzinfo=None)
        return moment

    def _from_english(self, text: str) -> datetime:
        from dateutil import parser  # slow to import, and ISO dates do without it

        # A part that is missing is taken from the default, so two defaults reveal it.
        one, other = (parser.parse(text, default=d, tzinfos=self._zone) for d in _UNLIKE_DEFAULTS)
        if one != other:
            raise DateError("it lacks a day, a month or a year")
        return one

    def _year_first(self, text: str) -> str:
        found = _NUMERIC.search(text)
        if not found or text[: found.start()][-1:].isdigit():
            return text
        orders = [self.order] if self.order else _possible_orders(text)
        if len(orders) > 1:
            raise DateError(f"it can be read in more than one way. {_ASK_ORDER}")
        part = dict(zip(orders[0] if orders else "dmy", found.group(1, 3, 4), strict=True))
        year = int(part["y"])
        if year < 100:
            year += 1900 if year > 70 else 2000
        if int(part["m"]) > 12:
            raise DateError("its month is past 12. Check it, and --date-order")
        return text.replace(found[0], f"{year}-{part['m']:0>2}-{part['d']:0>2}", 1)

    def _zone(self, name: str | None, offset: int | None) -> int | None:
        """Refuses an abbreviation, since none is unique: CST is Chicago, Shanghai and Havana."""
        if offset is None and name and self.zone is None:
            raise DateError(f"{name} does not settle its time zone. Pass --timezone")
        return offset


def _possible_orders(value: str) -> list[Order]:
    """The orders in which a numeric date could be meant. Empty if the order does not matter."""
    found = _NUMERIC.search(value)
    if not found or value[: found.start()][-1:].isdigit():
        return []
    first, second = int(found[1]), int(found[3])
    if found[2] == "-" and len(found[4]) == 2:
        return ["dmy", "mdy", "ymd"]
    if first == second or min(first, second) > 12:
        return []
    if second > 12:
        return ["mdy"]
    return ["dmy"] if first > 12 or found[2] == "." else ["dmy", "mdy"]  # only dmy uses dots


def _from_number(text: str) -> datetime:
    """A spreadsheet's count of days, or Unix time in seconds or milliseconds."""
    number = float(text.replace(",", "."))
    if number < 100_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    return datetime.fromtimestamp(number / 1000 if number > 1e11 else number, UTC)


def _from_other_language(text: str) -> datetime | None:
    """A date with a month's name, or with words such as 年 and 午後, that is not in English."""
    if not re.search(r"[^\W\d_]", text) or len(re.findall(r"\d+", text)) < 2:
        return None
    from dateparser.date import DateDataParser  # slow to import

    parser = DateDataParser(
        languages=_LANGUAGES.split(),
        settings={
            "DATE_ORDER": "YMD" if re.match(r"\d{4}", text) else "DMY",
            "PARSERS": ["absolute-time"],
            "STRICT_PARSING": True,
        },
    )
    spelled = re.sub(r"(?i)\b([ap])\. ?m\b\.?", r"\1m", text)  # Spanish writes "p. m."
    return parser.get_date_data(spelled).date_obj


def read_date(text: str) -> datetime:
    """Reads a date that a person typed. With no zone, it is in UTC."""
    try:
        return DateParser().read(text)
    except DateError as error:
        # The rest of its advice names options that only `import` has.
        reason = str(error).partition(". ")[0]
        raise InvalidInputError(
            f"{text[:60]!r} cannot be used: {reason}. "
            "Write it like 2026-03-02 or 2026-03-02T10:00+01:00."
        ) from None


def read_as_of(text: str) -> datetime:
    """A day without a time means the end of that day."""
    moment = read_date(text)
    is_day = moment.time() == time.min and ":" not in text
    return datetime.combine(moment, time.max, moment.tzinfo) if is_day else moment
