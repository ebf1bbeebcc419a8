"""The team's day on Home: owning tickets, keeping promises, and reviewing what was learned."""

from datetime import timedelta

from bot.conversation.erasure import erase
from bot.runtime import listings
from memory import Closure, Message, Role, Ticket
from tests.support.claude_replies import call, citing, structured
from tests.support.slack_workspace import control_in
from tests.support.world import SSO, SSO_AGAIN, SSO_FIX


async def home_of(world, user):
    await world.slack.open_home(user)
    await world.settle()
    return world.slack.home(user)


async def choose(world, user, surface, name, value, after=""):
    await world.slack.choose(user, surface, control_in(surface, name, after=after), value)
    await world.settle()


async def fill_in(world, user, **values):
    await world.slack.submit(world.slack.modals(user)[-1], values)
    await world.settle()


async def test_the_queue_is_owned_from_home_and_from_cards(world, monkeypatch):
    await world.make_ada_staff()
    sam, ada, dana = world.sam, world.ada, world.dana
    export = await world.say(dana, world.acme, "Exports hang at 99%, get me a human")
    await world.say(world.gus, world.globex, "Invoices are doubled, get me a human")
    await world.say(world.mo, world.slack.dm(world.mo), "My salary report is wrong")
    export_card, invoice_card = world.cards
    home = await home_of(world, sam)
    assert "Unassigned* (2)" in home.visible_text and "salary" not in home.visible_text

    # Anyone else sees their own memory, and may press nothing.
    theirs = (await home_of(world, world.mo)).visible_text
    assert "salary report" in theirs and "Exports" not in theirs
    assert "Only support staff" in (await world.click(world.mo, export_card, "Take")).text

    await world.click(sam, home, home.button("Take", after="Exports hang"))
    assert "Mine* (1)" in home.visible_text and "Unassigned* (1)" in home.visible_text
    assert f"Owner: {sam.mention}" in export_card.visible_text
    await choose(world, sam, home, "Assign", world.mo.id, after="Invoices")
    assert "Mo is not support staff" in world.slack.modals(sam)[-1].visible_text
    await choose(world, sam, invoice_card, "Assign", ada.id)
    assert "assigned you" in world.replies(world.slack.dm(ada))[-1]

    # Only the owner is reminded, and not while the ticket is snoozed.
    await choose(world, sam, export_card, "Snooze", "4 hours")
    assert "Snoozed until" in export_card.visible_text
    await world.wait(minutes=31)
    (reminder,) = world.cards[2:]
    assert ada.mention in reminder.visible_text and sam.mention not in reminder.visible_text
    assert "Overdue* (1)" in (await home_of(world, sam)).visible_text
    await world.wait(hours=4)
    assert sam.mention in world.cards[3].visible_text and "Snoozed" not in export_card.visible_text

    # A long list comes in pages, and a click leaves you on yours.
    monkeypatch.setattr(listings, "PAGE_LENGTH", 1)
    await world.click(sam, await home_of(world, sam), "Show all")
    await world.click(sam, home, "Overview")
    await world.click(sam, home, home.button("Take", after="Invoices"))
    await world.click(ada, await home_of(world, ada), "Show all")
    page = world.slack.home(ada)
    assert "Exports" in page.visible_text and "Invoices" not in page.visible_text
    await world.click(ada, page, "Next")
    await choose(world, ada, page, "Snooze", "1 hour")
    assert "Invoices" in page.visible_text and "snoozed until" in page.visible_text

    await world.say(ada, export, "Try the async export.")
    assert "An engineer has replied" in export_card.visible_text
    assert f"Owner: {sam.mention}" in export_card.visible_text
    await world.check(dana, export)
    assert export_card.visible_text.startswith("Resolved.") and "Resolved" not in export_card.labels

    # Slack keeps each Home as it was last drawn, so an erasure redraws them unasked.
    await erase(world.memory, world.mo.id, requested_by="test")
    await world.wait(minutes=1)
    assert "salary" not in world.slack.home(world.mo).visible_text
    assert "Invoices" in home.visible_text
    (preview,) = await world.command(sam, world.globex, "/forget all")
    await world.click(sam, preview, preview.labels[0])
    assert invoice_card.visible_text == reminder.visible_text
    assert "has been erased" in invoice_card.visible_text
    assert "Invoices" not in home.visible_text


