import asyncio
from dataclasses import replace

import pytest

from memory import (
    CUSTOMER_VIEW,
    STAFF_VIEW,
    InvalidInputError,
    MemoryManager,
    NotFoundError,
    Role,
    Scratchpad,
    ToolResult,
)
from memory.text.words import estimate_tokens
from tests.support.scan import tables_holding
from tests.support.tickets import DM, IN_DM, SSO, Desk, Model, fact, share_with_staff

SECRET = "xox" + "b-1234567890-1234567890-" + "abcdefghijklmnopqrstuvwx"


async def test_a_ticket_survives_a_restart_and_a_repeat_is_stored_once(acme, data, database_url):
    _, asked = await acme.open("T1", ("dana", "hey"), ("dana", SSO))
    assert await acme.memory.tickets.add("T1", replace(asked, text="again")) == asked
    await acme.memory.tickets.note("T1", Scratchpad(intent="fix SSO", tried=("cleared cache",)))

    async with MemoryManager.open(data, database_url=database_url) as again:
        ticket = await again.for_customer("acme").tickets.get("T1")
    assert [message.text for message in ticket.messages] == ["hey", SSO]
    assert (ticket.subject, ticket.scratchpad.tried) == (SSO, ("cleared cache",))


async def test_notes_and_drafts_stay_with_staff(manager, acme):
    await acme.open("T1", ("dana", SSO))
    await acme.say("T1", "eve", "SSO note: their admin is zebraclumsy", private=True)
    draft = await acme.say("T1", "bot", "SSO draft quokkaword", draft=True)
    theirs = manager.for_customer("acme", CUSTOMER_VIEW)
    model = Model()
    await acme.close("T1", model)

    seen = [
        await theirs.tickets.get("T1"),
        await acme.memory.tickets.context("T1", None),
        await theirs.recall("SSO note admin draft"),
        await theirs.find("SSO"),
        [record async for record in theirs.export()],
        model.asked,
    ]
    assert "zebraclumsy" not in repr(seen) and "quokkaword" not in repr(seen)
    for_staff = (await acme.memory.recall("SSO note admin zebraclumsy quokkaword")).text
    assert "zebraclumsy" in for_staff and "quokkaword" not in for_staff
    assert await theirs.tickets.message(draft.key) == draft


async def test_a_draft_sent_by_staff_is_their_words_and_is_sent_once(acme, clock):
    await acme.open("T1", ("dana", SSO))
    draft = await acme.say("T1", "bot", "Try this", ["source"], draft=True)
    other = await acme.say("T1", "bot", "Or this", draft=True)
    tickets = acme.memory.tickets
    await tickets.deliver(draft.key, at=clock(), text="Try that", author="eve", author_name="Eve")
    await tickets.deliver(draft.key, at=clock(), text="A second click")
    await tickets.discard(draft.key)
    await tickets.discard(other.key)

    _, sent = (await tickets.get("T1")).messages
    assert (sent.text, sent.role, sent.draft, sent.sources) == (
        "Try that",
        Role.AGENT,
        False,
        ("source",),
    )


async def test_one_customer_cannot_reach_anothers_records(manager, acme, clock):
    await acme.open("T1", ("dana", SSO))
    draft = await acme.say("T1", "bot", "Try this", draft=True)
    result = await acme.memory.tool_log.add("T1", ToolResult("r", "logs", "{}", "text", clock()))
    globex = Desk(manager, "globex")
    await globex.open("G1", ("hank", "How do I pay?"))

    await globex.memory.tickets.discard(draft.key)
    assert await globex.memory.tickets.message(draft.key) is None
    assert await globex.memory.describe([result.key]) == []
    assert "T1" not in (await globex.memory.recall(SSO)).text
    with pytest.raises(NotFoundError):
        await globex.memory.tickets.get("T1")
    assert await acme.memory.tickets.message(draft.key) == draft


async def test_a_hand_off_shares_one_dm_and_nothing_else(manager, acme):
    await acme.open("T1", ("dana", "We use Postgres 14 and sync fails"), audience=DM)
    await acme.open("T2", ("dana", SSO), audience=DM)
    await share_with_staff(manager, "acme", "T1")
    await acme.close("T1", Model(facts=[fact(1, "database", "Postgres 14")]))

    async def ids(view):
        return {(item.kind, item.text) for item in await manager.for_customer("acme", view).find()}

    assert await ids(STAFF_VIEW) == {("ticket", "We use Postgres 14 and sync fails")}
    assert await ids(CUSTOMER_VIEW) == set()
    assert len(await ids(IN_DM)) == 3


