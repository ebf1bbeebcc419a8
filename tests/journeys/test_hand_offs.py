import pytest

from tests.support.claude_replies import call
from tests.support.world import SSO, SSO_AGAIN


@pytest.mark.parametrize("words", ["Get me a human", "This is useless"])
async def test_the_customer_is_told_once_and_staff_get_a_card(world, words):
    await world.solve(world.dana, world.acme)
    await world.memory.for_customer("acme").promises.add("Send the audit log")
    world.claude.answers.add("Try a private window.")
    root = await world.say(world.dana, world.acme, SSO_AGAIN)
    await world.say(world.dana, root, words)
    await world.say(world.dana, root, "Hello? I need a human")
    await world.click(world.dana, world.slack.answers(root)[0], "Get a person")

    _, told = world.replies(root)
    assert "support team" in told
    [card] = world.cards
    past, _ = await world.tickets("acme")
    for part in ("failing again", "private window", past.id, "Send the audit log"):
        assert part in card.visible_text


async def test_the_model_hands_off_with_a_note_that_only_staff_see(world):
    world.claude.answers.add(call("hand_off", note="Needs a refund decision"))
    root = await world.say(world.dana, world.acme, "We were billed twice")
    assert "Needs a refund decision" in world.cards[0].visible_text
    assert "refund" not in world.replies(root)[0]


async def test_an_old_request_for_a_person_does_not_fire_again(world):
    root = await world.say(world.dana, world.acme, SSO)
    await world.say(world.dana, root, "Get me a human")
    await world.check(world.dana, root)
    world.claude.answers.add("Under Billing.")
    await world.say(world.dana, root, "Where do I find our invoices?")
    assert "Under Billing." in world.replies(root)[-1]
    assert len(world.cards) == 1


async def test_nobody_taking_it_brings_a_reminder(world):
    ignored = await world.say(world.dana, world.acme, "I need to talk to a person")
    taken = await world.say(world.gus, world.globex, "I need to talk to a person")
    await world.say(world.sam, taken, "Here, Gus")
    await world.wait(minutes=31)
    [reminder] = world.cards[2:]
    assert "acme" in reminder.visible_text
    assert world.sam.id in reminder.pings
    assert len(world.replies(ignored)) == 1


@pytest.mark.parametrize("has_staff", [True, False])
async def test_with_no_staff_channel_staff_are_mentioned_and_recall_has_the_card(world, has_staff):
    await world.start(casekeep_staff_channel=None, casekeep_staff=(world.sam.id,) * has_staff)
    root = await world.say(world.dana, world.acme, f"{SSO}. Can I talk to a human?")
    [told] = world.slack.answers(root)
    assert told.pings == {world.sam.id if has_staff else world.ada.id}
    staff = world.sam if has_staff else world.ada
    assert "The problem" in (await world.command(staff, world.acme, "/recall")).text


async def test_a_hand_off_from_a_dm_shares_that_one_ticket_and_says_so(world):
    dm = world.slack.dm(world.mo)
    await world.check(world.mo, await world.say(world.mo, dm, "My payslip shows the wrong salary"))
    await world.say(world.mo, dm, "My payslip will not download")
    await world.say(world.mo, dm, "Get me a human")
    await world.say(world.mo, dm, "It fails on the March one")
    assert "shared this conversation" in world.replies(dm)[-1]

    recalled = await world.command(world.sam, world.staff, f"/recall {world.mo.mention} payslip")
    for seen in (" ".join(world.replies(world.staff)), recalled.text):
        assert "will not download" in seen
        assert "wrong salary" not in seen
    assert "March one" in world.replies(world.staff)[-1]


async def test_a_shared_staff_channel_gets_nothing_and_staff_hear_by_dm(world):
    await world.slack.share(world.staff)
    await world.say(world.dana, world.acme, f"{SSO}. Get me a human")
    assert world.cards == []
    assert any("needs a person" in each for each in world.replies(world.slack.dm(world.sam)))


async def test_asking_the_bot_for_an_update_does_not_cancel_the_hand_off(world):
    root = await world.say(world.dana, world.acme, "Get me a human")
    await world.say(world.dana, root, f"{world.at_bot} any update on this?")
    await world.wait(days=4)
    assert "Still waiting" in world.cards[-1].visible_text
    assert (await world.tickets("acme"))[0].resolved_at is None


async def test_staff_can_be_called_to_a_thread_that_a_member_only_passed_through(world):
    root = await world.say(world.dana, world.acme, SSO)
    await world.say(world.mo, root, f"cc {world.sam.mention}")
    await world.click(world.dana, world.slack.answers(root)[0], "Get a person")
    assert len(world.cards) == len(world.replies(root)) == 1


async def test_later_dms_do_not_join_a_ticket_that_staff_can_see(world):
    dm = world.slack.dm(world.mo)
    await world.command(world.sam, world.staff, "/memory pause")
    await world.say(world.mo, dm, "Get me a human")
    assert "shared this conversation" in world.replies(dm)[0]
    await world.command(world.sam, world.staff, "/memory resume")
    await world.say(world.sam, world.cards[0], "I wrote to them")
    await world.wait(days=1)
    await world.say(world.mo, dm, "My salary page is still not working")
    assert len(world.replies(dm)) == 2
    assert "salary" not in str(world.replies(world.staff))


async def test_asking_for_a_person_counts_though_it_opens_with_a_colleagues_name(world):
    root = await world.say(world.dana, world.acme, SSO)
    await world.say(world.dana, root, f"{world.dev.mention} is out too. Can I talk to a human?")
    assert len(world.cards) == 1


@pytest.mark.parametrize(("mode", "reminders"), [("auto", 3), ("mention", 0)])
async def test_a_customer_who_is_left_to_a_person_brings_a_reminder(world, mode, reminders):
    await world.link(world.acme, "acme", mode)
    await world.say(world.dana, world.acme, f"{world.dev.mention} cannot log in, please help")
    news = await world.say(world.sam, world.acme, "Version 4 is out today")
    await world.say(world.dana, news, "Since then our exports are down")
    taken = await world.say(world.dev, world.acme, SSO)
    await world.say(world.sam, taken, "Clear the cache.")
    await world.say(world.dev, taken, "That did not help")
    said = len(world.replies(world.acme)), len(world.replies(taken))
    await world.wait(minutes=31)
    await world.say(world.dev, taken, "Is there any news?")
    assert "".join(each.visible_text for each in world.cards).count("open the thread") == reminders
    assert (len(world.replies(world.acme)), len(world.replies(taken))) == said


async def test_a_reply_that_staff_delete_leaves_the_customer_waiting(world):
    root = await world.say(world.dana, world.acme, "Get me a human")
    await world.slack.delete(await world.say(world.sam, root, "Oops, wrong thread"))
    await world.settle()
    await world.wait(hours=100)
    assert "Still waiting" in world.cards[-1].visible_text
    assert (await world.tickets("acme"))[0].resolved_at is None
