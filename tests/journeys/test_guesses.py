"""Nothing is deleted, closed or called a fix without a link, a person or the model."""

from memory import Closure, Message, Role, Ticket
from tests.support.claude_replies import structured
from tests.support.tickets import day
from tests.support.world import SSO, SSO_AGAIN, SSO_FIX

STOPPED = "Our webhooks stopped arriving since Tuesday"
RESUME = "Open Developers > Webhooks and press Resume."


async def without_a_model(world):
    await world.start(casekeep_model="none")


async def import_ticket(world, closure=Closure.IMPORTED):
    at = day(2026, 3, 2)
    said = (
        Message("1", "dana", Role.CUSTOMER, SSO, at),
        Message("2", "eve", Role.AGENT, SSO_FIX, at),
    )
    ticket = Ticket("Z-1", "", at, messages=said, closure=closure, url="https://acme.test/1")
    await world.memory.for_customer("acme").tickets.store([ticket])


async def test_the_classifier_closes_nothing(world):
    await without_a_model(world)
    root = await world.say(world.dana, world.acme, SSO)
    await world.say(world.sam, root, "Did it work before?")
    await world.say(world.dana, root, "Yes, it worked fine last week.")
    await world.wait(days=4)
    assert (await world.tickets("acme"))[0].resolved_at is None
    assert "Threads waiting: 1" in (await world.command(world.sam, world.staff, "/memory")).text


async def test_of_two_fixes_neither_is_the_fix_until_staff_keep_one(world):
    await without_a_model(world)
    root = await world.say(world.dana, world.acme, SSO)
    await world.say(world.sam, root, "Regenerate the token.")
    await world.say(world.dana, root, "Regenerated, getting 902 on the new one too")
    await world.say(world.sam, root, SSO_FIX)
    await world.say(world.dana, root, "That worked")
    await world.check(world.dana, root)
    [card] = world.cards

    [told] = world.replies(await world.say(world.dev, world.acme, SSO_AGAIN))
    assert "This is how a similar ticket ended" in told and "what fixed" not in told
    assert f"Sam (support): {SSO_FIX}" in told and root.ts.replace(".", "") in told
    assert "asked a person" in told and "may not be about the same" in world.cards[-1].visible_text

    await world.click(world.sam, card, [each for each in card.buttons if each.label == "Keep"][1])
    assert "Staff kept this fix" in card.visible_text
    [told] = world.replies(await world.say(world.dev, world.acme, SSO_AGAIN))
    assert "Quoting what fixed it" in told and SSO_FIX in told and "Regenerate" not in told

    await world.click(world.sam, card, "Undo")
    assert "Was one of these replies the fix?" in card.visible_text


async def test_a_reply_is_kept_from_home_too(world):
    await without_a_model(world)
    root = await world.say(world.dana, world.acme, SSO)
    for text in ("Let me look.", SSO_FIX):
        await world.say(world.sam, root, text)
    await world.check(world.sam, root)
    await world.slack.open_home(world.sam)
    await world.settle()
    await world.click(world.sam, world.slack.home(world.sam), "Keep 2")
    assert (await world.tickets("acme"))[0].fix == (SSO_FIX,)


async def test_a_ticket_that_only_resembles_the_question_is_offered_as_possibly_related(world):
    await without_a_model(world)
    await world.solve(world.dana, world.acme, STOPPED, RESUME)
    [told] = world.replies(await world.say(world.dana, world.acme, "Webhooks arrive twice"))
    assert "may be related" in told and RESUME in told and "Quoting what fixed it" not in told
    assert "Webhooks arrive twice" in world.cards[-1].visible_text


async def test_an_ending_that_the_customer_accepts_does_not_become_a_fix(world):
    await without_a_model(world)
    await import_ticket(world)
    await world.check(world.dana, await world.say(world.dana, world.acme, SSO_AGAIN))
    assert [each.fix for each in await world.tickets("acme")] == [(), ()]


async def test_an_unread_ticket_is_summarized_the_first_time_that_it_is_a_strong_match(world):
    await import_ticket(world)
    await world.say(world.dana, world.acme, "How do I export invoices as CSV?")
    assert world.claude.extractions.requests == []

    world.claude.extractions.add(structured(summary="The certificate was old.", fix=[SSO_FIX]))
    for _ in range(2):
        await world.say(world.dev, world.acme, SSO_AGAIN)
    first, second = (each.results("search_memory")[0] for each in world.prompts[1:])
    assert f"> eve (support): {SSO_FIX}" in first and "Fix:" not in first
    assert f"Fix: (1) {SSO_FIX}" in second
    assert len(world.claude.extractions.requests) == 1


async def test_that_summary_waits_while_the_days_money_is_spent(world):
    await world.start(casekeep_daily_spend=0.000_001)
    await import_ticket(world, closure=None)
    root = await world.slack.post(world.dev, world.acme, SSO_AGAIN)
    await world.slack.until(lambda: world.replies(root) and world.harness.bot.worker.is_idle)
    assert world.claude.extractions.requests == []
    await world.wait(days=1)
    assert "Still open" in world.claude.extractions.requests[0].text


async def test_the_model_reads_an_edited_ticket_again_at_once(world):
    root = await world.say(world.dana, world.acme, SSO)
    reply = await world.say(world.sam, root, "Use Clasic login.")
    world.claude.extractions.add(structured(summary=SSO, fix=["Use Clasic login."]))
    await world.check(world.dana, root)
    world.claude.extractions.default = structured(summary=SSO, fix=["Use Classic login."])
    await world.slack.edit(reply, "Use Classic login.")
    await world.settle()
    recall = await world.memory.for_customer("acme").recall(SSO)
    assert recall.tickets[0].fix == recall.procedure.procedure.steps == ("Use Classic login.",)
    assert "Clasic" not in recall.text


async def test_the_owner_hears_that_a_promise_was_erased_but_not_what_it_said(world):
    await world.say(world.dana, world.acme, SSO)
    promises = world.memory.for_customer("acme").promises
    promise = await promises.add("Send the zeppelin", owner=world.sam.id)
    [preview] = await world.mention(world.dana, world.acme, f"forget {promise.id}")
    await world.click(world.dana, preview, "Erase")
    [told] = world.replies(world.slack.dm(world.sam))
    assert "A promise that you made" in told and "zeppelin" not in told


async def test_a_ticket_with_an_open_promise_does_not_close_by_itself(world):
    await world.say(world.dana, world.acme, SSO)
    [ticket] = await world.tickets("acme")
    promises = world.memory.for_customer("acme").promises
    promise = await promises.add("Tell them when it ships", ticket_id=ticket.id)
    await world.wait(days=4)
    assert (await world.tickets("acme"))[0].resolved_at is None
    await promises.done(promise.id)
    await world.wait(minutes=1)
    assert (await world.tickets("acme"))[0].closure is Closure.ASSUMED


async def test_forgetting_a_procedure_offers_the_ticket_that_holds_its_fix(world):
    await world.solve(world.dana, world.acme)
    [procedure] = await world.memory.for_customer("acme").procedures.list()
    [preview] = await world.command(world.sam, world.acme, f"/forget {procedure.id}")
    assert "It holds the same fix" in preview.visible_text
    assert preview.labels == ["Erase", "Erase"]
