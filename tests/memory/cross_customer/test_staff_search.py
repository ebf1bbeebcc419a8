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
