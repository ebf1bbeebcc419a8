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
TIME_WORDS += " im März vor Tagen il y a hier 3月 31日 前 drei"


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


@pytest.mark.parametrize(
    ("english", "others"),
    [
        ("last week", "la semaine dernière|La semaine derniere|in der letzten Woche|先週のエラー"),
        ("last week", "la settimana scorsa|на прошлой неделе|上周的问题|지난주에|geçen hafta"),
        ("last month", "el mes pasado|vorige maand|ເດືອນແລ້ວ"),
        ("yesterday", "le bug d'hier|gestern|ayer|i går|ปัญหาเมื่อวานนี้"),
        ("2 days ago", "avant-hier|hace dos días|一昨日|há 2 dias|2일 전에"),
        ("3 weeks ago", "vor drei Wochen|il y a 3 semaines|tre settimane fa|3 недели назад"),
        ("last Tuesday", "letzten Dienstag|mardi dernier|el martes pasado|火曜日に"),
        ("in March", "im März|en mars|a marzo|w marcu|в марте|Mart'ta|3月のエラー|maaliskuussa"),
        ("in November", "11月|十一月|tháng 11|im November"),
        ("4 March 2023", "am 4. März 2023|el 4 de marzo de 2023|2023年3月4日"),
    ],
)
def test_a_time_is_read_in_other_languages(english, others):
    for text in others.split("|"):
        assert Query.parse(text, NOW).period == find_period(english, NOW), text


@pytest.mark.parametrize(
    "text",
    [
        *("The Mars release", "Julio cannot log in", "Hi Mai", "I set x to -3 d", "September plan"),
        *("Hier geht nichts", "la segunda vez", "en mar abierto", "тестовая среда", "3 mai 10:15"),
    ],
)
def test_a_word_that_is_a_time_in_some_language_is_not_enough(text):
    assert Query.parse(text, NOW).period is None


def test_a_relative_time_in_another_language_is_not_searched_for():
    assert Query.parse("Export, la semaine dernière", NOW).terms == ("export",)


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
