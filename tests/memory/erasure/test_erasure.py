import shutil
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import select

from memory import (
    STAFF_VIEW,
    ErasedError,
    InvalidInputError,
    MemoryManager,
    NotFoundError,
    Scratchpad,
    StaleError,
    Stored,
    StoreError,
    ToolResult,
    erasure,
)
from memory.store import engines
from memory.store.tables import LEDGER
from tests.support.scan import files_holding, stored_vectors, tables_holding, vectors_on_disk
from tests.support.tickets import (
    DM,
    EXPORT,
    EXPORT_FIX,
    SSO,
    SSO_FIX,
    Desk,
    Model,
    cite,
    day,
    fact,
)

CANARY = "zebraquartz"


@pytest.fixture
def traces(manager, data):
    async def traces(text=CANARY):
        return await tables_holding(manager.database, text) + files_holding(data, text)

    return traces


async def spread(desk):
    """The canary is said once, in T1, and reaches every kind of derived record from there."""
    memory, clock = desk.memory, desk.clock
    model = Model(
        summary=f"SSO broke on {CANARY}.",
        fix=[cite(1, CANARY, f"{SSO_FIX} {CANARY}")],
        failed_attempts=[cite(1, CANARY, f"Restarting {CANARY}")],
        facts=[fact(1, "cluster", CANARY)],
    )
    said = await desk.open("T1", ("dana", f"{SSO} on {CANARY}"), ("bot", f"Checking {CANARY}"))
    await memory.tickets.note("T1", Scratchpad(entities=(CANARY,)))
    await memory.tool_log.add(
        "T1", ToolResult("f", "file", "{}", "a log", clock(), message_id=said[0].id)
    )
    await memory.tool_log.add("T1", ToolResult("r", "ping", f'"{CANARY}"', "up", clock()))
    await desk.say("T1", "eve", SSO_FIX)
    await desk.close("T1", model)

    sources = (await memory.recall(SSO)).sources
    await desk.open("T2", ("sam", SSO), ("bot", f"{SSO_FIX} {CANARY}", sources))
    found = ToolResult("s", "search", "{}", CANARY, clock(), sources=sources)
    found = await memory.tool_log.add("T2", found)
    await desk.say("T2", "bot", f"Draft on {CANARY}", sources, draft=True)
    await desk.close("T2", Model(summary=f"The bot blamed {CANARY}.", fix=[f"{SSO_FIX} {CANARY}"]))

    second = (await memory.tickets.get("T2")).key
    await desk.open("T3", ("sam", EXPORT), ("bot", "Not that this time", [second]))
    await memory.notebook.write("a.md", CANARY, ticket_id="T3", sources=[found.key])
    await desk.solve("T4", ("sam", "Invoices show the wrong VAT"), ("eve", "Set the tax country."))
    await memory.tickets.index()
    return said


@pytest.mark.parametrize("target", ["ticket", "fact", "person", "customer"])
async def test_erasure_follows_everything_derived_and_lasts(manager, acme, traces, target):
    await spread(acme)
    old_file = await acme.export()
    (known,) = await acme.memory.facts.current()
    assert len(await traces()) >= 6
    named = {"ticket": {"item": "T1"}, "fact": {"item": known.id}, "person": {"person": "Dana"}}

    receipt = await manager.erase("acme", requested_by="eve", **named.get(target, {}))
    assert await traces() == []
    assert "Out of our reach" in " ".join(receipt.lines())
    assert ("dead rows" in " ".join(receipt.lines())) == manager.database.is_postgres
    if target != "customer":
        assert [answer.ticket_id for answer in receipt.answers] == ["T2"]
        assert "T2" in {id for _, id in await manager.unlearned()}
        assert (await acme.memory.tickets.get("T2")).messages[0].text == SSO
        assert (await acme.memory.recall("wrong VAT on invoices")).procedure

    assert Stored.ERASED in await acme.memory.restore(old_file)
    assert await traces() == []


