"""What staff teach once reaches every customer, and those who were told otherwise hear of it."""

from dataclasses import replace

import pytest

from memory import Procedure, ProcedureStatus, Section
from tests.journeys.test_workspace import home_of
from tests.support.claude import call, structured
from tests.support.claude_replies import citing
from tests.support.world import SSO, SSO_AGAIN, SSO_FIX, stock_reply

EXPORT, EXPORT_FIX = "CSV exports time out for big reports", "Split the export by month."
GUIDE = Section("sso.md", "Certificates", f"If {SSO}, reinstall the agent.", "https://docs.example")
RIGHT = f"If {SSO}, upload the certificate again."


async def submit(world, text):
    """Returns the last thing that Sam was shown."""
    await world.slack.submit(world.slack.modals(world.sam)[-1], text)
    await world.settle()
    return world.slack.ephemerals(world.sam)[-1]


async def proposed(world):
    return await world.memory.playbook.list(ProcedureStatus.PROPOSED)


async def private_channel(world, customer="acme"):
    channel = world.slack.add_channel(f"ext-{customer}-finance", connect=True, private=True)
    await world.link(channel, customer)
    return channel


async def correct_guide(world, root, text=RIGHT):
    *_, why = await world.click(world.sam, world.slack.answers(root)[0], "Why?")
    await world.click(world.sam, why, "This doc is wrong")
    return await submit(world, text)


async def send_correction(world, offer, text):
    await world.click(world.sam, offer, "Send a correction")
    return await submit(world, text)


@pytest.fixture
async def misled(world):
    def cite_the_guide(request):
        is_asked = "SAML-4012" in request.question and "reinstall the agent" in request.text
        return citing("Reinstall it.", "reinstall the agent") if is_asked else stock_reply(request)

    world.claude.answers.default = cite_the_guide
    await world.memory.docs.replace("site", {"sso.md": [GUIDE]})
    return await world.say(world.dana, world.acme, SSO)


async def test_a_fix_that_worked_once_is_shared_from_home_and_reaches_another_customer(world):
    await world.solve(world.dana, world.acme, EXPORT, EXPORT_FIX)
    home = await home_of(world, world.sam)
    await world.click(world.sam, home, "Use for all customers")
    assert len(await proposed(world)) == 1
    await world.click(world.sam, home, "Approve")
    assert "approved" in home.visible_text
    await world.say(world.gus, world.globex, EXPORT)
    assert EXPORT_FIX in world.prompts[-1].text


async def test_a_shared_fix_loses_its_details_or_is_refused(world):
    await world.solve(world.dana, world.acme, EXPORT, "Split the export in the myacmeportal app.")
    home = await home_of(world, world.sam)
    await world.click(world.sam, home, "Use for all customers")
    assert "could not take" in world.slack.modals(world.sam)[-1].visible_text
    assert await proposed(world) == []

    [ticket] = await world.tickets("acme")
    await world.memory.for_customer("acme").tickets.edit_fix(ticket.id, ["Ask Dana to split it."])
    copy = await world.memory.lessons.generalize(await world.memory.customer("acme"), ticket.id)
    assert copy.steps == ("Ask <name> to split it.",)


async def test_a_fix_that_worked_for_two_customers_is_proposed_once(world):
    await world.solve(world.dana, world.acme, EXPORT, EXPORT_FIX)
    await world.solve(world.gus, world.globex, EXPORT, "Export one month at a time.")
    [card] = world.cards
    await world.click(world.sam, card, "Retire")
    third = world.slack.add_channel("ext-initech", connect=True)
    await world.link(third, "initech")
    ivy = world.slack.add_user("Ivy", "external", organization="Initech")
    await world.solve(ivy, third, EXPORT, EXPORT_FIX)
    assert world.cards == [card] and await proposed(world) == []


