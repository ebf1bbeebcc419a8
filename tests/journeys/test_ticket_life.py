import pytest

from bot.row_copy import TABLES
from bot.store import accounts
from tests.support.claude_replies import Gate, say, structured
from tests.support.world import SSO, SSO_AGAIN


async def test_thanks_leaves_it_resolved_and_its_back_reopens_it(world):
    world.claude.extractions.add(structured(summary="First"), structured(summary="Second"))
    root = await world.say(world.dana, world.acme, SSO)
    await world.click(world.dev, world.slack.answers(root)[0], "Resolved")
    await world.say(world.dana, root, "thanks!")
    [ticket] = await world.tickets("acme")
    assert (ticket.closure, ticket.summary.text) == ("confirmed", "First")

    await world.say(world.dana, root, "it's back")
    [ticket] = await world.tickets("acme")
    assert ticket.resolved_at is None

    await world.check(world.sam, root)
    [ticket] = await world.tickets("acme")
    assert (ticket.closure, ticket.summary.text) == ("staff", "Second")
    assert sum("How did we do" in reply for reply in world.replies(root)) == 1


async def test_its_back_in_an_engineers_thread_calls_staff_and_gets_no_answer(world):
    root = await world.solve(world.dana, world.acme)
    before = world.replies(root)
    await world.say(world.dana, root, "it's back")
    assert world.replies(root) == before
    assert "back in a thread" in world.cards[0].visible_text


async def test_only_the_roots_check_mark_from_someone_with_a_say_resolves(world):
    root = await world.say(world.dana, world.acme, SSO)
    await world.check(world.mo, root)
    await world.check(world.dana, world.slack.answers(root)[0])
    await world.slack.react(world.dana, root, "eyes")
    await world.settle()
    assert (await world.tickets("acme"))[0].resolved_at is None
    await world.mention(world.dana, root, "resolved")
    assert (await world.tickets("acme"))[0].resolved_at


async def test_an_idle_thread_closes_as_assumed_unless_it_waits_for_us(world):
    answered = await world.say(world.dana, world.acme, SSO)
    waiting = await world.say(world.gus, world.globex, SSO)
    await world.say(world.sam, waiting, "Which region?")
    await world.say(world.gus, waiting, "EU West, the Frankfurt tenant")
    await world.wait(hours=71)
    assert (await world.tickets("acme"))[0].closure is None
    await world.wait(hours=2)
    assert (await world.tickets("acme"))[0].closure == "assumed"
    assert (await world.tickets("globex"))[0].closure is None
    assert len(world.replies(answered)) == 1


async def test_an_edit_changes_what_is_remembered_and_gets_no_new_answer(world):
    root = await world.solve(
        world.dana, world.acme, "Webhooks to Zapier time out", "Raise the limit."
    )
    before = world.replies(root)
    await world.slack.edit(root, "Webhooks to Workato time out")
    await world.settle()
    recall = await world.memory.for_customer("acme").recall("Workato webhooks")
    assert "Workato" in recall.text
    assert "Zapier" not in recall.text
    assert world.replies(root) == before


@pytest.mark.parametrize("has_replies", [False, True], ids=["deleted", "tombstone"])
async def test_a_deleted_root_leaves_memory_and_nothing_is_posted(world, has_replies):
    world.claude.answers.default = say("Too late.").behind(gate := Gate())
    root = await world.slack.post(world.dana, world.acme, SSO)
    await gate.reached()
    if has_replies:
        await world.slack.post(world.dev, root, "We see that in Paris too")
    await world.slack.delete(root)
    gate.open()
    await world.settle()
    assert world.slack.posts == world.cards
    assert ["Paris" in card.visible_text for card in world.cards] == [True] * has_replies
    assert "SAML" not in str(await world.tickets("acme"))


async def test_what_people_send_reaches_the_model_as_text_with_names(world):
    root = await world.say(world.dana, world.acme, SSO)
    forwarded = {"is_share": True, "author_name": "Okta", "text": "Certificate expires Friday"}
    await world.say(
        world.dana,
        root,
        f"Our admin {world.dev.mention} followed <https://docs.example/sso|the guide> & a < b",
        attachments=[forwarded],
        broadcast=True,
    )
    seen = world.prompts[-1].user_text
    for part in ('from="Dana"', "@Dev", "the guide (https://docs.example/sso) & a < b", "Friday"):
        assert part in seen


