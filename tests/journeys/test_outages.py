"""Staff hear of an outage from its third report, however the reports are worded."""

import asyncio
import re

import pytest
from sqlalchemy import update

from bot.conversation.erasure import erase
from bot.store.spending import Usage, record_alone, spent_today
from memory import StaffAccess
from memory.sql import tickets
from tests.journeys.test_issues import newcomer
from tests.support.claude import Gate, http_error, refusal, say, structured

ONE_CODE = [
    "Booking a pickup fails with error PU-900",
    "The courier never got our collection request. The screen said PU-900",
    "what does pu900 mean? it came up twice this morning",
]
UNAVAILABLE = ["502 at sign-in", "is the dashboard down?", "bad gateway after the password"]
# Likeness alone cannot tell whether these are one fault.
DOUBTFUL = [
    "The tracking page shows no updates for our parcels",
    "Delivery statuses have been frozen since noon",
    "Shipments still say in transit although they have arrived",
]
QUESTION = "How do I add a second billing contact?"


async def report(world, texts):
    """Each text comes from another customer."""
    places = [(world.dana, world.acme), (world.gus, world.globex)]
    places += [await newcomer(world, f"firm{number}") for number in range(2, len(texts))]
    for place, text in zip(places, texts, strict=True):
        await world.say(*place, text)


def suggestions(world):
    return [each for each in world.cards if "Declare incident" in each.labels]


def naming(texts):
    def reply(request):
        numbers = {text: int(n) for n, text in re.findall(r"(?m)^(\d+)\. (.*)", request.user_text)}
        return structured(outages=[[numbers[text] for text in texts]])

    return reply


@pytest.mark.parametrize("texts", [ONE_CODE, UNAVAILABLE], ids=["one code", "unavailable"])
async def test_differently_worded_reports_bring_a_card_without_the_model(world, texts):
    await report(world, [*texts, QUESTION])
    await world.wait(seconds=15)
    [card] = suggestions(world)
    assert "3 customers" in card.visible_text and "billing" not in card.visible_text
    assert not world.claude.outage_readings.requests


async def test_two_outages_at_once_get_a_card_each(world):
    await report(world, [*ONE_CODE, *UNAVAILABLE])
    await world.wait(seconds=15)
    assert ["3 customers" in card.visible_text for card in suggestions(world)] == [True, True]


async def test_the_model_settles_a_doubtful_group_and_the_call_is_counted(world):
    world.claude.outage_readings.add(naming(DOUBTFUL))
    await report(world, [*DOUBTFUL, QUESTION])
    before = await spent_today(world.memory.database, world.clock())
    await world.wait(seconds=15)
    [card] = suggestions(world)
    assert "3 customers" in card.visible_text and "billing" not in card.visible_text
    assert await spent_today(world.memory.database, world.clock()) > before
    [request] = world.claude.outage_readings.requests
    assert "acme" not in request.text.lower()


@pytest.mark.parametrize(
    "reply",
    [
        structured(outages=[]),
        structured(outages=[[1, 2, 2]]),
        structured(outages=[[0, 1, 2, 3]]),
        say("They are all one outage."),
        refusal(),
        http_error(500),
    ],
    ids=["none", "two reports", "unknown number", "prose", "refusal", "failure"],
)
async def test_any_other_reply_brings_no_card_and_is_not_asked_for_again(world, reply):
    world.claude.outage_readings.add(reply)
    await report(world, DOUBTFUL)
    await world.wait(seconds=15)
    await world.start()
    await world.wait(seconds=60)
    assert not suggestions(world) and len(world.claude.outage_readings.requests) == 1


async def test_the_model_is_not_asked_once_the_daily_limit_is_reached(world):
    await report(world, DOUBTFUL)
    await record_alone(world.memory, [Usage("any", 0, 0, 0, 0, 1e6, 1e6)], None)
    await world.wait(seconds=15)
    assert not world.claude.outage_readings.requests


async def test_a_customer_erased_during_the_call_no_longer_counts(world):
    gate = Gate()
    world.claude.outage_readings.add(structured(outages=[[1, 2, 3]]).behind(gate))
    await report(world, DOUBTFUL)
    waiting = asyncio.create_task(world.wait(seconds=15))
    await gate.reached()
    await erase(world.memory, "firm2", requested_by="test")
    gate.open()
    await waiting
    assert not suggestions(world)


async def test_a_private_report_is_compared_but_its_words_are_not_shown(world):
    world.claude.outage_readings.add(structured(outages=[[1, 2, 3]]))
    await report(world, DOUBTFUL)
    async with world.memory.database.write() as conn:
        private = tickets.c.subject.startswith("Delivery")
        await conn.execute(update(tickets).where(private).values(staff_access=StaffAccess.LISTED))
    await world.wait(seconds=15)
    [card] = suggestions(world)
    assert "a private ticket" in card.visible_text and "frozen" not in card.visible_text
