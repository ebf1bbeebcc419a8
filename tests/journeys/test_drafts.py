import asyncio

import pytest

from bot.conversation.erasure import erase
from tests.support.claude_replies import citing
from tests.support.scan import tables_holding
from tests.support.world import SSO, SSO_AGAIN


@pytest.fixture
async def drafted(world):
    await world.link(world.acme, "acme", "draft")
    world.claude.answers.add("Re-upload the certificate.")
    root = await world.say(world.dana, world.acme, SSO)
    return root, world.cards[0]


async def test_a_draft_waits_for_staff_and_a_double_click_sends_it_once(world, drafted):
    await world.make_ada_staff()
    root, card = drafted
    assert "Re-upload the certificate." in card.visible_text
    assert world.replies(root) == []
    assert world.slack.called("assistant.threads.setStatus") == []

    send = card.button("Send")
    await asyncio.gather(*(world.slack.click(who, card, send) for who in (world.sam, world.ada)))
    await world.settle()
    [sent] = world.replies(root)
    assert "Re-upload the certificate." in sent
    assert card.labels == []


async def test_a_draft_shows_its_sources(world):
    await world.solve(world.dana, world.acme)
    await world.link(world.acme, "acme", "draft")
    world.claude.answers.add(citing("Do as last time.", "SAML-4012"))
    await world.say(world.dana, world.acme, SSO_AGAIN)
    past, _ = await world.tickets("acme")
    assert past.subject in world.cards[-1].visible_text


async def test_memory_learns_what_staff_sent_and_not_what_was_drafted(world, drafted):
    root, card = drafted
    await world.click(world.sam, card, "Edit")
    [modal] = world.slack.modals(world.sam)
    assert list(modal.fields.values()) == ["Re-upload the certificate."]
    await world.slack.submit(modal, "Renew the signing key.")
    await world.settle()
    [sent] = world.replies(root)
    assert "Renew the signing key." in sent

    await world.check(world.dana, root)
    [summary] = world.claude.extractions.requests
    assert "Renew the signing key." in summary.text
    assert "Re-upload" not in summary.text


async def submit(world, text=""):
    """Returns what Sam is told."""
    await world.slack.submit(world.slack.modals(world.sam)[-1], text)
    await world.settle()
    return world.slack.ephemerals(world.sam)[-1:]


@pytest.mark.parametrize("when", ["in the dialog", "on its way"])
async def test_an_edit_that_the_customer_overtakes_is_kept_for_review(world, drafted, when):
    (root, card), words, more = drafted, "Renew the <signing> key.", "It is only on staging"
    await world.click(world.sam, card, "Edit")
    if when == "on its way":
        world.slack.faults.rate_limit("chat.postMessage", retry_after=60)
        await world.slack.submit(world.slack.modals(world.sam)[-1], words)
        await world.slack.until(lambda: "Edited and sent" in card.visible_text)
        await world.slack.post(world.dana, root, more)
        await world.hurry()
    else:
        await world.say(world.dana, root, more)
        await submit(world, words)
    [told] = world.slack.ephemerals(world.sam)
    assert world.replies(root) == []
    assert all(each in told.visible_text for each in ("Nothing was sent", more, "You wrote: Renew"))

    await world.say(world.dana, root, "And on Safari")
    await world.click(world.sam, told, "Review and send")
    modal = world.slack.modals(world.sam)[-1]
    assert list(modal.fields.values()) == [words] and "And on Safari" in modal.visible_text
    await submit(world)
    [sent] = world.replies(root)
    assert "Renew the" in sent


async def test_an_edit_is_not_offered_for_sending_once_outsiders_have_joined(world):
    await world.link(channel := world.slack.add_channel("acme-project"), "acme", "draft")
    root = await world.say(world.mo, channel, SSO)
    await world.click(world.sam, world.cards[-1], "Edit")
    await world.say(world.mo, root, "It is only on staging")
    [before] = await submit(world, "As in our internal ticket.")
    await world.click(world.sam, before, "Review and send")
    await world.slack.invite(world.slack.add_user("Gwen", "guest"), channel)
    await world.settle()
    [after] = await submit(world)
    assert "You wrote: As in our internal" in after.visible_text and after.labels == []
    assert "Outsiders have joined" in after.visible_text
    assert "Outsiders" in (await world.click(world.sam, before, "Review and send")).text
    assert world.replies(root) == []


