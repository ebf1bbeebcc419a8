import re

from hypothesis import given
from hypothesis import strategies as st

from bot.agent.trim.excerpts import grep, page


def follow(read, budget):
    offset = 0
    while offset is not None:
        result = read(offset)
        assert len(result) <= budget
        heading, _, body = result.partition("\n")
        yield body
        onward = re.search(r"next offset (\d+)", heading)
        offset = onward and int(onward[1])


@given(st.text("ab \nİ🙂", min_size=1), st.integers(1, 50), st.integers(101, 400))
def test_the_pages_add_up_to_the_text(piece, repeats, budget):
    text = piece * repeats
    assert "".join(follow(lambda offset: page(text, offset, budget), budget)) == text


def test_offsets_outside_the_text():
    assert "ends at offset 3" in page("abc", 9)
    assert page("abc", -2).endswith("\nbc")


def test_a_search_reaches_every_match_at_its_true_offset():
    text = "".join(f"İİ line {n} {'Time(out)' * (n % 7 == 0)}\n" for n in range(700))
    pages = follow(lambda offset: grep(text, "time(OUT)", 400, offset=offset), 400)
    hits = [line.split(": ") for body in pages for line in body.splitlines()]
    assert len(hits) == 100
    assert all(text.startswith(line, int(offset)) for offset, line in hits)
    assert "Matches: 100;" in grep(text, "time(out)")


def test_a_match_in_one_giant_line_is_shown():
    assert "xneedlex" in grep("x" * 50_000 + "needle" + "x" * 50_000, "needle")


def test_a_fruitless_search_says_so():
    assert "No match" in grep("abc", ".*")
    assert "Give some text" in grep("abc", "")
