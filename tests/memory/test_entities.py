from datetime import timedelta

import pytest

from memory import CUSTOMER_VIEW, STAFF_VIEW, Audience, Circle, EntityKind, InvalidInputError
from memory.recall import candidates
from tests.support.scan import files_holding, tables_holding
from tests.support.tickets import DM, IN_DM, Desk, Model, naming

SLOW = "Checkout is slow"
RUNS_ON = "Since the weekend our checkout runs on ord-db-07."
DISK = "The disk of ord-db-07 is 97% full."
LEDGER = Model(
    entities=[
        {"name": "tally", "kind": "System", "aliases": ["the points ledger", "unsaid"]}
        | {"message": 1, "quote": "tally, the points ledger"},
        {"name": "zeus", "kind": "host", "message": 1, "quote": "it runs on zeus"},
    ],
    ties=[
        {"source": "tally", "relation": "lives on", "target": "kestrel"}
        | {"message": 1, "quote": "now lives on kestrel"},
        {"source": "tally", "relation": "needs", "target": "kestrel"}
        | {"message": 2, "quote": "tally needs kestrel"},
    ],
)
KESTREL = Model(entities=[{"name": "kestrel", "kind": "host", "message": 1, "quote": "kestrel"}])


async def reached(memory, query=SLOW, **more):
    found = await memory.recall(query, **more)
    return {hit.id: [hop.entity for hop in hit.via] for hit in found.tickets if hit.via}


async def ledger_tickets(desk):
    moved = ("dana", "Loyalty balances come from tally, the points ledger. It now lives on kestrel")
    await desk.solve("T-1", moved, ("bot", "So tally needs kestrel."), model=LEDGER)
    await desk.solve("T-2", ("omar", "We see evicted keys on kestrel"), model=KESTREL)


async def test_a_ticket_that_is_left_out_is_not_quoted_as_a_tie(acme):
    await acme.solve("T-1", ("dana", RUNS_ON), model=naming("checkout", "ord-db-07"))
    await acme.solve("T-2", ("lena", DISK), model=naming("ord-db-07"))
    without = [(await acme.memory.tickets.get("T-1")).key]
    assert await reached(acme.memory) == {"T-2": ["ord-db-07"]}
    assert "T-1" not in (await acme.memory.recall(SLOW, without=without)).text
    (host,) = await acme.memory.entities("ord-db-07", without=without)
    assert (list(host.tickets), [tie.ticket_id for tie in host.ties]) == (["T-2"], ["T-2"])


async def test_a_recall_follows_two_hops_and_says_by_which_ties(acme, manager):
    served = ("dana", "Our checkout is served by Tally.")
    [first] = await acme.solve("T-1", served, model=naming("checkout", "Tally"))
    await acme.solve(
        "T-2", ("omar", "Tally moved to ord-db-07"), model=naming("Tally", "ord-db-07")
    )
    await acme.solve(
        "T-3", ("lena", f"{DISK} It is in rack-9."), model=naming("ord-db-07", "rack-9")
    )
    await acme.solve("T-4", ("dana", "A fan failed in rack-9"), model=naming("rack-9"))
    await Desk(manager, "globex").solve("G-1", ("sue", "Tally is on fire"), model=naming("Tally"))

    found = await acme.memory.recall(SLOW)
    best, _, disk = found.tickets
    assert [hit.id for hit in found.tickets] == ["T-1", "T-2", "T-3"]
    assert [(hop.entity, hop.tie.ticket_id) for hop in disk.via] == [
        ("Tally", "T-1"),
        ("ord-db-07", "T-2"),
    ]
    assert (disk.via[0].tie.message_id, disk.via[0].tie.at) == (first.id, first.at)
    assert not (best.via or disk.strong)
    assert "Via ord-db-07: 2026-07-01 [T-2] Tally uses ord-db-07" in found.text

    assert await reached(acme.memory, ticket="T-2") == {"T-4": ["rack-9"]}  # T-3 now matches
    assert await reached(acme.memory, as_of=disk.created_at) == {"T-2": ["Tally"]}
    earlier = disk.created_at - timedelta(seconds=1)
    assert await reached(acme.memory, until=earlier) == {"T-2": ["Tally"]}


async def test_a_name_leads_to_a_longer_or_a_shorter_form_of_it(acme):
    await acme.solve("T-1", ("dana", "Priya Nair runs checkout"), model=naming("Priya Nair"))
    await acme.solve("T-2", ("omar", "Priya is on leave"), model=naming("Priya"))
    assert await reached(acme.memory) == {"T-2": ["Priya Nair"]}
    assert await reached(acme.memory, "Who is on leave?") == {"T-1": ["Priya"]}


