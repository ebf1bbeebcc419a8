"""A customer's page: what is counted, what a model writes, and what that may never do."""

from datetime import timedelta

import pytest

from memory import (
    CUSTOMER_VIEW,
    STAFF_VIEW,
    Audience,
    Circle,
    Closure,
    IssueKind,
    ItemKind,
    Summary,
    Ticket,
    View,
)
from memory.store.tables import customers
from tests.support.scan import files_holding, tables_holding
from tests.support.tickets import DM, EXPORT, IN_DM, SSO, SSO_FIX, Desk, Model, fact, naming

RECURS = "SSO broke twice after a certificate was rotated."


class Writer:
    """A model that writes this page. A ticket is cited by its number."""

    def __init__(self, *notes, meanwhile=None, **more):
        self.page = {
            "notes": notes,
            "same_keys": [],
            "same_values": [],
            "same_entities": [],
            "lapsed": [],
        } | more
        self.meanwhile, self.asked = meanwhile, []

    async def extract(self, instructions, text, schema):
        self.asked.append(text)
        if self.meanwhile:
            await self.meanwhile()
        return schema.model_validate(self.page)


def note(text, *numbers, kind="problem", quote="SSO login fails"):
    return {
        "kind": kind,
        "text": text,
        "evidence": [{"ticket": n, "quote": quote} for n in numbers],
    }


async def notes_of(memory):
    return [(each.text, each.tickets) for each in (await memory.account()).notes]


@pytest.fixture
async def history(acme):
    said = await acme.solve("T1", ("dana", f"{SSO} on Zebrahost"), ("eve", SSO_FIX))
    await acme.solve("T2", ("dana", SSO), ("eve", SSO_FIX))
    await acme.solve("T3", ("dana", f"{EXPORT} on quokkadb"))
    return said


async def test_with_no_model_a_page_counts_what_its_reader_may_see(manager, acme, history):
    await acme.open("T4", ("dana", "How do I add a seat?"))
    await acme.solve("T5", ("dana", "mark_private"), audience=DM)
    await acme.memory.facts.state("renewal risk", "high")
    await acme.memory.promises.add("Send the patch", ticket_id="T2")
    issue = await manager.issues.add(IssueKind.BUG, "mark_title")
    await manager.issues.link(issue.key, [(await acme.memory.tickets.get("T3")).key])

    page = await manager.for_customer("acme", STAFF_VIEW).account()
    assert (page.total, page.open) == (4, 1)
    assert [each.id for each in page.recent] == ["T4", "T3", "T2", "T1"]
    assert all(
        e in page.text for e in ("renewal risk", "Send the patch", "mark_title", "first reply")
    )
    theirs = (await manager.for_customer("acme", CUSTOMER_VIEW).account()).text
    assert "mark_private" not in page.text and "mark_" not in theirs and "renewal" not in theirs


async def test_every_recall_has_the_last_three_tickets_and_the_notes(manager, acme, history):
    await acme.solve("T4", ("dana", "How do I add a seat?"))
    await acme.solve("T5", ("dana", "mark_private"), audience=DM)
    await acme.open("T6", ("dana", "Where is the invoice?"))
    await acme.memory.consolidate(Writer(note(RECURS, 1, 2)))
    theirs = manager.for_customer("acme", CUSTOMER_VIEW)
    recall = await theirs.recall("Where is the invoice?", ticket="T6")
    assert [each.tickets for each in recall.brief.recent] == [("T4",), ("T3",), ("T2",)]
    assert (
        RECURS in recall.text and "add a seat" in recall.text and "mark_private" not in recall.text
    )

    rated_down = await theirs.recall("invoice", without=[(await theirs.tickets.get("T4")).key])
    assert "add a seat" not in rated_down.text
    assert RECURS not in (await theirs.recall("invoice", as_of=manager.clock())).text


