from datetime import timedelta

import pytest

from memory import CUSTOMER_VIEW, Audience, Circle, Closure, MemoryManager, Message, Role, Ticket
from memory.recall import candidates
from memory.recall.shelves import OwnShelf
from memory.search import shelf
from tests.support.tickets import Desk

OLD = {
    "billing": "We were charged twice for the March invoice",
    "export": "The CSV export stops with QUOTA-7731",
    "webhook": "Webhook deliveries are rejected as unauthorized",
    "dm": "Our payroll run was charged twice to the card",
}


def ticket(id, text, at):
    audience = Audience(Circle.ROOM, "D1") if id == "dm" else Audience()
    said = (Message("1", "dana", Role.CUSTOMER, text, at),)
    return Ticket(id, text, at, audience, said, closure=Closure.STAFF, resolution=f"Fixed {id}.")


@pytest.fixture
async def memory(manager, monkeypatch):
    """A customer with too many tickets to cache. Only the two new ones are candidates by date."""
    monkeypatch.setattr(candidates, "MOST_CACHED", 4)
    monkeypatch.setattr(candidates, "_BY_DATE", 2)
    now, memory = manager.clock(), manager.for_customer("acme")
    old = [ticket(id, OLD[id], now - timedelta(400 + 40 * age)) for age, id in enumerate(OLD)]
    new = [ticket("font", "The PDF has the wrong font", now), ticket("sso", "SSO loops", now)]
    await memory.tickets.store([*old, *new])
    await memory.tickets.index()
    return memory


async def ids(memory, query, **options):
    return [hit.id for hit in (await memory.recall(query, **options)).tickets]


async def test_an_old_ticket_is_found_by_every_way_of_looking(manager, memory):
    assert await manager.check_index() == []
    customers = manager.for_customer("acme", CUSTOMER_VIEW)
    found = await customers.recall("you billed us double")
    assert found.tickets[0].fix == ("Fixed billing.",)
    assert "payroll" not in found.text
    assert "dm" in await ids(memory, "payroll billed double")
    assert (await ids(memory, "QUOTA-7731"))[0] == "export"
    when = manager.clock() - timedelta(440)
    assert (await ids(memory, f"what happened on {when:%Y-%m-%d}?"))[0] == "export"
    assert "billing" not in await ids(memory, "charged twice", as_of=when)

    assert [item.id for item in await memory.describe([found.tickets[0].key])] == ["billing"]
    assert (await memory.find("webhook"))[0].id == "webhook"
    assert len([record async for record in memory.export()]) == 6
    everyone = [hit.ticket.id for hit in await manager.search("you billed us double")]
    assert everyone[0] == "billing" and "dm" not in everyone
    assert not any(each.shelf.entries for each in manager._services.search._cache.values())


async def test_a_change_is_found_before_it_is_indexed_and_an_erased_ticket_is_not(manager, memory):
    await memory.tickets.edit("webhook", "1", "The calendar feed is empty")
    assert (await ids(memory, "calendar feed"))[0] == "webhook"
    await Desk(manager).open("new", ("dana", "Nobody receives the newsletter"))
    assert (await ids(memory, "our mailing never arrives"))[0] == "new"
    assert "new" not in await ids(memory, "our mailing never arrives", ticket="new")

    receipt = await manager.erase("acme", item="billing", requested_by="eve")
    assert receipt.counts["ticket"] == 1
    assert "billing" not in await ids(memory, OLD["billing"])
    assert (await ids(memory, "payroll billed double"))[0] == "dm"


async def test_without_the_model_words_find_a_ticket_and_only_staff_find_a_note(
    manager, memory, data, database_url, clock
):
    long_ago = clock() - timedelta(900)
    await Desk(manager).say(
        "webhook", "eve", "Suspect the Kumquat proxy", at=long_ago, private=True
    )
    settings = {"database_url": database_url, "embedding_model": str(data / "no-model")}
    async with MemoryManager.open(data, **settings) as plain:
        staff, customers = plain.for_customer("acme"), plain.for_customer("acme", CUSTOMER_VIEW)
        assert await ids(customers, "QUOTA-7731") == ["export"]
        assert await ids(staff, "kumquat") == ["webhook"]
        assert await ids(customers, "kumquat") == await ids(customers, "the") == []
        assert [hit.ticket.id for hit in await plain.search("kumquat")] == ["webhook"]


async def test_a_narrow_filter_is_searched_by_meaning_among_closer_tickets(memory, monkeypatch):
    monkeypatch.setattr(shelf, "_NEAREST_PIECES", 2)
    monkeypatch.setattr(candidates, "_BY_DATE", 0)
    until = (await memory.tickets.get("webhook")).created_at
    assert (await ids(memory, "you billed us double", until=until))[0] == "dm"


async def test_an_imported_fact_cannot_bring_another_customers_ticket_onto_a_shelf(manager, memory):
    key = (await memory.tickets.get("billing")).key
    globex = manager.for_customer("globex")
    fact = {"type": "fact", "id": key, "key": "region", "value": "Frankfurt", "since": "2026-01-01"}
    await globex.restore([fact])
    source = OwnShelf(manager._services, (await manager.customer("globex")).key)
    assert [each.title for each in await source.documents([key])] == ["region: Frankfurt"]
