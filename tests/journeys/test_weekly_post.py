"""Staff get one review of each whole week, on Monday morning."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from bot.app import running
from bot.conversation.erasure import erase
from bot.reports.page import render
from bot.reports.report import load_report
from bot.reports.weekly import load_review
from memory import IssueKind
from tests.journeys.test_restore import either_store, undone

HUMAN = "Can I talk to a human?"
TOKYO = ZoneInfo("Asia/Tokyo")


def posts(world):
    return [each for each in world.cards if "The week of" in each.visible_text]


def skip_to(world, weekday, hour):
    """The next such moment in Tokyo. Monday is 0."""
    now = world.clock().astimezone(TOKYO)
    then = datetime.combine(now + timedelta(weekday - now.weekday()), time(hour), TOKYO)
    world.clock.advance(seconds=((then - now) % timedelta(weeks=1)).total_seconds())


async def go_to(world, weekday, hour):
    skip_to(world, weekday, hour)
    await world.settle()


@pytest.fixture
async def tuesday(world, tmp_path):
    """The first ticket comes on a Wednesday, and this is the Tuesday after it."""
    (path := tmp_path / "levels.toml").write_text('timezone = "Asia/Tokyo"')
    await world.start(casekeep_service_levels=path)
    await go_to(world, 2, 12)
    await world.solve(world.gus, world.globex)
    await go_to(world, 1, 12)


async def breach(world, user, channel, text=HUMAN):
    await world.say(user, channel, text)
    await world.wait(minutes=31)


async def test_a_part_of_a_week_gets_no_post(world):
    await go_to(world, 2, 12)
    await breach(world, world.dana, world.acme)
    await go_to(world, 1, 12)
    review, _ = await load_review(world.memory, world.clock(), ZoneInfo("UTC"))
    assert review.breaches and not posts(world)


async def test_a_quiet_week_gets_no_post(world, tuesday):
    await go_to(world, 0, 10)
    assert not posts(world)


async def test_it_is_posted_once_on_monday_morning_and_follows_an_erasure(world, tuesday):
    await breach(world, world.dana, world.acme)
    [ticket] = await world.tickets("acme")
    issue = await world.memory.issues.add(IssueKind.BUG, "Exports <!channel> time out")
    await world.memory.issues.link(issue.key, [ticket.key, (await world.tickets("globex"))[0].key])
    promises, today = world.memory.for_customer("acme").promises, world.clock().date()
    await promises.add("Send the credit note", due=today, ticket_id=ticket.id)
    await promises.add("Send next month's plan", due=today + timedelta(days=30))
    await promises.add("Imported long ago", due=today - timedelta(days=400))

    await go_to(world, 0, 8)
    assert not posts(world)
    async with running(world.harness.settings, clock=world.clock):  # a replica
        await go_to(world, 0, 9)
        await world.slack.until(lambda: posts(world))
    await world.start()
    await go_to(world, 6, 23)
    [post] = posts(world)
    for words in ("Breaches (1)", "acme: *1*", "*2 customers*", "promises (1)", "credit note"):
        assert words in post.visible_text
    assert "&lt;!channel&gt;" in str(post.blocks)

    globex = await world.memory.customer("globex")
    theirs, _ = await load_review(world.memory, world.clock(), TOKYO, globex)
    assert len(theirs.issues) == 1 and not (theirs.breaches or theirs.overdue_promises)
    review, _ = await load_review(world.memory, world.clock(), TOKYO)
    page = render(await load_report(world.memory, 1, None, quote_private=True), review)
    assert "Breaches (1)" in page and "Exports &lt;!channel&gt;" in page

    await erase(world.memory, "acme", requested_by="test")
    await world.wait(seconds=31)
    assert "*1 customer*" in post.visible_text
    assert "acme" not in post.visible_text and "credit note" not in post.visible_text


async def test_it_comes_late_if_the_bot_was_down(world, tuesday):
    await breach(world, world.dana, world.acme)
    await world.stop()
    skip_to(world, 0, 12)
    skip_to(world, 2, 3)
    await world.start()
    await world.settle()
    [post] = posts(world)
    assert "Breaches (1)" in post.visible_text


@either_store
async def test_a_restore_does_not_post_it_again(world, tuesday, tmp_path, is_lost):
    await breach(world, world.dana, world.acme)
    async with undone(world, tmp_path, is_lost=is_lost):
        await go_to(world, 0, 10)
    await world.wait(minutes=11)
    assert len(posts(world)) == 1


async def test_it_names_no_person_and_quotes_no_private_room(world, tuesday):
    private = world.slack.add_channel("ext-initech", connect=True, private=True)
    await world.link(private, "initech")
    peter = world.slack.add_user("Peter", "external", organization="Initech")
    await world.say(peter, private, "Our mark_private payroll export fails")
    await breach(world, world.mo, world.slack.dm(world.mo))
    for customer, text in (("initech", "Fix mark_private"), (world.mo.id, "Call Mo")):
        [ticket] = await world.tickets(customer)
        promises = world.memory.for_customer(customer).promises
        await promises.add(text, due=world.clock().date(), ticket_id=ticket.id)
    await go_to(world, 0, 10)
    [post] = posts(world)
    assert "Individuals: *1*" in post.visible_text and "Individuals: *due" in post.visible_text
    assert not any(each in post.visible_text for each in ("mark_private", "Mo", world.mo.id))


async def test_a_customer_whose_waits_grew_is_named_until_erased(world, tuesday):
    for number in range(3):
        await world.say(world.dana, world.acme, f"How do I add seat number {number}?")
    await world.wait(weeks=1)
    await world.link(world.acme, "acme", "draft")
    for number in range(3):
        await world.say(world.dana, world.acme, f"How do I remove seat number {number}?")
    await go_to(world, 0, 10)
    post = posts(world)[-1]
    assert "acme" in post.visible_text.partition("Longer waits")[2]
    await erase(world.memory, "acme", requested_by="test")
    await world.wait(seconds=31)
    assert "acme" not in post.visible_text
