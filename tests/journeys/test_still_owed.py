"""Whatever we owe stays on someone's list, and its reminders come at a useful time."""

from datetime import UTC, datetime, timedelta

import pytest

from memory import IssueKind
from tests.support.claude_replies import call, say
from tests.support.world import SSO

HUMAN = "Can I talk to a human?"
LEVELS = """
timezone = "Europe/Berlin"
hours = "Mon-Fri 09:00-18:00"
escalate_to = "{}"
[plans.default]
normal = "8h"
urgent = "1h"
[plans.enterprise]
normal = "2h"
urgent = "15m"
around_the_clock = true
"""


def reminders(world):
    return [each for each in world.cards if "Still waiting" in each.visible_text]


async def home(world, user):
    await world.slack.open_home(user)
    await world.settle()
    return world.slack.home(user)


async def go_to(world, weekday, hour):
    """The next such moment in UTC. Monday is 0."""
    now = world.clock()
    then = datetime(now.year, now.month, now.day, hour, tzinfo=UTC)
    then += timedelta(days=(weekday - now.weekday()) % 7)
    await world.wait(seconds=((then - now) % timedelta(days=7)).total_seconds())


@pytest.fixture
async def with_levels(world, tmp_path):
    (path := tmp_path / "levels.toml").write_text(LEVELS.format(world.ada.id))
    await world.start(casekeep_service_levels=path)
    await world.memory.for_customer("globex").facts.state("plan", "Enterprise")


async def test_a_salespersons_reply_silences_the_bot_and_answers_nobody(world):
    root = await world.say(world.dana, world.acme, HUMAN)
    await world.say(world.mo, root, "can somebody look at this?")
    await world.wait(days=4)
    assert len(world.replies(root)) == 1 and len(reminders(world)) == 1
    assert "Unassigned* (1)" in (await home(world, world.sam)).visible_text
    await world.say(world.sam, root, "Here I am.")
    await world.wait(days=4)
    assert (await world.tickets("acme"))[0].resolved_at


async def test_whoever_sends_a_draft_owns_its_ticket(world):
    await world.link(world.acme, "acme", "draft")
    await world.say(world.dana, world.acme, SSO)
    await world.click(world.sam, world.cards[-1], "Send")
    assert "Mine* (1)" in (await home(world, world.sam)).visible_text


@pytest.mark.parametrize("urgent", [False, True])
async def test_in_draft_mode_the_part_that_was_answered_becomes_a_draft(world, urgent):
    await world.link(world.acme, "acme", "draft")
    world.claude.answers.add(
        say("Clear the cache.") + call("hand_off", urgent=urgent, message="Soon")
    )
    root = await world.say(world.dana, world.acme, f"{SSO}, and refund us")
    assert ["take over" in each for each in world.replies(root)] == [True] * urgent
    [draft] = [each for each in world.cards if "Send" in each.labels]
    await world.click(world.sam, draft, "Send")
    assert "Clear the cache." in world.replies(root)[-1] and "Soon" not in str(world.replies(root))
    await world.wait(minutes=31)
    assert len(reminders(world)) == 1  # the refund still waits


async def test_reminders_repeat_share_a_post_and_reach_the_team_if_the_owner_does_not_act(world):
    await world.make_ada_staff()
    for user, channel in ((world.dana, world.acme), (world.gus, world.globex)):
        await world.say(user, channel, HUMAN)
        await world.click(world.sam, world.cards[-1], "Take")
    counts = []
    for minutes in (31, 45, 20, 100, 25):
        await world.wait(minutes=minutes)
        counts.append(len(reminders(world)))
    assert counts == [1, 1, 2, 2, 3]
    first, second, _ = reminders(world)
    assert "acme" in first.visible_text and "globex" in first.visible_text
    assert (first.pings & {world.ada.id}, second.pings & {world.ada.id}) == (set(), {world.ada.id})


async def test_on_a_saturday_an_urgent_ticket_calls_staff_and_a_calm_one_waits(world, with_levels):
    await go_to(world, 5, 10)
    await world.say(world.dana, world.acme, f"No rush. {HUMAN}")
    world.claude.answers.add(call("hand_off", urgent=True))
    await world.say(world.gus, world.globex, "Production is down")
    [urgent] = [each for each in world.cards if world.sam.id in each.pings]
    assert "urgent" in urgent.visible_text and "globex" in urgent.visible_text
    shown = (await home(world, world.sam)).visible_text
    assert shown.index("globex") < shown.index("acme")

    await world.wait(minutes=16)
    await world.start()
    await world.wait(hours=5)
    assert sum(world.ada.id in each.pings for each in world.cards) == 1
    assert len(reminders(world)) == 3 and "acme" not in str(
        [e.visible_text for e in reminders(world)]
    )

    await world.click(world.sam, urgent, "Not urgent")
    assert "Urgent" in urgent.labels
    await go_to(world, 0, 13)
    assert any("acme" in each.visible_text for each in reminders(world))
    assert sum(world.ada.id in each.pings for each in world.cards) == 1


