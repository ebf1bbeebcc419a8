"""How long a customer may wait, by their plan and our working hours."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Container, Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from itertools import count
from typing import Annotated, NamedTuple, Self
from zoneinfo import ZoneInfo

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from bot.settings import Settings
from bot.text.characters import decode
from memory import InvalidInputError, MemoryManager

DEFAULT_TARGET = timedelta(minutes=30)
_LONGEST_TARGET = timedelta(hours=1000)
_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_HOURS = re.compile(r"([a-z,-]+) (\d\d?):([0-5]\d)-(\d\d?):([0-5]\d)")
_DAY = timedelta(days=1)


class Hours(NamedTuple):
    weekdays: frozenset[int]  # Monday is 0
    start: timedelta  # since midnight
    end: timedelta  # more than a day, if the shift runs through the night

    def shifts(
        self, since: datetime, zone: ZoneInfo, holidays: Container[date] = ()
    ) -> Iterator[tuple[datetime, datetime]]:
        """The start and end of each shift that ends after `since`, in UTC."""
        yesterday = since.astimezone(zone).date() - _DAY
        for day in (yesterday + _DAY * n for n in count()):
            if day.weekday() in self.weekdays and day not in holidays:
                midnight = datetime.combine(day, time(), zone)
                start, end = (midnight + self.start, midnight + self.end)
                if end > since:
                    yield start.astimezone(UTC), end.astimezone(UTC)


_WAKING_HOURS = Hours(frozenset(range(7)), timedelta(hours=8), timedelta(hours=20))


def _read_hours(text: object) -> Hours:
    tidy = re.sub(r" ?([,-]) ?", r"\1", " ".join(str(text).lower().replace("\u2013", "-").split()))
    found = _HOURS.fullmatch(tidy)
    spans = [each.split("-") for each in found[1].split(",")] if found else []
    are_days = all(len(span) <= 2 and day[:3] in _DAYS for span in spans for day in span)
    if not (found and are_days):
        raise ValueError('write it as "Mon-Fri 09:00-18:00"')
    weekdays: set[int] = set()
    for span in spans:
        first, last = _DAYS.index(span[0][:3]), _DAYS.index(span[-1][:3])
        weekdays.update((first + n) % 7 for n in range((last - first) % 7 + 1))
    start, end = (timedelta(hours=int(found[n]), minutes=int(found[n + 1])) for n in (2, 4))
    if start >= _DAY or end > _DAY:
        raise ValueError("a time must be from 00:00 to 24:00")
    return Hours(frozenset(weekdays), start, end if end > start else end + _DAY)


def _read_target(text: object) -> timedelta:
    found = re.fullmatch(
        r"(?:(\d{1,6})h)?(?:(\d{1,6})m(?:in)?)?", "".join(str(text).lower().split())
    )
    target = found and timedelta(hours=int(found[1] or 0), minutes=int(found[2] or 0))
    if not target or target > _LONGEST_TARGET:
        raise ValueError('write working hours and minutes, such as "8h" or "1h30m", up to "1000h"')
    return target


Target = Annotated[timedelta, BeforeValidator(_read_target)]


class Plan(BaseModel, frozen=True, extra="forbid"):
    normal: Target = DEFAULT_TARGET
    urgent: Target | None = None
    around_the_clock: bool = False

    def target(self, is_urgent: bool) -> timedelta:
        return min(self.urgent, self.normal) if is_urgent and self.urgent else self.normal


class ServiceLevels(BaseModel, frozen=True, extra="forbid"):
    """The file that `CASEKEEP_SERVICE_LEVELS` names. The defaults stand for no file."""

    timezone: ZoneInfo = ZoneInfo("UTC")
    hours: Annotated[Hours | None, PlainValidator(_read_hours)] = None
    holidays: str | None = None  # a country, or a part of one such as DE-BY
    escalate_to: str | None = Field(None, pattern=r"^[UWS][A-Z0-9_]+$")
    plans: dict[str, Plan] = {}

    @classmethod
    def load(cls, settings: Settings) -> Self:
        """Blocks."""
        if (path := settings.casekeep_service_levels) is None:
            return cls()
        try:
            return cls.model_validate(tomllib.loads(decode(path.read_bytes(), str(path))))
        except tomllib.TOMLDecodeError as error:
            fault = f"it is not TOML. {error}"
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            fault = ": ".join(filter(None, [place, first["msg"].removeprefix("Value error, ")]))
        raise InvalidInputError(f"CASEKEEP_SERVICE_LEVELS is wrong. In {path}, {fault}.")

    @field_validator("plans")
    @classmethod
    def _fill_from_default(cls, plans: dict[str, Plan]) -> dict[str, Plan]:
        plans = {name.casefold(): plan for name, plan in plans.items()}
        default = plans.get("default", Plan())
        return {
            name: default.model_copy(update=plan.model_dump(exclude_unset=True))
            for name, plan in plans.items()
        }

    @field_validator("holidays")
    @classmethod
    def _is_known(cls, region: str, given: ValidationInfo) -> str:
        if given.data.get("hours") is None:
            raise ValueError('they need working hours, such as hours = "Mon-Fri 09:00-18:00"')
        try:
            _holidays_of(region)
        except NotImplementedError:
            raise ValueError('give a country\'s code, such as "DE" or "DE-BY"') from None
        return region

    @model_validator(mode="after")
    def _hours_have_a_zone(self) -> Self:
        if self.hours and "timezone" not in self.model_fields_set:
            raise ValueError('hours need a time zone, such as timezone = "Europe/Berlin"')
        return self

    async def plans_of_customers(self, memory: MemoryManager) -> defaultdict[str, Plan]:
        """By the customer's key. Only staff's word counts, since a customer could claim any."""
        default = self.plans.get("default", Plan())
        stated = await memory.stated_by_staff("plan") if self.plans.keys() - {"default"} else {}
        known = {key: self.plans.get(name.casefold(), default) for key, name in stated.items()}
        return defaultdict(lambda: default, known)

    def after(self, since: datetime, span: timedelta, plan: Plan) -> datetime:
        """The moment when this much of the plan's working time has passed."""
        if plan.around_the_clock or self.hours is None:
            return since + span
        shifts = self.hours.shifts(since, self.timezone, self._days_off)
        while True:
            start, end = next(shifts)
            start = max(start, since)
            if start + span <= end:
                return start + span
            span -= end - start

    def is_working_time(self, now: datetime, plan: Plan) -> bool:
        return self.after(now, timedelta(), plan) == now

    def is_daytime(self, now: datetime, zone: ZoneInfo | None, plan: Plan | None = None) -> bool:
        """For someone who keeps our hours in their own zone. True if that is unknown."""
        if zone is None:
            return True
        hours, days_off = self.hours, self._days_off if zone == self.timezone else ()
        if hours is None:
            hours = _WAKING_HOURS
        elif plan and plan.around_the_clock:
            hours, days_off = hours._replace(weekdays=_WAKING_HOURS.weekdays), ()
        start, _ = next(hours.shifts(now, zone, days_off))
        return start <= now

    @cached_property
    def _days_off(self) -> Container[date]:
        return _holidays_of(self.holidays) if self.holidays else ()


def _holidays_of(region: str) -> Container[date]:
    from holidays import country_holidays  # slow to import, and most stores have no use for it

    country, _, part = region.upper().partition("-")
    return country_holidays(country, subdiv=part or None)
