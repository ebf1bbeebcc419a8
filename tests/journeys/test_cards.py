"""A card shows its subject as it is now, to those who may see it, and is left alone otherwise."""

import pytest

from bot.conversation.erasure import erase
from bot.runtime import cards as drawing
from memory import ProcedureStatus
from tests.journeys.test_workspace import choose, fill_in, home_of
from tests.support.claude_replies import structured
from tests.support.world import SSO, SSO_AGAIN, SSO_FIX

HANG = "Exports hang at 99% for the Zorblat project, get me a human"


def updates(world):
    return len([call for call in world.slack.calls if call.method == "chat.update"])


async def private_channel(world, mode="auto"):
    channel = world.slack.add_channel("ext-acme-finance", connect=True, private=True)
    await world.link(channel, "acme", mode)
    return channel


async def found_by_search(world, words):
    return (await world.command(world.sam, world.staff, f"/memory search {words}")).text


async def test_home_and_the_search_agree_on_a_private_channels_tickets(world):
    channel = await private_channel(world)
    kept = await world.say(world.dana, channel, "Exports hang for the Quokka project")
    await world.say(world.sam, kept, "Let me look.")
    await world.say(world.dana, channel, HANG)

    home = (await home_of(world, world.sam)).visible_text
    for shown in (home, await found_by_search(world, "exports hang"), world.cards[0].visible_text):
        assert "Zorblat" in shown and "Quokka" not in shown
    assert "A private ticket" in home


async def test_a_private_ticket_is_readable_only_while_its_draft_waits(world):
    await world.say(world.dana, await private_channel(world, "draft"), "Zorblat exports hang")
    home = await home_of(world, world.sam)
    assert "Zorblat" in home.visible_text and "Zorblat" in await found_by_search(world, "exports")
    await world.click(world.sam, world.cards[0], "Discard")
    assert "Zorblat" not in home.visible_text + await found_by_search(world, "exports")


async def test_cards_that_cite_a_message_follow_its_edit_even_after_a_restart(world):
    cited = await world.say(world.dana, world.acme, f"Zorblat: {SSO}")
    await world.say(world.gus, world.globex, f"{SSO_AGAIN}, get me a human")
    await world.say(world.dev, world.acme, f"{SSO_AGAIN}, get me a human")
    other, own = world.cards
    assert "Zorblat" in own.visible_text and "Zorblat" in other.visible_text
    await world.start()
    await world.slack.edit(cited, f"Quokka: {SSO}")
    await world.settle()
    assert "Quokka" in own.visible_text
    assert "Zorblat" not in own.visible_text + other.visible_text


async def test_a_card_that_went_by_dm_is_kept_current_and_blanked(world):
    await world.start(casekeep_staff_channel=None, casekeep_staff=(world.sam.id, world.ada.id))
    await world.say(world.mo, world.slack.dm(world.mo), HANG)
    cards = [world.slack.answers(world.slack.dm(each))[0] for each in (world.sam, world.ada)]
    await world.click(world.sam, cards[0], "Take")
    for card in cards:
        assert "Zorblat" in card.visible_text and f"Owner: {world.sam.mention}" in card.visible_text
    await erase(world.memory, world.mo.id, requested_by="operator")
    await world.wait(minutes=1)
    assert [card.visible_text for card in cards] == ["What this card showed has been erased."] * 2


async def test_erasing_an_unrelated_ticket_redraws_no_card(world):
    for number in range(6):
        await world.say(world.dana, world.acme, f"Export {number} hangs, get me a human")
    await world.solve(world.dana, world.acme, "The invoice has the wrong VAT number", "Reissued.")
    *_, ticket = await world.tickets("acme")
    await world.wait(minutes=1)
    drawn = world.harness.bot.worker.outcomes["DrawCard", "done"], updates(world)
    await erase(world.memory, "acme", item=ticket.id, requested_by="operator")
    await world.wait(minutes=1)
    assert (world.harness.bot.worker.outcomes["DrawCard", "done"], updates(world)) == drawn


def while_cards_are_drawn(world, monkeypatch, change):
    """Runs `change` between each rendering and its saving. Returns the list of cards rendered."""
    render, rendered = drawing.render, []

    async def overtaken(registry, card):
        content = await render(registry, card)
        rendered.append(card)
        await change(len(rendered))
        await world.harness.bot.parts[drawing.Cards].follow_memory()
        return content

    monkeypatch.setattr(drawing, "render", overtaken)
    return rendered


async def test_a_card_comes_to_rest_while_other_tickets_keep_changing(world, monkeypatch):
    for number in range(6):
        await world.say(world.gus, world.globex, f"Invoice {number} has the wrong VAT number")
    others = await world.tickets("globex")

    async def erase_another(_):
        if others:
            await erase(world.memory, "globex", item=others.pop().id, requested_by="operator")

    rendered = while_cards_are_drawn(world, monkeypatch, erase_another)
    await world.say(world.dana, world.acme, HANG)
    assert "Zorblat" in world.cards[0].visible_text
    assert len(rendered) == 2  # the second finds that it shows no record that is new to it


