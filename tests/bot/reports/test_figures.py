from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.conversation.events import Milestone
from bot.reports.figures import (
    AskedTicket,
    MilestoneRow,
    ReportAccount,
    ReportPeriod,
    Share,
    Timing,
    Topic,
    ticket_result,
)
from bot.reports.report import compile_report
from bot.reports.wording import percent

NOW = datetime(2026, 3, 4, 12, tzinfo=UTC)
STEPS = """asked answered staff_replied handed_off reopened rated:up rated:down draft:sent
    draft:stale composed:strong composed:none resolved:confirmed resolved:staff resolved:assumed"""


def result(steps, start=NOW):
    """A step a minute."""
    parts = [step.partition(":") for step in steps.split()]
    return ticket_result(
        [
            MilestoneRow(Milestone(kind), start + timedelta(minutes=minute), detail)
            for minute, (kind, _, detail) in enumerate(parts)
        ]
    )


@pytest.mark.parametrize(
    ("steps", "outcome", "minutes_to_solve"),
    [
        ("answered resolved:confirmed", "confirmed", 2),
        ("answered resolved:staff", "solved_by_staff", 2),
        ("answered staff_replied resolved:confirmed", "solved_by_staff", 3),
        ("answered resolved:confirmed staff_replied", "solved_by_staff", 2),
        ("draft:edited answered resolved:confirmed", "solved_by_staff", 3),
        ("answered resolved:assumed", "assumed", None),
        ("staff_replied resolved:assumed", "assumed", None),
        ("resolved:confirmed", "withdrawn", None),
        ("answered handed_off resolved:confirmed", "withdrawn", None),
        ("answered resolved:confirmed reopened answered", "reopened", None),
        ("answered resolved:confirmed reopened resolved:assumed", "assumed", None),
        ("answered resolved:confirmed reopened answered resolved:confirmed", "confirmed", 5),
        ("answered rated:up", "waiting", None),
    ],
)
def test_what_became_of_a_ticket(steps, outcome, minutes_to_solve):
    read = result(f"asked {steps}")
    assert read.outcome == outcome
    assert read.seconds_to_solve == (minutes_to_solve and minutes_to_solve * 60)


def test_a_ticket_in_which_nobody_asked_is_no_story():
    assert result("staff_replied resolved:assumed") is None


def test_a_hand_off_is_not_an_answer():
    assert result("asked handed_off").seconds_to_answer is None
    assert result("staff_replied asked handed_off staff_replied").seconds_to_answer == 120


def test_one_turn_with_a_source_is_enough():
    assert result("asked composed:none composed:strong composed:sourced").grounding == "strong"
    assert result("asked composed:none composed:sourced").grounding == "sourced"


def test_timings_keep_those_that_never_got_there_in_the_denominator():
    assert Timing.among([None, *range(10, 0, -1)]) == Timing(10, 11, 5.5, 9)


def test_some_never_reads_as_none_nor_most_as_all():
    parts = Share(0, 0), Share(0, 999), Share(1, 999), Share(998, 999), Share(999, 999)
    assert list(map(percent, parts)) == ["-", "0%", "<1%", ">99%", "100%"]


def test_weeks_start_on_monday_in_utc():
    period = ReportPeriod.last(2, datetime.fromisoformat("2026-03-02T00:30+02:00"))
    assert [f"{monday:%F %T}" for monday in period.mondays] == [
        "2026-02-16 00:00:00",
        "2026-02-23 00:00:00",
    ]


@given(
    st.lists(
        st.tuples(
            st.sampled_from("abc"),
            st.integers(-200, 1000),
            st.lists(st.sampled_from(STEPS.split()), max_size=8),
        )
    )
)
def test_outcomes_weeks_and_customers_all_add_up(tickets):
    period, requests = ReportPeriod.last(4, NOW), []
    for customer, hours_ago, steps in tickets:
        at = NOW - timedelta(hours=hours_ago)
        topic = Topic("T-1", customer, "Help", at, None, False)
        told = result(" ".join(["asked", *steps]), at)
        requests.append(AskedTicket(ReportAccount(customer, customer), topic, told, False))
    report = compile_report(period, requests, [], [])

    assert report.total.tickets == sum(each.topic.at >= period.start for each in requests)
    assert sum(share.count for share in report.total.outcomes.values()) == report.total.tickets
    for parts in (report.weeks, report.customers):
        for outcome, share in report.total.outcomes.items():
            assert sum(part.figures.outcomes[outcome].count for part in parts) == share.count