async def test_deleting_a_message_follows_the_same_paths(manager, acme, traces):
    said = await spread(acme)
    old_file = await acme.export()
    await acme.memory.tickets.delete("T1", said[0].id)
    assert await tables_holding(manager.database, CANARY) == []
    assert await acme.memory.tool_log.list("T1") == []
    assert (await manager.maintain()).scrubbed
    await acme.memory.restore(old_file)
    assert await traces() == []


async def test_no_byte_of_text_or_vector_stays_on_disk(data, clock):
    async with MemoryManager.open(data, clock=clock) as manager:
        for start in range(0, 250, 50):  # interleaved, so that the two share pages
            for name, word in (("acme", CANARY), ("acme-eu", "kumquat")):
                lines = [
                    {"id": f"T{n}", "created_at": day(2026, 1, 1), "subject": f"{word} {n}"}
                    for n in range(start, start + 50)
                ]
                await manager.for_customer(name).restore(lines)
        acme = manager.for_customer("acme")
        await acme.tickets.index()
        theirs = stored_vectors(data)
        one = stored_vectors(data, {(await acme.tickets.get("T7")).key})
        await manager.catch_up_index()
        others = stored_vectors(data) - theirs
        assert one and files_holding(data, CANARY) and vectors_on_disk(data, theirs) == theirs

        await manager.erase("acme", item="T7", requested_by="eve")
        assert vectors_on_disk(data, theirs) == theirs - one
        receipt = await manager.erase("acme", requested_by="eve")

        assert receipt.counts == {"customer": 1, "ticket": 249}
        assert files_holding(data, CANARY) == [] and vectors_on_disk(data, theirs) == set()
        assert vectors_on_disk(data, others) == others
        assert [(each.customer.id, each.tickets) for each in await manager.customers()] == [
            ("acme-eu", 250)
        ]


async def test_an_erased_customer_leaves_no_name_and_can_return(manager, traces):
    person = Desk(manager, "U0ZEBRA")
    (asked,) = await person.open("T1", ("U0ZEBRA", SSO))
    await manager.erase("U0ZEBRA", person="U0ZEBRA", requested_by="U0ZEBRA")
    with pytest.raises(ErasedError):
        await person.open("T1", at=asked.at)
    with pytest.raises(ErasedError):
        await person.memory.tickets.add("T1", asked)
    assert await traces("U0ZEBRA") == []

    await person.solve("T2", ("U0ZEBRA", EXPORT), ("eve", EXPORT_FIX))
    await manager.erase(
        "U0ZEBRA", item=(await person.memory.procedures.list())[0].id, requested_by="eve"
    )
    assert [item.id for item in await person.memory.find()] == ["T2"]
    assert [each.scope for each in await manager.ledger()] == ["customer", "item"]


async def test_an_erasure_lasts_even_if_the_clock_stands_still(data):
    async with MemoryManager.open(data, clock=lambda: day(2026, 7, 1)) as manager:
        acme = Desk(manager)
        await spread(acme)
        await acme.memory.facts.remember("region", CANARY)
        old_file = await acme.export()
        await manager.erase("acme", requested_by="eve")
        assert set(await acme.memory.restore(old_file)) == {Stored.ERASED}
        await acme.open("new", ("dana", SSO))


async def test_erasing_a_person_keeps_their_colleagues_words(manager, acme, traces):
    await acme.open("T1", ("sam", SSO), ("dana", f"Same on {CANARY}"), ("sam", "Dana sees it too"))
    receipt = await manager.erase("acme", person="dana", requested_by="eve")

    assert [m.author for m in (await acme.memory.tickets.get("T1")).messages] == ["sam", "sam"]
    assert (await traces(), receipt.mentions) == ([], ("T1",))
    with pytest.raises(ErasedError):
        await acme.say("T1", "dana", "Caught up later", at=day(2026, 6, 1))
    await acme.say("T1", "dana", "I am back")


