"""Edits, deletions, check marks and outages, at the moments when a request could be lost."""

import pytest

from tests.support.claude_replies import Gate, call, say
from tests.support.world import SSO, SSO_FIX

HUMAN = "Get me a human"


async def waiting(world):
    shown = await world.command(world.sam, world.staff, "/memory")
    return int(shown.text.partition("Threads waiting: ")[2].partition(",")[0])


async def change(world, action):
    await action
    await world.settle()


async def test_asking_twice_for_a_person_with_a_mention_between_calls_staff_once(world):
    root = await world.say(world.dana, world.acme, HUMAN)
    await world.say(world.dana, root, f"{world.at_bot} is SSO down?")
    await world.say(world.dana, root, HUMAN)

    assert ["asked a person" in each for each in world.replies(root)] == [True, False]
    assert (len(world.cards), await waiting(world)) == (1, 1)


async def test_when_a_request_for_a_person_is_deleted_nobody_waits_and_the_card_says_so(world):
    alone = await world.say(world.dana, world.acme, HUMAN)
    root = await world.say(world.gus, world.globex, SSO)
    follow_up = await world.say(world.gus, root, HUMAN)
    kept = await world.say(world.dev, world.acme, SSO)
    await world.click(world.dev, world.slack.answers(kept)[0], "Get a person")
    aside = await world.say(world.dev, kept, "It is urgent")

    for message in (alone, follow_up, aside):
        await change(world, world.slack.delete(message))

    assert ["nobody is waiting" in card.visible_text for card in world.cards] == [True, True, False]
    assert await waiting(world) == 1


async def test_a_draft_closes_when_its_question_is_deleted_or_edited_to_ask_for_a_person(world):
    await world.link(world.acme, "acme", "draft")
    world.claude.answers.add(*[f"You wrote: {SSO}. {SSO_FIX}"] * 2)
    deleted, edited = [await world.say(world.dana, world.acme, SSO) for _ in range(2)]

    await change(world, world.slack.delete(deleted))
    await change(world, world.slack.edit(edited, HUMAN))

    first, second, hand_off = world.cards
    assert first.labels == second.labels == []
    assert "asked for a person" in hand_off.visible_text
    assert await waiting(world) == 1


async def test_thanks_that_is_edited_into_a_complaint_is_a_new_message(world):
    root = await world.say(world.dana, world.acme, SSO)
    reply = await world.say(world.dana, root, "thanks")
    assert len(world.replies(root)) == 1

    await change(world, world.slack.edit(reply, "it still fails"))
    assert len(world.replies(root)) == 2


async def test_an_edit_that_adds_the_mention_in_an_unlinked_channel_is_answered_once(world):
    root = await world.say(world.mo, world.general, "How do I export?")
    for text in ("How do I export?", "How do I export to CSV?"):
        await change(world, world.slack.edit(root, f"{world.at_bot} {text}"))
        assert len(world.replies(root)) == 1


@pytest.mark.parametrize("which", ["root", "follow-up"])
async def test_a_deletion_while_the_model_writes_its_answer_to_a_follow_up(world, which):
    root = await world.say(world.dana, world.acme, SSO)
    world.claude.answers.add(say("Too late.").behind(gate := Gate()))
    follow_up = await world.slack.post(world.dana, root, "And what about Paris?")
    await gate.reached()

    await world.slack.delete(root if which == "root" else follow_up)
    gate.open()
    await world.settle()

    assert len(world.replies(root)) == 1
    told = ["Paris" in card.visible_text for card in world.cards]
    assert (told, await waiting(world)) == (([True], 1) if which == "root" else ([], 0))


async def test_removing_the_only_check_mark_reopens_and_whoever_waited_still_waits(world):
    root = await world.say(world.dana, world.acme, HUMAN)
    for user in (world.dana, world.sam):
        await world.check(user, root)

    await change(world, world.slack.unreact(world.dana, root))
    assert await waiting(world) == 0
    await change(world, world.slack.unreact(world.sam, root))

    assert (await world.tickets("acme"))[0].resolved_at is None
    assert await waiting(world) == 1
    await world.wait(minutes=31)
    assert "Still waiting" in world.cards[-1].visible_text


async def test_an_event_waits_until_slack_says_who_wrote_it(world):
    await world.make_ada_staff()
    root = await world.say(world.dana, world.acme, SSO)
    await world.click(world.dana, world.slack.answers(root)[0], "Get a person")
    before = world.replies(root)

    world.slack.faults.unavailable("users.info", times=20)
    await world.slack.post(world.sam, root, SSO_FIX)
    await world.slack.post(world.ada, world.cards[0], "They renew next week")
    await world.hurry()

    [ticket] = await world.tickets("acme")
    written = {each.text: (each.role, each.private) for each in ticket.messages}
    assert written[SSO_FIX] == ("agent", False)
    assert written["They renew next week"] == ("agent", True)
    assert world.replies(root) == before


async def test_a_channel_that_cannot_be_looked_up_for_minutes_is_answered_afterwards(world):
    initech = world.slack.add_channel("ext-initech", connect=True)
    await world.link(initech, "initech")
    began = world.clock()

    world.slack.faults.unavailable("conversations.info", times=25)
    root = await world.slack.post(world.gus, initech, SSO)
    await world.hurry()

    assert (world.clock() - began).total_seconds() > 120
    assert (len(world.replies(root)), world.cards) == (1, [])


async def test_a_turn_that_read_a_deleted_message_stores_nothing_of_it(world):
    root = await world.say(world.dana, world.acme, SSO)
    writes = call("take_note", plan="Zorblax deal") + call("hand_off", note="About Zorblax")
    world.claude.answers.add(writes.behind(gate := Gate()))
    secret = await world.slack.post(world.dana, root, "We are acquiring Zorblax")
    await gate.reached()

    await world.slack.delete(secret)
    await world.slack.until(lambda: world.harness.bot.worker.outcomes["Deleted", "done"])
    gate.open()
    await world.settle()

    assert "Zorblax" not in str(await world.tickets("acme"))


async def test_thanks_does_not_cancel_a_request_whose_draft_waits(world):
    await world.link(world.acme, "acme", "draft")
    root = await world.say(world.dana, world.acme, SSO)
    await world.say(world.dana, root, "thanks")
    await world.wait(minutes=31)

    assert "Still waiting" in world.cards[-1].visible_text


async def test_it_worked_that_is_edited_into_a_complaint_reopens_the_ticket(world):
    root = await world.say(world.dana, world.acme, SSO)
    world.claude.answers.add(call("resolve_ticket"), "Glad to hear it.")
    reply = await world.say(world.dana, root, "that worked")

    await change(world, world.slack.edit(reply, "no, it still fails"))
    assert (await world.tickets("acme"))[0].resolved_at is None