async def test_a_ticket_erased_while_a_card_first_shows_it_leaves_that_card(world, monkeypatch):
    await world.say(world.dana, world.acme, f"Zorblat: {SSO}")
    [cited] = await world.tickets("acme")

    async def erase_it(count):
        if count == 1:
            await erase(world.memory, "acme", item=cited.id, requested_by="operator")

    while_cards_are_drawn(world, monkeypatch, erase_it)
    await world.say(world.gus, world.globex, f"{SSO_AGAIN}, get me a human")
    [card] = world.cards
    assert updates(world) == 1 and "Zorblat" not in card.visible_text


async def test_a_home_tab_that_slack_never_confirmed_still_follows_an_erasure(world):
    await world.say(world.dana, world.acme, HANG)
    world.slack.faults.lose_response("views.publish", times=1000)
    await world.slack.open_home(world.sam)
    await world.hurry(until=lambda: world.harness.bot.worker.outcomes["ShowHome", "failed"])
    assert "Zorblat" in world.slack.home(world.sam).visible_text
    world.slack.faults.clear()
    await erase(world.memory, "acme", requested_by="operator")
    await world.wait(minutes=11)
    assert "Zorblat" not in world.slack.home(world.sam).visible_text


async def test_a_card_in_a_staff_channel_that_became_shared_is_hidden_when_it_changes(world):
    root = await world.say(world.dana, world.acme, HANG)
    [card] = world.cards
    await world.slack.share(world.staff)
    await world.say(world.sam, root, "On it.")
    assert "is hidden" in card.visible_text and "Zorblat" not in card.visible_text


async def proposed_copy(world):
    await world.solve(world.dana, world.acme)
    await world.solve(world.dana, world.acme, SSO_AGAIN)
    [card] = [each for each in world.cards if "Approve" in each.labels]
    [copy] = await world.memory.playbook.list()
    return card, copy


async def test_a_general_copys_card_shows_its_state(world):
    card, copy = await proposed_copy(world)
    approve = card.button("Approve")
    assert "still has <name>" in (await world.click(world.sam, card, approve)).text
    await world.memory.playbook.edit(copy.id, name="Renew the certificate")
    await world.click(world.sam, card, approve)
    assert card.labels == ["Edit", "Retire"] and world.sam.mention in card.visible_text
    await world.memory.playbook.retire(copy.id)  # as the command line does
    await world.wait(minutes=1)
    assert "retired" in card.visible_text and card.labels == []
    assert "has been retired" in (await world.click(world.sam, card, approve)).text
    assert (await world.memory.playbook.get(copy.id)).status is ProcedureStatus.RETIRED


async def test_a_general_copys_card_follows_an_edit_of_its_fix(world):
    card, _ = await proposed_copy(world)
    first, _ = await world.tickets("acme")
    await world.memory.for_customer("acme").tickets.edit_fix(first.id, ["Rotate it again."])
    await world.wait(minutes=1)
    assert "its fix was changed" in card.visible_text and card.labels == []


async def test_what_follows_a_modal_on_home_appears_in_the_modal(world):
    outage = "PDF previews fail with error E7710"
    roots = []
    for name in ("acme", "globex", "initech"):
        user = world.slack.add_user(f"Pat of {name}", "external", organization=name)
        channel = world.slack.add_channel(f"ext-{name}-2", connect=True)
        await world.link(channel, name)
        roots.append(await world.say(user, channel, outage))
    await world.wait(seconds=11)
    home = await home_of(world, world.sam)

    async def submit(text):
        await world.click(world.sam, home, "Update all")
        await fill_in(world, world.sam, **{"What to post in each thread": text})
        return world.slack.modals(world.sam)[-1]

    assert "names globex" in (await submit("As globex saw, it is down")).visible_text
    modal = await submit("We are on it.")
    assert "Nothing is posted yet" in modal.visible_text
    await world.click(world.sam, modal, "Post to 3 threads")
    assert "on its way" in modal.visible_text
    assert [world.replies(root)[-1] for root in roots] == ["We are on it."] * 3


async def test_a_reply_to_a_click_appears_where_the_click_was(world):
    await world.say(world.dana, world.acme, HANG)
    [card] = world.cards
    await world.say(world.sam, card, "A note")
    await choose(world, world.sam, card, "Assign", world.mo.id)
    [reply] = world.slack.ephemerals(world.sam)
    assert "not support staff" in reply.visible_text and reply.thread_ts is None


@pytest.mark.parametrize("line", ["memory ask what is open?", "memory search Zorblat"])
async def test_an_engineers_command_by_mention_is_private(world, line):
    shown = await world.mention(world.sam, world.acme, line)
    assert shown and world.slack.answers(world.acme) == [] and await world.tickets("acme") == []
    await world.mention(world.dana, world.acme, line)  # from a customer, it is a request
    assert len(await world.tickets("acme")) == 1


async def test_a_private_question_knows_a_staff_note_from_a_reply(world):
    root = await world.say(world.dana, world.acme, f"{SSO}, get me a human")
    [card] = world.cards
    await world.say(world.sam, root, SSO_FIX)
    await world.say(world.sam, card, "Their admin Zorblat is careless")
    world.claude.extractions.default = structured(summary="SSO")
    await world.mention(world.sam, card, "what happened?")
    lines = str(world.prompts[-1].turns).split("\\n\\n")
    [note] = [line for line in lines if "Zorblat" in line]
    [reply] = [line for line in lines if "IdP certificate" in line]
    assert "private" in note and "private" not in reply