async def test_a_customers_own_claim_of_a_plan_sets_no_target(world, with_levels):
    await world.mention(world.dana, world.acme, "remember plan = Enterprise")
    await go_to(world, 5, 10)
    await world.say(world.dana, world.acme, HUMAN)
    await world.wait(hours=3)
    assert reminders(world) == []


async def test_reminders_and_promises_come_in_the_owners_own_day(world):
    kai = world.slack.add_user("Kai", timezone="America/Los_Angeles")
    await world.start(casekeep_staff=(kai.id,))
    await go_to(world, 1, 7)  # near midnight there
    await world.say(world.dana, world.acme, HUMAN)
    await world.click(kai, world.cards[-1], "Take")
    promises = world.memory.for_customer("acme").promises
    for number in range(40):
        await promises.add(f"Send report {number}", due=world.clock().date(), owner=kai.id)
    await world.wait(hours=6)
    assert len(world.cards) == 1

    await world.wait(hours=4)
    [due] = [each for each in world.cards if "promises are due" in each.visible_text]
    assert "40 promises" in due.visible_text and len(reminders(world)) == 1
    await world.click(kai, due, "Done")
    assert "39 promises" in due.visible_text


async def test_a_hand_over_lists_what_is_owed_and_take_all_moves_it(world):
    await world.make_ada_staff()
    root = await world.say(world.dana, world.acme, SSO)
    await world.say(world.sam, root, "I will send the logs.")
    await world.say(world.gus, world.globex, HUMAN)
    await world.say(world.mo, world.slack.dm(world.mo), "mark_private")
    [ticket] = await world.tickets("acme")
    promises = world.memory.for_customer("acme").promises
    await promises.add("Send the logs", ticket_id=ticket.id, owner=world.sam.id)
    issue = await world.memory.issues.add(IssueKind.BUG, "SAML rotation")
    await world.memory.issues.link(issue.key, [ticket.key])

    [shown] = await world.command(world.ada, world.staff, "/memory handover")
    [acme] = [each for each in shown.visible_text.splitlines() if "acme" in each]
    [globex] = [each for each in shown.visible_text.splitlines() if "globex" in each]
    assert "Send the logs" in acme and "SAML rotation" in acme
    assert (
        "due in" in globex
        and "*Next:* reply" in globex
        and "mark_private" not in shown.visible_text
    )

    await world.click(world.ada, shown, "Take all")
    assert [each.owner for each in await promises.list()] == [world.ada.id]
    assert "Mine* (1)" in (await home(world, world.ada)).visible_text
    assert "taken over" in world.replies(world.slack.dm(world.sam))[-1]


async def test_a_breach_during_a_snooze_escalates_when_the_snooze_ends(world, with_levels):
    await go_to(world, 1, 9)
    await world.say(world.gus, world.globex, HUMAN)
    await world.slack.choose(world.sam, world.cards[-1], "Snooze", "4 hours")
    await world.settle()
    escalations = []
    for minutes in (180, 61, 61):
        await world.wait(minutes=minutes)
        escalations.append(sum(world.ada.id in each.pings for each in world.cards))
    assert escalations == [0, 1, 1] and len(reminders(world)) == 2


async def test_a_breach_escalates_when_the_customer_ends_the_snooze(world, with_levels):
    await go_to(world, 1, 9)
    root = await world.say(world.gus, world.globex, HUMAN)
    await world.slack.choose(world.sam, world.cards[-1], "Snooze", "4 hours")
    await world.settle()
    await world.wait(minutes=180)
    await world.say(world.gus, root, "Any news?")
    await world.wait(minutes=1)
    assert sum(world.ada.id in each.pings for each in world.cards) == 1


async def test_a_plan_that_runs_around_the_clock_reminds_its_owner_at_weekends(world, with_levels):
    kai = world.slack.add_user("Kai", timezone="Europe/Berlin")
    await world.start(casekeep_staff=(kai.id,))
    await go_to(world, 5, 10)
    await world.say(world.gus, world.globex, HUMAN)
    await world.click(kai, world.cards[-1], "Take")
    await world.wait(minutes=61)
    assert [kai.id in each.pings for each in reminders(world)] == [True]
