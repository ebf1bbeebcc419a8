import asyncio

import pytest

from bot.store.spending import spent_today
from memory import Section
from tests.journeys.test_teaching import private_channel
from tests.support.claude import structured
from tests.support.memory_commands import casekeep, reported
from tests.support.stores import sqlite_only

pytestmark = sqlite_only

QUESTION = "How do I change the invoice currency?"
ANSWER = "Hi Dana, open https://app.example/billing and pick one. It takes 24 hours."


@pytest.fixture
async def gap(world, monkeypatch):
    monkeypatch.setenv("CASEKEEP_DATA_DIR", str(world.harness.settings.casekeep_data_dir))
    await world.say(world.sam, await world.say(world.dana, world.acme, QUESTION), ANSWER)
    await world.say(world.gus, world.globex, "Where can I switch the currency on our invoices?")
    await world.say(world.gus, world.globex, "Do you have a dark mode for the dashboard?")
    private = await private_channel(world)
    await world.say(world.dana, private, "Can the merger invoice be split?")
    handed_off = await world.say(world.dana, private, "Is a merger a reason for a new contract?")
    await world.say(world.dana, handed_off, "Please get me a human")
    return (await gaps())[0]


async def gaps():
    return (await asyncio.to_thread(reported, "gaps"))["gaps"]


async def draft(id, code=0):
    return await asyncio.to_thread(casekeep, "gaps", "--draft", id, code=code)


async def test_questions_are_grouped_until_they_are_erased_or_the_docs_answer_them(world, gap):
    assert (gap["tickets"], gap["customers"], gap["answers"]) == (2, 2, [ANSWER])
    assert len(await gaps()) == 2 and "merger" not in str(await gaps())
    assert "2 customers" in (await asyncio.to_thread(casekeep, "gaps")).stdout

    await world.memory.erase("acme", requested_by="test")
    assert QUESTION not in str(await gaps()) and ANSWER not in str(await gaps())
    page = Section("ui.md", "Dark mode", "The dashboard has a dark mode, under Appearance.")
    await world.memory.docs.replace("internal", {"ui.md": [page]}, staff_only=True)
    assert "dark mode" in str(await gaps())
    await world.memory.docs.replace("site", {"ui.md": [page]})
    assert "dark mode" not in str(await gaps())


async def test_without_a_model_the_draft_is_an_outline_that_names_no_customer(gap):
    assert (await draft(gap["id"])).stdout == f"# {QUESTION}\n\n- {ANSWER}\n".replace(
        "Dana", "<name>"
    )
    assert "No engineer" in (await draft((await gaps())[1]["id"], code=1)).stderr
    assert "no gap" in (await draft("Q-0", code=1)).stderr


async def test_an_article_is_printed_only_if_its_sources_bear_it_out(world, gap, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", world.claude.api_key)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", world.claude.url)
    monkeypatch.setenv("CASEKEEP_MODEL", "claude-sonnet-5-6")
    before = await spent_today(world.memory.database, world.clock())
    good = "# Currency\n\n1. Open [Billing](https://app.example/billing).\n2. Wait 24 hours."
    world.claude.extractions.add(structured(markdown=good))
    assert (await draft(gap["id"])).stdout.strip() == good
    assert await spent_today(world.memory.database, world.clock()) > before

    for addition, cause in (
        ("As Globex found.", "names Globex"),
        ("Or ask Sam.", "names Sam"),
        ("See https://app.example/bill.", "link https://app.example/bill."),
        ("It costs 4 euros.", "number 4"),
    ):
        world.claude.extractions.add(structured(markdown=f"{good} {addition}"))
        refused = await draft(gap["id"], code=1)
        assert cause in refused.stderr and refused.stdout == ""
    monkeypatch.setenv("CASEKEEP_DAILY_SPEND", "0.000001")
    assert "DAILY_SPEND" in (await draft(gap["id"], code=1)).stderr
    for name in ("CASEKEEP_MODEL", "CASEKEEP_SUMMARY_MODEL"):
        with monkeypatch.context() as changed:
            changed.setenv(name, "none")
            assert "this is an outline" in (await draft(gap["id"])).stderr
