"""Answers show what they rest on, and one that invents something waits for staff."""

import json
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from memory import Section
from tests.journeys.test_workspace import home_of
from tests.support.claude_replies import call, citing, say, structured
from tests.support.world import SSO, SSO_AGAIN, SSO_FIX

GUIDE = Section(
    "sso-guide.md",
    "Rotating the certificate",
    "After SAML-4012, upload the new certificate. This needs version 4.2, and costs $15 a seat.",
    "https://docs.parcelwise.io/sso",
)


@pytest.fixture
async def known(world):
    await world.memory.docs.replace("docs", {GUIDE.document: [GUIDE]})
    await world.solve(world.dana, world.acme)


async def test_the_customer_sees_the_titles_of_what_was_cited_and_of_nothing_else(world, known):
    world.claude.answers.add(
        say("I see. ") + citing("Upload it again.", "upload the new certificate")
    )
    root = await world.say(world.dana, world.acme, SSO_AGAIN)
    assert {GUIDE.heading, SSO} <= {each["title"] for each in world.prompts[-1].search_results}
    [answer] = world.slack.answers(root)
    assert f"From: <{GUIDE.url}|{GUIDE.heading}>" in answer.visible_text
    assert not any(each in answer.visible_text for each in ("S-", ".md", "SSO login"))
    for user in (world.sam, world.dana):
        why = (await world.click(user, answer, "Why?")).text
        assert GUIDE.heading in why
        for words in ("“Upload it again.”", "costs $15 a seat", "was given"):
            assert (words in why) == (user is world.sam)


async def test_a_drafts_card_has_each_passage_and_says_when_nothing_was_cited(world, known):
    await world.link(world.acme, "acme", "draft")
    world.claude.answers.add(citing("Do as last time.", "metadata cache"), "Try again.")
    for _ in range(2):
        await world.say(world.dana, world.acme, SSO_AGAIN)
    cited, uncited = (each.visible_text for each in world.cards)
    assert "“Do as last time.”" in cited and "clear the metadata cache" in cited
    assert "Nothing was cited" in uncited and "Nothing was cited" not in cited


async def test_a_cited_passage_goes_when_its_message_is_edited(world):
    root = await world.solve(world.dana, world.acme, fix=f"{SSO_FIX} mark_old")
    world.claude.answers.add(citing("Do as last time.", "mark_old"))
    [answer] = world.slack.answers(await world.say(world.dana, world.acme, SSO_AGAIN))
    assert "mark_old" in (await world.click(world.sam, answer, "Why?")).text
    await world.slack.edit(next(e for e in root.replies if e.user is world.sam), SSO_FIX)
    await world.settle()
    assert "mark_old" not in str(
        [each async for each in world.memory.for_customer("acme").export()]
    )


@pytest.mark.parametrize("is_cited", [True, False])
async def test_a_relapse_counts_against_a_procedure_only_if_it_was_cited(world, is_cited):
    await world.solve(world.dana, world.acme)
    world.claude.answers.add(citing("Try this.", *["Procedure P-"] * is_cited))
    root = await world.say(world.dana, world.acme, SSO_AGAIN)
    assert "Procedure P-" in world.prompts[-1].text
    await world.check(world.dana, root)
    await world.say(world.dana, root, "It's back")
    [procedure] = await world.memory.for_customer("acme").procedures.list()
    assert procedure.failed == is_cited


@pytest.mark.parametrize("is_cited", [True, False])
async def test_a_procedures_correction_is_offered_only_where_it_was_cited(world, is_cited):
    await world.solve(world.dana, world.acme)
    world.claude.answers.add(citing("Try this.", *["Procedure P-"] * is_cited))
    await world.say(world.dana, world.acme, SSO_AGAIN)
    home = await home_of(world, world.sam)
    await world.click(world.sam, home, "Not a fix")
    assert ("Answers relied on it" in home.visible_text) == is_cited


