"""The running bot writes each customer's page daily, and staff and answers draw on it."""

import asyncio

from bot.store.accounts import load_account
from memory import EVERYTHING, STAFF_VIEW
from tests.journeys.test_teaching import private_channel
from tests.support.claude_replies import http_error, structured
from tests.support.memory_commands import casekeep, reported, ticket
from tests.support.stores import sqlite_only
from tests.support.world import SSO, SSO_AGAIN

NOTE = "SSO <fails> after each certificate rotation."
EVIDENCE = [{"ticket": number, "quote": "SSO login"} for number in (1, 2)]
PAGE = structured(notes=[{"kind": "problem", "text": NOTE, "evidence": EVIDENCE}])


async def test_a_page_is_written_daily_and_reaches_staff_cards_and_answers(world):
    for question in (SSO, SSO_AGAIN):
        await world.solve(world.dana, world.acme, question)
    world.claude.pages.add(http_error(400), PAGE)
    await world.wait(days=1)
    assert NOTE not in (await world.command(world.sam, world.staff, "/memory account acme")).text
    await world.wait(days=1)
    await world.start()
    await world.wait(days=1)
    assert len(world.claude.pages.requests) == 2

    shown = (await world.command(world.sam, world.staff, "/memory account ACME")).text
    assert NOTE in shown and "2 tickets" in shown
    await world.command(world.sam, world.staff, "/memory ask acme what should I know?")
    assert "2 tickets" in world.prompts[-1].text
    await world.say(world.dana, world.acme, "Can I talk to a human about billing?")
    assert NOTE in world.prompts[-1].text and NOTE in world.cards[-1].visible_text
    refused = await world.command(world.mo, world.general, "/memory account acme")
    assert "Only support staff" in refused.text


async def test_no_page_is_written_past_the_days_spending_limit(world):
    for user, channel in ((world.dana, world.acme), (world.gus, world.globex)) * 2:
        await world.solve(user, channel)
    await world.start(casekeep_daily_spend=0.000001)
    await world.wait(days=1)
    assert len(world.claude.pages.requests) == 1


async def test_a_private_rating_is_counted_only_for_those_who_may_see_its_ticket(world):
    root = await world.say(world.dana, await private_channel(world), SSO)
    await world.click(world.dana, world.slack.answers(root)[0], "Not helpful")
    acme = await world.memory.customer("acme")
    pages = [await load_account(world.memory, acme, view) for view in (EVERYTHING, STAFF_VIEW)]
    assert [each.ratings for each in pages] == [{"down": 1}, {}]


@sqlite_only
async def test_a_page_is_written_and_read_from_the_command_line(world, monkeypatch):
    for question in (SSO, SSO_AGAIN):
        await world.solve(world.dana, world.acme, question)
    await world.say(world.dana, world.acme, "How do I add a seat?")
    await world.say(world.dana, await private_channel(world), "Can the merger invoice be split?")
    await world.memory.for_customer("acme").facts.state("renewal risk", "high")
    monkeypatch.setenv("CASEKEEP_DATA_DIR", str(world.harness.settings.casekeep_data_dir))
    refused = await asyncio.to_thread(casekeep, "maintain", "--consolidate", code=1)
    assert "ANTHROPIC_API_KEY" in refused.stderr

    monkeypatch.setenv("ANTHROPIC_API_KEY", world.claude.api_key)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", world.claude.url)
    with monkeypatch.context() as changed:
        changed.setenv("CASEKEEP_DAILY_SPEND", "0.000001")
        waits = await asyncio.to_thread(casekeep, "maintain", "--consolidate")
        assert "DAILY_SPEND" in waits.stderr and not world.claude.pages.requests
    world.claude.pages.add(PAGE)
    runs = [await asyncio.to_thread(reported, "maintain", "--consolidate") for _ in range(2)]
    assert [each["pages"] for each in runs] == [1, 0] and len(world.claude.pages.requests) == 1

    page = await asyncio.to_thread(reported, "account", "--customer", "ACME")
    ids = [each.id for each in await world.tickets("acme")]
    assert (page["tickets"]["total"], page["tickets"]["open"]) == (3, 1)
    assert [each["id"] for each in page["recent"]] == ids[2::-1] and "merger" not in str(page)
    assert [(each["text"], each["sources"]) for each in page["notes"]] == [(NOTE, ids[1::-1])]
    assert [each["key"] for each in page["facts"]] == ["renewal risk"]
    assert page["promises"] == page["issues"] == []
    text = (await asyncio.to_thread(casekeep, "account", "--customer", "acme")).stdout
    assert NOTE in text
    await world.say(world.dana, world.acme, "Where are my invoices?")
    assert NOTE in world.prompts[-1].text


@sqlite_only
async def test_old_imported_promises_are_closed_in_one_step(world, monkeypatch):
    monkeypatch.setenv("CASEKEEP_DATA_DIR", str(world.harness.settings.casekeep_data_dir))
    acme = world.memory.for_customer("acme")
    await acme.tickets.store([ticket("T-1", "2024-03-02", SSO, "I will send the patch.")])
    world.clock.advance(days=-40)
    await acme.promises.add("Send the patch", ticket_id="T-1")
    world.clock.advance(days=40)
    await acme.promises.add("Call them")
    listed = await asyncio.to_thread(reported, "promises", "close-old")
    assert [each["text"] for each in listed["promises"]] == ["Send the patch"]

    [offer] = await world.command(world.sam, world.staff, "/memory promises")
    [review] = await world.click(world.sam, offer, offer.labels[-1])
    await world.click(world.sam, review, "Close all 1")
    assert [each.text for each in await world.memory.promises.list()] == ["Call them"]