async def test_an_edit_whose_resuming_failed_goes_with_its_customer(world, drafted):
    root, card = drafted
    await world.click(world.sam, card, "Edit")
    await world.say(world.dana, root, "It is only on staging")
    [told] = await submit(world, "Your host zorblat is down.")
    world.slack.faults.error("views.open", "expired_trigger_id")
    await world.click(world.sam, told, "Review and send")
    assert await tables_holding(world.memory.database, "zorblat") == ["jobs"]
    await erase(world.memory, "acme", requested_by="ada")
    assert await tables_holding(world.memory.database, "zorblat") == []


async def test_a_long_edit_that_is_overtaken_comes_back_whole(world, drafted):
    root, card = drafted
    await world.click(world.sam, card, "Edit")
    await world.say(world.sam, root, "I am on it")
    [told] = await submit(world, "Renew & check. " * 190 + "The end.")
    assert told.visible_text.count("Renew") == 190 and "The end." in told.visible_text
    assert "reply there yourself" in (await world.click(world.sam, told, "Review and send")).text


async def test_an_edit_of_a_draft_that_a_colleague_has_sent_is_given_back(world, drafted):
    await world.make_ada_staff()
    root, card = drafted
    await world.click(world.sam, card, "Edit")
    await world.click(world.ada, card, "Send")
    [told] = await submit(world, "Renew the signing key.")
    assert "already been sent" in told.visible_text and "You wrote: Renew" in told.visible_text
    assert told.labels == [] and len(world.replies(root)) == 1


async def test_a_discarded_draft_leaves_no_trace_and_the_customer_still_waits(world, drafted):
    root, card = drafted
    await world.click(world.sam, card, "Discard")
    await world.wait(days=4)
    [ticket] = await world.tickets("acme")
    assert (len(ticket.messages), ticket.resolved_at) == (1, None)
    assert world.replies(root) == []


@pytest.mark.parametrize("who", ["dana", "sam"])
async def test_a_draft_goes_stale_when_the_thread_moves_on(world, drafted, who):
    root, card = drafted
    send = card.button("Send")
    await world.say(getattr(world, who), root, "Actually it is the EU tenant")
    assert "Stale" in card.visible_text
    assert "stale" in (await world.click(world.sam, card, send)).text
    assert world.replies(root) == []
    assert not any("Re-upload" in prompt.text for prompt in world.prompts)


async def test_a_reply_under_a_draft_is_a_private_note(world, drafted):
    root, card = drafted
    await world.say(world.sam, card, "They are behind on payments")
    await world.say(world.dana, root, "Any update?")
    await world.check(world.dana, root)
    [ticket] = await world.tickets("acme")
    assert [each.text for each in ticket.messages if each.private] == [
        "They are behind on payments"
    ]
    assert not any("payments" in request.text for request in world.claude.requests)


async def test_an_edit_that_holds_a_secret_is_refused_rather_than_sent_blanked(world, drafted):
    root, card = drafted
    await world.click(world.sam, card, "Edit")
    await world.slack.submit(
        world.slack.modals(world.sam)[0], "Use https://dana:" + "hunter22@sso.example"
    )
    await world.wait(minutes=31)
    assert "Nothing was sent" in world.slack.ephemerals(world.sam)[-1].visible_text
    assert world.replies(root) == []
    assert "Still waiting" in world.cards[-1].visible_text


async def test_a_draft_that_nobody_looks_at_brings_a_reminder(world, drafted):
    await world.wait(minutes=31)
    draft, reminder = world.cards
    assert "Send" in draft.labels
    assert world.sam.id in reminder.pings