async def test_a_forgotten_fact_does_not_return_from_an_older_thread(manager, acme):
    await acme.open("older", ("dana", "Our Okta login is slow"))
    await acme.solve(
        "T1", ("dana", "We use Okta for login"), model=Model(facts=[fact(1, "idp", "Okta")])
    )
    (known,) = await acme.memory.facts.current()
    receipt = await manager.erase("acme", item=known.id, requested_by="dana")
    assert "still mentioned in older" in " ".join(receipt.lines())
    assert (await acme.memory.tickets.get("T1")).messages[0].text == "We use [forgotten] for login"

    reworded = Model(
        preferences=[cite(1, "Okta", "Likes Okta")],
        facts=[fact(1, "provider", "Okta login", quote="Okta")],
    )
    await acme.close("older", reworded)
    assert "Okta" not in (await acme.memory.recall()).text.replace("Our Okta login is slow", "")
    await acme.solve(
        "new", ("dana", "Please note that we use Okta"), model=Model(facts=[fact(1, "idp", "Okta")])
    )
    assert await acme.facts() == {("idp", "Okta")}


@pytest.mark.parametrize("named", [{}, {"item": "T1"}])
async def test_a_summary_in_flight_writes_nothing(manager, acme, traces, named):
    model = Model(
        summary=CANARY, meanwhile=lambda: manager.erase("acme", requested_by="eve", **named)
    )
    await acme.solve("T1", ("dana", SSO), model=model)
    assert await traces() == []
    assert len(await manager.customers()) == len(named)


async def test_a_short_message_deleted_during_its_summary_is_not_kept(manager, acme):
    _, short = await acme.open("T1", ("dana", SSO), ("dana", CANARY))
    model = Model(summary=CANARY, meanwhile=lambda: acme.memory.tickets.delete("T1", short.id))
    await acme.close("T1", model)
    assert await tables_holding(manager.database, CANARY) == []
    assert [id for _, id in await manager.unlearned()] == ["T1"]


@pytest.mark.parametrize("citer", ["draft", "answer", "tool result", "scratchpad"])
async def test_a_scratchpad_goes_with_what_its_turn_recalled(manager, acme, traces, citer):
    sources = ((await acme.memory.facts.remember("cluster", CANARY)).fact.id,)
    await acme.open("T1", ("dana", SSO))
    own = sources if citer == "scratchpad" else ()
    await acme.memory.tickets.note("T1", Scratchpad(entities=(CANARY,)), sources=own)
    if citer == "tool result":
        found = ToolResult("s", "search", "{}", CANARY, acme.clock(), sources=sources)
        await acme.memory.tool_log.add("T1", found)
    elif not own:
        await acme.say("T1", "bot", SSO_FIX, sources, draft=citer == "draft")
    old_file = await acme.export()

    await manager.erase("acme", item=sources[0], requested_by="eve")
    assert await traces() == []
    await acme.memory.restore(old_file)
    assert await traces() == []


async def test_a_receipt_names_a_ticket_whose_file_still_holds_the_fact(manager, acme):
    await acme.memory.facts.remember("cluster", CANARY)
    (asked,) = await acme.open("T1", ("dana", SSO))
    log = ToolResult("f", "file", "{}", f"host={CANARY}", asked.at, message_id=asked.id)
    await acme.memory.tool_log.add("T1", log)
    receipt = await manager.erase("acme", fact_key="cluster", requested_by="eve")
    assert receipt.mentions == ("T1",)


async def test_a_person_erased_by_name_leaves_no_id_in_the_ledger(manager, acme, traces):
    await acme.open("T1", ("sam", EXPORT))
    await acme.open("T2", ("sam", SSO))
    await acme.say("T2", "U0ZEBRA", "Same here", author_name="Dana Scully")
    await manager.erase("acme", item="T1", requested_by="U0ZEBRA")
    await manager.erase("acme", person="Dana Scully", requested_by="U0ZEBRA")
    assert await traces("U0ZEBRA") == []