async def test_the_model_is_asked_only_when_something_has_changed(acme, history):
    writer = Writer(note(RECURS, 1, 2))
    assert [await acme.memory.consolidate(writer) for _ in range(2)] == [True, False]
    assert await notes_of(acme.memory) == [(RECURS, ("T2", "T1"))] and len(writer.asked) == 1
    await acme.solve("T4", ("dana", SSO))
    assert await acme.memory.consolidate(Writer(note("It broke 3 times.", 1, 2, 4)))
    assert await notes_of(acme.memory) == [("It broke 3 times.", ("T4", "T2", "T1"))]


@pytest.mark.parametrize(
    "invented",
    [
        note("They are leaving.", 1, 2, quote="we are leaving"),
        note("They are leaving.", 1, 99),
        note("They are leaving.", 1, 3),  # the third does not have that quote
        note("It keeps breaking.", 1, 1),
        note("They were refunded 450 dollars.", 1, 2),
        note("They like calls.", kind="preference"),
    ],
)
async def test_an_invented_reply_changes_nothing(acme, history, invented):
    await acme.memory.consolidate(Writer(note(RECURS, 1, 2)))
    await acme.solve("T4", ("dana", "How do I add a seat?"))
    assert not await acme.memory.consolidate(Writer(invented))
    assert await notes_of(acme.memory) == [(RECURS, ("T2", "T1"))]


async def test_a_merge_of_keys_that_do_not_exist_is_ignored(acme, history):
    writer = Writer(note(RECURS, 1, 2), same_keys=[["invented", "imagined"], []])
    assert await acme.memory.consolidate(writer)
    assert await notes_of(acme.memory) == [(RECURS, ("T2", "T1"))]


@pytest.mark.parametrize("how", ["erased", "edited", "deleted", "expired"])
async def test_a_note_goes_with_a_ticket_that_it_cites_or_borrows_from(
    manager, acme, history, clock, data, how
):
    cites = note("SSO broke twice on Zebrahost.", 1, 2)
    borrows = note("Zebrahost is their server.", 2, kind="background")
    stays = note("They export at night.", 3, kind="background", quote="nightly CSV export")
    await acme.memory.consolidate(Writer(cites, borrows, stays))
    if how == "erased":
        await manager.erase("acme", item="T1", requested_by="eve")
    elif how == "edited":
        await acme.memory.tickets.edit("T1", history[0].id, SSO)
    elif how == "deleted":
        await acme.memory.tickets.delete("T1", history[0].id)
    else:
        for id in ("T2", "T3"):
            await acme.memory.promises.add(f"Follow up on {id}", ticket_id=id)
        clock.now += timedelta(days=100)
    await manager.maintain(retention_days=30)
    assert await notes_of(acme.memory) == [("They export at night.", ("T3",))]
    assert (
        await tables_holding(manager.database, "zebrahost")
        == files_holding(data, "zebrahost")
        == []
    )


async def test_a_page_is_not_saved_if_a_ticket_was_edited_while_the_model_wrote(acme, history):
    async def edit():
        await acme.memory.tickets.edit("T1", history[0].id, SSO)

    assert not await acme.memory.consolidate(Writer(note("On Zebrahost.", 1, 2), meanwhile=edit))
    assert await notes_of(acme.memory) == []


@pytest.mark.parametrize("how", ["rewritten", "edited"])
async def test_an_answer_that_was_given_an_earlier_note_is_still_blanked(
    manager, acme, history, how
):
    await acme.memory.consolidate(Writer(note("Zebrahost is their server.", 2, kind="background")))
    [old] = (await acme.memory.account()).notes
    await acme.solve("T4", ("dana", "Which server?"), ("bot", "It is Zebrahost.", [old.key]))
    if how == "rewritten":
        await acme.memory.consolidate(Writer(note("It recurs.", 1, 2)))
    else:
        first, _ = (await acme.memory.tickets.get("T2")).messages
        await acme.memory.tickets.edit("T2", first.id, f"{SSO} today")
    await manager.erase("acme", item="T1", requested_by="eve")
    assert await tables_holding(manager.database, "zebrahost") == []