async def test_an_account_keeps_its_memory_across_channels_and_a_new_channel_id(world):
    await world.solve(world.dana, world.acme)
    second = world.slack.add_channel("ext-acme-eu", connect=True)
    await world.command(world.sam, second, "/memory link acme auto")
    root = await world.say(world.dev, second, SSO_AGAIN)
    assert "metadata cache" in world.prompts[-1].text

    await world.slack.change_id(second)
    await world.say(world.dev, root, "Where is that page?")
    assert len(world.replies(root)) == 2
    assert len(await world.tickets("acme")) == 2


@pytest.mark.parametrize("private", [False, True])
async def test_what_was_learned_before_a_channel_was_shared_is_not_shown_after(world, private):
    room = world.slack.add_channel("acme-internal", private=private)
    await world.link(room, "acme")
    old = await world.solve(world.mo, room)
    await world.say(world.mo, room, SSO_AGAIN)
    assert "metadata cache" in world.prompts[-1].text

    await world.slack.share(room)
    asked = len(world.prompts)
    await world.say(world.dana, room, SSO_AGAIN)
    await world.say(world.dana, old, f"{world.at_bot} is this what we have too?")
    assert len(world.prompts) == asked + 2
    assert not any("metadata cache" in prompt.text for prompt in world.prompts[asked:])
    assert "metadata" not in (await world.mention(world.dana, room, "recall SSO")).text


async def test_a_channel_that_is_no_longer_shared_answers_its_members(world):
    assert not world.replies(await world.say(world.mo, world.acme, SSO))
    world.acme.connect = False
    unshared = {"type": "channel_unshared", "channel": world.acme.id}
    await world.slack.events.emit(unshared, world.acme)
    assert world.replies(await world.say(world.mo, world.acme, SSO))


@pytest.mark.parametrize(
    ("choice", "ids"), [("Link to acme", []), ("Create acme-inc", ["acme-inc"])]
)
async def test_linking_to_a_new_id_near_a_known_one_asks_first(world, choice, ids):
    before = await world.memory.customer_ids()
    shown = await world.command(world.sam, world.general, "/memory link ACME auto")
    assert "belongs to *acme*" in shown.text
    shown = await world.command(world.sam, world.general, "/memory link acme-inc auto")
    assert await world.memory.customer_ids() == before
    assert "belongs to" in (await world.click(world.sam, shown[0], choice)).text
    assert sorted(await world.memory.customer_ids()) == sorted(before + ids)


async def test_after_a_wrong_link_is_corrected_old_threads_stop_using_that_memory(world):
    await world.solve(world.dana, world.acme)
    await world.link(world.globex, "acme")
    root = await world.say(world.gus, world.globex, "Invoices print blank")
    shown = await world.command(world.sam, world.globex, "/memory link globex auto")
    assert f"stay under acme: {(await world.tickets('acme'))[-1].id}" in shown.text
    await world.say(world.gus, root, SSO_AGAIN)
    assert "metadata cache" not in world.prompts[-1].text
    assert [ticket.messages[0].text for ticket in await world.tickets("globex")] == [SSO_AGAIN]


async def test_a_check_mark_confirms_a_ticket_that_had_closed_as_assumed(world):
    root = await world.say(world.dana, world.acme, SSO)
    await world.wait(days=4)
    await world.check(world.dana, root)
    assert (await world.tickets("acme"))[0].closure == "confirmed"


async def test_a_greeting_that_is_edited_into_a_question_is_answered(world):
    root = await world.say(world.dana, world.acme, "hi")
    await world.slack.edit(root, SSO)
    await world.settle()
    assert len(world.replies(root)) == 1


async def test_a_thread_goes_on_after_its_customer_is_joined_to_another(world):
    asked = await world.say(world.dana, world.acme, SSO)
    source, target = await world.memory.customer("acme"), await world.memory.add_customer("group")
    await accounts.join(world.memory, source, target, TABLES)
    await world.say(world.dana, asked, "It still fails")
    assert len(world.replies(asked)) == 2 and len(await world.tickets("group")) == 1
    older = world.slack.answers(asked)[0]
    assert "Thank you" in (await world.click(world.dana, older, "Helpful")).text
    await world.click(world.dana, older, "Get a person")
    assert "SAML-4012" in world.cards[-1].visible_text
