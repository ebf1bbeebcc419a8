from dataclasses import replace

import pytest

from tests.support.claude_replies import Gate, call, say
from tests.support.world import SSO, SSO_FIX


async def test_it_never_speaks_unbidden_in_an_unlinked_channel(world):
    partner = world.slack.add_channel("ext-initech", connect=True)
    await world.slack.invite(world.gus, partner)
    await world.say(world.gus, partner, SSO)
    await world.say(world.mo, world.general, SSO)
    assert world.slack.posts == []
    assert {each.customer.id for each in await world.memory.customers()} == {"acme", "globex"}


async def test_a_person_who_posts_through_an_app_is_answered(world):
    root = await world.say(replace(world.dana, bot_id="B9"), world.acme, SSO)
    assert len(world.replies(root)) == 1


async def test_in_mention_mode_it_listens_and_then_follows_the_thread_it_was_called_to(world):
    await world.link(world.acme, "acme", "mention")
    root = await world.say(world.dana, world.acme, SSO)
    assert world.replies(root) == []
    await world.say(world.dana, root, f"{world.at_bot} any idea?")
    await world.say(world.dana, root, "It also fails in Safari")
    assert len(world.replies(root)) == 2
    assert "SAML-4012" in world.prompts[1].user_text


async def test_it_is_silent_on_small_talk_other_bots_members_posts_and_other_peoples_mail(world):
    alerts = world.slack.add_user("alerts", "bot")
    sibling = world.slack.add_user("Sib", "sibling")
    await world.say(world.dana, world.acme, "morning!")
    await world.say(world.dana, world.acme, f"{world.dev.mention} can you check the export job?")
    assert len(world.prompts) == 2
    await world.say(alerts, world.acme, "Disk is 91% full, what now?")
    for member in (world.mo, world.sam, sibling):
        await world.say(member, world.acme, "Does Friday suit you for the upgrade?")
    assert (world.slack.posts, len(world.prompts)) == ([], 2)


async def test_a_burst_is_one_ticket_and_one_answer(world):
    await world.start(casekeep_burst_seconds=60)
    posts = ["hey", "sync is failing", "```ERROR sync_worker: lock timeout```"]
    first, *_ = [await world.slack.post(world.dana, world.acme, text) for text in posts]
    await world.settle()
    assert len(world.replies(world.acme)) == len(world.replies(first)) == 1
    assert all(text in world.prompts[-1].user_text for text in posts)

    await world.say(world.dana, world.acme, "it started after the 4.2 upgrade")
    assert len(world.replies(first)) == 2
    assert len(await world.tickets("acme")) == 1

    await world.wait(minutes=2)
    later = await world.say(world.dana, world.acme, "Separately, how do I add a seat?")
    assert len(world.replies(later)) == 1


async def test_a_dm_runs_inline_until_it_resolves(world):
    dm = world.slack.dm(world.mo)
    await world.say(world.mo, dm, "My VPN drops every hour")
    await world.wait(hours=1)
    second = await world.say(world.mo, dm, "It is the Berlin gateway")
    await world.check(world.mo, second)
    await world.say(world.mo, dm, "thanks!")
    [ticket] = await world.tickets(world.mo.id)
    assert ticket.resolved_at

    await world.say(world.mo, dm, "How do I order a second monitor?")
    assert len(await world.tickets(world.mo.id)) == 2
    assert "Berlin" not in world.prompts[-1].user_text


async def test_yes_is_answered_when_the_bot_had_asked(world):
    world.claude.answers.add(
        "Is it the EU region?", "Then restart the connector.", call("stay_silent")
    )
    root = await world.say(world.dana, world.acme, SSO)
    await world.say(world.dana, root, "ok")
    await world.say(world.dana, root, "ok")
    assert len(world.replies(root)) == 2


async def test_pause_stops_an_answer_under_way_and_keeps_listening(world):
    await world.make_ada_staff()
    world.claude.answers.add(say("Too late.").behind(gate := Gate()))
    root = await world.slack.post(world.dana, world.acme, SSO)
    await gate.reached()
    pause = await world.slack.command(world.sam, world.staff, "/memory pause")
    await world.slack.until(lambda: "Paused" in pause.visible_text)
    gate.open()
    await world.start()
    await world.say(world.gus, world.globex, "Invoices print blank")
    assert world.replies(world.acme) == world.replies(world.globex) == []
    assert len(await world.tickets("globex")) == 1
    assert "Threads waiting: 2" in (await world.command(world.sam, world.staff, "/memory")).text

    assert (
        "Only support staff"
        in (await world.command(world.mo, world.general, "/memory resume")).text
    )
    await world.command(world.ada, world.general, "/memory resume")
    await world.say(world.dana, root, "Any news on this?")
    assert len(world.replies(root)) == 1


