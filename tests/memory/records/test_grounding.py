import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory import InvalidInputError, Message, Role
from memory.records import grounding
from memory.text.words import words
from tests.support.tickets import day


def said(text, role=Role.CUSTOMER, **more):
    return Message("1", "U1", role, text, day(2026, 6, 10), "Dana", **more)


@pytest.mark.parametrize(
    ("text", "quote", "value"),
    [
        ("We\u2019re on  *Postgres*\n14.", "we're on Postgres 14", "PostgreSQL 14"),
        ("„Wir nutzen SAP“", '"wir nutzen SAP"', "SAP"),
        ("我们使用阿里云和钉钉", "使用阿里云", "阿里云"),
        ("ใช้งานระบบบัญชีอยู่", "ระบบบัญชี", "ระบบบัญชี"),
        ("We have about 1,200 seats", "1,200 seats", "1200"),
        ("environ 25 000 lignes", "25 000 lignes", "25,000"),
        ("we have 5k users", "5k users", "5,000"),
        ("we run pg16", "pg16", "PostgreSQL 16 on S3 in us-east-1"),
        ("It cost $40.00", "$40.00", "$40"),
        ("We have twelve thousand users", "twelve thousand", "12,000"),
        ("We renew on March 3", "March 3", "2027-03-03"),
        ("It is 3,000 until Sunday", "3,000 until Sunday", "3,000 until 14 June 2026"),
        ("日曜日まで3000件", "3000件", "2026年6月14日まで3000件"),
    ],
)
def test_a_true_quote_is_evidence(text, quote, value):
    assert grounding.check(said(text), quote, value).text == text


@pytest.mark.parametrize(
    ("message", "quote", "value", "why"),
    [
        (said("We use Okta"), "We use Entra", "Entra", "exact words"),
        (said("We use Okta"), " ", "Okta", "exact words"),
        (said("We do not use Okta"), "We ... use Okta", "Okta", "exact words"),
        (said("It is a problem"), "Pro", "Pro", "exact words"),
        (said("We have 160 seats"), "16", "16", "exact words"),
        (said("We're on Postgres 14"), "Postgres 14", "Postgres 15", "other numbers"),
        (said("10% off in June"), "10% off", "50% off in June 2026", "other numbers"),
        (said("SQL Server 2019"), "Server 2019", "SQL Server 2022", "other numbers"),
        (said("Wait 30 seconds"), "30 seconds", "300 seconds", "other numbers"),
        (said("You use Okta", Role.BOT), "Okta", "Okta", "own words"),
        (said("They use Okta", Role.AGENT, private=True), "Okta", "Okta", "staff notes"),
        (None, "Okta", "Okta", "Cite a message"),
    ],
)
def test_anything_else_is_refused(message, quote, value, why):
    with pytest.raises(InvalidInputError, match=why):
        grounding.check(message, quote, value)


@pytest.mark.parametrize(
    ("text", "key", "value", "is_enough"),
    [
        ("Can you help? We're on Postgres 14", "database", "PostgreSQL 14", True),
        ("Ich bin die neue Administratorin", "admin", "Dana", True),
        ("Yes it is", "encrypted", "yes", True),
        ("We're on the Starter plan", "plan", "Enterprise plan", False),
    ],
)
def test_with_no_quote_the_value_must_be_in_the_message(text, key, value, is_enough):
    assert bool(grounding.quote_for(key, value, said(text))) is is_enough


@settings(derandomize=True, max_examples=60)
@given(st.text(), st.text(min_size=1).filter(words), st.text())
def test_a_passage_is_always_a_quote_of_its_text(before, passage, after):
    message = said(f"{before}\n{passage}\n{after}")
    assert grounding.check(message, passage, passage) is message
