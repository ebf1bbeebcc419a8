"""Cards, crossed with Slack's failures and with changes to who may read them."""

import asyncio

from bot.conversation.erasure import erase
from tests.journeys.test_workspace import home_of
from tests.support.claude_replies import structured

HANG = "Exports hang at 99% for the Zorblat project, get me a human"


def dms(world, *users):
    return [m.visible_text for u in users for m in world.slack.answers(world.slack.dm(u))]


async def private(world, mode):
    channel = world.slack.add_channel("ext-acme-finance", connect=True, private=True)
    await world.link(channel, "acme", mode)
    return channel


async def outage(world, method):
    world.slack.faults.unavailable(method, times=500)
    await erase(world.memory, "acme", requested_by="operator")
    for _ in range(20):
        world.clock.advance(minutes=3)
        world.harness.bot.queue.wake_up.set()
        await asyncio.sleep(0.15)
    world.slack.faults.clear()
    for _ in range(3):
        world.clock.advance(hours=1)
        await world.hurry()


async def test_card_is_blanked_after_an_outage(world):
    await world.say(world.dana, world.acme, HANG)
    [card] = world.cards
    await outage(world, "chat.update")
    await world.start()
    await world.wait(days=1)
    assert "Zorblat" not in card.visible_text


async def test_home_is_redrawn_after_an_outage(world):
    await world.say(world.dana, world.acme, HANG)
    home = await home_of(world, world.sam)
    await outage(world, "views.publish")
    assert "Zorblat" not in home.visible_text


async def test_card_is_blanked_after_one_refusal(world):
    await world.say(world.dana, world.acme, HANG)
    [card] = world.cards
    world.slack.faults.error("chat.update", "not_in_channel")
    await erase(world.memory, "acme", requested_by="operator")
    await world.wait(minutes=1)
    await world.wait(hours=1)
    assert "Zorblat" not in card.visible_text


async def test_dm_card_of_former_staff_gets_no_new_words(world):
    await world.start(casekeep_staff_channel=None, casekeep_staff=(world.sam.id, world.mo.id))
    nia = world.slack.add_user("Nia")
    dm = world.slack.dm(nia)
    await world.say(nia, dm, HANG)
    await world.start(casekeep_staff=(world.sam.id,))
    await world.say(nia, dm, "My salary of Quokka euros is in that export")
    card = world.slack.answers(world.slack.dm(world.sam))[0]
    await world.click(world.sam, card, "Take")
    assert "Quokka" not in str(dms(world, world.mo))


async def test_dm_card_whose_response_was_lost_is_blanked(world):
    await world.start(casekeep_staff_channel=None)
    await world.link(world.acme, "acme", "draft")
    world.slack.faults.lose_response("chat.postMessage")
    await world.slack.post(world.dana, world.acme, "Zorblat exports hang")
    await world.hurry()
    await erase(world.memory, "acme", requested_by="operator")
    await world.wait(minutes=1)
    assert "Zorblat" not in str(dms(world, world.sam))


async def test_dm_card_that_reached_only_one_of_two_is_blanked(world):
    await world.start(casekeep_staff_channel=None, casekeep_staff=(world.sam.id, world.ada.id))
    await world.link(world.acme, "acme", "draft")
    world.slack.faults.delay("chat.postMessage", 0)
    world.slack.faults.error("chat.postMessage", "channel_not_found")
    await world.slack.post(world.dana, world.acme, "Zorblat exports hang")
    await world.hurry()
    assert "Zorblat" in str(dms(world, world.sam, world.ada))
    await erase(world.memory, "acme", requested_by="operator")
    await world.wait(minutes=1)
    assert "Zorblat" not in str(dms(world, world.sam, world.ada))


async def test_a_due_promise_is_told_when_the_staff_channel_is_shared(world):
    await world.say(world.dana, world.acme, "Where is the list?")
    await world.slack.share(world.staff)
    await world.settle()
    before = len(dms(world, world.sam))
    await world.memory.for_customer("acme").promises.add(
        "Send the list of depots", due=world.clock().date(), owner=world.sam.id
    )
    await world.wait(hours=3)
    await world.hurry()
    assert dms(world, world.sam)[before:]


async def test_an_incident_is_told_when_its_card_is_refused(world):
    for name in ("acme", "globex", "initech"):
        user = world.slack.add_user(f"Pat of {name}", "external", organization=name)
        channel = world.slack.add_channel(f"ext-{name}-2", connect=True)
        await world.link(channel, name)
        await world.say(user, channel, "PDF previews fail with error E7710")
    assert world.cards == []
    world.slack.faults.error("chat.postMessage", "not_in_channel")
    await world.wait(seconds=11)
    assert len(dms(world, world.sam)) == 1
    await world.wait(minutes=11)
    assert "E7710" in world.cards[0].visible_text


