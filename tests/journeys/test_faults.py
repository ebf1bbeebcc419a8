"""Every acked request ends in an answer, a deliberate silence or a person being told. Once."""

import sqlite3
from contextlib import contextmanager

import pytest
from sqlalchemy import event, select

from bot.conversation import compose
from bot.conversation.parser import MessageParser
from bot.runtime.staff import Notify
from bot.slack.api import Slack
from bot.store.tables import jobs
from tests.support import claude
from tests.support.damage import another_model, damage_index
from tests.support.stores import sqlite_only
from tests.support.world import SSO, SSO_AGAIN, SSO_FIX

# For what does not depend on the store, or concerns SQLite's files.
POST = "chat.postMessage"
PERSON = "I've asked a person"


async def ask(world, where=None, text=SSO):
    root = await world.slack.post(world.dana, where or world.acme, text)
    await world.hurry()
    return root


async def failures(world):
    return [(each.kind, each.error) for each in await world.harness.bot.queue.failures()]


@contextmanager
def full_disk(world, when=lambda: True):
    def refuse(connection, cursor, statement, *_):
        if statement.startswith(("INSERT", "UPDATE", "DELETE")) and when():
            raise sqlite3.OperationalError("database or disk is full")

    engine = world.memory.database.engine.sync_engine
    event.listen(engine, "before_cursor_execute", refuse)
    yield
    event.remove(engine, "before_cursor_execute", refuse)


async def test_on_a_full_disk_nothing_is_acked_and_afterwards_all_is_answered_once(world):
    await world.start(http=True)
    await world.settle()
    world.slack.events.retry_delays = ()
    with full_disk(world):
        retried = await world.slack.post(world.dana, world.acme, SSO)
        given_up_on = await world.slack.post(world.gus, world.globex, SSO)
        assert [each.acked for each in world.slack.events.deliveries] == [False, False]
    await world.slack.redeliver(retried)
    assert world.slack.events.deliveries[0].acked
    await world.slack.until(lambda: world.replies(given_up_on))
    await world.settle()
    assert len(world.replies(retried)) == len(world.replies(given_up_on)) == 1


@pytest.mark.parametrize("earlier_fault", [None, "rate_limit", "unavailable"])
async def test_an_answer_that_was_posted_but_not_recorded_is_not_posted_again(world, earlier_fault):
    await world.settle()
    if earlier_fault:
        getattr(world.slack.faults, earlier_fault)(POST)
    outcomes = world.harness.bot.worker.outcomes
    with full_disk(world, when=lambda: world.slack.answers(world.acme)):
        root = await world.slack.post(world.dana, world.acme, SSO)
        await world.hurry(until=lambda: outcomes["Deliver", "unrecorded"])
    world.clock.advance(minutes=1)  # so that its lease runs out
    await world.hurry(until=lambda: outcomes["Deliver", "done"])
    assert len(world.replies(root)) == 1


@sqlite_only
async def test_past_tickets_are_found_whatever_befalls_the_index_or_the_model(world, tmp_path):
    async def recalls_the_fix():
        root = await world.say(world.dana, world.acme, SSO_AGAIN)
        return len(world.replies(root)) == 1 and SSO_FIX in world.prompts[-1].text

    await world.solve(world.dana, world.acme)
    await world.wait(minutes=11)
    await world.stop()
    assert damage_index(tmp_path / "data")
    await world.start()
    assert await world.memory.check_index() == ["The search index is damaged."]
    assert await recalls_the_fix()
    await world.wait(minutes=11)
    assert await world.memory.check_index() == []

    await world.start(casekeep_embedding_model=another_model(tmp_path / "another"))
    assert "another embedding model" in " ".join(await world.memory.check_index())
    assert await recalls_the_fix()
    await world.wait(minutes=11)
    assert await world.memory.check_index() == []

    await world.start(casekeep_embedding_model=str(tmp_path / "nowhere"))
    assert not await world.memory.warm_up()
    assert await recalls_the_fix()
    assert await failures(world) == []


async def test_each_passing_fault_of_claude_is_retried_and_no_half_answer_is_posted(world):
    faults = claude.rate_limited(20), claude.overloaded(), claude.stream_error()
    for fault in (*faults, claude.early_end(), claude.dropped()):
        world.claude.answers.add(fault, "The whole answer.")
        [reply] = world.replies(await ask(world))
        assert reply.startswith("The whole answer.")
    assert (len(world.prompts), world.cards) == (10, [])


async def test_when_claude_cannot_be_had_a_person_is_called(world):
    for calls, fault in [(4, claude.spend_cap()), (1, claude.spend_limit())]:
        world.prompts.clear()
        world.claude.answers.default = fault
        [notice] = world.replies(await ask(world))
        assert PERSON in notice
        assert len(world.prompts) == calls
    assert ["could not write" in card.visible_text for card in world.cards] == [True, True]
    assert sorted((kind, error.partition(": ")[0]) for kind, error in await failures(world)) == [
        ("Compose", "claude:http_400"),
        ("Compose", "claude:http_429"),
    ]


