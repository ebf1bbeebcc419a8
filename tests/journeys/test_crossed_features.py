"""Where two features meet, no request is lost, and the bot does not speak out of turn."""

import pytest

from bot.conversation.catch_up import CatchUp
from bot.conversation.parser import MessageParser
from bot.slack.events import Edited
from memory import MemoryManager
from tests.support.claude import DEFAULT_ANSWER
from tests.support.claude_replies import Gate, call, say
from tests.support.world import SSO, SSO_FIX

HUMAN = "Get me a human"


async def overview(world):
    return (await world.command(world.sam, world.staff, "/memory")).text


async def while_the_model_writes(world, user, where, reply, action):
    """Ask a question, and let `action` take effect before the model's reply arrives."""
    world.claude.answers.add(reply.behind(gate := Gate()))
    root = await world.slack.post(user, where, SSO)
    await gate.reached()
    await action()
    gate.open()
    await world.settle()
    return root


async def broken(*_, **__):
    raise RuntimeError


async def pause(world):
    shown = await world.slack.command(world.sam, world.staff, "/memory pause")
    await world.slack.until(lambda: "Paused" in shown.visible_text)


async def test_thanks_does_not_end_an_earlier_wait_whose_reminder_has_gone_out(world):
    await world.link(world.acme, "acme", "draft")
    drafted = await world.say(world.dana, world.acme, SSO)
    for_sam = await world.say(world.gus, world.globex, f"{world.sam.mention} production is down")
    await world.wait(minutes=31)
    await world.say(world.dana, drafted, "No rush, thanks")
    await world.say(world.gus, for_sam, "No rush, thanks")

    assert "Threads waiting: 2" in await overview(world)
    assert "mode" not in await overview(world)
    assert "mode is `draft`" in (await world.command(world.sam, world.acme, "/memory")).text


async def test_a_dm_that_opens_with_a_colleagues_name_is_answered(world):
    dm = world.slack.dm(world.mo)
    await world.say(world.mo, dm, f"{world.ada.mention} cannot log in. What should she try?")
    assert len(world.replies(dm)) == 1


async def test_a_dm_that_a_pause_held_up_is_answered_afterwards(world):
    people = world.mo, world.ada, world.gus
    under_way, new, resolved = dms = [world.slack.dm(each) for each in people]
    await world.check(world.gus, await world.say(world.gus, resolved, SSO))
    await while_the_model_writes(world, world.mo, under_way, say("Late."), lambda: pause(world))
    await world.say(world.ada, new, "My VPN drops every hour")
    await world.say(world.gus, resolved, "It's back, the same error again")
    await world.wait(minutes=1)
    assert [len(world.replies(dm)) for dm in dms] == [0, 0, 2]

    await world.command(world.sam, world.staff, "/memory resume")
    await world.wait(minutes=1)
    assert [len(world.replies(dm)) for dm in dms] == [1, 1, 3]
    assert world.cards == []


async def test_with_no_staff_channel_staff_get_a_dm_where_the_bot_keeps_out_of_the_thread(world):
    await world.start(casekeep_staff_channel=None)
    alerts = world.slack.dm(world.sam)
    await world.say(world.dana, world.acme, f"{world.dev.mention} cannot log in, please help")
    await world.wait(minutes=31)
    assert ["Still waiting" in each for each in world.replies(alerts)] == [True]

    await world.say(world.dana, await world.solve(world.dana, world.acme), "It's back")
    assert "back in a thread" in world.replies(alerts)[-1]

    await pause(world)
    root = await world.say(world.gus, world.globex, HUMAN)
    assert "asked for a person" in world.replies(alerts)[-1]
    assert world.replies(root) == []