async def test_the_offer_of_a_correction_stays_on_home_until_the_next_click(world):
    await world.solve(world.gus, world.globex, "Invoices are doubled", "Void the second one.")
    await world.solve(world.dana, world.acme)
    world.claude.answers.add(citing("Try this.", "Procedure P-"))
    await world.say(world.dana, world.acme, SSO_AGAIN)
    home = await home_of(world, world.sam)
    await world.click(world.sam, home, home.button("Not a fix", after="SAML-4012"))
    assert "Invoices are doubled" in home.visible_text

    await world.start()
    [other] = await world.tickets("globex")
    await world.memory.for_customer("globex").tickets.keep_fix(other.id)
    await world.wait(minutes=1)
    assert "Invoices are doubled" not in home.visible_text
    assert {"Undo", "Send a correction"} <= set(home.labels)
    await world.click(world.sam, home, "Refresh")
    assert "Send a correction" not in home.labels


async def test_the_offer_on_home_stops_naming_a_customer_who_is_erased(world):
    await world.solve(world.dana, world.acme)
    world.claude.answers.add(citing("Try this.", "Procedure P-"))
    await world.say(world.dana, world.acme, SSO_AGAIN)
    home = await home_of(world, world.sam)
    await world.click(world.sam, home, "Not a fix")
    assert "acme" in home.visible_text
    [preview] = await world.command(world.sam, world.acme, "/forget all")
    await world.click(world.sam, preview, "Erase")
    assert "acme" not in home.visible_text


async def test_the_redraw_that_a_click_causes_does_not_wipe_its_reply(world):
    promises = world.memory.for_customer("acme").promises
    for text in ("Send the invoice", "Call them back"):
        await promises.add(text)
    home = await home_of(world, world.sam)
    await world.click(world.sam, home, home.button("Done", after="Send the invoice"))
    assert "Done: Send the invoice" in home.visible_text


async def test_an_erased_draft_is_written_again_while_a_reading_for_promises_waits(world):
    old = await world.solve(world.dana, world.acme)
    await world.link(world.acme, "acme", "draft")
    root = await world.say(world.dana, world.acme, SSO_AGAIN)
    await world.click(world.sam, world.cards[-1], "Send")
    await world.say(world.dana, root, f"Where do I upload it? {SSO_AGAIN}")
    asked = len(world.prompts)
    await world.slack.delete(next(each for each in old.replies if each.user is world.sam))
    await world.settle()
    await world.wait(minutes=1)
    assert len(world.prompts) == asked + 1


async def test_a_server_that_drops_search_results_is_sent_text(world, known):
    world.claude.drops = {"search_result"}
    await world.start()
    world.claude.answers.add(f"See {GUIDE.heading}.")
    root = await world.say(world.dana, world.acme, SSO_AGAIN)
    assert not world.prompts[-1].search_results and GUIDE.text in world.prompts[-1].text
    assert GUIDE.url in world.replies(root)[0]


@pytest.mark.parametrize(
    "words", ["https://docs.parcelwise.io/refunds", "$25", "4.3", "<tool_response"]
)
async def test_an_invention_waits_for_staff_and_the_customer_is_told(world, known, words):
    world.claude.answers.add(f"What you need is {words} for that.")
    root = await world.say(world.dana, world.acme, SSO_AGAIN)
    [notice], [card] = world.replies(root), world.cards
    assert "a person" in notice and f"in no source:* `{words}`" in card.visible_text
    await world.start()
    await world.click(world.sam, card, "Send")
    assert len(world.replies(root)) == 2 and "What you need" in world.replies(root)[1]


async def test_what_a_source_or_the_customer_said_is_posted_at_once(world, known):
    answer = f"Go from 3.9 to version 4.2, at $15.00 a seat: {GUIDE.url}."
    world.claude.answers.add(answer)
    root = await world.say(world.dana, world.acme, f"{SSO_AGAIN}, on 3.9")
    assert answer in world.replies(root)[0] and world.cards == []


async def test_neither_a_hand_off_nor_the_models_own_search_carries_an_invention(world):
    world.claude.answers.add(
        call("search_memory", query="refund of $500"),
        say("You will get $500.") + call("hand_off", message="Write to help@refunds.io"),
    )
    root = await world.say(world.dana, world.acme, "Can we have a refund?")
    assert "a person" in world.replies(root)[0]
    assert not any(each in str(world.replies(root)) for each in ("$500", "refunds.io"))


