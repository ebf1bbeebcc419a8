"""Staff look across customers and ask in private. Commands swallow no request for help."""

from bot.conversation.cases import Cases
from bot.conversation.erasure import erase
from bot.reports.report import load_report
from bot.sandbox.harness import inspect
from bot.store.channels import Channels
from tests.support.memory_commands import ticket
from tests.support.world import SSO, SSO_AGAIN, SSO_FIX


async def test_search_also_seen_at_and_private_questions(world):
    sam = world.sam
    await world.solve(world.gus, world.globex)
    kiosk = ticket("T-1", "2024-03-02", "The kiosk printer jams", "Use thinner paper.")
    await world.memory.for_customer("Initech").tickets.store([kiosk])
    await world.say(world.mo, world.slack.dm(world.mo), f"{SSO}, on my secret side project")

    for ask, line in [
        (world.command, "/memory search SAML-4012"),
        (world.command, "/memory search\nSAML-4012"),
        (world.command, "/recall SAML-4012"),
        (world.mention, "has anyone seen SAML-4012?"),
    ]:
        found = (await ask(sam, world.staff, line)).text
        assert "globex" in found
        assert SSO_FIX[:30] in found
        assert "side project" not in found
    assert await world.tickets(sam.id) == []
    assert "Only support" in (await world.command(world.mo, world.general, "/memory search x")).text
    assert "kiosk" in (await world.command(sam, world.staff, "/recall initech")).text
    await world.slack.open_home(sam)
    await world.settle()
    await world.slack.choose(sam, world.slack.home(sam), "Search every customer", "printer jam")
    await world.settle()
    assert "Initech" in world.slack.home(sam).visible_text

    await world.link(world.acme, "acme", "draft")
    root = await world.say(world.dana, world.acme, SSO_AGAIN)
    draft = world.cards[-1]
    assert "Also seen at" in draft.visible_text
    assert "globex" not in world.prompts[-1].text
    await world.say(world.dana, root, "Get me a human")
    hand_off = world.cards[-1]
    assert all(each in hand_off.visible_text for each in ("Also seen at", "globex", SSO_FIX[:30]))

    [before] = await world.tickets("acme")
    world.claude.answers.add("T-1 was about the printer.", "Nothing has been tried.")
    answer = await world.command(sam, world.general, "/memory ask initech what should I know?")
    assert "T-1 was about the printer." in answer.text
    assert "The kiosk printer jams" in answer.text
    assert "thinner paper" in world.prompts[-1].text
    assert (
        "Nothing has been tried."
        in (await world.mention(sam, hand_off, "what have we tried?")).text
    )
    assert "SAML-4012" in world.prompts[-1].text
    assert "globex" not in world.prompts[-1].text
    assert await world.tickets("acme") == [before]
    assert world.replies(hand_off) == [hand_off.visible_text]

    await erase(world.memory, "globex", requested_by="test")
    await world.wait(minutes=1)
    assert not any("globex" in each.visible_text for each in world.cards)

    await world.start(casekeep_model="none")
    recalled = await world.command(sam, world.general, "/memory ask Initech does the printer jam?")
    assert "The kiosk printer jams" in recalled.text

    # A strong match counts even when it has no fix to quote.
    await world.link(world.acme, "acme")
    seen = await inspect(
        world.harness.bot.parts[Cases], await world.say(world.dana, world.acme, SSO_AGAIN)
    )
    assert before.key in [item.key for item in seen.supplied]
    report = await load_report(world.memory, 1, None, quote_private=True)
    assert report.total.strong_recall.count == 1


async def test_commands_by_mention_and_the_offer_to_link(world):
    dana, acme = world.dana, world.acme
    syntax = await world.mention(dana, acme, "remember that our warehouse is in Oslo")
    assert "remember plan = Enterprise" in syntax.text
    for value in ("north pole", "south pole"):
        await world.mention(dana, acme, f"remember region = {value}")
    assert "south pole" in (await world.mention(dana, acme, "recall south pole")).text
    [preview] = await world.mention(dana, acme, "forget region")
    await world.click(dana, preview, preview.button("Erase", after="Every value"))
    assert await world.memory.for_customer("acme").facts.values("region") == []
    assert await world.tickets("acme") == []

    requests = ["forget password link gives a 404"] * 2 + [
        "recall notices bounce",
        "recall is down",
    ]
    for text in requests:
        assert world.replies(await world.say(dana, acme, f"{world.at_bot} {text}"))

    dm = world.slack.dm(world.mo)
    for text in ("Forget password link broken for all our users", "Recall API returning 500 now"):
        asked = len(world.prompts)
        await world.say(world.mo, dm, text)
        assert text in world.prompts[asked].question

    await world.memory.add_customer("Initech")
    channel = world.slack.add_channel("ext-initech", connect=True)
    for user, where in [(world.mo, channel), (world.slack.bot, world.general)]:
        await world.slack.invite(user, where)
    await world.slack.invite(world.slack.bot, channel)
    await world.settle()
    [card] = world.cards
    assert "Only support" in (await world.click(world.mo, card, "Link to Initech")).text
    await world.click(world.sam, card, "Link to Initech")
    linked = await world.harness.bot.parts[Channels].find(channel.id)
    assert (linked.account, linked.mode) == ("Initech", "draft")
    assert all("has joined" in each for each in world.replies(channel))


async def test_a_slow_search_does_not_hold_back_a_hand_off(world, monkeypatch):
    await world.solve(world.gus, world.globex)
    monkeypatch.setattr("bot.conversation.ticket_cards.SEARCH_SECONDS", 0)
    await world.say(world.dana, world.acme, f"{SSO_AGAIN}. Get me a human")
    assert "SAML-4012" in world.cards[-1].visible_text
    assert "Also seen at" not in world.cards[-1].visible_text

    monkeypatch.setattr("bot.conversation.ticket_cards.SEARCH_SECONDS", 60)
    await world.click(world.sam, world.cards[-1], "Take")
    assert "Also seen at" in world.cards[-1].visible_text