async def test_a_note_goes_with_a_fix_that_staff_reject_or_a_fact_that_they_hide(acme, history):
    await acme.memory.tickets.edit_fix("T1", ["Reinstall it."])
    await acme.memory.facts.state("renewal risk", "high", public=True)
    fact_note = note("Renewal risk: high.", 3, kind="background", quote="nightly CSV export")
    await acme.memory.consolidate(Writer(note("Reinstall it.", 1, kind="background"), fact_note))
    await acme.memory.tickets.reject_fix("T1")
    assert await notes_of(acme.memory) == [("Renewal risk: high.", ("T3",))]
    await acme.memory.facts.state("renewal risk", "high", public=False)
    assert await notes_of(acme.memory) == []


async def test_a_forgotten_note_is_not_written_again(manager, acme, history):
    await acme.memory.consolidate(Writer(note(RECURS, 1, 2)))
    [item] = [each for each in await acme.memory.find() if each.kind is ItemKind.NOTE]
    await manager.erase("acme", item=item.id, requested_by="eve")
    await acme.memory.consolidate(Writer(note("SSO keeps breaking.", 1, 2)))
    assert await notes_of(acme.memory) == []


async def test_the_model_reads_only_what_the_notes_readers_may(manager, acme, history):
    await acme.solve("T4", ("dana", "mark_private"), audience=DM)
    await acme.solve("T5", ("dana", "mark_internal"), audience=Audience(Circle.MEMBERS, "C1"))
    await acme.memory.facts.state("renewal risk", "mark_staff")
    await acme.memory.consolidate(writer := Writer(note(RECURS, 1, 2)))
    assert "mark_" not in writer.asked[0]

    person = Desk(manager, "U1")
    for id in ("T1", "T2"):
        await person.solve(id, ("U1", SSO), audience=DM)
    await person.memory.consolidate(Writer(note(RECURS, 1, 2)))
    seen = [
        await notes_of(manager.for_customer("U1", e)) for e in (IN_DM, STAFF_VIEW, CUSTOMER_VIEW)
    ]
    assert list(map(len, seen)) == [1, 0, 0]


async def test_a_private_rooms_notes_hold_nothing_from_outside_it(manager, acme):
    """While another company is in a room, its readers may not see even the public tickets."""
    await acme.solve("T1", ("dana", f"{SSO} on mark_public"))
    await acme.memory.facts.state("region", "mark_fact", public=True)
    for id in ("T2", "T3"):
        await acme.solve(id, ("dana", SSO), audience=DM)
    await acme.memory.consolidate(writer := Writer(note(RECURS, 1, 2)))
    strangers = manager.for_customer("acme", View(frozenset(), DM.room))
    assert "mark_" not in writer.asked[0] and await notes_of(strangers) == [(RECURS, ("T3", "T2"))]


async def test_internal_tickets_neither_rename_nor_end_what_the_customer_sees(manager, acme):
    internal = Audience(Circle.MEMBERS, "C1")
    await acme.solve("T1", ("dana", "We use Nexus"), model=Model(facts=[fact(1, "os", "Nexus")]))
    model = Model(facts=[fact(1, "mark internal", "Pixel")])
    await acme.solve("T2", ("dana", "They use Pixel"), model=model, audience=internal)
    await acme.solve("T3", ("dana", "They gave up Nexus"), audience=internal)
    lapse = {"quote": "They gave up Nexus", "ticket": 3, "fact": 2}
    assert await acme.memory.consolidate(
        Writer(same_keys=[["mark internal", "os"]], lapsed=[lapse])
    )
    theirs = await manager.for_customer("acme", CUSTOMER_VIEW).facts.current()
    assert [(each.key, each.value) for each in theirs] == [("os", "Nexus")]


async def test_a_note_goes_with_the_last_ticket_that_has_a_word_of_it(manager, acme):
    await acme.solve("T1", ("dana", SSO))
    for id in ("T2", "T3", "T4"):
        await acme.solve(id, ("dev", f"{EXPORT} on Zebrahost"))
    await acme.memory.consolidate(Writer(note("Zebrahost is their server.", 1, kind="background")))
    await manager.erase("acme", person="dev", requested_by="eve")
    assert await tables_holding(manager.database, "zebrahost") == []


