import pytest

from memory import ErasedError
from tests.support.scan import files_holding, tables_holding
from tests.support.tickets import EXPORT, SSO, SSO_FIX, Model, day, fact


async def test_an_edit_replaces_the_old_text_everywhere(manager, acme, data):
    model = Model(facts=[fact(1, "database", "Zebradb 14")])
    (asked,) = await acme.solve("T1", ("dana", f"We use Zebradb 14. {SSO}"), model=model)
    old_file = await acme.export()
    assert await acme.facts()
    assert await acme.memory.tickets.edit("T1", asked.id, EXPORT)
    assert not await acme.memory.tickets.edit("T1", asked.id, EXPORT)
    await acme.memory.restore(old_file)
    await manager.maintain()

    assert (await acme.memory.recall("CSV export timeout")).tickets[0].subject == EXPORT
    assert await tables_holding(manager.database, "zebradb") == files_holding(data, "zebradb") == []


async def test_a_typo_or_a_deleted_thanks_costs_the_thread_nothing(acme):
    lines = ("dana", f"{SSO} agian"), ("bot", SSO_FIX), ("dana", "thanks")
    asked, _, thanks = await acme.open("T1", *lines)
    await acme.memory.tickets.edit("T1", asked.id, f"{SSO} again")
    await acme.close("T1", Model(fix=[SSO_FIX]))
    await acme.memory.tickets.delete("T1", thanks.id)

    assert (await acme.memory.tickets.get("T1")).messages[-1].text == SSO_FIX
    assert await acme.memory.procedures.list()


async def test_a_deleted_message_never_returns_even_if_the_deletion_came_first(manager, acme):
    await acme.open("T1")
    await acme.memory.tickets.delete("T1", "m1")
    with pytest.raises(ErasedError):
        await acme.say("T1", "dana", SSO)
    assert await manager.ledger() == []


async def test_what_people_wrote_and_what_was_sent_outlast_an_edit(acme):
    lines = ("dana", f"{EXPORT}. It fails every morning, teh same way"), ("bot", "Every morning?")
    asked, *_, reply = await acme.solve("T1", *lines, ("eve", "I will send the patch."))
    source = {"ticket_id": "T1", "message_id": reply.id}
    promise = await acme.memory.promises.add("Send the patch", quote="send the patch", **source)
    await acme.memory.tickets.edit_fix("T1", ["Move the morning job to noon."])
    [procedure] = await acme.memory.procedures.list()

    await acme.memory.tickets.edit("T1", asked.id, f"{EXPORT}. It fails every night, the same way")
    await acme.memory.tickets.edit("T1", reply.id, "I will sned the patch.")
    await acme.memory.tickets.learn("T1")

    ticket = await acme.memory.tickets.get("T1")
    assert ticket.fix == ("Move the morning job to noon.",)
    assert ticket.messages[1].text == "Every morning?"
    assert await acme.memory.promises.list() == [promise]
    [after] = await acme.memory.procedures.list()
    assert (after.id, after.steps, after.worked) == (procedure.id, procedure.steps, 1)
    assert "every night" in after.name and "every night" in after.triggers[0]


@pytest.mark.parametrize("is_kept", [False, True])
async def test_a_corrected_fix_is_given_at_once(acme, is_kept):
    asked, reply = await acme.solve("T1", ("dana", f"{SSO} teh"), ("eve", "Use Clasic login."))
    if is_kept:
        await acme.memory.tickets.keep_fix("T1")
    await acme.memory.tickets.edit("T1", asked.id, f"{SSO} the")
    await acme.memory.tickets.edit("T1", reply.id, "Use Classic login.")
    recall = await acme.memory.recall(SSO)
    assert recall.tickets[0].fix == recall.procedure.procedure.steps == ("Use Classic login.",)
    assert ((await acme.memory.tickets.get("T1")).review is not None) == is_kept


async def test_a_fact_stays_while_its_message_says_it(acme):
    facts = [fact(1, "database", "Zebradb 14", quote="We rnu Zebradb 14"), fact(1, "idp", "Okta")]
    [asked] = await acme.solve(
        "T1", ("dana", "We rnu Zebradb 14 and Okta"), model=Model(facts=facts)
    )
    await acme.memory.tickets.edit("T1", asked.id, "We run Zebradb 14 and Entra")
    assert await acme.facts() == {("database", "Zebradb 14")}


async def test_an_edit_that_arrives_late_is_ignored(acme):
    [asked] = await acme.open("T1", ("dana", SSO))
    assert await acme.memory.tickets.edit("T1", asked.id, "Third", at=day(2026, 7, 3))
    assert not await acme.memory.tickets.edit("T1", asked.id, "Second", at=day(2026, 7, 2))
    assert (await acme.memory.tickets.get("T1")).messages[0].text == "Third"