@pytest.mark.parametrize("hindrance", ["another fix", "private room", "in the playbook"])
async def test_no_fix_is_proposed_without_a_second_open_success_or_twice(world, hindrance):
    channel = await private_channel(world) if hindrance == "private room" else world.acme
    if hindrance == "private room":  # which staff may then search
        root = await world.say(world.dana, channel, f"{EXPORT}, get me a human")
        await world.say(world.sam, root, EXPORT_FIX)
        world.claude.extractions.add(structured(summary=EXPORT, fix=[EXPORT_FIX]))
        await world.check(world.dana, root)
        assert "Use for all customers" not in world.cards[0].labels
    else:
        fix = "Use the async API." if hindrance == "another fix" else EXPORT_FIX
        await world.solve(world.dana, channel, EXPORT, fix)
    if hindrance == "in the playbook":
        await world.memory.playbook.add([Procedure("big", "Tidy up", (EXPORT_FIX,))])
    await world.solve(world.gus, world.globex, EXPORT, EXPORT_FIX)
    assert await proposed(world) == []


async def test_a_correction_stands_in_for_a_section_until_its_page_changes(world, misled):
    docs = world.memory.docs
    assert "names Acme" in (await correct_guide(world, misled, "Acme must wait.")).visible_text
    await correct_guide(world, misled, f"{RIGHT} Then flush the quokka cache.")
    await world.start()
    await world.say(world.gus, world.globex, SSO)
    assert RIGHT in world.prompts[-1].text and "reinstall" not in world.prompts[-1].text

    for staff_only in (False, True, False):
        await docs.replace("site", await docs.sections("site"), staff_only=staff_only)
        [hit] = await docs.search("flush the quokka cache")
        assert RIGHT in hit.section.text
    await docs.replace("site", {"sso.md": [replace(GUIDE, text=f"If {SSO}, wait.")]})
    assert [hit.section.text for hit in await docs.search(SSO)] == [f"If {SSO}, wait."]


async def test_a_doc_is_corrected_and_restored_on_a_ratings_card(world, misled):
    await world.click(world.dana, world.slack.answers(misled)[0], "Not helpful")
    [card] = world.cards
    await world.click(world.sam, card, "This doc is wrong")
    await submit(world, RIGHT)
    await world.click(world.sam, card, "Undo the correction")
    assert [hit.section.text for hit in await world.memory.docs.search(SSO)] == [GUIDE.text]
    assert "Undo the correction" not in card.labels


async def test_the_threads_that_a_doc_misled_get_one_correction(world, misled):
    await world.wait(days=31)
    recent = await world.say(world.gus, world.globex, SSO)
    private = await world.say(world.dana, await private_channel(world), SSO)
    unrelated = await world.say(world.gus, world.globex, "Where are my invoices?")
    offer = await correct_guide(world, recent)
    assert "A private ticket" in offer.visible_text and "acme" not in offer.visible_text
    later = await world.say(world.gus, world.globex, SSO_AGAIN)

    refusal = await send_correction(world, offer, "Sorry, Gus: do not reinstall.")
    assert "names Gus" in refusal.visible_text
    previews = [await send_correction(world, offer, "Do not reinstall.") for _ in range(2)]
    assert len(world.replies(recent)) == 1
    for preview in previews:
        await world.click(world.sam, preview, "Post to 2 threads")
    told = [
        sum("Do not reinstall." in reply for reply in world.replies(root))
        for root in (recent, private, misled, unrelated, later)
    ]
    assert told == [1, 1, 0, 0, 0]


async def test_a_correction_to_one_customer_may_name_them_and_skips_the_erased(world, misled):
    offer = await correct_guide(world, misled)
    preview = await send_correction(world, offer, "Sorry, Dana: do not reinstall.")
    await world.memory.erase("acme", requested_by="test")
    assert "no longer" in (await world.click(world.sam, preview, "Post to 1 thread")).text
    assert len(world.replies(misled)) == 1


