"""With default settings, nobody is shown what their room or their role does not allow."""

import pytest

from bot.conversation.erasure import erase
from bot.store.channels import Channels
from memory import CUSTOMER_VIEW, Closure, Message, Role, Summary, Ticket
from tests.support.claude_replies import citing
from tests.support.world import SSO, SSO_AGAIN, SSO_FIX

INTERNAL = f"{SSO} on mark_internal"


async def prompt_for(world, user, where, text=SSO_AGAIN):
    await world.say(user, where, text)
    return world.prompts[-1].text


async def invite(world, user, channel):
    await world.slack.invite(user, channel)
    await world.settle()


def told(world, words):
    return [each for each in world.cards if words in each.visible_text]


@pytest.fixture
async def internal(world):
    """An internal channel of Acme's, and a ticket in another one."""
    other, channel = world.slack.add_channel("about-acme"), world.slack.add_channel("acme-project")
    await world.link(other, "acme")
    await world.link(channel, "acme")
    await world.solve(world.mo, other, INTERNAL)
    return channel


async def test_a_guest_who_has_never_posted_narrows_the_room(world, internal):
    world.slack.join(world.slack.add_user("Gwen", "guest"), internal)
    assert "mark_internal" not in await prompt_for(world, world.mo, internal)


async def test_a_guests_coming_and_going_is_followed_and_staff_are_told_once(world, internal):
    assert "mark_internal" in await prompt_for(world, world.mo, internal)
    gwen = world.slack.add_user("Gwen", "guest")
    await invite(world, gwen, internal)
    assert "mark_internal" not in await prompt_for(world, world.mo, internal)
    assert len(told(world, "A guest has joined")) == 1

    await world.slack.remove(gwen, internal)
    assert "mark_internal" in await prompt_for(world, world.mo, internal)


async def test_a_guest_who_joined_while_the_bot_was_down_is_found(world, internal):
    assert "mark_internal" in await prompt_for(world, world.mo, internal)
    await world.stop()
    world.slack.join(world.slack.add_user("Gwen", "guest"), internal)
    await world.start()
    assert "mark_internal" not in await prompt_for(world, world.mo, internal)


async def test_while_the_members_are_unknown_the_room_is_narrow(world, internal):
    world.slack.faults.rate_limit("conversations.members")
    assert "mark_internal" not in await prompt_for(world, world.mo, internal)
    assert "mark_internal" in await prompt_for(world, world.mo, internal)


async def test_a_draft_from_before_a_guest_came_is_written_again(world, internal):
    await world.link(internal, "acme", "draft")
    world.claude.answers.add("As with mark_internal, upload it.")
    root = await world.say(world.mo, internal, SSO_AGAIN)
    draft = world.cards[-1]
    await invite(world, world.slack.add_user("Gwen", "guest"), internal)

    await world.click(world.sam, draft, "Send")
    assert world.replies(root) == []
    assert "mark_internal" not in world.prompts[-1].text and "Send" in world.cards[-1].labels


async def test_a_staff_channel_with_a_guest_shows_no_cards(world):
    await world.say(world.dana, world.acme, "Zorblat is down, get me a human")
    [card] = world.cards
    gwen = world.slack.add_user("Gwen", "guest")
    await invite(world, gwen, world.staff)
    await world.say(world.gus, world.globex, "Invoices are doubled, get me a human")

    assert world.cards == [card] and "Zorblat" not in card.visible_text
    by_dm = " ".join(world.replies(world.slack.dm(world.sam)))
    assert "Outsiders can read" in by_dm and "needs a person" in by_dm

    await world.slack.remove(gwen, world.staff)
    await world.wait(minutes=11)
    assert "Zorblat" in card.visible_text and told(world, "Invoices are doubled")


@pytest.mark.parametrize("was_down", [True, False])
async def test_cards_are_hidden_from_a_guest_whom_no_event_announced(world, was_down):
    await world.say(world.dana, world.acme, "Zorblat is down, get me a human")
    [card] = world.cards
    world.slack.join(world.slack.add_user("Gwen", "guest"), world.staff)
    if was_down:
        await world.start()
    await world.wait(minutes=0 if was_down else 11)
    assert "Zorblat" not in card.visible_text


@pytest.mark.parametrize("is_announced", [True, False])
async def test_a_second_company_gets_no_memory_until_staff_confirm(world, is_announced):
    await world.solve(world.dana, world.acme)
    if is_announced:
        await invite(world, world.gus, world.acme)

    assert SSO_FIX not in await prompt_for(world, world.gus, world.acme)
    await world.start()
    for command in ("recall Okta", "forget Okta"):
        assert "after we rotated" not in (await world.mention(world.gus, world.acme, command)).text
    [card] = told(world, "not confirmed")

    await world.click(world.sam, card, "Confirm")
    assert SSO_FIX in await prompt_for(world, world.dana, world.acme)
    assert card.labels == []


async def test_a_link_to_a_channel_of_two_companies_must_be_confirmed(world):
    await world.solve(world.dana, world.acme)
    both = world.slack.add_channel("partners", connect=True, members=[world.dana, world.gus])
    await world.link(both, "acme")
    assert SSO_FIX not in await prompt_for(world, world.dana, both)
    assert told(world, "2 organizations")


async def test_an_engineers_reply_counts_after_a_relink(world):
    root = await world.say(world.dana, world.acme, "Exports hang, get me a human")
    [card] = world.cards
    await world.link(world.acme, "acme-europe")
    await world.say(world.sam, root, "I am on it")
    assert "An engineer has replied" in card.visible_text