async def test_every_hop_is_filtered_by_the_audience(acme, manager):
    for id, text, names, audience in (
        ("T-3", "Payroll exports are made by Tally.", ["Tally"], None),
        ("T-4", "We moved Tally to pay-db-2.", ["Tally", "pay-db-2"], DM),
        ("T-5", "We see evicted keys on pay-db-2.", ["pay-db-2"], None),
        ("T-6", "We will unplug Tally.", ["Tally"], Audience(Circle.STAFF)),
    ):
        await acme.solve(id, ("dana", text), model=naming(*names), audience=audience)
    customer, staff, in_dm = (
        manager.for_customer("acme", view) for view in (CUSTOMER_VIEW, STAFF_VIEW, IN_DM)
    )

    payroll = "The payroll export is late"
    assert await reached(customer, payroll) == {}
    assert await reached(staff, payroll) == {"T-6": ["Tally"]}
    assert await reached(in_dm, payroll) == {"T-5": ["Tally", "pay-db-2"]}
    (entity,) = await customer.entities("Tally")
    assert (list(entity.tickets), entity.ticket_count) == (["T-3"], 1)
    assert {tie.ticket_id for tie in entity.ties} == {"T-3"}


async def test_a_large_customers_ticket_is_reached(acme, monkeypatch):
    monkeypatch.setattr(candidates, "MOST_CACHED", 1)
    await acme.solve("T-1", ("omar", DISK), model=naming("ord-db-07"))
    await acme.solve("T-2", ("dana", RUNS_ON), model=naming("checkout", "ord-db-07"))
    assert await reached(acme.memory) == {"T-1": ["ord-db-07"]}


async def test_a_name_that_many_tickets_have_brings_only_a_few(acme):
    await acme.solve("T-1", ("dana", RUNS_ON), model=naming("checkout", "ord-db-07"))
    for number in range(12):
        await acme.solve(f"D-{number}", ("omar", DISK), model=naming("ord-db-07"))
    assert list(await reached(acme.memory)) == ["D-11", "D-10", "D-9"]
    assert (await acme.memory.entities("ORD-DB-07"))[0].ticket_count == 13
    with pytest.raises(InvalidInputError):
        await acme.memory.entities("x" * 81)


async def test_a_summary_adds_what_it_can_quote_and_an_export_carries_it(acme, manager):
    await ledger_tickets(acme)
    copy = manager.for_customer("copy")
    await copy.restore(await acme.export())
    await copy.tickets.index()

    for memory in (acme.memory, copy):
        assert await reached(memory, "Loyalty balances vanish") == {"T-2": ["kestrel"]}
        (tally,) = await memory.entities("The points ledger")
        assert (tally.name, tally.kind) == ("tally", EntityKind.SYSTEM)
        assert tally.aliases == ("the points ledger",)
        assert [tie.relation for tie in tally.ties if "kestrel" in tie.names] == ["lives on"]
        assert [each.name for each in await memory.entities()] == ["kestrel", "tally"]


@pytest.mark.parametrize("how", ["item", "person", "customer", "edit", "delete", "expiry"])
async def test_a_tie_goes_with_the_words_that_it_came_from(acme, manager, clock, data, how):
    moved = "Loyalty balances come from tally, the points ledger. It now lives on kestrel at zq-9"
    _, cited = await acme.solve("T-1", ("lena", "Loyalty question"), ("dana", moved), model=Model(
        ties=[{"source": "tally", "relation": "lives on", "target": "kestrel"}
              | {"message": 2, "quote": "now lives on kestrel at zq-9"}]
    ))  # fmt: skip
    clock.now += timedelta(days=40)
    await acme.solve("T-2", ("omar", "We see evicted keys on kestrel"), model=KESTREL)
    assert await reached(acme.memory, "Loyalty balances vanish") == {"T-2": ["kestrel"]}
    assert "mentions" in await tables_holding(manager.database, "tally")

    if how == "edit":
        await acme.memory.tickets.edit("T-1", cited.id, "Loyalty balances come from somewhere")
    elif how == "delete":
        await acme.memory.tickets.delete("T-1", cited.id)
    elif how == "expiry":
        await manager.maintain(retention_days=30)
    else:
        what = {"item": {"item": "T-1"}, "person": {"person": "dana"}, "customer": {}}[how]
        await manager.erase("acme", requested_by="eve", **what)

    assert await reached(acme.memory, "Loyalty balances vanish") == {}
    for word in ("zq-9", "tally"):
        assert not await tables_holding(manager.database, word)
    await manager.maintain()
    assert not files_holding(data, "zq-9")