async def test_cards_and_homes_lose_what_leaves_memory_without_the_forget_command(world):
    memory, long_ago = world.memory, world.clock() - timedelta(days=100)
    asked = (Message("1", "lee", Role.CUSTOMER, SSO, long_ago),)
    old = Ticket(
        "T1", SSO, long_ago, messages=asked, resolved_at=long_ago, closure=Closure.IMPORTED
    )
    removals = {
        "erased": lambda: memory.erase("erased", requested_by="a script"),
        "synced": lambda: memory.for_customer("synced").tickets.remove("T1"),
        "expired": lambda: memory.maintain(retention_days=30),
    }
    for customer in removals:
        await memory.for_customer(customer).tickets.store([old])
    await world.say(world.dana, world.acme, f"{SSO}. Get me a human")
    (card,) = world.cards
    for customer, remove in removals.items():
        assert f"*{customer}*" in card.visible_text
        await remove()
        await world.wait(seconds=31)
        assert f"*{customer}*" not in card.visible_text

    slip = await world.say(world.mo, world.slack.dm(world.mo), "My salary is wrong, get a human")
    homes = [await home_of(world, user) for user in (world.sam, world.mo)]
    assert all("salary" in home.visible_text for home in homes)
    await world.slack.delete(slip)
    await world.settle()
    await world.wait(seconds=31)
    assert not any("salary" in home.visible_text for home in homes)


async def test_an_engineers_promise_counts_once_the_thread_is_quiet_and_stays_until_it_is_kept(
    world,
):
    sam, readings = world.sam, world.claude.promise_readings
    promises, today = world.memory.for_customer("acme").promises, world.clock().date()
    await promises.add("Ship the 2019 connector", due=today - timedelta(days=900))
    root = await world.say(world.dana, world.acme, "Our invoice is wrong")
    said = "I'll get back to you tomorrow, and I will send a credit note"
    made = [
        {"text": "Get back to Dana", "quote": said[:29], "due": today + timedelta(days=1)},
        {"text": "Send a credit note", "quote": "I will send a credit note", "due": None},
        {"text": "Refund the whole year", "quote": "we will refund the year", "due": None},
    ]
    readings.add(structured(made=made))
    await world.say(sam, root, said)
    assert len(world.replies(root)) == 1
    await world.wait(minutes=21)
    home = await home_of(world, sam)
    assert "Mine* (1)" in home.visible_text and "Promises due* (3)" in home.visible_text
    assert "2019" in home.visible_text and "Refund" not in home.visible_text
    assert "Only support" in (await world.command(world.mo, world.general, "/memory promises")).text

    await world.wait(days=1)
    await world.wait(minutes=5)
    (reminder,) = world.cards
    assert sam.mention in reminder.visible_text and "Get back to Dana" in reminder.visible_text
    await world.click(sam, home, home.button("Done", after="Get back"))
    assert "it is done" in reminder.visible_text and "Promises due* (2)" in home.visible_text

    old, credit = await promises.list()
    readings.add(structured(kept=[{"promise_id": credit.id, "quote": "Here is the credit note"}]))
    await world.say(sam, root, "Here is the credit note.")
    await world.wait(minutes=21)
    assert credit.id in readings.requests[-1].text
    listed = await world.command(sam, world.staff, "/memory promises acme")
    assert "2019" in listed.text and "credit" not in listed.text
    await world.command(sam, world.staff, f"/memory promises done {old.id}")
    assert await promises.list() == []


async def test_staff_review_what_was_learned_and_what_was_rated_down(world):
    sam, dana, better = world.sam, world.dana, "Upload the certificate, then sign out and in."
    await world.solve(dana, world.acme, f"{SSO}. Get me a human")
    (card,) = world.cards
    home = await home_of(world, sam)
    assert "I learned this" in card.visible_text and "IdP certificate" in home.visible_text
    assert "Only support staff" in (await world.click(world.mo, card, "Not a fix")).text
    await world.click(sam, home, "Edit")
    await fill_in(world, sam, **{"Steps, one on each line": better})
    assert better in card.visible_text and card.labels == ["Undo", "Use for all customers"]
    assert "I learned this" not in home.visible_text

    world.claude.answers.add(citing("Here is what I found.", "SAML-4012", "Procedure P-"))
    again = await world.say(dana, world.acme, SSO_AGAIN)
    assert better in world.prompts[-1].text
    (answer,) = world.slack.answers(again)
    for _ in range(2):
        await world.click(dana, answer, "Not helpful")
    (rated,) = world.cards[1:]
    assert "Here is what I found" in rated.visible_text and "SAML-4012" in rated.visible_text
    solved = (await world.tickets("acme"))[0]
    world.claude.answers.add(call("read_ticket", ticket_id=solved.id))
    await world.say(world.dev, world.acme, SSO_AGAIN)
    assert "did not help" in world.prompts[-1].text
    assert better not in world.prompts[-1].text and SSO_FIX not in world.prompts[-1].text

    await world.click(sam, await home_of(world, sam), "Looked at it")
    assert "dealt with" in rated.visible_text
    await world.say(dana, world.acme, SSO)
    assert better in world.prompts[-1].text


