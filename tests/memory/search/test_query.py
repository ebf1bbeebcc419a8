"""Terms, codes, periods and chunks: the pure readers of text."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.search.documents import CHUNK_LENGTH, Document, Kind, Part, Passage, pieces
from memory.search.query import Query, find_period
from memory.text.words import agreement, find_codes, terms
from tests.support.shelves import NOW

TIME_WORDS = "last on in ago May feb Tuesday 0 00 31 999 2024 2024-13-45 days years week of ,"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The exports are FAILING", ["export", "fail"]),
        ("ERR_CONN-42.", ["err", "conn", "42", "err_conn-42"]),
        ("ScrollView", ["scroll", "view", "scrollview"]),
        ("ＣＳＶ导出超时", ["csv", "导出", "出超", "超时"]),
    ],
)
def test_terms(text, expected):
    assert terms(text) == expected


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("ERR_CONN-42", "got err_conn_42 today", 1),
        ("ERR_CONN-42", "ERR_CONN-420", -1),
        ("ERR_CONN-42", "ERR_DISK-43", 0),
        ("HTTP 502", "a 502 error", 1),
        ("error 502", "status: 504", -1),
        ("E1042", "error E1043", -1),
        ("报错ERR_CONN-42了", "ERR_CONN-43", -1),
        ("invoice INV-1001", "invoice INV-1002", 0),
    ],
)
def test_codes(first, second, expected):
    assert agreement(find_codes(first), find_codes(second)) == expected


@pytest.mark.parametrize(
    ("text", "start", "days"),
    [
        ("yesterday", "2025-06-11", 1),
        ("last Tuesday", "2025-06-10", 1),
        ("last Thursday", "2025-06-05", 1),
        ("last week", "2025-06-02", 7),
        ("last month", "2025-05-01", 31),
        ("two weeks ago", "2025-05-26", 7),
        ("on 2024-05-24?", "2024-05-24", 1),
        ("the 3rd of May", "2025-05-03", 1),
        ("Dec 24", "2024-12-24", 1),
        ("on 9 July, 2022", "2022-07-09", 1),
        ("March 4, 2023", "2023-03-04", 1),
        ("in February 2024", "2024-02-01", 29),
        ("in 2023", "2023-01-01", 365),
    ],
)
def test_periods(text, start, days):
    period = find_period(text, NOW)
    assert (str(period.start.date()), period.end - period.start) == (start, timedelta(days))


@pytest.mark.parametrize(
    "text", ["it may fail", "2025-06-01 12:00:01 ERROR", "2025-06-01T12:00:01Z", "31 February"]
)
def test_what_is_no_reference_to_a_time(text):
    assert find_period(text, NOW) is None


@given(st.one_of(st.text(), st.lists(st.sampled_from(TIME_WORDS.split())).map(" ".join)))
def test_any_text_is_a_query(text):
    query = Query.parse(text, NOW)
    assert all(query.terms)
    assert query.period is None or query.period.start < query.period.end


def test_a_question_before_or_after_a_huge_log_is_kept():
    query = Query.parse("Hi team,\nexport crashes nightly\n" + "at Foo\n" * 99_999 + "urgent", NOW)
    assert query.headline == "export crashes nightly"
    assert "urgent" in query.terms
    assert len(query.text) < 5000


@given(st.lists(st.tuples(st.text("ab .\n。", max_size=60), st.integers(1, 40), st.booleans())))
def test_chunks_are_short_lose_nothing_and_keep_private_text_apart(parts):
    passages = tuple(Passage("", text * times, private) for text, times, private in parts)
    chunks = [
        piece
        for piece in pieces(Document("k", 1, Kind.TICKET, "Title", NOW, passages))
        if piece.part is Part.CHUNK
    ]
    assert all(0 < len(chunk.text) <= CHUNK_LENGTH for chunk in chunks)
    for private in (True, False):
        given_text, kept = (
            "".join(each.text for each in group if each.private == private)
            for group in (passages, chunks)
        )
        assert "".join(kept.split()) == "".join(given_text.split())