@pytest.mark.parametrize("engineer", ["sam", "mo"])
async def test_an_engineers_reply_drops_the_answer_under_way(world, engineer):
    world.claude.answers.add(say("Too late.").behind(gate := Gate()))
    root = await world.slack.post(world.dana, world.acme, SSO)
    await gate.reached()
    await world.slack.post(getattr(world, engineer), root, "Looking into it")
    gate.open()
    await world.settle()
    assert world.replies(root) == []
    [ticket] = await world.tickets("acme")
    assert [each.role for each in ticket.messages] == ["customer", "agent"]


async def test_a_take_over_lasts_across_a_restart_until_the_bot_is_mentioned(world):
    root = await world.say(world.dana, world.acme, SSO)
    await world.say(world.sam, root, SSO_FIX)
    await world.start()
    await world.say(world.dana, root, "Where is that setting?")
    assert len(world.replies(root)) == 1
    await world.say(world.sam, root, f"{world.at_bot} can you walk her through it?")
    assert len(world.replies(root)) == 2
    assert "metadata cache" in world.prompts[-1].user_text


async def test_staff_can_be_a_user_group_and_a_colleagues_reply_is_no_take_over(world):
    helper = world.slack.add_user("Hal")
    await world.start(casekeep_staff=(world.slack.add_group(helper),))
    await world.link(world.general, "it-help")
    root = await world.say(world.mo, world.general, "The printer on floor 2 is jammed")
    await world.say(world.sam, root, "Floor 3 has the same jam")
    assert len(world.replies(root)) == 2
    await world.say(helper, root, "On my way")
    await world.say(world.mo, root, "It shows error 50.4 now")
    assert len(world.replies(root)) == 2


async def test_mentioned_in_an_old_thread_it_reads_the_thread_first(world):
    root = await world.say(world.mo, world.general, "Deploys hang at the migrate step")
    await world.say(world.ada, root, "Only on the staging cluster")
    await world.say(world.mo, root, f"{world.at_bot} thoughts?")
    assert "migrate step" in world.prompts[0].user_text
    assert "staging cluster" in world.prompts[0].user_text
    assert len(world.replies(root)) == 1


async def test_events_out_of_order_still_get_one_answer_to_the_final_text(world):
    world.slack.events.hold()
    root = await world.slack.post(world.dana, world.acme, "Exprots fail")
    await world.slack.edit(root, "Exports fail with E-77")
    await world.slack.post(world.dana, root, "only for CSV")
    gone = await world.slack.post(world.dana, world.acme, "Wrong channel, where is payroll?")
    await world.slack.delete(gone)
    await world.slack.events.resume(reverse=True)
    await world.settle()
    [ticket] = await world.tickets("acme")
    assert [each.text for each in ticket.messages][:2] == ["Exports fail with E-77", "only for CSV"]
    assert len(world.replies(world.acme)) == 1


async def test_a_member_who_called_the_bot_in_front_of_a_customer_is_still_an_engineer(world):
    root = await world.say(world.sam, world.acme, f"{world.at_bot} what fixed their SSO last time?")
    await world.say(world.sam, root, "Dana, could you try that?")
    await world.say(world.dana, root, "Where do I find the setting?")
    assert len(world.replies(root)) == 1


async def test_stop_and_thanks_do_not_bring_the_bot_back(world):
    root = await world.say(world.dana, world.acme, SSO)
    await world.say(world.sam, root, f"{world.at_bot} stop, I've got this one")
    await world.say(world.dana, root, f"thanks {world.at_bot}")
    await world.say(world.dana, root, "Sam, which setting is it?")
    assert len(world.replies(root)) == 1


async def test_an_engineer_who_answers_by_name_in_the_channel_has_taken_over(world):
    world.claude.answers.add(say("Too late.").behind(gate := Gate()))
    await world.slack.post(world.dana, world.acme, SSO)
    await gate.reached()
    await world.slack.post(world.sam, world.acme, f"{world.dana.mention} I'm on it, change nothing")
    gate.open()
    await world.settle()
    assert world.slack.posts == []


async def test_a_message_to_an_engineer_gets_no_answer_but_counts_as_waiting(world):
    await world.say(world.dana, world.acme, f"{world.sam.mention} production is down")
    assert world.slack.posts == []
    assert "Threads waiting: 1" in (await world.command(world.sam, world.staff, "/memory")).text


async def test_speaking_of_the_bot_does_not_call_it_back(world):
    root = await world.say(world.dana, world.acme, SSO)
    world.claude.answers.add(call("stay_silent"), call("tell_staff"))
    await world.say(world.sam, root, f"Please ignore what {world.at_bot} said. Upload it again.")
    await world.say(world.dana, root, f"I already tried what {world.at_bot} suggested. Where?")
    assert len(world.replies(root)) == 1
    await world.say(world.sam, root, f"Let me ask. {world.at_bot} is there a guide for this?")
    assert len(world.replies(root)) == 2
    assert "ignore what @Casekeep said" in world.prompts[-1].text
