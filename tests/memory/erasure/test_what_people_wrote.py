"""Reviews, edits and erasures, crossed with one another."""

from sqlalchemy import update

from memory import CUSTOMER_VIEW, Audience, Circle, Closure, Message, Role, Ticket, TicketOutcome
from memory.store.tables import claims
from tests.support.scan import tables_holding
from tests.support.tickets import DM, Desk, Model, cite, day, fact, naming

VPN = "The VPN tunnel drops every hour with error IKE-7731 on the Frankfurt gateway"
FIX = "Set the rekey interval to 8 hours under Network, then restart the tunnel."


async def get(acme, id):
    return await acme.memory.tickets.get(id)


async def test_an_edit_on_a_staff_only_ticket_stays_away_from_the_customer(manager, acme):
    await acme.solve("T1", ("dana", VPN), ("eve", FIX))
    await acme.solve("T2", ("mo", VPN), ("eve", FIX), audience=Audience(Circle.STAFF))
    await acme.memory.tickets.edit_fix("T2", ["Their admin Zorblat broke it. Do not tell them."])
    assert "Zorblat" not in (await manager.for_customer("acme", CUSTOMER_VIEW).recall(VPN)).text


async def test_undo_gives_back_the_fix_that_staff_wrote(acme):
    await acme.solve("T1", ("dana", VPN), ("eve", FIX))
    await acme.memory.tickets.edit_fix("T1", ["Pin the cipher to AES-GCM on both ends."])
    await acme.memory.tickets.reject_fix("T1")
    await acme.memory.tickets.undo_review("T1")
    assert (await get(acme, "T1")).fix == ("Pin the cipher to AES-GCM on both ends.",)


async def test_undo_gives_back_another_tickets_kept_reply(acme):
    await acme.solve("T1", ("dana", VPN), ("eve", FIX))
    *_, reply = await acme.solve("T2", ("dev", VPN), ("eve", "Let me look."), ("eve", FIX))
    await acme.memory.tickets.keep_fix("T2", reply.id)
    await acme.memory.tickets.reject_fix("T1")
    await acme.memory.tickets.undo_review("T1")
    assert (await get(acme, "T2")).fix == (FIX,)


async def test_undo_does_not_make_unconfirmed_advice_a_solution(acme):
    await acme.solve(
        "T1", ("dana", VPN), ("eve", FIX), model=Model(fix=[FIX]), closure=Closure.ASSUMED
    )
    before = await get(acme, "T1")
    assert before.fix and before.outcome is TicketOutcome.UNKNOWN
    await acme.memory.tickets.reject_fix("T1")
    await acme.memory.tickets.undo_review("T1")
    assert ((await get(acme, "T1")).outcome, await acme.memory.procedures.list()) == (
        TicketOutcome.UNKNOWN,
        [],
    )


async def test_deleting_the_fix_does_not_promote_the_other_reply(acme):
    lines = ("dana", VPN), ("eve", "Sorry about that, I am looking into it now."), ("eve", FIX)
    *_, reply = await acme.solve("T1", *lines)
    await acme.memory.tickets.delete("T1", reply.id)
    assert (await get(acme, "T1")).fix == ()


async def test_a_typo_keeps_a_fact_that_was_stored_without_its_quote(manager, acme):
    model = Model(facts=[fact(1, "database", "PostgreSQL 16", quote="we run postgres 16")])
    (asked,) = await acme.solve(
        "T1", ("dana", f"{VPN}, teh same daily. Also we run postgres 16"), model=model
    )
    assert await acme.facts()
    async with manager.database.write() as conn:  # as migration 0007 leaves every fact
        await conn.execute(update(claims).values(quote=""))
    await acme.memory.tickets.edit("T1", asked.id, asked.text.replace("teh", "the"))
    assert await acme.facts()


