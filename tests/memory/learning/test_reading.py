"""The pure readers of text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory import Fact, InvalidInputError, Message, Role, Ticket
from memory.learning.conflicts import conflicts, refusals
from memory.learning.dates import read_date
from memory.learning.evidence import stated_fix
from memory.learning.generalizing import generalize, is_general
from memory.learning.grounding import ground
from memory.learning.significance import is_small_talk
from tests.support.tickets import day

FRIDAY = day(2024, 5, 24)


@pytest.mark.parametrize(
    "text",
    ["morning!", "brb", "Thanks so much @eve :tada:", "👍", "", "hi team, how are you?", "谢谢"],
)
def test_small_talk(text):
    assert is_small_talk(text)


@pytest.mark.parametrize(
    "text",
    [
        "hi, SSO is down",
        "ok?",
        "help",
        "500",
        "no",
        "yes",
        "thanks, it's back",
        "无法登录",
        "not ok",
    ],
)
def test_not_small_talk(text):
    assert not is_small_talk(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("yesterday", "2024-05-23"),
        ("two weeks ago", "2024-05-10"),
        ("last Friday", "2024-05-17"),
        ("next month", "2024-06-24"),
        ("since November", "2023-11-01"),
        ("2022-03-04", "2022-03-04"),
    ],
)
def test_dates_count_from_when_they_were_said(text, expected):
    assert read_date(text, FRIDAY).date().isoformat() == expected


@given(st.text() | st.from_regex(r"(since|may|\d{1,9}|[-/: ]|years ago){1,6}", fullmatch=True))
def test_no_wording_breaks_the_date_reader(text):
    found = read_date(text, FRIDAY)
    assert found is None or found.tzinfo


def test_a_status_word_is_no_fix():
    assert not any(map(stated_fix, ["Fixed", "Won't Fix", "Cannot Reproduce", "Duplicate", None]))
    assert stated_fix("Fixed by rotating the key")


@pytest.mark.parametrize(
    ("role", "text", "value", "kept"),
    [
        (Role.CUSTOMER, "Can you help? We're on Postgres 14", "PostgreSQL 14", True),
        (Role.CUSTOMER, "Login doesn't work on Safari", "Safari", True),
        (Role.CUSTOMER, "Please don't email me", "no e-mail", True),
        (Role.CUSTOMER, "我们使用阿里云", "阿里云", True),
        (Role.AGENT, "I checked my notes and you are on the Gold plan", "Gold plan", True),
        (Role.CUSTOMER, "We're on Postgres 14", "Postgres 15", False),
        (Role.CUSTOMER, "We don't use Okta", "Okta", False),
        (Role.CUSTOMER, "Should we move to Okta?", "Okta", False),
        (Role.AGENT, "Are you behind a proxy?", "proxy", False),
        (Role.AGENT, "It works on my Linux laptop", "Linux", False),
    ],
)
def test_a_fact_must_follow_from_its_message(role, text, value, kept):
    ticket = Ticket("T", "", FRIDAY, messages=(Message("1", "someone", role, text, FRIDAY),))
    try:
        claim = ground(ticket, "1", "key", value, since=None, replaces=True, about_us=False)
    except InvalidInputError:
        claim = None
    assert (claim is not None) == kept


@pytest.mark.parametrize(
    ("value", "step", "expected"),
    [
        ("no e-mail, please", "Email the invoice", True),
        ("never restart production", "Restart the production workers", True),
        ("never restart production", "Restart the staging workers", False),
        ("no e-mail, please", "Phone them, and do not send e-mail", False),
        ("prefers e-mail", "Send an e-mail", False),
    ],
)
def test_conflicts(value, step, expected):
    fact = Fact("F", "preference", value, FRIDAY, None, "dana", Role.CUSTOMER, "T")
    assert conflicts([step], refusals(fact)) == expected


@pytest.mark.parametrize(
    "detail",
    [
        "Dana", "ACME", "acme_prod", "d.s@corp.example", "db.corp.example", "10.0.0.7", "web-03",
        "https://corp.example/a?b=1", "U024BE7LH", "cus_9s6XKzkNRiz8", "88213", "+44 20 7946 0958",
        "123e4567-e89b-12d3-a456-426614174000", "@sam",
    ],
)  # fmt: skip
def test_details_are_found_and_replaced(detail):
    names, text = {"acme", "Dana Scully"}, f"Restart the sync for {detail} now."
    general = generalize(text, names)
    assert not is_general(text, names)
    assert is_general(general, names) and detail not in general
    assert general.startswith("Restart the sync for <") and general.endswith(" now.")


def test_what_makes_a_step_useful_is_kept():
    step = "On ERR_CONN-42 or HTTP 503, set retries to 5 in config.yaml and use UTF-8 with v2.4.1."
    assert generalize(step, {"acme"}) == step


def test_a_name_inside_a_word_fails_the_check():
    assert not is_general(generalize("Restart myacmeserver", {"acme"}), {"acme"})
