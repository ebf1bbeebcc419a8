import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.records.ticket_text import own_words


@pytest.mark.parametrize(
    "history",
    [
        "On Mon, 2 Mar 2026 at 10:00, Dana <d@acme.io> wrote:\n> It works now",
        "On Mon, 2 Mar 2026 at 10:00, Dana Scully\n<d@acme.io> wrote:\n\n> It works now",
        "On 2 Mar 2026, Dana wrote:\r\nIt works now",
        "Dana wrote:\n> It works now\n> Thanks",
        "> On 2 Mar 2026, Dana wrote:\n> It works now",
        "Am 02.03.2026 um 10:00 schrieb Dana <d@acme.io>:\n> It works now",
        "Le 2 mars 2026, Dana a écrit :\n> It works now",
        "-----Original Message-----\nFrom: Dana\n\nIt works now",
        "From: Dana\nSent: Monday\nTo: Support\n\nIt works now",
    ],
)
def test_the_history_under_a_reply_is_left_out(history):
    assert own_words(f"Same problem.\n\n{history}") == "Same problem."


def test_an_answer_between_quoted_lines_stays():
    text = "On 2 Mar 2026, Sam wrote:\n> Which version?\nIt is 4.2\n> Since when?\nMonday"
    assert own_words(text) == "It is 4.2\nMonday"


@pytest.mark.parametrize(
    "text",
    [
        "We get this:\n> ERR_SYNC-311",
        "It crashes.\nOn startup the server wrote:\nERR_SYNC-311",
        "The bounce has these headers:\nFrom: a@acme.io\nTo: b@acme.io\n550 rejected",
        "-----Original Message-----\nFrom: Dana\n\nLogin fails",
    ],
)
def test_other_quotations_stay(text):
    assert own_words(text) == text


@given(st.lists(st.sampled_from(["On 2026 x wrote:", "> a", "b", "", "From: c", "Sent: d"])))
def test_it_adds_nothing(lines):
    assert set(own_words("\n".join(lines)).splitlines()) <= {*lines, ""}