async def test_after_a_change_to_mention_mode_the_bot_does_not_answer_unasked(world):
    await world.link(world.acme, "acme", "draft")
    drafted = await world.say(world.dana, world.acme, SSO)
    await world.link(world.acme, "acme", "mention")
    await world.say(world.dana, drafted, "It fails on staging too")
    under_way = await while_the_model_writes(
        world,
        world.gus,
        world.globex,
        say("Late."),
        lambda: world.link(world.globex, "globex", "mention"),
    )

    assert world.replies(drafted) == world.replies(under_way) == []
    assert "Threads waiting: 2" in await overview(world)


@pytest.mark.parametrize("change", ["draft mode", "an engineer's post"])
async def test_a_hand_off_goes_out_without_the_models_words_if_staff_stepped_in(world, change):
    async def step_in():
        if change == "draft mode":
            await world.link(world.acme, "acme", "draft")
        else:
            await world.slack.post(world.sam, world.acme, "Looking at the SSO problem now")

    reply = say("Unreviewed.") + call("hand_off", reason="asked", message="Mine.")
    [told] = world.replies(
        await while_the_model_writes(world, world.dana, world.acme, reply, step_in)
    )
    assert told.startswith("I've asked a person")
    assert "Unreviewed" not in str(await world.tickets("acme"))


async def test_at_the_spending_limit_it_still_steps_aside_for_an_engineer(world):
    await world.wait(hours=25 - world.clock().hour)  # well clear of midnight
    await world.say(world.gus, world.globex, SSO)
    await world.start(casekeep_daily_spend=0.000_001)
    await world.say(world.sam, world.acme, "Which file is it?")
    root = await world.say(world.dana, world.acme, "It is orders-march.csv, the big one")

    assert (world.replies(root), len(world.prompts)) == ([], 1)
    assert "Threads waiting: 1" in await overview(world)


async def test_an_engineers_reply_that_arrives_late_does_not_answer_a_later_message(world):
    root = await world.say(world.dana, world.acme, HUMAN)
    world.slack.events.hold()
    await world.slack.post(world.sam, root, SSO_FIX)
    await world.slack.post(world.dana, root, "That did not help")
    await world.slack.events.resume(reverse=True)
    await world.settle()

    assert "Threads waiting: 1" in await overview(world)
    assert len(world.replies(root)) == 1


async def test_a_resolve_by_mention_does_not_close_what_was_asked_after_it(world):
    root = await world.say(world.dana, world.acme, SSO)
    world.slack.faults.rate_limit("users.info", retry_after=5)  # a command looks its caller up
    await world.slack.post(world.dana, root, f"{world.at_bot} resolve")
    await world.slack.post(world.dana, root, "Where do I find our invoices?")
    await world.hurry()

    assert sum(DEFAULT_ANSWER in each for each in world.replies(root)) == 2
    assert (await world.tickets("acme"))[0].resolved_at is None


async def test_staff_are_told_once_of_a_routine_that_keeps_failing(world, monkeypatch):
    monkeypatch.setattr(MemoryManager, "maintain", broken)
    await world.wait(hours=49 - world.clock().hour)  # it is due, and midnight is far off
    assert world.cards == []
    for _ in range(13):
        await world.wait(minutes=5)
    [alert] = world.cards
    assert "`Maintain`" in alert.visible_text


async def test_staff_are_told_when_an_edit_or_what_was_missed_cannot_be_read(world, monkeypatch):
    await world.wait(hours=25 - world.clock().hour)  # well clear of midnight
    root = await world.say(world.dana, world.acme, "morning!")
    for job_type in (CatchUp, Edited):
        monkeypatch.setattr(job_type, "max_attempts", 1)
    monkeypatch.setattr(MessageParser, "parse", broken)
    world.slack.faults.unavailable("conversations.history", times=2)  # once for each channel
    await world.start()
    await world.slack.edit(root, SSO)
    await world.slack.until(lambda: len(world.cards) >= 2)
    await world.settle()

    alerts = " ".join(world.replies(world.staff))
    assert (alerts.count("could not read"), alerts.count("could not catch up")) == (1, 1)
