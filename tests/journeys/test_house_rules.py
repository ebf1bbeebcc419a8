import pytest

from bot.row_copy import TABLES
from bot.store import accounts
from tests.journeys.test_restore import undone
from tests.journeys.test_teaching import GUIDE, RIGHT, private_channel, submit
from tests.support.claude import say, structured
from tests.support.scan import tables_holding
from tests.support.world import SSO

RULE = "Never suggest a reinstall."


def proposal(text=RULE, edits=(1, 2, 3)):
    return structured(rules=[{"text": text, "edits": list(edits)}])


async def edit_draft(world, where, question):
    world.claude.answers.add("Reinstall the quokka agent.")
    root = await world.say(world.dana, where, question)
    await world.click(world.sam, world.cards[-1], "Edit")
    await world.slack.submit(world.slack.modals(world.sam)[-1], "Restart the agent.")
    await world.settle()
    return root


async def edit_drafts(world, reply, last_in=None):
    await world.link(world.acme, "acme", "draft")
    world.claude.rule_proposals.add(reply)
    for question in ("The agent is frozen", "Backups stopped"):
        await edit_draft(world, world.acme, question)
    assert world.claude.rule_proposals.requests == []
    return await edit_draft(world, last_in or world.acme, "Invoices are doubled")


async def listing(world):
    [shown] = await world.command(world.sam, world.staff, "/memory rules")
    return shown


async def add_rule(world, text):
    await world.click(world.sam, await listing(world), "Add a rule")
    return (await submit(world, text)).visible_text


async def test_agreeing_edits_become_a_rule_that_applies_from_approval_until_retired(world):
    root = await edit_drafts(world, proposal())
    card = world.cards[-1]
    assert RULE in card.visible_text and card.visible_text.count("quokka") == 3
    await world.say(world.dana, root, "The agent is still frozen")
    await world.check(world.dana, root)
    others = [e for e in world.claude.requests if e not in world.claude.rule_proposals.requests]
    assert not any("quokka" in each.text or RULE in each.text for each in others)

    await world.click(world.sam, card, "Edit")
    await submit(world, f"{RULE} Suggest a restart.")
    await world.click(world.sam, card, "Approve")
    await world.memory.erase("acme", requested_by="test")
    await world.start()
    await world.say(world.gus, world.globex, "The agent is frozen")
    cached, rules = world.prompts[-1].system_blocks
    assert cached == world.prompts[0].system_blocks[0] and "Suggest a restart." in rules["text"]
    assert "quokka" not in card.visible_text

    await world.click(world.sam, await listing(world), "Retire")
    await world.say(world.gus, world.globex, "Backups stopped")
    assert RULE not in world.prompts[-1].text and card.labels == []


@pytest.mark.parametrize("is_declined", [False, True])
async def test_an_unapproved_rule_is_erased_with_a_ticket_behind_it(world, is_declined):
    await edit_drafts(world, proposal())
    card = world.cards[-1]
    if is_declined:
        await world.click(world.sam, card, "Decline")
    assert await tables_holding(world.memory.database, RULE)
    await world.memory.erase("acme", item=(await world.tickets("acme"))[1].id, requested_by="test")
    assert not await tables_holding(world.memory.database, RULE)
    await world.wait(minutes=1)
    assert RULE not in card.visible_text and "quokka" not in card.visible_text


async def test_a_join_keeps_an_unapproved_rule_tied_to_its_edits(world):
    await edit_drafts(world, proposal())
    card, memory = world.cards[-1], world.memory
    twin = await memory.add_customer("acme-inc")
    await accounts.join(memory, await memory.customer("acme"), twin, TABLES)
    await world.wait(minutes=1)
    for shown in (card, await listing(world)):
        assert RULE in shown.visible_text and shown.visible_text.count("quokka") == 3
    await memory.erase(
        "acme-inc", item=(await world.tickets("acme-inc"))[1].id, requested_by="test"
    )
    await world.wait(minutes=1)
    assert not await tables_holding(memory.database, RULE) and RULE not in card.visible_text


async def test_deleting_the_question_takes_the_kept_draft_and_its_rule(world):
    root = await edit_drafts(world, proposal())
    await world.slack.delete(root)
    await world.settle()
    assert not await tables_holding(world.memory.database, RULE)


@pytest.mark.parametrize(
    "reply",
    [
        proposal(edits=(1, 2, 2)),
        proposal(edits=(0, 1, 2, 3)),
        proposal("Never tell Dana to reinstall."),
        proposal("Always give password=" + "Xk3-vv9Qzz first."),
        proposal("Be brief. " * 40),
        say("no JSON"),
    ],
)
async def test_a_bad_proposal_changes_nothing(world, reply):
    await edit_drafts(world, reply)
    assert len(world.claude.rule_proposals.requests) == 1
    assert "0 to review" in (await listing(world)).visible_text


async def test_edits_are_read_only_in_threes_and_a_declined_rule_stays_declined(world):
    await edit_drafts(world, proposal())
    await world.click(world.sam, world.cards[-1], "Decline")
    world.claude.rule_proposals.add(proposal(edits=(4, 5, 6)))
    for question in ("Logins loop", "Search is slow", "Webhooks arrive twice"):
        await edit_draft(world, world.acme, question)
    assert len(world.claude.rule_proposals.requests) == 2
    assert "0 to review" in (await listing(world)).visible_text


async def test_an_edit_in_a_private_channel_is_no_evidence(world):
    channel = await private_channel(world)
    await world.link(channel, "acme", "draft")
    await edit_drafts(world, proposal(), last_in=channel)
    assert world.claude.rule_proposals.requests == []


async def test_rules_are_added_by_hand_within_the_limit(world, monkeypatch):
    monkeypatch.setattr("bot.features.rules.review.MOST_RULES", 1)
    assert "names Acme" in await add_rule(world, "Be kind to Acme.")
    assert RULE in await add_rule(world, RULE)
    assert "Retire one first" in await add_rule(world, "Be brief.")
    assert "1 house rule in use" in (await listing(world)).visible_text
    assert (
        "Only support staff" in (await world.command(world.mo, world.general, "/memory rules")).text
    )


async def test_a_restore_keeps_a_rule_retired_and_a_doc_corrected(world, tmp_path):
    await world.memory.docs.replace("site", {"sso.md": [GUIDE]})
    await add_rule(world, RULE)
    async with undone(world, tmp_path):
        await world.click(world.sam, await listing(world), "Retire")
        [hit] = await world.memory.docs.search(SSO)
        await world.memory.docs.correct(hit.section.key, RIGHT)
    await world.say(world.gus, world.globex, SSO)
    assert RIGHT in world.prompts[-1].text and RULE not in world.prompts[-1].text
