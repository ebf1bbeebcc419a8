"""The running bot writes each customer's page daily, and staff and answers draw on it."""

from tests.support.claude_replies import http_error, structured
from tests.support.world import SSO, SSO_AGAIN

NOTE = "SSO <fails> after each certificate rotation."
EVIDENCE = [{"ticket": number, "quote": "SSO login"} for number in (1, 2)]
PAGE = structured(notes=[{"kind": "problem", "text": NOTE, "evidence": EVIDENCE}])


def page_requests(world):
    return [
        e for e in world.claude.requests if e.is_structured and e.schema["title"] == "ProposedPage"
    ]


async def test_a_page_is_written_daily_and_reaches_staff_cards_and_answers(world):
    for question in (SSO, SSO_AGAIN):
        await world.solve(world.dana, world.acme, question)
    world.claude.extractions.add(http_error(400), PAGE)
    await world.wait(days=1)
    assert NOTE not in (await world.command(world.sam, world.staff, "/memory account acme")).text
    await world.wait(days=1)
    await world.start()
    await world.wait(days=1)
    assert len(page_requests(world)) == 2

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
    assert len(page_requests(world)) == 1
