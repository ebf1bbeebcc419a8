"""After an outage, Slack is compared with the store in every room that the bot is in."""

from contextlib import asynccontextmanager
from datetime import timedelta

import pytest

from tests.support.slack_methods import FaithfulApi
from tests.support.stores import sqlite_only
from tests.support.world import SSO, SSO_FIX

HISTORY, REPLIES = "conversations.history", "conversations.replies"


@asynccontextmanager
async def downtime(world, **span):
    """What happens inside is never delivered. The bot comes back after `span`."""
    await world.stop()
    world.slack.events.drop()
    yield
    world.clock.advance(**span or {"hours": 2})
    await world.slack.events.resume()
    await world.start()
    await world.hurry()


async def stored(world, customer="acme"):
    return " ".join(m.text for ticket in await world.tickets(customer) for m in ticket.messages)


@pytest.mark.parametrize("page_size", [1000, 2])
async def test_a_first_dm_a_first_mention_an_old_threads_reply_and_deletions_are_found(
    world, page_size
):
    slack = world.slack
    slack.access.page_size = page_size
    await slack.invite(world.sam, world.acme)  # its notice shows that Slack has expired nothing
    chatter = await world.say(world.mo, world.general, "Who runs the SSO rollout?")
    old = await world.solve(world.dana, world.acme)
    regretted = await world.say(world.dana, world.acme, "Our tenant zebra-7 cannot export")
    aside = await world.say(world.dana, regretted, "It is also on quokka-9")
    alone = await world.say(world.dev, world.acme, "morning! from walrus-3")
    await world.wait(days=30)
    await world.start()
    await world.settle()
    answered = len(world.replies(old))

    async with downtime(world):
        await slack.post(world.mo, dm := slack.dm(world.mo), SSO)
        mention = await slack.post(world.mo, slack.add_channel("ops"), f"{world.at_bot} {SSO}")
        await slack.post(world.ada, chatter, f"{world.at_bot} {SSO}")
        ignored = [await slack.post(world.mo, world.general, "Lunch?") for _ in range(4)]
        await slack.post(world.dana, old, f"{world.at_bot} does the EU tenant need that too?")
        await slack.delete(aside)
        await slack.delete(alone)

    def answers():
        return [len(world.replies(each)) for each in (dm, mention, chatter, old, ignored[0])]

    assert answers() == [1, 1, 1, answered + 1, 0]
    left = await stored(world)
    assert [word in left for word in ("zebra-7", "quokka-9", "walrus-3")] == [True, False, False]
    async with downtime(world):
        await slack.delete(regretted)  # it has a reply, so a tombstone stays
    assert "zebra-7" not in await stored(world)
    assert answers() == [1, 1, 1, answered + 1, 0]
    assert await world.harness.bot.queue.failures() == []


@sqlite_only
async def test_what_retention_hides_or_a_failed_read_lacks_is_not_deleted(world, monkeypatch):
    expired = await world.solve(world.dana, world.acme)
    await world.wait(days=100)
    await world.say(world.dana, expired, "thanks, from ibex-1")
    young = await world.say(world.dana, world.acme, "Our tenant zebra-7 cannot export")
    before = await stored(world)
    world.slack.access.retention = timedelta(days=90)
    async with downtime(world):
        pass
    async with downtime(world):
        world.slack.faults.error(REPLIES, "channel_not_found", times=5)
        world.slack.faults.unavailable(HISTORY, times=2)
    async with downtime(world):
        world.slack.faults.clear()
        monkeypatch.setattr(FaithfulApi, "history", lambda *_: {"messages": []})
    assert await stored(world) == before
    assert "ibex-1" in before and young.text in before


@sqlite_only
async def test_the_tombstone_that_retention_leaves_of_a_root_deletes_nothing(world):
    root = await world.solve(world.dana, world.acme)
    await world.wait(days=100)
    async with downtime(world):
        await world.slack.delete(root)  # nothing older is left, so Slack may have expired it
    assert SSO in await stored(world)


@sqlite_only
async def test_a_post_that_arrives_during_the_read_is_kept_and_answered_once(world):
    root = await world.say(world.dana, world.acme, SSO)
    world.slack.faults.delay(REPLIES, 0.3)
    await world.start()
    await world.slack.until(lambda: world.slack.called(REPLIES))
    await world.say(world.dana, root, "It is also on quokka-9")
    assert ("quokka-9" in await stored(world), len(world.replies(root))) == (True, 2)


async def test_after_weeks_away_a_request_goes_to_staff_and_no_command_runs_again(world):
    await world.mention(world.sam, world.acme, "pause")
    await world.command(world.sam, world.acme, "/memory resume")
    async with downtime(world, days=20):
        missed = await world.slack.post(world.dana, world.acme, SSO)
        await world.slack.post(world.mo, dm := world.slack.dm(world.mo), SSO)
    [card], [notice] = world.cards, world.replies(missed)
    assert "SAML-4012" in card.visible_text and "asked a person" in notice
    assert len(world.replies(dm)) == 1  # staff may not read it, so the bot answers
    assert len(world.replies(await world.say(world.gus, world.globex, SSO))) == 1