async def test_keys_that_mean_one_thing_become_one_history_and_a_value_lapses(manager, acme):
    said = [("sdk", "3.1"), ("sdk version", "4.0"), ("titanium sdk", "5.2"), ("device", "Nexus")]
    for n, (key, value) in enumerate(said, 1):
        model = Model(facts=[fact(1, key, value)])
        await acme.solve(f"T{n}", ("dana", f"Builds fail and we use {value}"), model=model)
    await acme.solve("T5", ("dana", "We gave up Android, and builds fail on iOS"))
    await acme.memory.facts.state("region", "EU", public=True)
    lapse = {"quote": "We gave up Android", "ticket": 5}
    too_early = {"quote": "Builds fail", "ticket": 1, "fact": 5}
    writer = Writer(
        same_keys=[["sdk version", "sdk", "Titanium SDK", "invented"], ["device", "nothing"]],
        lapsed=[lapse | {"fact": 1}, lapse | {"fact": 2}, too_early],
    )
    assert [await acme.memory.consolidate(writer) for _ in range(2)] == [True, False]
    assert await acme.facts() == {("sdk version", "5.2"), ("region", "EU")}
    assert await acme.memory.facts.values("sdk version") == ["3.1", "4.0", "5.2"]
    assert await acme.memory.facts.values("device") == ["Nexus"]

    await manager.for_customer("copy").restore(await acme.export())
    assert await Desk(manager, "copy").facts() == await acme.facts()


async def test_of_two_values_that_say_one_thing_the_fuller_one_stays(acme):
    for n, (key, value) in enumerate([("device", "iPad 4"), ("device", "iPad"), ("os", "iOS")]):
        model = Model(facts=[fact(1, key, value, replaces=False)])
        await acme.solve(f"T{n}", ("dana", f"Builds fail and we use {value}"), model=model)
    await acme.memory.consolidate(Writer(same_values=[[2, 1], [1, 3], [99]]))
    assert await acme.facts() == {("device", "iPad 4"), ("os", "iOS")}


async def state(desk, *said, **more):
    for n, (key, value) in enumerate(said, 1):
        model = Model(facts=[fact(1, key, value, **more)])
        await desk.solve(f"T{n}", ("dana", f"Builds fail and we use {value}"), model=model)


async def test_keys_stay_merged_until_the_last_ticket_that_has_the_kept_one_goes(manager, acme):
    await state(acme, ("sdk", "3.1"), ("quokka sdk", "4.0"), ("quokka sdk", "5.2"))
    await acme.memory.consolidate(Writer(same_keys=[["quokka sdk", "sdk"]]))
    await manager.erase("acme", item="T3", requested_by="eve")
    assert await acme.facts() == {("quokka sdk", "4.0")}
    await manager.erase("acme", item="T2", requested_by="eve")
    assert await acme.facts() == {("sdk", "3.1")}
    assert await tables_holding(manager.database, "quokka") == []


async def test_forgetting_a_value_does_not_bring_back_one_that_was_merged_with_it(manager, acme):
    await state(acme, ("sdk", "3.1"), ("sdk version", "4.0"))
    await acme.memory.consolidate(Writer(same_keys=[["sdk version", "sdk"]]))
    [newest] = await acme.memory.facts.current()
    await manager.erase("acme", item=newest.id, requested_by="eve")
    assert await acme.facts() == set()


@pytest.mark.parametrize(
    "lapse",
    [
        {"lapsed": [{"fact": 2, "ticket": 2, "quote": "we use iPad 4"}]},
        {"same_values": [[1, 2]]},
    ],
)
async def test_a_lapse_is_undone_when_the_ticket_behind_it_is_erased(manager, acme, lapse):
    await state(acme, ("device", "iPad"), ("device", "iPad 4"), ("os", "iOS"), replaces=False)
    await acme.memory.consolidate(Writer(**lapse))
    await manager.erase("acme", item="T3", requested_by="eve")
    assert await acme.facts() == {("device", "iPad 4")}
    await manager.erase("acme", item="T2", requested_by="eve")
    assert await acme.facts() == {("device", "iPad")}