async def test_a_thumbs_down_in_a_dm_is_cleared_without_naming_anyone(world):
    dm = world.slack.dm(world.mo)
    await world.say(world.mo, dm, SSO)
    (answer,) = world.slack.answers(dm)
    await world.click(world.mo, answer, "Not helpful")
    home = await home_of(world, world.sam)
    assert "*A private ticket*" in home.visible_text and world.cards == []
    assert not any(each in home.visible_text for each in ("*Mo*", "Here is what I found", "thread"))
    await world.click(world.sam, home, "Looked at it")
    assert "Rated as not helpful" not in home.visible_text


async def test_a_thumbs_down_in_a_linked_private_channel_quotes_nothing_to_staff(world):
    channel = world.slack.add_channel("ext-acme-finance", connect=True, private=True)
    await world.link(channel, "acme")
    world.claude.answers.add("The merger invoice is under Billing.")
    (answer,) = world.slack.answers(await world.say(world.dana, channel, "Where is the invoice?"))
    await world.click(world.dana, answer, "Not helpful")
    assert "*A private ticket*" in (await home_of(world, world.sam)).visible_text
    assert world.replies(world.staff) == []


async def test_a_private_channels_fix_stays_off_the_reminder_once_it_is_resolved(world):
    channel = world.slack.add_channel("ext-acme-finance", connect=True, private=True)
    await world.link(channel, "acme")
    root = await world.say(world.dana, channel, "The merger invoice is wrong")
    await world.say(world.sam, root, "Reissue the merger invoice under Billing.")
    await world.say(world.dana, root, "Where exactly is that page?")
    await world.wait(minutes=31)
    (reminder,) = world.cards
    world.claude.extractions.add(structured(summary="Wrong", fix=["Reissue the merger invoice"]))
    await world.check(world.dana, root)
    assert "Resolved" in reminder.visible_text and "merger" not in reminder.visible_text


async def test_a_private_channels_work_is_listed_without_its_words(world):
    sam, tomorrow = world.sam, world.clock().date() + timedelta(days=1)
    channel = world.slack.add_channel("ext-acme-finance", connect=True, private=True)
    await world.link(channel, "acme", "draft")
    root = await world.say(world.dana, channel, "The merger invoice is wrong")
    said = "I will send the merger figures tomorrow"
    made = {"text": "Send the merger figures", "quote": said, "due": tomorrow}
    world.claude.promise_readings.add(structured(made=[made]))
    await world.click(sam, world.cards[0], "Edit")
    await fill_in(world, sam, Answer=said)
    await world.say(sam, root, "Bear with me.")
    await world.wait(minutes=21)
    home = (await home_of(world, sam)).visible_text
    assert "Mine* (1)" in home and "Promises due* (1)" in home and "merger" not in home

    await world.wait(days=1)
    reminder = world.cards[-1]
    assert sam.mention in reminder.visible_text and "merger" not in reminder.visible_text
    promises = world.memory.for_customer("acme").promises
    await promises.done((await promises.list())[0].id)  # as the model or the command line does
    await world.wait(minutes=1)
    assert "it is done" in reminder.visible_text


async def test_a_quote_that_was_rated_down_does_not_come_from_its_twin(world):
    await world.start(casekeep_model="none")
    first = await world.say(world.dana, world.acme, SSO)
    await world.say(world.sam, first, SSO_FIX)
    await world.check(world.dana, first)
    twin = await world.say(world.dana, world.acme, SSO_AGAIN)
    await world.check(world.dana, twin)
    (quote,) = world.slack.answers(await world.say(world.dana, world.acme, SSO_AGAIN))
    assert "IdP certificate" in quote.visible_text
    await world.click(world.dana, quote, "Not helpful")
    (reply,) = world.replies(await world.say(world.dev, world.acme, SSO))
    assert "IdP certificate" not in reply
