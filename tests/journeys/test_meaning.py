"""The model says what a message means, and no code overrules it. Without one, the bot is modest."""

import pytest

from tests.support.claude_replies import Gate, call, overloaded, say, spend_limit
from tests.support.world import SSO, SSO_AGAIN, SSO_FIX

GERMAN = "Seit gestern können wir uns nicht mehr anmelden, und die Rechnung ist doppelt abgebucht."


def split(request):
    newest = request.question.rpartition('<message id="')[2].partition('"')[0]
    return call("open_ticket", message_ids=[newest])


async def track_record(world):
    [procedure] = await world.memory.for_customer("acme").procedures.list()
    return procedure.worked, procedure.failed


async def test_the_models_answer_and_its_resolve_stand_whatever_the_words(world):
    world.claude.answers.add("No agent is needed.", call("resolve_ticket"), "Glad to hear it.")
    root = await world.say(world.dana, world.acme, "Do we need an agent on this host?")
    await world.say(world.dana, root, "That fixed it. I'll let you know if it comes back.")

    assert "No agent is needed." in world.replies(root)[0]
    assert ((await world.tickets("acme"))[0].closure, world.cards) == ("confirmed", [])


async def test_after_a_resolve_good_news_changes_nothing_and_a_relapse_counts_against_the_fix(
    world,
):
    root = await world.solve(world.dana, world.acme)
    posted = world.replies(root)
    for thanks in (
        "No longer seeing the same error, thanks",
        f"Thanks {world.sam.mention}!",
        "Vielen Dank, schönes Wochenende!",
    ):
        world.claude.answers.add(call("stay_silent"))
        await world.say(world.dana, root, thanks)
        assert thanks.split()[0] in world.prompts[-1].question
    assert (await world.tickets("acme"))[0].resolved_at
    assert (await track_record(world), world.cards) == ((1, 0), [])

    world.claude.answers.add(say("Never posted.") + call("reopen_ticket", fix_failed=True))
    await world.say(world.dana, root, "spoke too soon, it just crashed")

    assert (await world.tickets("acme"))[0].resolved_at is None
    assert (await track_record(world))[1] == 1
    assert "back in a thread" in world.cards[-1].visible_text
    assert world.replies(root) == posted
    assert "search_memory" not in world.prompts[-1].tool_names


async def test_an_unrelated_post_just_after_a_request_for_a_person_gets_its_own_ticket(world):
    await world.start(casekeep_burst_seconds=60)
    first = await world.say(world.dana, world.acme, "Get me a human")

    world.claude.answers.add(split, "Clear the session cookie.", "Then try a private window.")
    log = world.slack.add_file("login.log", "ERROR session store is full")
    text = "Unrelated: login is broken for all admins"
    second = await world.say(world.dana, world.acme, text, files=[log])

    assert "session store is full" in world.prompts[-1].text
    assert "human" not in world.prompts[-1].user_text
    await world.say(world.dana, second, "That did not help")
    assert [len(world.replies(root)) for root in (first, second)] == [1, 2]
    old, new = await world.tickets("acme")
    assert [each.text for each in old.messages] == ["Get me a human"]
    assert new.subject.startswith(text)
    assert "Threads waiting: 1" in (await world.command(world.sam, world.staff, "/memory")).text


@pytest.mark.parametrize("model", ["claude-sonnet-5-6", "none"])
async def test_it_steps_aside_for_an_engineer_who_asked_at_the_top_level(world, model):
    await world.start(casekeep_model=model)
    await world.say(world.sam, world.acme, "Which file is it?")
    world.claude.answers.add(call("step_aside"))
    root = await world.say(world.dana, world.acme, "It is orders-march.csv, the big one")
    await world.say(world.dana, root, "It has 40,000 rows")

    assert world.slack.posts == []
    assert all("Which file is it?" in prompt.text for prompt in world.prompts)
    await world.wait(minutes=31)
    assert "Still waiting" in world.cards[0].visible_text


async def test_the_whole_answer_is_posted_whichever_turn_held_it(world):
    note = call("take_note", plan="wait")
    world.claude.answers.add(say(SSO_FIX) + note, "I've noted that.", note, say(), "Second try.")
    root = await world.say(world.dana, world.acme, SSO)
    await world.say(world.dana, root, "And for the EU tenant?")

    whole, asked_again = world.replies(root)
    assert SSO_FIX in whole and "I've noted that." in whole
    assert "Second try." in asked_again


