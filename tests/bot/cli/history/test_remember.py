from datetime import UTC, datetime

from memory import Message, Role
from tests.support.memory_commands import casekeep, reported, store, ticket

DATABASE = ("remember", "--customer", "acme", "--key", "database", "--value")


def values(*options):
    return [fact["value"] for fact in reported("recall", "--customer", "acme", *options)["facts"]]


def test_facts_follow_their_dates_and_not_their_order():
    casekeep(*DATABASE, "Postgres 16", "--since", "2024-06-01")
    late = casekeep(*DATABASE, "Postgres 14", "--since", "1 March 2024").stdout

    assert "from 2024-03-01 until 2024-06-01" in late
    assert values() == values("--as-of", "2024-06-01") == ["Postgres 16"]
    assert values("--as-of", "2024-05-31") == ["Postgres 14"]


def test_a_correction_lists_the_answers_that_relied_on_the_old_fact():
    old = reported(*DATABASE, "Postgres 14", "--since", "2024-01-01")["fact"]
    at = datetime(2024, 3, 3, tzinfo=UTC)
    answer = Message("3", "bot", Role.BOT, "Use the driver for 14.", at, sources=(old["id"],))
    link = "https://example.slack.com/archives/C1/p1"
    store("acme", ticket("T-9", "2024-03-02", "Which driver?", "Asking.", more=[answer], url=link))

    said = casekeep(*DATABASE, "Postgres 16").stdout

    assert "replaces database: Postgres 14" in said
    assert said.splitlines()[-1].split() == ["T-9", "2024-03-03", link]


def test_markup_and_escapes_stay_text():
    value = "[bold]red[/oops] \x1b]0;title\x07"
    said = casekeep(*DATABASE, value).stdout + casekeep("recall", "--customer", "acme").stdout
    assert said.count("[bold]red[/oops]") == 2 and "\x07" not in said


def test_a_refused_fact_creates_no_customer():
    casekeep(*DATABASE, " ", code=2)
    casekeep(*DATABASE, "Postgres", "--since", "March", code=2)
    casekeep(*DATABASE, "long " * 1000, code=1)
    assert reported("customers") == []


def test_a_new_key_is_staffs_and_a_known_one_keeps_its_audience():
    def is_staff_only(*arguments):
        return reported(*DATABASE, *arguments)["fact"]["staff_only"]

    assert "--public" in casekeep(*DATABASE, "Postgres 13").stdout
    assert is_staff_only("Postgres 14")
    assert not is_staff_only("Postgres 14", "--public")
    assert not is_staff_only("Postgres 15")
    assert is_staff_only("Postgres 15", "--staff-only")
    assert is_staff_only("Postgres 16")