@pytest.mark.parametrize(
    "writing",
    [
        call("take_note", plan="Refund $500"),
        call("search_memory", query="refund of $500"),
        call("memory", command="create", path="/memories/index.md", file_text="Refund $500"),
    ],
    ids=["scratchpad", "arguments", "notebook"],
)
async def test_what_the_model_wrote_in_an_earlier_turn_is_no_evidence(world, writing):
    await world.start(casekeep_notebook=True)
    world.claude.answers.add(writing, "Which invoice?")
    root = await world.say(world.dana, world.acme, "Can we have a refund?")
    world.claude.answers.add(
        call("memory", command="view", path="/memories/index.md"),
        call("read_result", result_id="$500"),  # its error repeats the id
        "You will get $500.",
    )
    await world.say(world.dana, root, "The one for March.")
    assert "$500" in world.prompts[-1].results("ticket_state")[0]
    assert "$500" not in str(world.replies(root))
    assert "in no source:* `$500`" in world.cards[-1].visible_text


async def test_a_note_of_what_a_tool_said_earlier_is_posted_at_once(world):
    await world.memory.docs.replace("docs", {GUIDE.document: [GUIDE]})
    searching = call("search_memory", query=GUIDE.text.replace("$15", "what"))
    world.claude.answers.add(searching, call("take_note", plan="Quote $15"), "For how many?")
    root = await world.say(world.dana, world.acme, "Can we have a quote?")
    world.claude.answers.add("That is $15 each.")
    await world.say(world.dana, root, "Nine of us.")
    assert GUIDE.text not in world.prompts[-1].text
    assert "$15 each" in world.replies(root)[-1]


async def test_an_invention_in_a_dm_is_handed_off_without_its_words(world):
    world.claude.answers.add("It costs $25.")
    await world.say(world.mo, dm := world.slack.dm(world.mo), "What does a seat cost?")
    [notice] = world.replies(dm)
    assert "I shared this conversation" in notice
    [card] = world.cards
    assert "is in no source" in card.visible_text and "$25" not in card.visible_text + notice


async def test_the_model_is_told_the_company_the_mode_and_the_askers_date(world):
    sydney = world.slack.add_user(
        "Syd", "external", organization="Acme", timezone="Australia/Sydney"
    )
    await world.say(sydney, world.acme, "It failed yesterday")
    [prompt], there = world.prompts, world.clock().astimezone(ZoneInfo("Australia/Sydney"))
    assert f"{there:%A %Y-%m-%d}" in prompt.text and "(Australia/Sydney)" in prompt.text
    assert "Auto mode" in prompt.text and "engineers of " in prompt.system
    assert len(json.dumps(prompt.tools)) <= 5500


async def test_a_logs_errors_are_searched_for_and_a_long_message_is_read_whole(world):
    await world.solve(world.dana, world.acme)
    log = world.slack.add_file("app.log", f"10:00:00 INFO started\n10:00:01 ERROR {SSO}")
    await world.say(world.dana, world.acme, "it's broken again, see attached", files=[log])
    assert "metadata cache" in world.prompts[-1].text

    filler = " ".join(f"Line {n} of our notes." for n in range(850))
    await world.say(world.gus, world.globex, f"{filler} Can we export to Parquet? {filler}")
    assert "export to Parquet" in world.prompts[-1].user_text


async def test_remarks_after_a_resolve_bring_one_summary_once_the_thread_is_quiet(world):
    root = await world.solve(world.dana, world.acme)
    for number in range(5):
        await world.say(world.sam, root, f"One more thing to check is setting number {number}.")
    assert len(world.claude.extractions.requests) == 1
    await world.wait(minutes=11)
    assert len(world.claude.extractions.requests) == 2
    assert world.claude.promise_readings.requests == []


async def test_an_engineers_messages_are_read_for_promises_together(world):
    root = await world.say(world.dana, world.acme, SSO)
    said = ["I will send the logs", "Looking now", "I will call you on Friday"]
    made = [{"quote": each, "text": each, "due": None} for each in said[::2]]
    world.claude.promise_readings.add(structured(made=made))
    for text in said:
        await world.say(world.sam, root, text)
        await world.wait(minutes=3)
    await world.start()
    await world.wait(minutes=18)
    assert len(world.claude.promise_readings.requests) == 1
    promises = await world.memory.for_customer("acme").promises.list()
    assert len({each.message_id for each in promises}) == 2


