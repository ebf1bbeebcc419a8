from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from bot.reports.figures import (
    INDIVIDUALS,
    WEEK,
    AskedTicket,
    ReportAccount,
    ReportOutcome,
    TicketResult,
    Topic,
)
from bot.reports.weekly import got_worse

MONDAY = datetime(2026, 3, 2, tzinfo=UTC)
ACME = ReportAccount("acme", "Acme")


def asked(account, at, helpful=None, minutes=1):
    seconds = minutes and minutes * 60
    result = TicketResult(
        at,
        ReportOutcome.WAITING,
        False,
        False,
        False,
        False,
        None,
        seconds,
        None,
        helpful,
        Counter(),
    )
    return AskedTicket(account, Topic("T", "", "", at, None, False), result, minutes is None)


def compare(field, before, during, account=ACME):
    requests = [
        asked(account, monday + timedelta(days=1), **{field: value})
        for monday, values in ((MONDAY - WEEK, before), (MONDAY, during))
        for value in values
    ]
    return got_worse(requests, MONDAY, MONDAY + WEEK)


@pytest.mark.parametrize(
    ("before", "during", "is_worse"),
    [
        ("+++", "+--", True),
        ("+++", "++-", False),  # one ticket
        ("++", "--", False),
        ("+++", "--?", False),
        ("---", "---", False),
        ("+" * 20, "+" * 18 + "--", False),
        ("+" * 20, "+" * 16 + "----", True),
    ],
)
def test_ratings_got_worse_only_by_several_tickets(before, during, is_worse):
    weeks = (
        [{"+": True, "-": False, "?": None}[each] for each in week] for week in (before, during)
    )
    assert bool(compare("helpful", *weeks)[0]) is is_worse


@pytest.mark.parametrize(
    ("before", "during", "is_worse"),
    [
        ([5, 5, 5], [5, 40, 40], True),
        ([5, 5, 5], [5, 5, 900], False),  # one ticket
        ([5, 5], [40, 40, 40], False),
        ([1, 1, 1], [4, 4, 4], False),
        ([200, 200, 200], [230, 230, 230], False),
        ([5, 5, 5], [5, None, None], True),  # never answered
    ],
)
def test_waits_got_worse_only_by_much_and_in_several_tickets(before, during, is_worse):
    assert bool(compare("minutes", before, during)[1]) is is_worse


def test_individuals_are_not_one_customer():
    assert compare("helpful", [True] * 3, [False] * 3, INDIVIDUALS) == ((), (), [])
