from datetime import timedelta

import pytest

from memory import CUSTOMER_VIEW, InvalidInputError, ItemKind
from tests.support.scan import files_holding, tables_holding
from tests.support.tickets import DM, EXPORT, SSO, SSO_FIX, Model


async def test_repeats_become_one_note_that_can_be_forgotten(manager, acme):
    for n in range(3):
        await acme.solve(f"T{n}", ("dana", SSO))
    await acme.solve("private", ("dana", SSO), audience=DM)
    await acme.solve("other", ("dana", EXPORT))
    assert (await manager.maintain(dry_run=True)).insights == 1
    assert (await acme.memory.recall()).brief.notes == ()

    assert [(await manager.maintain()).insights for _ in range(2)] == [1, 0]
    (note,) = (await manager.for_customer("acme", CUSTOMER_VIEW).recall()).brief.notes
    assert note.tickets == ("T2", "T1", "T0")

    (item,) = [each for each in await acme.memory.find() if each.kind is ItemKind.NOTE]
    await manager.erase("acme", item=item.id, requested_by="eve")
    await manager.maintain()
    assert [each.kind for each in await acme.memory.find()] == [ItemKind.TICKET] * 5


async def test_retention_takes_old_resolved_tickets_and_what_they_taught(
    manager, acme, clock, data
):
    await acme.solve("old", ("dana", f"{SSO}. We use Zebradb 14."), ("eve", SSO_FIX))
    await acme.open("waiting", ("dana", EXPORT))
    clock.now += timedelta(days=100)
    sources = (await acme.memory.recall(SSO)).sources
    await acme.solve("new", ("dana", SSO), ("bot", "Do as last time.", sources), model=Model())

    assert (await manager.maintain()).expired == 0
    assert (await manager.maintain(retention_days=30, dry_run=True)).expired == 1
    assert await tables_holding(manager.database, "zebradb")
    done = await manager.maintain(retention_days=30)

    assert (done.expired, done.scrubbed) == (1, True)
    assert {each.id for each in await acme.memory.find()} == {"new", "waiting"}
    assert (await acme.memory.tickets.get("new")).messages[1].text == "Do as last time."
    assert await tables_holding(manager.database, "zebradb") == files_holding(data, "zebradb") == []
    with pytest.raises(InvalidInputError):
        await manager.maintain(retention_days=0)


async def test_an_open_promise_keeps_its_ticket_from_expiring(manager, acme, clock):
    await acme.solve("T1", ("dana", SSO))
    promise = await acme.memory.promises.add("Send the patch", ticket_id="T1")
    clock.now += timedelta(days=100)
    assert (await manager.maintain(retention_days=30)).expired == 0
    await acme.memory.promises.done(promise.id)
    assert (await manager.maintain(retention_days=30)).expired == 1
