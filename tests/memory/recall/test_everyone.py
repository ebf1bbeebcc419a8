import shutil

import pytest

from memory import (
    Audience,
    Circle,
    Closure,
    InvalidInputError,
    MemoryManager,
    Message,
    NotFoundError,
    Role,
    Ticket,
)
from memory.recall import candidates
from memory.search.documents import EVERYONE
from tests.support.scan import stored_vectors, vectors_on_disk
from tests.support.stores import sqlite_only
from tests.support.tickets import share_with_staff

SSO = "SSO login fails with a SAML signature error since this morning."
FIX = "Upload the new signing certificate under Settings > Security."
OTHERS = ("The CSV export times out", "We were charged twice", "Webhooks stopped with WH-4012")


async def solved(manager, customer, id, problem, fix="Try it again tomorrow.", **more):
    now = manager.clock()
    said = (
        Message("1", "dana", Role.CUSTOMER, problem, now),
        Message("2", "eve", Role.AGENT, fix, now),
    )
    ticket = Ticket(id, "", now, messages=said, closure=Closure.STAFF, resolution=fix, **more)
    await manager.for_customer(customer).tickets.store([ticket])


async def found(manager, *query, **options):
    return [(hit.customer.id, hit.ticket.id) for hit in await manager.search(*query, **options)]


async def test_staff_find_each_customer_that_had_it_and_nothing_private(manager):
    assert await manager.search(SSO) == []
    dm = Audience(Circle.ROOM, "D1")
    for number, problem in enumerate(OTHERS):
        await solved(manager, "initech", f"I-{number}", problem)
    await solved(manager, "acme", "A-1", SSO, FIX, url="https://example.com/1")
    await solved(manager, "globex", "G-1", SSO, FIX)
    await solved(manager, "globex", "G-dm", SSO, FIX, audience=dm)

    hits = await manager.search("Nobody can log in with SSO: the SAML signature is rejected")
    strong = {hit.customer.id: hit.ticket for hit in hits if hit.ticket.strong}
    assert {name: ticket.id for name, ticket in strong.items()} == {"acme": "A-1", "globex": "G-1"}
    assert (strong["acme"].fix, strong["acme"].url) == ((FIX,), "https://example.com/1")
    assert (await found(manager, "WH-4012"))[0] == ("initech", "I-2")
    assert (await found(manager, "you billed us double"))[0] == ("initech", "I-1")
    assert await found(manager, SSO, without="acme", limit=1) == [("globex", "G-1")]
    assert await found(manager, SSO, customer="globex") == [("globex", "G-1")]
    assert await found(manager, customer="globex") == [("globex", "G-1")]
    assert len(await found(manager, without="initech")) == 2

    await share_with_staff(manager, "globex", "G-dm")
    await manager.erase("globex", item="G-1", requested_by="eve")
    await manager.erase("acme", requested_by="eve")
    assert await found(manager, SSO, without="initech") == [("globex", "G-dm")]
    with pytest.raises(NotFoundError, match="globex"):
        await manager.search(SSO, customer="globx")
    with pytest.raises(InvalidInputError, match="limit"):
        await manager.search(SSO, limit=0)


async def test_without_the_embedding_model_it_searches_by_keyword(data):
    async with MemoryManager.open(data, embedding_model=str(data / "no-model")) as manager:
        await solved(manager, "acme", "A-1", SSO, FIX)
        await solved(manager, "globex", "G-1", OTHERS[0])
        assert await found(manager, "SAML error") == [("acme", "A-1")]


async def test_indexed_tickets_are_found_by_meaning_and_erased_from_both_shelves(
    manager, data, database_url, monkeypatch
):
    monkeypatch.setattr(candidates, "_BY_DATE", 0)
    await solved(manager, "acme", "A-1", OTHERS[1])
    await solved(manager, "globex", "G-1", OTHERS[1] + " on Monday")
    await solved(manager, "initech", "I-1", SSO)
    await manager.catch_up_index()
    assert await manager.check_index() == []
    billed = await found(manager, "you billed us double", limit=2)
    assert set(billed) == {("acme", "A-1"), ("globex", "G-1")}

    keys = {hit.customer.id: hit.ticket.key for hit in await manager.search()}
    vectors = set() if database_url else stored_vectors(data, [keys["acme"], keys["globex"]])
    assert database_url or vectors_on_disk(data, vectors)
    await manager.erase("acme", requested_by="eve")
    await manager.erase("globex", item="G-1", requested_by="eve")
    assert set((await manager._services.index.listing(EVERYONE)).revisions) == {keys["initech"]}
    assert not vectors_on_disk(data, vectors)


@sqlite_only
async def test_a_recall_never_reads_the_shelf_that_staff_search(manager, data, monkeypatch):
    monkeypatch.setattr(candidates, "MOST_CACHED", 0)
    monkeypatch.setattr(candidates, "_BY_DATE", 0)
    await solved(manager, "acme", "A-1", OTHERS[1])
    await manager.catch_up_index()
    shutil.rmtree(data / "index" / f"{EVERYONE}.lance")
    assert (await manager.for_customer("acme").recall("you billed us double")).tickets
    assert await found(manager, "charged twice") == [("acme", "A-1")]

    shutil.rmtree(data / "index" / f"{EVERYONE}.lance")
    assert await manager.check_index() == ["1 record(s) are not in the search index yet."]
    await manager.maintain()
    assert await found(manager, "you billed us double") == [("acme", "A-1")]