async def test_past_the_daily_spend_requests_go_to_staff_until_the_next_day(world):
    await world.start(casekeep_daily_spend=0.000_001, casekeep_summary_model="none")
    await world.wait(hours=25 - world.clock().hour)  # well clear of midnight
    first, second = await ask(world), await ask(world)
    await world.wait(days=1)
    third = await ask(world)
    assert [PERSON in world.replies(root)[0] for root in (first, second, third)] == [0, 1, 0]
    assert len(world.prompts) == 2
    assert "spending limit" in world.cards[0].visible_text


async def test_a_summary_survives_a_429_broken_json_and_a_restart(world):
    async def fails_with(cause):
        async def recorded():
            async with world.memory.database.read() as conn:
                return await conn.scalar(select(jobs.c.kind).where(jobs.c.error == cause))

        assert await world.slack.until(recorded) == "Learn"

    root = await world.say(world.dana, world.acme, SSO)
    await world.say(world.sam, root, SSO_FIX)
    world.claude.extractions.default = claude.rate_limited(30)
    await world.slack.react(world.dana, root)
    await fails_with("claude:http_429")
    world.claude.extractions.default = claude.say('{"summary": "SSO')
    world.clock.advance(seconds=30)
    await fails_with("claude:invalid_output")

    await world.start()
    [hit] = (await world.memory.for_customer("acme").recall(SSO_AGAIN)).tickets
    world.claude.extractions.default = claude.structured(summary="The certificate had changed.")
    await world.hurry()
    [ticket] = await world.tickets("acme")
    assert (ticket.id, ticket.summary.text) == (hit.id, "The certificate had changed.")
    assert await failures(world) == []


async def test_whatever_goes_wrong_with_a_post_it_appears_once(world):
    faults = world.slack.faults
    faults.rate_limit(POST, times=15)
    faults.unavailable(POST, times=2)
    faults.error(POST, "internal_error")
    faults.lose_response(POST)
    faults.rate_limit("conversations.replies")
    faults.unavailable("conversations.replies")
    assert len(world.replies(await ask(world))) == 1

    faults.delay(POST, 0)
    faults.lose_response(POST)
    world.claude.answers.add("First. " * 1400 + "\n\n" + "Second. " * 1000)
    parts = world.replies(await ask(world))
    assert [" ".join(parts).count(word) for word in ("First.", "Second.")] == [1400, 1000]

    faults.lose_response(POST)
    await ask(world, dm := world.slack.dm(world.dana))
    assert [answer.thread_ts for answer in world.slack.answers(dm)] == [None]

    await world.link(world.acme, "acme", "draft")
    faults.lose_response(POST)
    root = await ask(world)
    [card] = world.cards
    await world.click(world.sam, card, "Send")
    assert (len(world.replies(root)), card.labels) == (1, [])
    assert [call.fault for call in world.slack.called(POST)].count("lose_response") == 4


async def test_a_post_that_lands_after_we_gave_up_on_it_is_not_left_twice(world):
    world.slack.faults.unavailable(POST)
    world.slack.faults.rate_limit(POST, retry_after=20)
    root = await world.slack.post(world.dana, world.acme, SSO)
    await world.hurry(until=lambda: len(world.slack.called(POST)) == 2)
    slow = world.slack.called(POST)[0].arguments
    late = await world.harness.bot.parts[Slack].client.chat_postMessage(**slow)
    await world.hurry()
    assert [answer.ts for answer in world.slack.answers(root)] == [late["ts"]]


async def test_staff_hear_of_a_question_in_a_channel_that_was_archived(world):
    async def archived_while_answering(user, channel):
        world.claude.answers.add(claude.say("Too late.").behind(gate := claude.Gate()))
        await world.slack.post(user, channel, SSO)
        await gate.reached()
        await world.slack.archive(channel)
        gate.open()
        await world.hurry()

    await archived_while_answering(world.dana, world.acme)
    [card] = world.cards
    assert "SAML-4012" in card.visible_text
    assert ("Deliver", "slack:is_archived") in await failures(world)

    await world.start(casekeep_staff_channel=None)
    await archived_while_answering(world.gus, world.globex)
    [alert] = world.replies(world.slack.dm(world.sam))
    assert "needs a person" in alert


async def test_an_alert_by_dm_comes_once_though_slacks_response_is_lost(world):
    world.slack.faults.lose_response(POST)
    async with world.memory.database.write() as conn:
        await world.harness.bot.queue.put(conn, Notify(text="Heads up", user=world.sam.id))
    await world.hurry()
    assert world.replies(world.slack.dm(world.sam)) == ["Heads up"]


