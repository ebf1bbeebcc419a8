"""Kinds, and the filters by kind, outcome and date."""

import pytest

from memory import CUSTOMER_VIEW, InvalidInputError, TicketKind
from tests.support.tickets import DM, SSO, Model, day


def record(id, month, text, **fields):
    said = [{"role": "customer", "text": text}]
    return {"id": id, "created_at": day(2026, month, 2).isoformat(), "messages": said, **fields}


async def test_tickets_are_filtered_before_they_are_ranked(manager, acme):
    twice, refund = (
        "We were charged twice for our subscription",
        "Reverse the second charge by hand.",
    )
    await acme.memory.restore(
        [
            *(record(f"P{n}", 1, f"The export fails with error {n}") for n in range(40)),
            record("solved", 2, twice, resolution=refund),
            record("unknown", 3, twice),
            record("open", 4, twice, status="open"),
            record("given", 5, "The invoice export fails", kind="billing"),
        ]
    )
    await acme.open("private", ("dana", twice), at=day(2026, 6, 1), audience=DM)
    await manager.maintain()
    customer = manager.for_customer("acme", CUSTOMER_VIEW)

    async def found(query, **only):
        recalled = [hit.id for hit in (await customer.recall(query, **only)).tickets]
        searched = [hit.ticket.id for hit in await manager.search(query, limit=3, **only)]
        assert recalled[:1] == searched[:1]
        return recalled

    assert (await found("The export fails with an error", kind="billing"))[0] == "given"
    assert await found("charged twice", kind="Billing", outcome="solved") == ["solved"]
    assert await found("charged twice", outcome="open") == ["open"]
    assert await found("charged twice", since=day(2026, 3, 2), until=day(2026, 3, 2)) == ["unknown"]
    assert await found("", kind="billing") == ["given", "open", "unknown"]
    assert await found("charged twice", kind="access") == []


async def test_a_filter_that_cannot_be_meant_is_refused(acme):
    with pytest.raises(InvalidInputError, match="problem, question"):
        await acme.memory.recall("export", kind="bug")
    with pytest.raises(InvalidInputError, match="ends before"):
        await acme.memory.recall("export", since=day(2026, 2, 1), until=day(2026, 1, 1))


async def test_a_models_kind_replaces_the_classifiers(acme):
    await acme.solve("T1", ("dana", SSO))
    assert (await acme.memory.tickets.get("T1")).kind is TicketKind.ACCESS
    await acme.memory.tickets.learn("T1", Model(kind="problem"))
    assert (await acme.memory.recall(SSO)).tickets[0].kind is TicketKind.PROBLEM


async def test_maintain_gives_a_ticket_its_kind(manager, acme):
    await acme.memory.restore([record("T1", 2, "We were charged twice")])
    assert (await acme.memory.tickets.get("T1")).kind is None
    await manager.maintain()
    assert (await acme.memory.tickets.get("T1")).kind == "billing"
