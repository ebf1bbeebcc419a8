from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.conversation.events import Milestone
from bot.reports.figures import (
    AskedTicket,
    Charge,
    MilestoneRow,
    ReportAccount,
    ReportPeriod,
    Spend,
    Topic,
    ticket_result,
)
from bot.reports.page import render, stacked
from bot.reports.report import compile_report
from tests.support.browser import opened_page

NOW = datetime(2026, 3, 4, 12, tzinfo=UTC)
NAME = "<b>Acme</b> & </td></table>Sons" + "x" * 100
QUESTION = '<img src="missing.png" onerror="document.title=1"><script>document.title=2</script>'


def request(weeks_ago, closure):
    at = NOW - timedelta(weeks=weeks_ago)
    steps = ("asked", ""), ("composed", "none"), ("answered", "none"), ("resolved", closure)
    result = ticket_result([MilestoneRow(Milestone(kind), at, detail) for kind, detail in steps])
    topic = Topic("T-1", NAME, QUESTION, at, "javascript:document.title=3", private=True)
    return AskedTicket(ReportAccount("acme", NAME), topic, result, False)


@pytest.mark.slow
async def test_the_page_in_a_browser(tmp_path):
    period = ReportPeriod.last(12, NOW)
    requests = [request(1, "assumed"), *(request(0, "confirmed") for _ in range(3))]
    charges = [Charge(11, None, Spend(calls=2, dollars=1.5, unpriced_calls=1))]
    problems = [[each.topic for each in requests]]
    full, empty = tmp_path / "full.html", tmp_path / "empty.html"
    report = compile_report(period, requests, charges, problems, quote_private=True)
    full.write_text(render(report), encoding="utf-8")
    empty.write_text(render(compile_report(period, [], [], [])), encoding="utf-8")

    async with opened_page() as page:
        fetched = []
        page.on("request", lambda asked: fetched.append(asked.url))
        await page.goto(full.as_uri())
        assert fetched == [full.as_uri()]
        assert await page.locator("script, img, a, link").count() == 0
        assert await page.inner_text("#customers tbody th") == NAME
        assert QUESTION in await page.inner_text("#unsourced")
        assert QUESTION in await page.inner_text("#recurring")
        assert "3 of 4 (75%)" in await page.inner_text("#outcomes")
        assert "$1.50+" in await page.inner_text("#model-use")
        assert "quotes DMs" in await page.inner_text("footer")

        confirmed = await page.locator("#outcomes rect.confirmed").bounding_box()
        assumed = await page.locator("#outcomes rect.assumed").bounding_box()
        assert confirmed["height"] == pytest.approx(3 * assumed["height"], rel=0.05)
        assert assumed["x"] < confirmed["x"]

        background = "getComputedStyle(document.body).backgroundColor"
        light = await page.evaluate(background)
        await page.emulate_media(color_scheme="dark")
        assert await page.evaluate(background) != light
        await page.set_viewport_size({"width": 375, "height": 700})
        assert await page.evaluate("document.documentElement.scrollWidth") <= 375

        await page.goto(empty.as_uri())
        assert "casekeep replay PATH" in await page.inner_text("main")


@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 50)), min_size=1, max_size=60))
def test_bars_stay_inside_the_plot(values):
    weeks = {NOW + timedelta(weeks=n): {"a": a, "b": b} for n, (a, b) in enumerate(values)}
    chart = stacked(weeks, {"a": "A", "b": "B"}, "{:,.0f}".format, least_step=1)
    assert all(bar.y > -1e-6 and bar.y + bar.height < 100 + 1e-6 for bar in chart.bars)
    assert all(0 < bar.x < bar.x + bar.width < 100 for bar in chart.bars)
    assert 2 <= len({tick.text for tick in chart.ticks}) == len(chart.ticks) <= 6