@pytest.mark.parametrize("button", ["Send", "Discard"])
async def test_a_draft_names_its_own_promises_which_count_once_it_is_sent(world, button):
    await world.link(world.acme, "acme", "draft")
    answer = say("We will check it.\n> SAML-4012\nis the error.")
    world.claude.answers.add(answer + call("name_promise", text="Check it"))
    await world.say(world.dana, world.acme, SSO)
    await world.click(world.sam, world.cards[-1], button)
    await world.wait(minutes=21)
    promises = await world.memory.for_customer("acme").promises.list()
    assert [(e.text, e.owner) for e in promises] == [("Check it", world.sam.id)] * (
        button == "Send"
    )
    assert len(world.claude.requests) == 1


async def test_a_draft_that_is_sent_as_written_closes_the_promise_that_it_keeps(world):
    await world.link(world.acme, "acme", "draft")
    promise = await world.memory.for_customer("acme").promises.add("Send the guide")
    world.claude.answers.add("Here is the guide.")
    await world.say(world.dana, world.acme, SSO)
    await world.click(world.sam, world.cards[-1], "Send")
    kept = {"quote": "Here is the guide", "promise_id": promise.id}
    world.claude.promise_readings.add(structured(kept=[kept]))
    await world.wait(minutes=21)
    assert await promised(world) == []


async def test_a_promise_that_a_draft_named_is_not_recorded_again_when_it_is_read(world):
    await world.link(world.acme, "acme", "draft")
    await world.memory.for_customer("acme").promises.add("Send the guide")
    world.claude.answers.add(say("We will check it soon.") + call("name_promise", text="Check it"))
    await world.say(world.dana, world.acme, SSO)
    await world.click(world.sam, world.cards[-1], "Send")
    due = (world.clock() + timedelta(days=2)).date().isoformat()
    made = {"quote": "We will check it soon", "text": "Check it soon", "due": due}
    world.claude.promise_readings.add(structured(made=[made]))
    await world.wait(minutes=21)
    assert world.claude.promise_readings.requests
    assert sorted(await promised(world)) == ["Check it", "Send the guide"]


async def test_a_held_answer_stays_marked_through_an_edit_and_is_announced_once(world):
    old = await world.solve(world.dana, world.acme, fix=f"{SSO_FIX} mark_old")
    fix = next(each for each in old.replies if each.user is world.sam)
    world.claude.answers.add(citing("It is $25.", "mark_old"), "It is $26.")
    root = await world.say(world.dana, world.acme, SSO_AGAIN)
    await world.slack.edit(fix, SSO_FIX)
    await world.wait(minutes=2)
    [card] = world.cards
    assert "`$25`" in card.visible_text and "mark_old" not in card.visible_text

    await world.slack.delete(fix)
    await world.settle()
    await world.wait(minutes=1)
    assert "`$26`" in world.cards[-1].visible_text and len(world.replies(root)) == 1


def promising(quote, text):
    return structured(made=[{"quote": quote, "text": text, "due": None}])


async def promised(world):
    return [each.text for each in await world.memory.for_customer("acme").promises.list()]


async def test_a_promise_is_read_after_downtime_though_the_message_before_it_was_deleted(world):
    root = await world.say(world.dana, world.acme, SSO)
    first = await world.say(world.sam, root, "Looking now")
    await world.say(world.sam, root, "I will send the logs")
    await world.slack.delete(first)
    await world.settle()
    world.claude.promise_readings.add(promising("I will send the logs", "Send the logs"))
    await world.wait(hours=3)
    assert await promised(world) == ["Send the logs"]


async def test_a_promise_that_is_recorded_already_is_not_added_in_other_words(world):
    root = await world.say(world.dana, world.acme, SSO)
    said = await world.say(world.sam, root, "I will send the logs")
    memory, [ticket] = world.memory.for_customer("acme"), await world.tickets("acme")
    await memory.promises.add("Send logs", ticket_id=ticket.id, message_id=said.ts, quote="logs")
    world.claude.promise_readings.add(promising("I will send the logs", "Send the logs"))
    await world.wait(minutes=21)
    assert world.claude.promise_readings.requests and await promised(world) == ["Send logs"]


async def test_a_draft_whose_named_promise_is_refused_is_read_by_the_model(world):
    await world.link(world.acme, "acme", "draft")
    world.claude.answers.add(say("We will check it.") + call("name_promise", text=" "))
    await world.say(world.dana, world.acme, SSO)
    await world.click(world.sam, world.cards[-1], "Send")
    world.claude.promise_readings.add(promising("We will check it", "Check it"))
    await world.wait(minutes=21)
    assert await promised(world) == ["Check it"]