async def test_a_late_answer_waits_until_the_thread_can_be_read(world):
    def reply(request):
        world.clock.advance(seconds=31)
        return "Try again."

    world.claude.answers.add(reply)
    world.slack.faults.rate_limit("conversations.replies")
    root = await world.slack.post(world.dana, world.acme, SSO)
    await world.slack.until(lambda: world.slack.called("conversations.replies"))
    world.slack.events.drop()
    await world.slack.post(world.sam, root, "I have this one")
    await world.hurry()
    assert world.replies(root) == []


async def test_what_staff_remember_is_theirs_until_they_share_it(world):
    async def customer_knows():
        facts = await world.memory.for_customer("acme", CUSTOMER_VIEW).facts.current()
        return [each.value for each in facts]

    [first] = await world.command(
        world.sam, world.acme, "/memory remember renewal risk = mark_high"
    )
    assert "Only staff can see this" in first.visible_text
    assert "mark_high" not in await prompt_for(world, world.dana, world.acme, "Our renewal risk?")
    assert "mark_high" not in (await world.mention(world.dana, world.acme, "recall renewal")).text
    assert "(staff only)" in (await world.command(world.sam, world.acme, "/recall renewal")).text

    # What the customer says under the same key does not publish staff's next value.
    await world.mention(world.dana, world.acme, "remember renewal risk = none")
    [second] = await world.command(world.sam, world.acme, "/memory remember renewal risk = low")
    assert "not shared" in (await world.click(world.sam, first, "Use in answers")).text
    assert await customer_knows() == ["none"]

    await world.click(world.sam, second, "Use in answers")
    assert await customer_knows() == ["low"]


async def test_a_fix_from_a_private_channel_is_not_proposed_for_everyone(world):
    private = world.slack.add_channel("acme-security", connect=True, private=True)
    await world.link(private, "acme")
    for _ in range(2):
        await world.solve(world.dana, private)
    [procedure] = await world.memory.for_customer("acme").procedures.list()
    assert procedure.worked == 2
    assert await world.memory.playbook.list() == [] and world.cards == []


async def test_an_admin_is_staff_only_while_no_staff_are_named(world):
    await world.solve(world.dana, world.acme)
    search = (world.ada, world.general, "/memory search SAML-4012")
    assert "Only support staff" in (await world.command(*search)).text
    await world.start(casekeep_staff=())
    assert "SSO login" in (await world.command(*search)).text


async def test_former_staff_lose_their_home_and_their_tickets(world):
    await world.make_ada_staff()
    await world.say(world.dana, world.acme, "Zorblat is down, get me a human")
    [card] = world.cards
    await world.click(world.ada, card, "Take")
    await world.slack.open_home(world.ada)
    await world.settle()
    assert "Zorblat" in world.slack.home(world.ada).visible_text

    await world.start(casekeep_staff=(world.sam.id,))
    await world.settle()
    assert "Zorblat" not in world.slack.home(world.ada).visible_text
    assert "No owner" in card.visible_text


async def test_a_customer_gets_no_link_to_the_helpdesk(world):
    at, url = world.clock(), "https://ours.zendesk.com/agent/tickets/7"
    said = (
        Message("1", "dana", Role.CUSTOMER, SSO, at),
        Message("2", "sam", Role.AGENT, SSO_FIX, at),
    )
    closed = {
        "resolved_at": at,
        "closure": Closure.IMPORTED,
        "summary": Summary(SSO, fix=(SSO_FIX,)),
    }
    await world.memory.for_customer("acme").tickets.store(
        [Ticket("Z-7", SSO, at, messages=said, url=url, **closed)]
    )
    world.claude.answers.add(citing("Do as last time.", "SAML-4012"))
    [answer] = world.replies(await world.say(world.dana, world.acme, SSO_AGAIN))
    recalled = (await world.mention(world.dana, world.acme, "recall SAML-4012")).text
    assert SSO in answer and "Z-7" in recalled and url not in answer + recalled
    assert url in (await world.command(world.sam, world.acme, "/recall SAML-4012")).text


async def test_erasing_an_account_reaches_a_channel_that_was_unlinked_from_it(world):
    channel = world.slack.add_channel("ext-initech", connect=True)
    await world.say(world.gus, channel, f"{world.at_bot} {SSO}")
    await world.link(channel, "initech")
    channels = Channels(world.memory.database)
    await channels.unlink(await channels.find(channel.id))
    assert len(await world.tickets(channel.id)) == 1

    await erase(world.memory, "initech", requested_by="operator")
    assert channel.id not in await world.memory.customer_ids()


@pytest.mark.parametrize("has_posted", [True, False])
async def test_forget_me_says_that_imported_tickets_stay_and_offers_them_to_staff(
    world, has_posted
):
    now = world.clock()
    for id, author in (("Z1", "dana.lee@acme.com"), ("Z2", "danai@acme.com")):
        said = [Message("1", author, Role.CUSTOMER, f"mark_{id} {SSO}", now)]
        await world.memory.for_customer("acme").tickets.open(
            id, subject=SSO, created_at=now, messages=said
        )
    if has_posted:
        await world.say(world.dana, world.acme, SSO)
    [preview] = await world.mention(world.dana, world.acme, "forget me")
    assert "Not erased yet" in (await world.click(world.dana, preview, "Erase")).text
    [card] = told(world, "asked to be forgotten")
    assert "dana.lee@acme.com" in card.visible_text and "danai" not in card.visible_text

    await world.click(world.sam, card, "Erase")
    assert [each.id for each in await world.tickets("acme")] == ["Z2"]
    assert "dana.lee" not in card.visible_text
    assert "1 ticket" in world.replies(world.slack.dm(world.dana))[-1]