async def test_a_pinned_handle_cannot_write_after_an_erasure(manager, acme):
    await acme.open("T1", ("dana", SSO))
    await acme.open("T2", ("dana", EXPORT))
    pinned = Desk(manager, await manager.customer("acme"))
    await manager.erase("acme", item="T1", requested_by="eve")
    with pytest.raises(StaleError):
        await pinned.say("T2", "bot", "As in T1")


async def test_a_vague_or_hidden_target_is_refused(manager, acme):
    await acme.open("T1", ("dana", SSO), audience=DM)
    for error, named in [
        (InvalidInputError, {"item": ""}),
        (InvalidInputError, {"person": " "}),
        (InvalidInputError, {"item": "T1", "person": "dana"}),
        (NotFoundError, {"item": "T1", "view": STAFF_VIEW}),
        (NotFoundError, {"person": "nobody"}),
    ]:
        with pytest.raises(error):
            await manager.erase("acme", requested_by="eve", **named)
    with pytest.raises(NotFoundError, match="Did you mean 'acme'"):
        await manager.erase("acm", requested_by="eve")
    assert await manager.ledger() == [] and await acme.memory.find()


async def test_a_retried_request_is_one_erasure(manager, acme):
    await acme.open("T1", ("dana", SSO))
    first = await manager.erase("acme", requested_by="eve", request="click-1")
    await acme.open("T2", ("dana", EXPORT))
    assert await manager.erase("acme", requested_by="eve", request="click-1") == first
    assert [item.id for item in await acme.memory.find()] == ["T2"]


async def test_an_erasure_cut_short_is_finished_later(manager, acme, traces, monkeypatch):
    async def crash(_):
        raise SystemError

    await acme.open("T1", ("dana", CANARY))
    with monkeypatch.context() as patch, pytest.raises(SystemError):
        patch.setattr(erasure, "finish_erasures", crash)
        await manager.erase("acme", item="T1", requested_by="eve")
    assert await traces()
    assert [await manager.finish_erasures() for _ in range(2)] == [1, 0]
    assert await traces() == []


async def test_no_receipt_is_given_while_a_reader_holds_the_log(data, clock, monkeypatch):
    monkeypatch.setattr(engines, "BUSY_SECONDS", 0.05)
    async with MemoryManager.open(data, clock=clock) as manager:
        await Desk(manager).open("T1", ("dana", CANARY))
        with closing(sqlite3.connect(manager.database.path)) as reader:
            reader.execute("BEGIN").execute("SELECT * FROM messages").fetchall()
            with pytest.raises(StoreError, match="another program"):
                await manager.erase("acme", requested_by="eve")
        assert (await manager.ledger())[0].finished_at is None
        await manager.maintain()
        assert files_holding(data, CANARY) == []


@pytest.mark.parametrize("target", ["fact", "customer", "message"])
async def test_the_ledger_erases_again_in_an_older_backup(tmp_path, data, clock, target):
    async with MemoryManager.open(data, clock=clock) as manager:
        said = await spread(Desk(manager))
    backup = shutil.copytree(data, tmp_path / "backup")
    async with MemoryManager.open(data, clock=clock) as manager:
        acme = manager.for_customer("acme")
        if target == "message":
            await acme.tickets.delete("T1", said[0].id)
        else:
            item = (await acme.facts.current())[0].id if target == "fact" else None
            await manager.erase("acme", item=item, requested_by="eve")
        async with manager.database.read() as connection:
            ledger = {table: (await connection.execute(select(table))).all() for table in LEDGER}

    async with MemoryManager.open(backup, clock=clock) as restored:
        async with restored.database.write() as connection:
            for table, rows in ledger.items():
                statement = restored.database.insert(table).on_conflict_do_nothing()
                await connection.execute(statement, [row._asdict() for row in rows])
        assert files_holding(backup, CANARY)
        await restored.finish_erasures()
        assert files_holding(backup, CANARY) == []
