"""What a store from 0.1.0 gains when it is upgraded."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from memory import MemoryManager
from tests.release.frozen import FIRST


@pytest.fixture
def release():
    return FIRST


async def test_action_items_become_promises_that_an_import_does_not_repeat(store):
    item = {"text": "Ship the patch", "owner": "agent", "due": "2027-01-08"}
    with closing(sqlite3.connect(store / "casekeep.db")) as db, db:
        db.execute(
            "UPDATE tickets SET summary = json_set(summary, '$.action_items', json(?))",
            [json.dumps([item])],
        )
    async with MemoryManager.open(store) as memory:
        acme = memory.for_customer("acme")
        promises = await acme.promises.list()
        assert {each.sentence for each in promises} == {
            "We promised, by 2027-01-08: Ship the patch"
        }
        ticket = await acme.tickets.get(promises[0].ticket_id)
        assert await acme.tickets.store([replace(ticket, url="https://example.com")]) == [
            "imported"
        ]
        assert [each.id for each in await acme.promises.list()] == [each.id for each in promises]


async def test_a_card_that_has_no_kind_is_blanked_with_its_ticket(upgrade):
    world, old = upgrade.world, upgrade.old
    await upgrade.start(with_jobs=False)
    assert "The dashboard is blank" in old.brief.visible_text
    ticket = await upgrade.ticket(old.handed_off)
    await world.memory.erase("acme", item=ticket.id, requested_by="a test")
    await world.wait(minutes=1)
    assert "has been erased" in old.brief.visible_text