async def test_a_rejected_fix_lists_the_answers_that_linked_a_ticket_with_it(world):
    await world.solve(world.dana, world.acme)
    await world.say(world.dana, world.acme, "Where are my invoices?")
    world.claude.answers.add(citing("Do as last time.", "metadata cache"))
    await world.solve(world.dana, world.acme, SSO_AGAIN)
    home = await home_of(world, world.sam)
    await world.click(world.sam, home, home.button("Not a fix", after=SSO_AGAIN))
    listed = home.visible_text.partition("Answers relied on it")[2].splitlines()[:3]
    ids = [each.id for each in await world.tickets("acme")]
    assert [id in str(listed) for id in ids] == [False, False, True]


async def test_an_edited_fix_lists_an_answer_that_cited_only_its_procedure(world):
    await world.solve(world.dana, world.acme)
    await world.say(world.dana, world.acme, "Where are my invoices?")
    world.claude.answers.add(citing("Try this.", "Procedure P-"))
    await world.say(world.dev, world.acme, SSO_AGAIN)
    home = await home_of(world, world.sam)
    await world.click(world.sam, home, "Edit")
    await world.slack.submit(world.slack.modals(world.sam)[-1], "Rotate the key.")
    await world.settle()
    shown = [home, *world.slack.ephemerals(world.sam), *world.slack.modals(world.sam)]
    [offer] = [each.visible_text for each in shown if "Answers relied on it" in each.visible_text]
    listed = offer.partition("Answers relied on it")[2].splitlines()[:3]
    assert [e.id in str(listed) for e in await world.tickets("acme")] == [False, False, True]


async def test_a_retired_procedure_lists_the_answers_that_cited_it(world):
    await world.memory.playbook.add([Procedure("sso", "SSO login", (SSO_FIX,), (SSO,))])
    world.claude.answers.add(citing("Try this.", "SSO login"))
    await world.say(world.gus, world.globex, SSO)
    await world.memory.for_customer("globex").procedures.flag(
        (await world.memory.playbook.get("sso")).key,
        "failed",
        (await world.tickets("globex"))[0].id,
    )
    await world.wait(minutes=1)
    [offer] = await world.click(world.sam, world.cards[0], "Retire")
    assert "globex" in offer.visible_text and "Send a correction" in offer.labels


@pytest.mark.parametrize("noticed_by", ["turn", "summary"])
async def test_a_fact_that_staff_correct_in_a_thread_brings_one_card(world, noticed_by):
    await world.memory.for_customer("acme").facts.state("region", "Frankfurt", public=True)
    misled = await world.say(world.dana, world.acme, "Which region are we in?")
    root = await world.say(world.dev, world.acme, EXPORT)
    said = await world.say(world.sam, root, "Your region is Dublin")
    stated = {"key": "region", "value": "Dublin"}
    if noticed_by == "turn":
        world.claude.answers.add(call("remember_fact", message_id=said.ts, **stated))
        await world.say(world.dev, root, f"{world.at_bot} does that matter?")
        [told] = [each for each in world.cards if "fact changed" in each.visible_text]
        assert "Send a correction" in told.labels
    world.claude.extractions.add(structured(summary=EXPORT, facts=[stated]))
    await world.check(world.dev, root)
    [card] = [each for each in world.cards if "Send a correction" in each.labels]

    preview = await send_correction(world, card, "You are in Dublin.")
    await world.click(world.sam, preview, "Post to 2 threads")
    assert "You are in Dublin." in world.replies(misled)[-1]
    old, _ = await world.memory.for_customer("acme").facts.history()
    await world.memory.erase("acme", item=old.id, requested_by="test")
    await world.wait(minutes=1)
    assert "Frankfurt" not in card.visible_text


async def test_a_correction_is_checked_again_if_it_now_reaches_another_customer(world, misled):
    await world.link(world.globex, "globex", "draft")
    other = await world.say(world.gus, world.globex, SSO)
    draft = world.cards[-1]
    preview = await send_correction(world, await correct_guide(world, misled), "Sorry, Dana.")
    await world.click(world.sam, draft, "Send")
    await world.click(world.sam, preview, "Post to 1 thread")
    assert len(world.replies(other)) == 1 and "Dana" not in world.replies(other)[0]