async def test_a_german_answer_goes_out_with_its_hand_off_and_the_notices_are_german(world):
    answer, told = "Bitte laden Sie das Zertifikat neu hoch.", "Die Buchhaltung übernimmt den Rest."
    world.claude.answers.add(
        say(answer) + call("hand_off", reason="staff_only", message=told),
        say(answer) + call("hand_off"),
        spend_limit(),
    )
    roots = [await world.say(world.dana, world.acme, GERMAN) for _ in range(3)]
    assert "Only staff" in world.cards[0].visible_text
    await world.check(world.dana, roots[0])

    [own, rating], [ours], [outage] = map(world.replies, roots)
    assert answer in own and told in own and "Support-Team" not in own
    assert answer in ours and "Support-Team" in ours
    assert "Support-Team" in outage and "Wie zufrieden" in rating


async def test_in_draft_mode_the_words_of_a_hand_off_reach_no_customer(world):
    await world.link(world.acme, "acme", "draft")
    world.claude.answers.add(say("Unreviewed.") + call("hand_off", reason="asked", message="Mine."))
    [told] = world.replies(await world.say(world.dana, world.acme, "Get me a human"))

    assert told.startswith("I've asked a person")
    assert "Unreviewed" not in told and "Mine" not in str(await world.tickets("acme"))


async def test_with_the_model_down_or_capped_a_relapse_still_reaches_a_person(world):

    down, capped = [
        await world.solve(who, where)
        for who, where in [(world.dana, world.acme), (world.gus, world.globex)]
    ]
    [_proposal] = world.cards  # of the fix, since it has worked for both
    world.claude.answers.default = overloaded()
    await world.slack.post(world.dana, down, "It crashed once more")
    await world.hurry()
    await world.start(casekeep_daily_spend=0.000_001)
    await world.say(world.gus, capped, "Thank you!")
    assert len(world.cards[1:]) == 1
    await world.say(world.gus, capped, "It crashed once more")

    assert ["back in a thread" in card.visible_text for card in world.cards[1:]] == [True, True]


async def test_without_a_model_thanks_is_silence(world):
    await world.start(casekeep_model="none")
    await world.say(world.dana, world.acme, "Thanks for the great call today!")
    assert world.slack.posts == []


@pytest.mark.parametrize("model", ["claude-sonnet-5-6", "none"])
async def test_an_engineer_who_mentions_the_bot_to_dismiss_it_has_taken_over(world, model):
    await world.solve(world.dana, world.acme)
    await world.start(casekeep_model=model)
    for words in ("Thanks {}, I'll take it from here. Which format?", "{} stopp, ich übernehme"):
        root = await world.say(world.dana, world.acme, SSO_AGAIN)
        world.claude.answers.add(call("stay_silent"))
        await world.say(world.sam, root, words.format(world.at_bot))
        await world.say(world.dana, root, "The metadata is XML")
        assert len(world.replies(root)) == 1


async def test_an_engineers_top_level_post_during_a_turn_is_seen_without_what_was_erased(world):
    await world.say(world.dana, world.acme, "Our warehouse in Snorkelberg has no scanner")
    [ticket] = await world.tickets("acme")
    await world.memory.erase("acme", item=ticket.id, requested_by="dana")
    await world.say(world.dev, world.acme, "Are exports slow today?")
    world.claude.answers.add(say("Too late.").behind(gate := Gate()), call("step_aside"))
    root = await world.slack.post(world.dana, world.acme, SSO)
    await gate.reached()

    await world.slack.post(world.sam, world.acme, "Looking at the SSO problem now")
    gate.open()
    await world.settle()

    assert world.replies(root) == []
    nearby = world.prompts[-1].text.partition("Other top-level posts")[2]
    assert "Looking at the SSO" in nearby and "exports slow" in nearby
    assert "Snorkelberg" not in world.prompts[-1].text


async def test_after_a_hand_off_from_a_dm_an_unrelated_request_stays_private(world):
    dm = world.slack.dm(world.mo)
    await world.say(world.mo, dm, "Get me a human")
    world.claude.answers.add(split, "Ask HR.")
    await world.say(world.mo, dm, "Unrelated: how do I report my manager Wibble?")

    assert "Ask HR." in world.replies(dm)[-1]
    assert "Wibble" not in str(world.replies(world.staff))


async def test_an_answer_is_posted_though_its_hand_off_is_a_repeat(world):
    root = await world.say(world.dana, world.acme, "Get me a human")
    world.claude.answers.add(say("It is under Billing.") + call("hand_off"))
    await world.say(world.dana, root, f"{world.at_bot} meanwhile, where are our invoices?")

    assert "under Billing" in world.replies(root)[-1]
    assert len(world.cards) == 1