async def test_a_forward_arrives_after_the_staff_channel_changes(world):
    dm = world.slack.dm(world.mo)
    await world.say(world.mo, dm, HANG)
    new = world.slack.add_channel("support-new", private=True)
    await world.start(casekeep_staff_channel=new.id)
    await world.say(world.mo, dm, "It is now urgent, Quokka is down")
    seen = [m.visible_text for c in (new, world.staff) for m in world.slack.answers(c)]
    assert "Quokka" in str(seen + dms(world, world.sam))


async def test_promise_card_hides_its_words_when_the_ticket_is_private_again(world):
    root = await world.say(world.dana, await private(world, "draft"), "Exports hang")
    words = "I will send the Quokka merger report"
    made = {
        "text": "Send the Quokka merger report",
        "quote": words,
        "due": str(world.clock().date()),
    }
    world.claude.promise_readings.default = structured(made=[made])
    await world.click(world.sam, world.cards[0], "Edit")
    await world.slack.submit(world.slack.modals(world.sam)[-1], words)
    await world.settle()
    await world.wait(minutes=21)
    await world.say(world.dana, root, "And why do imports hang?")
    draft = next(c for c in reversed(world.cards) if "Discard" in c.labels)
    await world.wait(hours=3)
    [card] = [c for c in world.cards if "A promise is due" in c.visible_text]
    await world.click(world.sam, draft, "Discard")
    await world.wait(minutes=1)
    assert "Quokka" not in (await home_of(world, world.sam)).visible_text
    assert "Quokka" not in card.visible_text


async def test_rating_card_hides_its_words_when_the_ticket_is_private_again(world):
    world.claude.answers.add("Restart the Quokka ledger.")
    root = await world.say(world.dana, await private(world, "draft"), "Exports hang")
    await world.click(world.sam, world.cards[0], "Send")
    [answer] = world.slack.answers(root)
    await world.say(world.dana, root, "And why do imports hang?")
    draft = world.cards[-1]
    await world.click(world.dana, answer, "Not helpful")
    await world.click(world.sam, draft, "Discard")
    await world.wait(minutes=1)
    assert "Quokka" not in str([c.visible_text for c in world.cards])


async def test_an_export_does_not_make_a_private_draft_ticket_shared(world):
    await world.say(world.dana, await private(world, "draft"), "Zorblat exports hang")
    lines = [each async for each in world.memory.for_customer("acme").export()]
    await world.click(world.sam, world.cards[0], "Discard")
    await world.memory.for_customer("moved").restore(lines)
    found = await world.command(world.sam, world.staff, "/memory search exports hang")
    assert "Zorblat" not in found.text


async def test_hand_off_card_follows_a_corrected_fact(world):
    await world.command(world.sam, world.staff, "/memory remember acme plan = Enterprise")
    await world.say(world.dana, world.acme, HANG)
    [card] = world.cards
    assert "Enterprise" in card.visible_text
    await world.command(world.sam, world.staff, "/memory remember acme plan = Starter")
    await world.wait(minutes=1)
    assert "Starter" in card.visible_text


async def posts_fail_for(world, minutes):
    for _ in range(minutes // 2):
        world.clock.advance(minutes=2)
        world.harness.bot.queue.wake_up.set()
        await asyncio.sleep(0.2)
    world.slack.faults.clear()
    world.clock.advance(minutes=11)
    await world.hurry()


async def test_a_draft_gets_its_card_after_an_outage(world):
    await world.link(world.acme, "acme", "draft")
    world.slack.faults.unavailable("chat.postMessage", times=500)
    await world.slack.post(world.dana, world.acme, "Zorblat exports hang")
    await world.slack.until(lambda: world.harness.bot.worker.outcomes["DrawCard", "retried"])
    await posts_fail_for(world, 50)
    assert [c for c in world.cards if "Send" in c.labels]


async def test_a_hand_off_gets_its_card_after_an_outage(world):
    world.slack.faults.unavailable("chat.postMessage", times=500)
    await world.slack.post(world.mo, world.slack.dm(world.mo), HANG)
    await world.slack.until(lambda: world.harness.bot.worker.outcomes["DrawCard", "retried"])
    await posts_fail_for(world, 50)
    assert [c for c in world.cards if "Zorblat" in c.visible_text]