@sqlite_only
async def test_after_weeks_of_running_a_restart_repeats_nothing(world):
    await world.mention(world.sam, world.acme, "pause")
    await world.command(world.sam, world.acme, "/memory resume")
    await world.wait(days=20)
    async with downtime(world):
        missed = await world.slack.post(world.dana, world.acme, SSO)
    assert (len(world.replies(missed)), world.cards) == (1, [])


@sqlite_only
async def test_an_edit_and_a_removed_check_mark_are_found(world):
    root = await world.solve(world.dana, world.acme)
    async with downtime(world):
        await world.slack.unreact(world.dana, root)
        await world.slack.edit(world.slack.thread(root)[2], f"{SSO_FIX} Use port 8443.")
    [ticket] = await world.tickets("acme")
    assert ticket.resolved_at is None and "8443" in await stored(world)


async def test_restarts_do_not_pile_up_checks_and_the_first_downtimes_edit_is_still_found(world):
    slack = world.slack
    roots = [await world.say(world.dana, world.acme, f"{SSO} on node {n}") for n in range(3)]
    replies = [await world.say(world.sam, root, SSO_FIX) for root in roots]
    await world.stop()
    slack.events.drop()
    for number, reply in enumerate(replies):
        await slack.edit(reply, f"{SSO_FIX} Use port 844{number}.")
    await slack.events.resume()
    slack.faults.rate_limit(REPLIES, retry_after=7200)
    for _ in range(3):
        world.clock.advance(minutes=20)
        slack.calls.clear()
        await world.start()
        await slack.until(lambda: len(slack.called(HISTORY)) >= len(slack.channels))
        await slack.until(lambda: world.harness.bot.worker.is_idle)
    world.clock.advance(hours=2)
    await world.hurry()
    assert all([f"port 844{number}" in await stored(world) for number in range(3)])
    assert len(slack.called(REPLIES)) == len(roots)


@sqlite_only
async def test_a_mention_from_before_the_bot_was_invited_is_not_answered(world):
    ops = world.slack.add_channel("ops", with_bot=False)
    async with downtime(world):
        early = await world.slack.post(world.mo, ops, f"{world.at_bot} {SSO}")
        await world.slack.invite(world.slack.bot, ops)
        late = await world.slack.post(world.ada, ops, f"{world.at_bot} {SSO}")
    assert [len(world.replies(each)) for each in (early, late)] == [0, 1]


@sqlite_only
async def test_without_the_scope_for_dms_the_known_ones_are_still_read(world):
    world.slack.access.scopes.remove("im:read")
    await world.say(world.mo, dm := world.slack.dm(world.mo), SSO)
    async with downtime(world):
        await world.slack.post(world.mo, dm, "And does it affect the EU tenant?")
        missed = await world.slack.post(world.dana, world.acme, SSO)
    assert (len(world.replies(dm)), len(world.replies(missed))) == (2, 1)
    assert world.slack.rejected == []


@sqlite_only
async def test_a_routine_refresh_reads_nothing_and_loses_nothing(world):
    slack = world.slack
    slack.events.retry_delays, before = (), len(slack.called(HISTORY))
    slack.faults.delay("apps.connections.open", 0.2)
    await slack.link.refresh()
    meanwhile = await slack.post(world.dana, world.acme, SSO)
    await slack.until(lambda: slack.link.connections == 2)
    await slack.until(lambda: slack.link.connections == 1)
    afterwards = await world.say(world.gus, world.globex, SSO)
    assert [len(world.replies(each)) for each in (meanwhile, afterwards)] == [1, 1]
    assert len(slack.called(HISTORY)) == before


@sqlite_only
async def test_the_bot_does_not_talk_over_a_reply_that_it_has_yet_to_catch_up_on(world):
    root = await world.say(world.dana, world.acme, SSO)
    await world.stop()
    world.slack.events.drop()
    await world.slack.post(world.sam, root, SSO_FIX)
    await world.slack.events.resume()
    world.slack.faults.rate_limit(HISTORY, retry_after=20)
    await world.start()
    await world.slack.post(world.dana, root, "Where is that setting?")
    await world.hurry()
    assert len(world.replies(root)) == 1


@sqlite_only
async def test_active_rooms_are_read_first_within_the_tiers_and_live_work_goes_ahead(world):
    slack = world.slack
    for number in range(60):
        slack.add_channel(f"quiet-{number}")
    await world.link(busy := slack.add_channel("ext-busy", connect=True), "busy")
    await world.say(world.gus, busy, SSO)
    world.harness.enforce_tiers()
    slack.calls.clear()
    await world.start()
    live = await slack.post(world.dana, world.acme, SSO)
    await slack.until(lambda: world.replies(live) and slack.called(HISTORY))
    assert len(slack.called(HISTORY)) < 60
    await world.hurry()
    read = [call.arguments["channel"] for call in slack.called(HISTORY)]
    assert busy.id in read[:2]
    assert (sorted(read), slack.rejected) == (sorted(slack.channels), [])


async def test_a_request_reaches_staff_though_its_channel_was_archived_meanwhile(world):
    async with downtime(world):
        await world.slack.post(world.dana, world.acme, SSO)
        await world.slack.archive(world.acme)
    assert any("SAML-4012" in each.visible_text for each in world.cards)
