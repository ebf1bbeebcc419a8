import json
from zoneinfo import ZoneInfo

import pytest

from memory import InvalidInputError, MemoryManager, Scratchpad, Stored, ToolResult
from tests.support.scan import tables_holding
from tests.support.tickets import DM, EXPORT, SSO, SSO_FIX, Desk, Model, fact

LINE = {
    "id": "T-1",
    "customer": "acme",
    "created_at": "2026-03-02T10:00:00Z",
    "subject": "SSO fails",
    "messages": [{"author": "dana", "role": "customer", "text": SSO, "ts": "2026-03-02T10:00:00Z"}],
}


async def test_an_export_is_read_back_whole(manager, clock, tmp_path):
    await manager.add_customer("acme", name="Acme Inc")
    acme = Desk(manager)
    model = Model(fix=[SSO_FIX], facts=[fact(1, "sso", "SAML")], decisions=["sign in again"])
    for n in range(4):
        await acme.solve(f"T{n}", ("dana", SSO), ("eve", SSO_FIX), model=model)
    await acme.memory.tickets.reopen("T3")
    await acme.open("DM", ("dana", EXPORT), audience=DM)
    planted = (await acme.memory.facts.remember("region", "Zebraland")).fact
    result = ToolResult("r", "search", "{}", "Zebraland", clock(), sources=(planted.id,))
    result = await acme.memory.tool_log.add("DM", result)
    page = await acme.memory.notebook.write(
        "a.md", "Zebraland", ticket_id="DM", sources=[result.key]
    )
    await acme.say("DM", "bot", "You are in Zebraland", [page.key])
    await acme.say("DM", "eve", "A note", private=True)
    await acme.say("DM", "bot", "A draft", draft=True)
    await acme.memory.tickets.note("DM", Scratchpad(plan="wait"))
    await manager.maintain()
    records = json.loads(json.dumps(await acme.export()))
    kinds = {"customer", "ticket", "fact", "procedure", "outcome", "flag", "page"}
    assert {record.get("type", "ticket") for record in records} == kinds
    assert set(await acme.memory.restore(records)) == {Stored.UNCHANGED}

    async with MemoryManager.open(tmp_path / "other", clock=clock) as other:
        copy = Desk(other)
        for record in records:
            assert await copy.memory.restore([record]) == [Stored.IMPORTED]
        assert (await copy.export())[1:] == records[1:]
        assert (await other.customer("acme")).name == "Acme Inc"
        await other.maintain()  # which notes again the tickets that look alike
        assert (await copy.memory.recall()).text == (await acme.memory.recall()).text
        await other.erase("acme", item=planted.id, requested_by="eve")
        assert await tables_holding(other.database, "Zebraland") == []


async def test_a_changed_ticket_is_updated_and_an_older_file_takes_nothing_away(acme):
    reply = {"author": "eve", "role": "agent", "text": SSO_FIX, "ts": "2026-03-02T11:00:00Z"}
    longer = LINE | {"messages": [*LINE["messages"], reply]}
    results = [
        (await acme.memory.restore([line]))[0] for line in (LINE, LINE, longer, longer, LINE)
    ]

    assert [each is Stored.IMPORTED for each in results] == [True, False, True, False, False]
    ticket = await acme.memory.tickets.get("T-1")
    assert (len(ticket.messages), ticket.summary.said) == (2, (f"eve (support): {SSO_FIX}",))


async def test_a_time_without_a_zone_takes_the_one_given(acme):
    line = LINE | {"created_at": "2026-03-02 10:00"}
    await acme.memory.restore([line], timezone=ZoneInfo("Asia/Tokyo"))
    assert (await acme.memory.tickets.get("T-1")).created_at.hour == 1


async def test_a_bad_record_names_its_field_and_nothing_is_written(manager, acme):
    procedure = {"type": "procedure", "id": "P", "name": "n", "steps": [], "status": "approved"}
    orphan = {"type": "fact", "key": "k", "value": "v", "since": "2026-01-01", "ticket": "T-9"}
    for field, bad in {
        "created_at": LINE | {"id": "T-2", "created_at": "soon"},
        "messages.0.role": LINE | {"messages": [{"role": "boss", "text": ""}]},
        "id": LINE | {"id": ""},
        "type": {"type": "spell"},
        "status": procedure,
        "ticket": orphan,
    }.items():
        with pytest.raises(InvalidInputError, match=f"'{field}'"):
            await acme.memory.restore([LINE, bad])
    assert await manager.customers() == []