async def test_with_the_staff_channel_archived_staff_are_called_by_dm(world):
    await world.slack.archive(world.staff)
    await ask(world, text="Get me a human")
    [alert] = world.replies(world.slack.dm(world.sam))
    assert "is_archived" in alert


@pytest.mark.parametrize(
    ("database_url", "outage"),
    [("sqlite", "downtime"), ("postgres", "downtime"), ("sqlite", "reconnect")],
    indirect=["database_url"],
)
async def test_what_was_missed_is_caught_up_on(world, outage):
    slack, dm = world.slack, world.slack.dm(world.dana)
    initech = slack.add_channel("ext-initech", connect=True)
    slack.events.drop()
    before_the_link = await slack.post(world.gus, initech, SSO)
    await slack.post(world.sam, before_the_link, "Looking into it")
    unanswered_before_the_link = await slack.post(world.gus, initech, "Exports time out, why?")
    await slack.events.resume()
    await world.link(initech, "initech")
    followed, checked = [await world.say(world.dana, world.acme, SSO) for _ in range(2)]
    await world.say(world.dana, dm, SSO)

    if outage == "downtime":
        await world.stop()
    slack.events.drop()
    world.clock.advance(hours=2)
    new = await slack.post(world.gus, world.globex, SSO)
    await slack.post(world.dana, followed, "That did not help, what else can I try?")
    await slack.post(world.dana, dm, "And does it affect the EU tenant?")
    taken = await slack.post(world.dev, world.acme, "Why is the sync failing?")
    await slack.post(world.sam, taken, "Restart the connector.")
    await slack.post(world.dana, checked, "The new certificate was in the wrong tenant")
    await slack.react(world.dana, checked)
    slack.faults.rate_limit("conversations.history")
    slack.faults.rate_limit("conversations.replies")
    await slack.events.resume()
    if outage == "downtime":
        await world.start()
    else:
        await slack.link.disconnect()
        await slack.until(lambda: any(call.fault for call in slack.calls))
    await world.hurry()

    def state():
        places = new, followed, dm, taken, before_the_link, unanswered_before_the_link
        return [len(world.replies(where)) for where in places]

    assert state() == [1, 2, 2, 0, 0, 0]
    assert [bool(each.resolved_at) for each in await world.tickets("acme")] == [0, 1, 0]
    await world.start()
    await world.settle()
    assert state() == [1, 2, 2, 0, 0, 0]


async def test_an_answer_held_up_by_downtime_is_dropped_if_an_engineer_came_first(world):
    world.slack.faults.rate_limit(POST, retry_after=60)
    root = await world.slack.post(world.dana, world.acme, SSO)
    await world.slack.until(lambda: world.slack.called(POST))
    await world.stop()
    world.slack.events.drop()
    world.clock.advance(minutes=10)
    await world.slack.post(world.sam, root, SSO_FIX)
    await world.slack.events.resume()
    world.slack.faults.rate_limit("conversations.history", times=2, retry_after=20)
    await world.start()
    await world.hurry()
    assert world.replies(root) == []


async def test_an_old_check_mark_does_not_close_a_reopened_thread(world):
    root = await world.say(world.dana, world.acme, SSO)
    await world.check(world.dana, root)
    await world.wait(days=10)
    await world.say(world.dana, root, "It's back, SSO is failing again")
    await world.start()
    await world.settle()
    [ticket] = await world.tickets("acme")
    assert ticket.resolved_at is None


async def test_a_poisonous_message_holds_up_nobody_and_staff_are_told(world, monkeypatch):
    hear = MessageParser.parse

    async def choke(parser, post):
        if "poison" in post.text:
            raise RuntimeError(post.text)
        return await hear(parser, post)

    monkeypatch.setattr(MessageParser, "parse", choke)
    await world.slack.post(world.dev, world.acme, "Is this poison?")
    root = await world.slack.post(world.dana, world.acme, SSO)
    await world.hurry()
    [answer], [alert] = world.slack.answers(root), world.cards
    assert answer.ts < alert.ts
    assert "has had no answer" in alert.visible_text
    [(_, cause)] = await failures(world)
    assert cause.startswith("RuntimeError")
    assert "poison" not in cause


async def test_past_the_hourly_limit_one_customer_waits_and_staff_are_told(world, monkeypatch):
    monkeypatch.setattr(compose, "ANSWERS_PER_HOUR", 2)
    await world.wait(minutes=61 - world.clock().minute)  # the alert is given once in each hour
    for _ in range(2):
        await world.say(world.dana, world.acme, SSO)
    held = [await world.slack.post(world.dana, world.acme, SSO) for _ in range(2)]
    other = await world.slack.post(world.gus, world.globex, SSO)
    await world.slack.until(lambda: world.cards and world.replies(other))
    assert [world.replies(root) for root in held] == [[], []]
    await world.wait(minutes=61)
    assert [len(world.replies(root)) for root in held] == [1, 1]
    [alert] = world.cards
    assert "2 answers in an hour" in alert.visible_text
