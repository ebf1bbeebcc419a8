from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.text.dates import DateError, DateParser

MOMENT = datetime(2024, 3, 25, 15, 7, tzinfo=UTC)


@pytest.mark.parametrize(
    "written",
    [
        "2024-03-25T15:07:00Z",
        "2024-03-25 15:07",
        "2024-03-25T22:07:00.000+0700",
        "2024/03/25 15:07:00",
        "25/03/2024 15:07",
        "3/25/24 3:07 PM",
        "25.03.2024 15:07",
        "25/Mar/24 3:07 PM",
        "March 25, 2024 at 3:07pm",
        "Mon, 25 Mar 2024 15:07:00 GMT",
        "25 Mar 2024 18:07 GMT+3",
        "25/mars/24 3:07 PM",
        "25/Mär/24 15:07",
        "25 de marzo de 2024, 3:07 p. m.",
        "lundi 25 mars 2024 16:07 +0100",
        "25/三月/24 3:07 下午",
        "2024年3月25日 15:07",
        "45376.6298611",
        "45376,6298611",
        1711379220,
        1711379220000,
    ],
)
def test_spellings_of_one_moment(written):
    assert DateParser().read(written) == MOMENT


@pytest.mark.parametrize(
    ("written", "hint"),
    [
        ("01/02/2024", "--date-order"),
        ("24-03-05", "--date-order"),
        ("25 Mar 2024 10:00 CST", "--timezone"),
        ("25 mars 2024 10:00 CST", "--timezone"),
        ("30/févr./26 9:15", "not a date"),
        ("25 March", "lacks"),
        ("10:15", "lacks"),
        ("yesterday", "not a date"),
        ("2024-02-30", "not a date"),
        ("0001-01-01", "year"),
    ],
)
def test_a_date_is_never_guessed(written, hint):
    with pytest.raises(DateError, match=hint):
        DateParser().read(written)


@pytest.mark.parametrize("month", ["févr.", "fev", "FEV", "feb.", "фев", "lut"])
def test_jira_months_in_other_languages(month):
    assert DateParser().read(f"03/{month}/26 9:15 AM") == datetime(2026, 2, 3, 9, 15, tzinfo=UTC)


def test_a_given_zone_follows_daylight_saving_and_yields_to_an_offset():
    dates = DateParser(ZoneInfo("America/New_York"))
    written = ["2024-01-10 12:00", "2024-07-10 12:00", "10 Jul 2024 12:00 EDT", "2024-07-10T12:00Z"]
    assert [dates.read(each).hour for each in written] == [17, 16, 16, 12]
    assert not dates.assumed_utc


@given(st.dates(datetime(1972, 1, 1, tzinfo=UTC).date(), datetime(2069, 1, 1, tzinfo=UTC).date()))
def test_the_given_order_is_obeyed(day):
    assert DateParser(order="dmy").read(f"{day:%d/%m/%y}").date() == day
    assert DateParser(order="mdy").read(f"{day:%m-%d-%Y}").date() == day


@settings(deadline=None)  # the first foreign date loads every language
@given(st.text("0123456789/-.:+ TZMarP", max_size=25))
def test_anything_is_a_date_or_a_reason(text):
    try:
        assert DateParser().read(text).tzinfo is UTC
    except DateError as error:
        assert str(error)
