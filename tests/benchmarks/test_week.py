"""The week's meter is right. Its figures are not asserted."""

import pytest

from benchmarks.speed import week, week_script


@pytest.mark.parametrize(
    ("ttl", "minutes", "times_input_price"),
    [("5m", (0, 4, 8), 1.25 + 2 * 0.05), ("5m", (0, 6), 2 * 1.25), ("1h", (0, 50, 120), 4.05)],
)
def test_a_cached_prompt_lasts_as_long_as_its_mark_says(ttl, minutes, times_input_price):
    mark = {"type": "ephemeral", "ttl": ttl}
    system = [{"type": "text", "text": "word" * 50_000, "cache_control": mark}]
    body = {"model": "claude-sonnet-5-6", "system": system, "messages": []}
    calls = [{"kind": "Turn", "at": 60 * e, "body": body, "output_tokens": 0} for e in minutes]
    spent = week.dollars(calls, expires=True).total()
    assert spent == pytest.approx(0.1 * times_input_price, rel=0.01)


def test_a_promise_that_is_lost_doubled_or_closed_too_soon_does_not_count():
    lines = [week_script.Line(0, week_script.ENGINEER, promise=each) for each in "abcd"]
    stored = [["a", 0], ["b", 0], ["b", 0], ["c", 1]]
    assert [*week.figures({"calls": [], "promises": stored}, lines).values()][-1] == 1