async def test_a_kept_fix_follows_an_edit_when_a_model_worded_it(acme):
    model = Model(fix=[cite(2, "Set the MTU to 9400", "Set MTU to 9400.")])
    _, reply = await acme.solve(
        "T1", ("dana", VPN), ("eve", "Hi Dana. Set the MTU to 9400 please."), model=model
    )
    await acme.memory.tickets.keep_fix("T1")
    await acme.memory.tickets.edit("T1", reply.id, "Hi Dana. Set the MTU to 1400 please.")
    await acme.memory.tickets.learn(
        "T1", Model(fix=[cite(2, "Set the MTU to 1400", "Set MTU to 1400.")])
    )
    assert "9400" not in (await acme.memory.recall(VPN)).text


async def test_erasing_a_person_who_is_only_mentioned_keeps_the_kept_fix(manager, acme):
    await acme.open("T0", ("olga", "How do I export invoices as a spreadsheet?"))
    await acme.solve("T1", ("dana", VPN), ("eve", f"{FIX} cc @olga"), model=Model(fix=[FIX]))
    await acme.memory.tickets.keep_fix("T1")
    await manager.erase("acme", person="olga", requested_by="sam")
    assert (await get(acme, "T1")).review is not None


async def test_erasing_one_dana_leaves_another_danas_name(manager, acme):
    await acme.open("T0", ("dana", "How do I export invoices as a spreadsheet?"))
    await acme.open("T1", ("dev", f"{VPN}. Ask @dana.wolf or @dana-ops about it"))
    await manager.erase("acme", person="dana", requested_by="sam")
    assert "@dana.wolf" in (await get(acme, "T1")).messages[0].text


async def test_a_reply_that_quotes_a_log_is_kept_whole(acme):
    text = f"At 14:02 the gateway wrote:\nrekey failed, peer gone\n\n{FIX}"
    *_, reply = await acme.solve(
        "T1", ("dana", VPN), ("eve", "Looking."), ("eve", f"Found it.\n{text}")
    )
    await acme.memory.tickets.keep_fix("T1", reply.id)
    assert FIX in (await get(acme, "T1")).fix[0]


async def test_a_deleted_reply_leaves_no_copy_in_an_open_tickets_review(manager, acme):
    _, reply = await acme.solve("T1", ("dana", VPN), ("eve", f"{FIX} Zorblat"))
    await acme.memory.tickets.reject_fix("T1")
    await acme.memory.tickets.reopen("T1")
    await acme.memory.tickets.delete("T1", reply.id)
    await manager.maintain()
    assert await tables_holding(manager.database, "zorblat") == []


async def test_a_forgotten_fact_leaves_an_imported_subject(manager, acme):
    at = day(2026, 3, 2)
    said = (Message("1", "dana", Role.CUSTOMER, f"{VPN}. We use Zebradb 14", at),)
    await acme.memory.tickets.store(
        [Ticket("Z", "VPN drops", at, messages=said, closure=Closure.IMPORTED)]
    )
    await acme.memory.tickets.learn("Z", Model(facts=[fact(1, "database", "Zebradb 14")]))
    [found] = await acme.memory.facts.current()
    await manager.erase("acme", item=found.id, requested_by="sam")
    await acme.memory.tickets.store(
        [Ticket("Z", "VPN drops", at, messages=said, closure=Closure.IMPORTED)]
    )
    assert await tables_holding(manager.database, "zebradb") == []


async def test_a_private_tie_is_not_followed(manager, acme):
    await acme.solve("T1", ("dana", f"{VPN} via Kestrel"), model=naming("Kestrel"))
    await acme.solve(
        "T2", ("dana", "Kestrel runs on Zorblat"), model=naming("Kestrel", "Zorblat"), audience=DM
    )
    seen = manager.for_customer("acme", CUSTOMER_VIEW)
    assert "Zorblat" not in (await seen.recall("Kestrel " + VPN)).text + str(await seen.entities())


async def test_an_export_keeps_what_staff_wrote_after_an_erasure(manager, acme):
    *_, thanks = await acme.solve("T1", ("dana", VPN), ("eve", FIX), ("dev", "thanks all"))
    await acme.memory.tickets.edit_fix("T1", ["Pin the cipher."])
    await acme.memory.tickets.delete("T1", thanks.id)
    copy = Desk(manager, "copy")
    await copy.memory.restore(await acme.export())
    assert (await get(copy, "T1")).fix == ("Pin the cipher.",)
