import asyncio
from dataclasses import astuple

import pytest

from bot.agent.prices import cost
from bot.reports.page import render
from bot.reports.report import load_report
from tests.support.claude import DEFAULT_ANSWER
from tests.support.memory_commands import ticket
from tests.support.world import SSO, SSO_AGAIN

PRIVATE = "My payslip download shows a colleague's salary"
LOUD = "Why does <!channel> & <b>bold</b> break the invoice footer?"


async def play(world):
    """Three weeks ago, and today."""
    dana, gus, sam, acme, globex = world.dana, world.gus, world.sam, world.acme, world.globex
    past = ticket("T-1", "2024-03-02", "The kiosk printer jams", "Use thinner paper.")
    await world.memory.for_customer("acme").tickets.store([past])
    await world.say(dana, acme, "good morning")
    await world.say(world.mo, world.slack.dm(world.mo), "hello")

    await world.solve(dana, acme)  # solved by staff, though the bot spoke first
    await world.say(gus, globex, LOUD)  # assumed
    stalled = await world.say(gus, globex, "Webhooks arrive twice")
    await world.say(sam, stalled, "Looking into it")  # assumed too
    await world.wait(weeks=3)

    repeat = await world.say(dana, acme, SSO_AGAIN)  # confirmed
    await world.wait(minutes=10)
    await world.check(dana, repeat)
    rating = world.slack.answers(repeat)[-1]
    await world.click(dana, rating, "Not helpful")
    await world.click(dana, rating, "Helpful")

    back = await world.say(gus, globex, "The audit export stops at 1,000 rows")
    await world.click(gus, world.slack.answers(back)[0], "Not helpful")
    await world.check(gus, back)
    await world.say(gus, back, "It is still broken")  # reopened

    await world.say(world.ada, world.slack.dm(world.ada), PRIVATE)  # waiting for the customer

    await world.link(globex, "globex", "draft")
    sent = await world.say(gus, globex, "Can seats move between teams?")
    draft = world.cards[-1]
    await world.wait(minutes=30)
    await world.click(sam, draft, "Send")
    await world.check(gus, sent)  # solved by staff
    await world.say(gus, globex, "Which regions host our backups?")
    await world.click(sam, world.cards[-1], "Discard")  # waiting for us
    return back


def counts(figures):
    return {outcome: share.count for outcome, share in figures.outcomes.items() if share.count}


async def test_the_report_and_the_stats_tell_what_happened(world):
    back = await play(world)
    report = await load_report(world.memory, 4, None, quote_private=True)
    total = report.total

    early, today = {"solved_by_staff": 1, "assumed": 2}, {"reopened": 1, "waiting": 2}
    assert counts(total) == early | today | {"confirmed": 1, "solved_by_staff": 2}
    assert {share.of for share in total.outcomes.values()} == {8}
    assert counts(report.active_weeks[0].figures) == early
    assert [(each.name, each.figures.tickets) for each in report.customers] == [
        ("globex", 5),
        ("acme", 2),
        ("Individuals", 1),
    ]
    assert astuple(total.waiting_for_us) == (1, 3)
    assert astuple(total.assumed_after_staff) == (1, 2)
    assert astuple(total.ever_reopened) == (1, 6)
    assert (astuple(total.helpful), astuple(total.rated)) == ((1, 2), (2, 8))
    [disliked] = report.badly_rated
    assert "audit export" in disliked.topic.subject
    assert disliked.answer == DEFAULT_ANSWER
    assert DEFAULT_ANSWER in render(report)
    assert astuple(total.drafts_sent_unedited) == (1, 2)
    assert (astuple(total.strong_recall), astuple(total.no_source)) == ((1, 8), (7, 8))
    assert (total.first_answer.all.count, total.resolution.all.count) == (7, 3)
    assert total.first_answer.all.p90_seconds >= 30 * 60
    assert total.resolution.with_strong_recall.count == 1
    assert total.resolution.with_strong_recall.median_seconds >= 10 * 60
    assert PRIVATE in [topic.subject for topic in report.unsourced]

    billed = [request.usage for request in world.claude.requests]
    spend = total.spend
    assert spend.calls == len(billed)
    assert spend.input_tokens == sum(each["input_tokens"] for each in billed)
    assert total.cache_hits.count == sum(each["cache_read_input_tokens"] for each in billed) > 0
    hour = sum(request.cached_for_an_hour for request in world.claude.requests)
    assert spend.dollars == pytest.approx(cost("claude-sonnet-5-6", *astuple(spend)[1:5], hour))
    assert sum(each.figures.spend.calls for each in report.weeks) == spend.calls

    # A ticket that was first asked before the period is not in it, whatever was asked since.
    assert (await load_report(world.memory, 2, None, quote_private=True)).total.tickets == 5

    everyone, one, person, typo, refused = [
        (await world.command(who, world.general, f"/memory stats {name}")).text
        for who, name in [
            (world.sam, ""),
            (world.sam, "acme"),
            (world.sam, world.ada.mention),
            (world.sam, "acmee"),
            (world.mo, ""),
        ]
    ]
    assert "2 of 8 (25%)" in everyone
    assert "Which regions host our backups?" in everyone
    assert "payslip" not in everyone + person
    assert "1 of 1 (100%)" in person
    assert "1 of 2 (50%)" in one
    assert "globex" not in one
    assert "Did you mean 'acme'?" in typo
    assert refused == "Only support staff can do that."

    await world.check(world.gus, back)
    await world.memory.erase("acme", requested_by="test")
    after = await load_report(world.memory, 4, None, quote_private=True)
    assert counts(after.total) == {"confirmed": 1, "solved_by_staff": 1, "assumed": 2, "waiting": 2}
    assert SSO not in repr(after)


async def test_recurring_problems_are_listed_unless_they_are_private(world):
    assert "No one asked" in (await world.command(world.sam, world.general, "/memory stats")).text
    legal = world.slack.add_channel("ext-legal", connect=True, private=True)
    await world.link(legal, "globex")
    for _ in range(3):
        await asyncio.gather(
            world.say(world.dana, world.acme, SSO), world.say(world.gus, legal, PRIVATE)
        )
    await world.memory.maintain()

    report = await load_report(world.memory, 4, None, quote_private=True)
    found = {(each.latest.subject, each.in_period) for each in report.recurring}
    assert found == {(SSO, 3), (PRIVATE, 3)}
    shown = (await world.command(world.sam, world.general, "/memory stats")).text
    assert f"{SSO} · acme, 3 in this period" in shown
    assert "payslip" not in shown


async def test_an_engineer_who_mentions_the_bot_has_still_replied_but_a_note_is_no_reply(world):
    helped = await world.say(world.dana, world.acme, SSO)
    await world.mention(world.sam, helped, "they need the new certificate, give them the steps")
    await world.check(world.dana, helped)

    await world.link(world.globex, "globex", "draft")
    noted = await world.say(world.gus, world.globex, "Webhooks arrive twice")
    await world.say(world.sam, world.cards[-1], "They are behind on payments")
    await world.check(world.gus, noted)

    report = await load_report(world.memory, 4, None, quote_private=True)
    assert counts(report.total) == {"solved_by_staff": 1, "withdrawn": 1}
