from datetime import date, timedelta

import pytest

from memory import (
    CUSTOMER_VIEW,
    ErasedError,
    InvalidInputError,
    NotFoundError,
    StaffAccess,
    Stored,
)
from memory.scope import set_staff_access
from tests.support.tickets import DM, EXPORT, Desk, Model, cite, day

PROMISE = "I'll send the zeppelin checklist by Friday"
FRIDAY = date(2026, 7, 3)
ITEM = cite(2, PROMISE, "Send the zeppelin checklist") | {"ours": True, "due": "2026-07-03"}


async def promised(acme, id="T1", **more):
    model = Model(action_items=[ITEM], decisions=[cite(2, "That is our bug")])
    lines = ("dana", EXPORT), ("eve", f"That is our bug. {PROMISE}")
    return await acme.solve(id, *lines, model=model, **more)


async def test_a_promise_stays_in_the_brief_until_a_summary_cites_the_message_that_kept_it(
    manager, acme, clock
):
    said = await promised(acme)
    (promise,) = await manager.promises.list(due_by=FRIDAY, ours=True)
    assert (promise.owner, promise.due, promise.message_id) == ("eve", FRIDAY, said[1].id)
    assert await manager.promises.list(due_by=date(2026, 7, 2)) == []
    await acme.memory.tickets.reopen("T1")
    clock.now += timedelta(days=200)
    text = (await acme.memory.recall()).text
    assert f"We promised, by 2026-07-03: Send the zeppelin checklist [{promise.id}, T1]" in text
    assert "That is our bug" in text

    lines = ("dana", "Any news on it?"), ("eve", "Here is the checklist")
    for id, quote, left in [("T2", "I sent it", 1), ("T3", "Here is the checklist", 0)]:
        model = Model(promises_kept=[{"number": 1, "message": 2, "quote": quote}])
        await acme.solve(id, *lines, model=model)
        assert "(1) We promised, by 2026-07-03" in model.asked[0]
        assert len((await acme.memory.recall()).brief.promises) == left
    assert (await acme.memory.recall(as_of=day(2026, 8, 1))).brief.promises


async def test_one_recorded_as_it_was_said_is_neither_repeated_nor_reopened(acme):
    promises = acme.memory.promises
    _, said, bot = await acme.open("T1", ("dana", EXPORT), ("eve", PROMISE), ("bot", PROMISE))
    for message, quote in [(bot, PROMISE), (said, "I will call you")]:
        with pytest.raises(InvalidInputError):
            await promises.add("Send it", ticket_id="T1", message_id=message.id, quote=quote)
    source = {"ticket_id": "T1", "message_id": said.id, "quote": PROMISE}
    promise = await promises.add("Send it", due=FRIDAY, **source)
    assert await promises.add("Send it", due=FRIDAY, **source) == promise
    with pytest.raises(InvalidInputError, match="after the promise"):
        await promises.done(promise.id, **source)
    sent = await acme.say("T1", "eve", "It is attached")
    await promises.done(promise.id, ticket_id="T1", message_id=sent.id, quote="attached")

    await acme.close("T1", Model(action_items=[ITEM]))
    assert [each.id for each in await promises.list(done=True)] == [promise.id]
    assert await promises.list() == []


async def test_a_promise_is_seen_and_closed_only_by_its_own_audience(manager, acme):
    await promised(acme, audience=DM)
    (promise,) = await acme.memory.promises.list()
    channel = manager.for_customer("acme", CUSTOMER_VIEW).promises
    assert await channel.list() == await manager.promises.list() == []
    for other in (channel, manager.promises, manager.for_customer("globex").promises):
        with pytest.raises(NotFoundError):
            await other.done(promise.id)


async def test_our_promise_in_a_dm_is_listed_without_its_words_once_its_ticket_is(manager, acme):
    await manager.add_customer("acme", is_person=True)
    await promised(acme, audience=DM)
    assert await manager.promises.list(private=True) == []
    key = (await acme.memory.tickets.get("T1")).key
    async with manager.database.write() as connection:
        await set_staff_access(connection, key, StaffAccess.LISTED)
    [listed] = await manager.promises.list(private=True)
    assert listed.text == "Something promised in a private channel"


async def test_an_export_restores_promises_as_they_stood(manager, acme):
    await promised(acme)
    call = await acme.memory.promises.add("Call Dana", owner="eve")
    assert await acme.memory.promises.add("Call Dana", owner="eve") == call
    await manager.promises.done((await manager.promises.list())[0].id)
    records = await acme.export()
    assert set(await acme.memory.restore(records)) == {Stored.UNCHANGED}

    copy = Desk(manager, "copy")
    await copy.memory.restore(records)
    assert await copy.export() == [each | {"customer": "copy"} for each in records]


async def test_an_imported_summarys_action_items_become_promises(acme):
    item = {"text": "Send logs", "owner": "customer", "due": FRIDAY.isoformat()}
    summary = {"text": "Slow.", "action_items": [item]}
    await acme.memory.restore([{"id": "T1", "created_at": day(2026, 1, 1), "summary": summary}])
    (promise,) = await acme.memory.promises.list()
    assert promise.sentence == "They will, by 2026-07-03: Send logs"


@pytest.mark.parametrize("what", ["message", "person", "ticket", "fact", "customer"])
async def test_a_promise_goes_with_its_source_and_an_old_export_does_not_bring_it_back(
    manager, acme, what
):
    said = await promised(acme)
    source = {"ticket_id": "T1", "message_id": said[1].id}
    await acme.memory.facts.remember("project", "zeppelin", **source)
    records = await acme.export()
    if what == "message":
        await acme.memory.tickets.delete("T1", said[1].id)
    else:
        target = {"person": {"person": "eve"}, "ticket": {"item": "T1"}}
        target |= {"fact": {"fact_key": "project"}, "customer": {}}
        receipt = await manager.erase("acme", requested_by="operator", **target[what])
        assert receipt.counts.get("promise") == (None if what == "fact" else 1)
    await acme.memory.restore(records)
    assert len(await acme.memory.promises.list()) == (what == "fact")  # without the fact's words
    assert "zeppelin" not in repr(await acme.export())


async def test_a_promise_can_be_erased_alone_and_expires_once_done(manager, acme, clock):
    await promised(acme)
    records = await acme.export()
    (promise,) = await acme.memory.promises.list()
    await manager.erase("acme", item=promise.id, requested_by="operator")
    await acme.memory.restore(records)
    assert "Send the zeppelin" not in repr(await acme.export())

    still_open = await acme.memory.promises.add("Call Dana")
    await acme.memory.promises.done((await acme.memory.promises.add("Call Lee")).id)
    clock.now += timedelta(days=40)
    await manager.maintain(retention_days=30)
    assert await acme.memory.promises.list(done=True) == [still_open]


async def test_an_erased_promise_is_not_learned_again_in_other_words(manager, acme):
    promises = acme.memory.promises
    _, said = await acme.open("T1", ("dana", EXPORT), ("eve", PROMISE))
    source = {"ticket_id": "T1", "message_id": said.id, "quote": PROMISE}
    erased = await promises.add("Send Dana the checklist", due=FRIDAY, **source)
    other = await promises.add("Send it", due=FRIDAY, **source)
    await manager.erase("acme", item=erased.id, requested_by="operator")
    assert await promises.list() == [other]
    await manager.erase("acme", item=other.id, requested_by="operator")

    await acme.close("T1", Model(action_items=[ITEM]))
    assert await promises.list() == []
    with pytest.raises(ErasedError):
        await promises.add("Send the checklist", due=FRIDAY, **source)