async def test_a_merge_is_undone_when_an_edit_takes_its_key_away(manager, acme):
    await state(acme, ("sdk", "3.1"))
    model = Model(facts=[fact(1, "quokka sdk", "4.0")])
    await acme.solve("T2", ("dana", "Builds fail and we use quokka 4.0"), model=model)
    await acme.memory.consolidate(Writer(same_keys=[["quokka sdk", "sdk"]]))
    message = (await acme.memory.tickets.get("T2")).messages[0]
    await acme.memory.tickets.edit("T2", message.id, "Builds fail")
    assert await acme.facts() == {("sdk", "3.1")}
    assert await tables_holding(manager.database, "quokka") == []


async def test_a_lapse_follows_its_ticket_when_a_join_renames_that(manager, acme):
    await state(acme, ("device", "iPad"), ("os", "iPad 4"), replaces=False)
    lapse = {"fact": 1, "ticket": 2, "quote": "we use iPad 4"}
    await acme.memory.consolidate(Writer(lapsed=[lapse]))
    other = Desk(manager, "other")
    await other.solve("T2", ("bob", "Something else entirely"))
    pair = await manager.customer("acme"), await manager.customer("other")
    async with manager.join(*pair, customers.metadata.sorted_tables):
        pass
    assert await other.facts() == {("os", "iPad 4")}
    [renamed] = [e["id"] for e in await other.export() if e.get("id", "").startswith("T2-")]
    await manager.erase("other", item=renamed, requested_by="eve")
    assert await other.facts() == {("device", "iPad")}


async def test_an_old_export_brings_back_no_merge_or_lapse_by_an_erased_ticket(manager, acme):
    await state(acme, ("sdk", "3.1"), ("device", "Nexus"), ("quokka sdk", "4.0"))
    lapse = {"fact": 1, "ticket": 3, "quote": "Builds fail"}
    await acme.memory.consolidate(Writer(same_keys=[["quokka sdk", "sdk"]], lapsed=[lapse]))
    assert await acme.facts() == {("quokka sdk", "4.0")}
    exported = await acme.export()
    copy = Desk(manager, "copy")
    await copy.memory.restore([each for each in exported if each.get("id") == "T3"])
    await manager.erase("copy", item="T3", requested_by="eve")
    await copy.memory.restore(exported)
    assert await copy.facts() == {("sdk", "3.1"), ("device", "Nexus")}


async def test_names_for_one_entity_are_merged_until_a_ticket_that_has_one_goes(manager, acme):
    await acme.solve("T1", ("dana", "Ledger is slow"), model=naming("Ledger"))
    await acme.solve("T2", ("dana", "The books app is down"), model=naming("books app"))
    await acme.memory.consolidate(Writer(same_entities=[["Ledger", "books app", "invented"]]))
    [entity] = await acme.memory.entities("books app")
    assert (entity.name, entity.aliases, entity.ticket_count) == ("Ledger", ("books app",), 2)
    await manager.erase("acme", item="T1", requested_by="eve")
    assert await tables_holding(manager.database, "ledger") == []


async def test_notes_travel_in_an_export_and_do_not_return_after_an_erasure(manager, acme, history):
    await acme.memory.consolidate(Writer(note("SSO broke on Zebrahost.", 1, 2)))
    exported = await acme.export()
    copy = manager.for_customer("copy")
    await copy.restore(exported)
    assert await notes_of(copy) == await notes_of(acme.memory)
    await manager.erase("acme", item="T1", requested_by="eve")
    await acme.memory.restore(exported)
    assert await notes_of(acme.memory) == []


async def test_only_old_imported_promises_are_offered_for_closing(manager, acme, clock):
    await acme.solve("live", ("dana", SSO))
    await acme.memory.promises.add("A live one", ticket_id="live")
    imported = Ticket("old", "Export", clock(), closure=Closure.IMPORTED, summary=Summary("Export"))
    await acme.memory.tickets.store([imported])
    await acme.memory.promises.add("An imported one", ticket_id="old")
    assert await manager.promises.old_imported() == []
    clock.now += timedelta(days=31)
    await manager.promises.close(await manager.promises.old_imported())
    assert [each.text for each in await manager.promises.list()] == ["A live one"]
