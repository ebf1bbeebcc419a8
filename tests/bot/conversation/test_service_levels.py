from datetime import UTC, datetime, timedelta
from random import Random
from zoneinfo import ZoneInfo

import pytest

from bot.conversation.service_levels import Plan, ServiceLevels
from bot.settings import Settings
from memory import InvalidInputError

BERLIN = ZoneInfo("Europe/Berlin")
OFFICE = 'timezone = "Europe/Berlin"\nhours = "Mon-Fri 09:00-18:00"\n'


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (path := tmp_path / "levels.toml").write_bytes(text.encode(encoding))
        return ServiceLevels.load(Settings.model_construct(casekeep_service_levels=path))

    return load


def berlin(text):
    return datetime.fromisoformat(text).replace(tzinfo=BERLIN).astimezone(UTC)


@pytest.mark.parametrize(
    ("file", "since", "hours", "due"),
    [
        (OFFICE, "2026-03-27 17:00", 2, "2026-03-30 10:00"),  # the clocks change that Sunday
        (OFFICE, "2026-03-30 09:00", 9, "2026-03-30 18:00"),
        (f'{OFFICE}holidays = "DE"', "2026-04-02 17:00", 2, "2026-04-07 10:00"),  # Easter
        (f'{OFFICE}holidays = "de-by"', "2026-01-05 17:00", 2, "2026-01-07 10:00"),
        (
            'timezone = "Europe/Berlin"\nhours = "Sun\u2013Thu 22:00 - 6:00"',
            "2026-01-09 05:00",
            2,
            "2026-01-11 23:00",
        ),
        ("", "2026-01-10 23:00", 2, "2026-01-11 01:00"),
    ],
)
def test_only_working_time_counts(load, file, since, hours, due):
    assert load(file).after(berlin(since), timedelta(hours=hours), Plan()) == berlin(due)


def test_a_deadline_agrees_with_counting_the_working_half_hours(load):
    levels, random = load(OFFICE.replace("Mon-Fri", "Monday, Wed-Fri")), Random(0)
    half_hour = timedelta(minutes=30)
    for _ in range(200):
        since = moment = datetime(2026, 1, 1, tzinfo=UTC) + half_hour * random.randrange(17_000)
        left = length = random.randrange(1, 60)
        while left:
            local = moment.astimezone(BERLIN)
            left -= local.weekday() in (0, 2, 3, 4) and 9 <= local.hour < 18
            moment += half_hour
        assert levels.after(since, half_hour * length, Plan()) == moment


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(load, encoding):
    text = f'{OFFICE}[plans.Gold]\nnormal = "1h 30m"\n'
    assert load(text.replace("\n", "\r\n"), encoding) == load(text)
    assert load(text).plans["gold"].target(is_urgent=True) == timedelta(minutes=90)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('timezone = "Berlin"', "timezone"),
        ('hours = "9 to 5"', "Mon-Fri 09:00-18:00"),
        ('hours = "Mon 09:00-25:00"', "24:00"),
        ('hours = "Mon-Wed-Fri 09:00-18:00"', "Mon-Fri 09:00-18:00"),
        ('timezone = "Europe"', "timezone"),
        (f'{OFFICE}holidays = "Narnia"', "DE-BY"),
        ('holidays = "DE"', "need working hours"),
        ('escalate_to = "@boss"', "escalate_to"),
        ('[plans.gold]\nnormal = "2d"', "plans.gold.normal"),
        ("[plans.gold]\nnormal = 2", "8h"),
        ('[plans.gold]\nnormall = "2h"', "normall"),
        ("hours = Mon", "not TOML"),
        ('hours = "Mon-Fri 09:00-18:00"', "need a time zone"),
    ],
)
def test_a_wrong_file_is_refused_in_one_line_that_names_the_place(load, text, named):
    with pytest.raises(InvalidInputError, match=f"^CASEKEEP_SERVICE_LEVELS.*{named}"):
        load(text)


def test_a_plan_takes_what_it_leaves_out_from_the_default(load):
    plans = load(
        """
        [plans]
        Default = {normal = "8h", urgent = "1h"}
        gold = {normal = "2h"}
        silver = {urgent = "45m"}
        platinum = {normal = "20m"}
        """
    ).plans.values()
    minutes = [[plan.target(urgent).seconds // 60 for urgent in (False, True)] for plan in plans]
    assert minutes == [[480, 60], [120, 60], [480, 45], [20, 20]]