async def test_secrets_are_masked_wherever_they_are_written(manager, acme, clock):
    memory = acme.memory
    (asked,) = await acme.open("T1", ("dana", f"Sync fails \0 with {SECRET}"))
    await memory.tickets.edit("T1", asked.id, f"Sync still fails with {SECRET}")
    await memory.tickets.note("T1", Scratchpad(entities=(SECRET,)))
    await memory.tool_log.add("T1", ToolResult("r", "t", f'{{"a": "{SECRET}"}}', SECRET, clock()))
    await memory.facts.remember("bot", SECRET)
    await memory.facts.remember("db password", "hunter2hunter2")
    await memory.notebook.write("/memories/a.md", SECRET, ticket_id="T1")
    await acme.close("T1", Model(summary=SECRET, decisions=[SECRET]))

    assert await tables_holding(manager.database, "Sync still fails")
    assert await tables_holding(manager.database, SECRET) == []
    assert await tables_holding(manager.database, "hunter2") == []


async def test_bad_input_is_refused_and_creates_no_customer(manager, acme, clock):
    with pytest.raises(InvalidInputError, match="printable"):
        await acme.memory.tickets.open("a\0b", subject="", created_at=clock())
    with pytest.raises(InvalidInputError, match="limit"):
        await acme.say("T1", "dana", "x" * 5_000_001)
    with pytest.raises(NotFoundError):
        await acme.say("T1", "dana", SSO)
    assert await manager.customers() == []


async def test_concurrent_first_writes_make_one_customer(manager):
    desks = [Desk(manager) for _ in range(8)]
    await asyncio.gather(*(desk.open(f"T{n}", ("dana", SSO)) for n, desk in enumerate(desks)))
    (overview,) = await manager.customers()
    assert (overview.tickets, overview.open) == (8, 8)


async def long_thread(desk, id, length):
    lines = [
        f"Attempt {n}: restarted the worker and the queue is still stuck" for n in range(length)
    ]
    lines[0], lines[5] = SSO, "The trace says ERR_CONN-42 on db-7.internal"
    messages = [{"role": "customer", "text": line} for line in lines]
    record = {"id": id, "created_at": "2026-06-01", "status": "open", "messages": messages}
    await desk.memory.restore([record])


def cost(context):
    return estimate_tokens(context.earlier + " ".join(m.text for m in context.messages))


async def test_a_long_thread_costs_what_a_short_one_does(acme):
    await long_thread(acme, "short", 50)
    await long_thread(acme, "long", 500)
    short = await acme.memory.tickets.context("short", None)
    long = await acme.memory.tickets.context("long", None)

    assert cost(long) < 1.2 * cost(short)
    assert long.opening.text == SSO
    assert "ERR_CONN-42" in long.earlier and "db-7.internal" in long.earlier
    assert long.messages[-1].text.startswith("Attempt 499")


async def test_folding_comes_in_blocks_and_survives_a_failing_model(acme):
    async def fail():
        raise TimeoutError

    await long_thread(acme, "T1", 41)
    model = Model(summary="They restarted the worker.")
    first = await acme.memory.tickets.context("T1", model)
    for _ in range(20):
        await acme.say("T1", "dana", "Still stuck")
    later = await acme.memory.tickets.context("T1", model)
    assert len(model.asked) == 1
    assert (later.earlier, later.messages[:20]) == (first.earlier, first.messages)

    await acme.say("T1", "dana", "Still stuck")
    last = await acme.memory.tickets.context("T1", Model(meanwhile=fail))
    assert len(last.messages) == 20 and "They restarted the worker." in last.earlier


async def test_the_tool_log_keeps_order_and_follows_the_view(manager, acme, clock):
    await acme.open("T1", ("dana", SSO), audience=DM)
    for id, text in [("b", ""), ("a", "first"), ("b", "filled in")]:
        await acme.memory.tool_log.add("T1", ToolResult(id, "logs", "{}", text, clock()))
    assert [each.text for each in await acme.memory.tool_log.list("T1")] == ["filled in", "first"]
    assert await manager.for_customer("acme", STAFF_VIEW).tool_log.get("T1", "a") is None
