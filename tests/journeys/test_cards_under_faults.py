"""Cards, crossed with Slack's failures and with changes to who may read them."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from sqlalchemy import select, text, update

from bot.conversation.erasure import erase
from bot.features.home import Home
from bot.runtime.cards import Cards
from bot.runtime.listings import HomePlace
from bot.slack.outbox import Outbox
from bot.slack.people import People
from bot.store.tables import cards
from memory import StoreError
from memory.store.rows import note_changes
from tests.journeys.test_workspace import home_of
from tests.support.claude_replies import structured
from tests.support.world import SSO, SSO_AGAIN

HANG = "Exports hang at 99% for the Zorblat project, get me a human"


def dms(world, *users):
    return [m.visible_text for u in users for m in world.slack.answers(world.slack.dm(u))]


async def private(world, mode):
    channel = world.slack.add_channel("ext-acme-finance", connect=True, private=True)
    await world.link(channel, "acme", mode)
    return channel


async def outage(world, method):
    world.slack.faults.unavailable(method, times=500)
    await erase(world.memory, "acme", requested_by="operator")
    for _ in range(20):
        world.clock.advance(minutes=3)
        world.harness.bot.queue.wake_up.set()
        await asyncio.sleep(0.15)
    world.slack.faults.clear()
    for _ in range(3):
        world.clock.advance(hours=1)
        await world.hurry()


async def test_card_is_blanked_after_an_outage(world):
    await world.say(world.dana, world.acme, HANG)
    [card] = world.cards
    await outage(world, "chat.update")
    await world.start()
    await world.wait(days=1)
    assert "Zorblat" not in card.visible_text


async def test_home_is_redrawn_after_an_outage(world):
    await world.say(world.dana, world.acme, HANG)
    home = await home_of(world, world.sam)
    await outage(world, "views.publish")
    assert "Zorblat" not in home.visible_text


async def test_card_is_blanked_after_one_refusal(world):
    await world.say(world.dana, world.acme, HANG)
    [card] = world.cards
    world.slack.faults.error("chat.update", "not_in_channel")
    await erase(world.memory, "acme", requested_by="operator")
    await world.wait(minutes=1)
    await world.wait(hours=1)
    assert "Zorblat" not in card.visible_text


async def test_dm_card_of_former_staff_gets_no_new_words(world):
    await world.start(casekeep_staff_channel=None, casekeep_staff=(world.sam.id, world.mo.id))
    nia = world.slack.add_user("Nia")
    dm = world.slack.dm(nia)
    await world.say(nia, dm, HANG)
    await world.start(casekeep_staff=(world.sam.id,))
    await world.say(nia, dm, "My salary of Quokka euros is in that export")
    card = world.slack.answers(world.slack.dm(world.sam))[0]
    await world.click(world.sam, card, "Take")
    assert "Quokka" not in str(dms(world, world.mo))


async def test_dm_card_whose_response_was_lost_is_blanked(world):
    await world.start(casekeep_staff_channel=None)
    await world.link(world.acme, "acme", "draft")
    world.slack.faults.lose_response("chat.postMessage")
    await world.slack.post(world.dana, world.acme, "Zorblat exports hang")
    await world.hurry()
    await erase(world.memory, "acme", requested_by="operator")
    await world.wait(minutes=1)
    assert "Zorblat" not in str(dms(world, world.sam))


async def test_dm_card_that_reached_only_one_of_two_is_blanked(world):
    await world.start(casekeep_staff_channel=None, casekeep_staff=(world.sam.id, world.ada.id))
    await world.link(world.acme, "acme", "draft")
    world.slack.faults.delay("chat.postMessage", 0)
    world.slack.faults.error("chat.postMessage", "channel_not_found")
    await world.slack.post(world.dana, world.acme, "Zorblat exports hang")
    await world.hurry()
    assert "Zorblat" in str(dms(world, world.sam, world.ada))
    await erase(world.memory, "acme", requested_by="operator")
    await world.wait(minutes=1)
    assert "Zorblat" not in str(dms(world, world.sam, world.ada))


async def test_a_due_promise_is_told_when_the_staff_channel_is_shared(world):
    await world.say(world.dana, world.acme, "Where is the list?")
    await world.slack.share(world.staff)
    await world.settle()
    before = len(dms(world, world.sam))
    await world.memory.for_customer("acme").promises.add(
        "Send the list of depots", due=world.clock().date(), owner=world.sam.id
    )
    await world.wait(hours=3)
    await world.hurry()
    assert dms(world, world.sam)[before:]


async def test_an_incident_is_told_when_its_card_is_refused(world):
    for name in ("acme", "globex", "initech"):
        user = world.slack.add_user(f"Pat of {name}", "external", organization=name)
        channel = world.slack.add_channel(f"ext-{name}-2", connect=True)
        await world.link(channel, name)
        await world.say(user, channel, "PDF previews fail with error E7710")
    assert world.cards == []
    world.slack.faults.error("chat.postMessage", "not_in_channel")
    await world.wait(seconds=11)
    assert len(dms(world, world.sam)) == 1
    await world.wait(minutes=11)
    assert "E7710" in world.cards[0].visible_text


async def test_a_forward_arrives_after_the_staff_channel_changes(world):
    dm = world.slack.dm(world.mo)
    await world.say(world.mo, dm, HANG)
    new = world.slack.add_channel("support-new", private=True)
    await world.start(casekeep_staff_channel=new.id)
    await world.say(world.mo, dm, "It is now urgent, Quokka is down")
    seen = [m.visible_text for c in (new, world.staff) for m in world.slack.answers(c)]
    assert "Quokka" in str(seen + dms(world, world.sam))


async def test_promise_card_hides_its_words_when_the_ticket_is_private_again(world):
    root = await world.say(world.dana, await private(world, "draft"), "Exports hang")
    words = "I will send the Quokka merger report"
    made = {
        "text": "Send the Quokka merger report",
        "quote": words,
        "due": str(world.clock().date()),
    }
    world.claude.promise_readings.default = structured(made=[made])
    await world.click(world.sam, world.cards[0], "Edit")
    await world.slack.submit(world.slack.modals(world.sam)[-1], words)
    await world.settle()
    await world.wait(minutes=21)
    await world.say(world.dana, root, "And why do imports hang?")
    draft = next(c for c in reversed(world.cards) if "Discard" in c.labels)
    await world.wait(hours=3)
    [card] = [c for c in world.cards if "A promise is due" in c.visible_text]
    await world.click(world.sam, draft, "Discard")
    await world.wait(minutes=1)
    assert "Quokka" not in (await home_of(world, world.sam)).visible_text
    assert "Quokka" not in card.visible_text


async def test_rating_card_hides_its_words_when_the_ticket_is_private_again(world):
    world.claude.answers.add("Restart the Quokka ledger.")
    root = await world.say(world.dana, await private(world, "draft"), "Exports hang")
    await world.click(world.sam, world.cards[0], "Send")
    [answer] = world.slack.answers(root)
    await world.say(world.dana, root, "And why do imports hang?")
    draft = world.cards[-1]
    await world.click(world.dana, answer, "Not helpful")
    await world.click(world.sam, draft, "Discard")
    await world.wait(minutes=1)
    assert "Quokka" not in str([c.visible_text for c in world.cards])


async def test_an_export_does_not_make_a_private_draft_ticket_shared(world):
    await world.say(world.dana, await private(world, "draft"), "Zorblat exports hang")
    lines = [each async for each in world.memory.for_customer("acme").export()]
    await world.click(world.sam, world.cards[0], "Discard")
    await world.memory.for_customer("moved").restore(lines)
    found = await world.command(world.sam, world.staff, "/memory search exports hang")
    assert "Zorblat" not in found.text


async def test_hand_off_card_follows_a_corrected_fact(world):
    await world.command(world.sam, world.staff, "/memory remember acme plan = Enterprise")
    await world.say(world.dana, world.acme, HANG)
    [card] = world.cards
    assert "Enterprise" in card.visible_text
    await world.command(world.sam, world.staff, "/memory remember acme plan = Starter")
    await world.wait(minutes=1)
    assert "Starter" in card.visible_text


async def posts_fail_for(world, minutes):
    for _ in range(minutes // 2):
        world.clock.advance(minutes=2)
        world.harness.bot.queue.wake_up.set()
        await asyncio.sleep(0.2)
    world.slack.faults.clear()
    world.clock.advance(minutes=11)
    await world.hurry()


async def test_a_draft_gets_its_card_after_an_outage(world):
    await world.link(world.acme, "acme", "draft")
    world.slack.faults.unavailable("chat.postMessage", times=500)
    await world.slack.post(world.dana, world.acme, "Zorblat exports hang")
    await world.slack.until(lambda: world.harness.bot.worker.outcomes["DrawCard", "retried"])
    await posts_fail_for(world, 50)
    assert [c for c in world.cards if "Send" in c.labels]


async def test_a_hand_off_gets_its_card_after_an_outage(world):
    world.slack.faults.unavailable("chat.postMessage", times=500)
    await world.slack.post(world.mo, world.slack.dm(world.mo), HANG)
    await world.slack.until(lambda: world.harness.bot.worker.outcomes["DrawCard", "retried"])
    await posts_fail_for(world, 50)
    assert [c for c in world.cards if "Zorblat" in c.visible_text]


async def test_an_unconfirmed_update_is_undone_when_what_it_added_is_erased(world):
    await world.say(world.gus, world.globex, f"{SSO_AGAIN}, get me a human")
    [card] = world.cards
    await world.say(world.dana, world.acme, f"Zorblat: {SSO}")
    world.slack.faults.lose_response("chat.update")
    async with world.memory.database.write() as conn:
        await world.harness.bot.parts[Cards].redraw_all(conn)
    await world.slack.until(lambda: world.harness.bot.worker.outcomes["DrawCard", "retried"])
    assert "Zorblat" in card.visible_text
    await erase(world.memory, "acme", requested_by="operator")
    await world.hurry()
    assert "Zorblat" not in card.visible_text


async def test_an_unconfirmed_update_is_undone_when_its_edit_is(world):
    plain = "Exports hang at 99%, get me a human"
    root = await world.say(world.dana, world.acme, plain)
    [card] = world.cards
    world.slack.faults.lose_response("chat.update")
    await world.slack.edit(root, HANG)
    await world.slack.until(lambda: world.harness.bot.worker.outcomes["DrawCard", "retried"])
    assert "Zorblat" in card.visible_text
    await world.slack.edit(root, plain)
    await world.hurry()
    assert "Zorblat" not in card.visible_text


async def test_a_home_tab_that_was_shown_but_not_saved_follows_an_erasure(world, monkeypatch):
    await world.say(world.dana, world.acme, HANG)
    bot = world.harness.bot

    async def crash(*_, **__):
        raise StoreError("The disk is full.")

    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(Cards, "save", crash)
        await bot.parts[Home]._draw(await bot.parts[People].get(world.sam.id), HomePlace())
    assert "Zorblat" in world.slack.home(world.sam).visible_text
    await erase(world.memory, "acme", requested_by="operator")
    await world.wait(minutes=1)
    assert "Zorblat" not in world.slack.home(world.sam).visible_text


@asynccontextmanager
async def stalled_update(world, monkeypatch, *, is_confirmed=True):
    """The next update of a message waits for the end of the block, and its job loses its lease."""
    running, replace = world.harness.bot.worker._running, Outbox.replace
    stalled, woken = {}, asyncio.Event()

    async def stall_once(*arguments):
        if not stalled:  # as in a frozen replica, nothing renews this job's lease
            stalled[asyncio.current_task()] = running.pop(asyncio.current_task())
            await woken.wait()
            world.slack.faults.lose_response("chat.update", times=0 if is_confirmed else 1)
        await replace(*arguments)

    monkeypatch.setattr(Outbox, "replace", stall_once)
    yield stalled
    running |= stalled
    woken.set()
    await asyncio.gather(*stalled)
    await world.settle()


@pytest.mark.parametrize("is_confirmed", [True, False])
async def test_a_card_that_a_late_update_refilled_is_blanked(world, monkeypatch, is_confirmed):
    await world.say(world.dana, world.acme, HANG)
    [card] = world.cards
    async with stalled_update(world, monkeypatch, is_confirmed=is_confirmed) as stalled:
        await world.slack.click(world.sam, card, "Take")
        await world.slack.until(lambda: stalled)
        await erase(world.memory, "acme", requested_by="operator")
        await world.wait(minutes=1)
        await world.slack.until(lambda: "erased" in card.visible_text)
    assert "Zorblat" not in card.visible_text


async def test_a_dm_card_that_got_its_first_words_late_is_blanked(world, monkeypatch):
    await world.start(casekeep_staff_channel=None, casekeep_staff=(world.sam.id,))
    await world.link(world.acme, "acme", "draft")
    async with stalled_update(world, monkeypatch) as stalled:
        await world.slack.post(world.dana, world.acme, "Zorblat exports hang")
        await world.slack.until(lambda: stalled)
        await erase(world.memory, "acme", requested_by="operator")
        await world.wait(minutes=1)
        await world.slack.until(lambda: "erased" in str(dms(world, world.sam)))
    assert "Zorblat" not in str(dms(world, world.sam))


async def test_former_staff_lose_a_home_tab_whose_last_drawing_failed(world):
    await world.start(casekeep_staff=(world.sam.id, world.mo.id))
    await world.say(world.dana, world.acme, HANG)
    assert "Zorblat" in (await home_of(world, world.mo)).visible_text
    world.slack.faults.unavailable("views.publish", times=3)
    await world.slack.open_home(world.mo)
    await world.hurry(until=lambda: world.harness.bot.worker.outcomes["ShowHome", "failed"])
    await world.start(casekeep_staff=(world.sam.id,))
    await world.wait(hours=2)
    assert "Zorblat" not in world.slack.home(world.mo).visible_text


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
async def test_two_transactions_that_mark_cards_do_not_deadlock(world, monkeypatch):
    await world.say(world.gus, world.globex, "Invoices are doubled, get me a human")
    await world.say(world.dana, world.acme, HANG)
    [older], [newer] = await world.tickets("globex"), await world.tickets("acme")
    database, marker, mark = world.memory.database, world.harness.bot.parts[Cards], Cards._mark
    async with database.write() as conn:
        await conn.execute(
            update(cards).filter_by(ticket_key=newer.key).values(freshness="drawing")
        )
        await note_changes(conn, [older.key])

    async def redraw_all():
        async with database.write() as conn:
            await marker.redraw_all(conn)

    async def overtaken(*arguments):
        monkeypatch.setattr(Cards, "_mark", mark)
        group.create_task(redraw_all())
        await asyncio.sleep(0.3)  # for it to take what locks it can
        await mark(*arguments)

    monkeypatch.setattr(Cards, "_mark", overtaken)
    async with asyncio.TaskGroup() as group:
        await marker.follow_memory()
    await world.settle()
    async with database.read() as conn:
        assert set(await conn.scalars(select(cards.c.freshness))) == {"current"}


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
async def test_following_memory_does_not_lock_a_card_whose_drawing_starts_later(world):
    await world.say(world.gus, world.globex, "Invoices are doubled, get me a human")
    await world.say(world.dana, world.acme, HANG)
    [older], [newer] = await world.tickets("globex"), await world.tickets("acme")
    database, start_drawing = world.memory.database, update(cards).values(freshness="drawing")
    async with database.write() as conn:
        await conn.execute(start_drawing.filter_by(ticket_key=newer.key))
        await note_changes(conn, ["an unrelated record"])

    async with database.write() as holder:  # it keeps `follow_memory` at its first lock
        await holder.execute(start_drawing.filter_by(ticket_key=newer.key))
        following = asyncio.create_task(world.harness.bot.parts[Cards].follow_memory())
        waiting = "SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"
        while not await holder.scalar(text(waiting)):
            await asyncio.sleep(0.01)
        async with database.write() as conn:
            await conn.execute(start_drawing.filter_by(ticket_key=older.key))
    await following
    async with database.read() as conn:
        found = dict((await conn.execute(select(cards.c.ticket_key, cards.c.freshness))).all())
    assert found == {older.key: "drawing", newer.key: "unsure"}


@pytest.mark.parametrize("refused", [1, 2])
async def test_staff_whose_dm_is_refused_do_not_keep_a_card_from_the_others(world, refused):
    staff = (world.sam, world.ada, world.mo)
    await world.start(casekeep_staff_channel=None, casekeep_staff=[each.id for each in staff])
    await world.link(world.acme, "acme", "draft")
    world.slack.faults.delay("chat.postMessage", 0, times=refused - 1)
    world.slack.faults.error("chat.postMessage", "user_disabled")
    await world.say(world.dana, world.acme, "Zorblat exports hang")
    told = [sum("Zorblat" in dm for dm in dms(world, each)) for each in staff]
    assert told == [int(number != refused) for number in (1, 2, 3)]


async def test_a_card_that_every_dm_refused_is_offered_to_all_of_them_again(world):
    await world.start(casekeep_staff_channel=None, casekeep_staff=(world.sam.id, world.ada.id))
    await world.link(world.acme, "acme", "draft")
    world.slack.faults.error("chat.postMessage", "messages_tab_disabled", times=4)
    await world.say(world.dana, world.acme, "Zorblat exports hang")
    assert dms(world, world.sam, world.ada) == []
    await world.wait(minutes=11)
    assert all("Zorblat" in str(dms(world, each)) for each in (world.sam, world.ada))
