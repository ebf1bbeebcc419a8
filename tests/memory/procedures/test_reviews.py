from contextlib import nullcontext

import pytest

from memory import (
    InvalidInputError,
    ItemKind,
    Message,
    NotFoundError,
    Procedure,
    Role,
    Section,
    Stored,
    TicketOutcome,
    Verdict,
)
from tests.support.tickets import DM, EXPORT, EXPORT_FIX, SSO, SSO_FIX, Desk, Model, cite

BETTER = "Replace the metadata under Settings."


async def learned(acme, id="T1", **more):
    model = Model(fix=[SSO_FIX])
    return await acme.solve(id, ("dana", SSO), ("eve", SSO_FIX), model=model, **more)


async def taught(acme):
    fix = (await acme.memory.tickets.get("T1")).summary.fix
    return fix, [each.steps for each in await acme.memory.procedures.list()]


async def test_a_fix_waits_for_review_until_staff_keep_it(manager, acme):
    await learned(acme)
    await learned(Desk(manager, "U1"), audience=DM)
    await acme.solve("T2", ("dana", EXPORT), model=Model())
    [(customer, ticket)] = await manager.lessons.unreviewed()
    assert (customer.id, ticket.id, ticket.summary.fix) == ("acme", "T1", (SSO_FIX,))

    assert (await acme.memory.tickets.keep_fix("T1")).review.verdict is Verdict.KEPT
    assert await manager.lessons.unreviewed() == []
    assert await taught(acme) == ((SSO_FIX,), [(SSO_FIX,)])
    with pytest.raises(InvalidInputError, match="at least one step"):
        await acme.memory.tickets.edit_fix("T1", [" "])


@pytest.mark.parametrize("steps", [(), (BETTER,)], ids=["rejected", "edited"])
async def test_a_review_outlasts_later_summaries_and_an_export(manager, acme, steps):
    await learned(acme)
    tickets = acme.memory.tickets
    await (tickets.edit_fix("T1", steps) if steps else tickets.reject_fix("T1"))
    expected = (steps, [steps] if steps else [])
    assert await taught(acme) == expected

    for model in (None, Model(fix=[SSO_FIX])):
        await tickets.reopen("T1", failed=False)
        await acme.close("T1", model)
        assert await taught(acme) == expected
    assert await manager.lessons.unreviewed() == []
    copy = Desk(manager, "copy")
    await copy.memory.restore(await acme.export())
    assert (await copy.memory.tickets.get("T1")).review == (await tickets.get("T1")).review


async def test_a_fix_found_after_a_rejection_is_learned_and_reviewed_anew(manager, acme):
    await learned(acme)
    assert (await acme.memory.tickets.reject_fix("T1")).outcome is TicketOutcome.UNKNOWN
    await acme.memory.tickets.reopen("T1")
    await acme.say("T1", "eve", EXPORT_FIX)
    await acme.close("T1", Model(fix=[EXPORT_FIX]))
    assert await taught(acme) == ((EXPORT_FIX,), [(EXPORT_FIX,)])
    assert len(await manager.lessons.unreviewed()) == 1


async def test_a_kept_fix_goes_with_the_message_that_gave_it(acme):
    said = await learned(acme)
    await acme.memory.tickets.keep_fix("T1")
    await acme.memory.tickets.delete("T1", said[1].id)
    assert "certificate" not in repr(await acme.export())


async def test_staff_edit_a_general_copy_and_no_placeholder_reaches_a_customer(manager, acme):
    fix = f"Open sso.acme.io first. {SSO_FIX}"
    for id in ("T1", "T2"):
        await acme.solve(id, ("dana", SSO), ("eve", fix), model=Model(fix=[fix]))
    (copy,) = await manager.playbook.due_for_review()
    assert copy.placeholders == ("<host>",)
    edited = await manager.playbook.edit(copy.id, name="Renew SSO", steps=["Open <host>.", SSO_FIX])
    assert (edited.name, edited.status, edited.worked) == ("Renew SSO", copy.status, 2)

    with pytest.raises(InvalidInputError, match="still has <host>"):
        await manager.playbook.approve(copy.id, by="eve")
    await manager.playbook.edit(copy.id, steps=["Open your sign-in page.", SSO_FIX])
    await manager.playbook.approve(copy.id, by="eve")
    with pytest.raises(InvalidInputError, match="still has <url>"):
        await manager.playbook.edit(copy.id, steps=["Open <url>."])
    recall = await manager.for_customer("globex").recall(SSO)
    assert recall.procedure.procedure.steps == ("Open your sign-in page.", SSO_FIX)


async def test_a_runbook_may_not_name_a_customer_but_may_use_a_word_of_the_docs(manager, acme):
    said = Message("1", "sec@acme.io", Role.CUSTOMER, SSO, manager.clock(), "Security Office")
    await acme.memory.tickets.open("T1", subject=SSO, created_at=said.at, messages=[said])
    menu = Procedure("R-1", "Renew SSO", ("Open Settings > Security.",))
    with pytest.raises(InvalidInputError, match=r"R-1: .* names Security,"):
        await manager.playbook.add([menu])

    page = Section("sso.md", "SSO", "Acme's certificate is under Settings > Security.")
    await manager.docs.replace("docs", {"sso.md": [page]})
    with pytest.raises(InvalidInputError, match=r"R-2: .* names Acme,"):
        await manager.playbook.add([menu, Procedure("R-2", "Restart", ("Do as Acme did.",))])
    assert await manager.playbook.list() == []
    assert await manager.playbook.add([menu]) == [Stored.IMPORTED]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("王小明", "请联系王小明重置密码"),
        ("山田商事", "山田商事の設定を使います"),
        ("สมชาย", "ติดต่อคุณสมชายเพื่อรีเซ็ตรหัสผ่าน"),
        ("ສົມພອນ", "ຕິດຕໍ່ທ່ານສົມພອນເພື່ອປ່ຽນລະຫັດ"),
        ("Initech", "请联系Initech公司"),
        ("blue sky labs", "Do as blue sky labs did."),
    ],
)
async def test_words_for_everyone_may_not_name_a_customer_in_any_script(manager, name, text):
    await manager.add_customer("c-17", name=name)
    with pytest.raises(InvalidInputError, match=f"names {name},"):
        await manager.check_for_everyone(text)
    assert await manager.lessons.without_names(text) == text.replace(name, "<name>")
    await manager.check_for_everyone(text.replace(name, name[1:]))


async def test_a_receipt_lists_a_ticket_whose_edited_fix_or_summary_has_the_fact(manager, acme):
    await acme.memory.facts.remember("region", "Zürich")
    lines = ("dana", SSO), ("eve", SSO_FIX)
    await acme.solve("T1", *lines)
    await acme.memory.tickets.edit_fix("T1", ["Upload the certificate to the Zürich cluster."])
    await acme.solve("T2", *lines, model=Model(summary="SSO failed in their region, Zürich."))
    await acme.solve("T3", *lines)
    receipt = await manager.erase("acme", fact_key="region", requested_by="operator")
    assert receipt.mentions == ("T1", "T2")


async def test_an_erased_procedure_is_taught_again_by_staff_and_not_by_a_new_summary(manager, acme):
    async def procedures():
        return [each for each in await acme.memory.find("") if each.kind is ItemKind.PROCEDURE]

    await learned(acme)
    (procedure,) = await procedures()
    await manager.erase("acme", item=procedure.id, requested_by="operator")
    reworded = cite(2, SSO_FIX, "Upload the new signing certificate and sign in again.")
    assert await acme.memory.tickets.learn("T1", Model(fix=[reworded]))
    assert await procedures() == []
    await acme.memory.tickets.edit_fix("T1", [BETTER])
    assert len(await procedures()) == 1


@pytest.mark.parametrize("steps", [(), ("Renew the certificate in Okta.",)])
async def test_a_review_applies_wherever_the_fix_is_given_and_can_be_undone(acme, steps):
    async def given():
        recall = await acme.memory.recall(SSO)
        offered = [each.steps for each in await acme.memory.procedures.list()]
        return {hit.fix for hit in recall.tickets}, offered

    await acme.solve("T1", ("dana", SSO), ("eve", SSO_FIX))
    quoted = ("bot", f"Quoting:\n\n> {SSO_FIX}", (await acme.memory.recall(SSO)).sources)
    await acme.solve("T2", ("dana", SSO), quoted, model=Model(fix=[SSO_FIX]))
    tickets = acme.memory.tickets

    await (tickets.edit_fix("T2", steps) if steps else tickets.reject_fix("T2"))
    for id in ("T1", "T2"):
        await tickets.learn(id)
    assert await given() == ({steps}, [steps] if steps else [])

    await tickets.undo_review("T1")
    assert await given() == ({(SSO_FIX,)}, [(SSO_FIX,)])
    assert (await acme.memory.procedures.list())[0].worked == 2
    with pytest.raises(InvalidInputError):
        await tickets.undo_review("T2")


async def test_only_a_public_reply_by_staff_can_be_kept_as_the_fix(acme):
    asked, _, reply = await acme.solve("T1", ("dana", SSO), ("eve", "Hold on."), ("eve", SSO_FIX))
    note = await acme.say("T1", "eve", "They never read the docs.", private=True)
    for other in (asked, note):
        with pytest.raises(NotFoundError):
            await acme.memory.tickets.keep_fix("T1", other.id)
    assert (await acme.memory.tickets.keep_fix("T1", reply.id)).fix == (SSO_FIX,)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Acme had this too.", "Acme"),
        ("the same as at acme", "acme"),
        ("Northwind is affected", "Northwind"),
        ("as for northwind traders", "northwind traders"),
        ("Ask Raman for the key", "Raman"),
        ("Then tell Mark.", "Mark"),
        ("Mark it as paid, as most traders do.", None),
        ("Upload the certificate again.", None),
    ],
)
async def test_words_for_everyone_name_no_customer_and_none_of_their_people(manager, text, named):
    await manager.add_customer("acme-inc")
    await manager.add_customer("nw", name="Northwind Traders")
    tickets, now = manager.for_customer("nw").tickets, manager.clock()
    said = [
        Message(id, id, Role.CUSTOMER, SSO, now, name)
        for id, name in {"U1": "Priya Raman", "U2": "Mark Oduya"}.items()
    ]
    await tickets.open("T1", subject="", created_at=now, messages=said)
    with pytest.raises(InvalidInputError, match=f"names {named},") if named else nullcontext():
        await manager.check_for_everyone(text)


async def test_a_general_copy_that_names_another_customer_is_not_approved(manager, acme):
    await manager.add_customer("globex-inc")
    fix = f"Do as Globex did. {SSO_FIX}"
    for id in ("T1", "T2"):
        await acme.solve(id, ("dana", SSO), ("eve", fix), model=Model(fix=[fix]))
    (copy,) = await manager.playbook.due_for_review()
    with pytest.raises(InvalidInputError, match="names Globex"):
        await manager.playbook.approve(copy.id, by="eve")

    await manager.playbook.edit(copy.id, steps=[SSO_FIX])
    await manager.playbook.approve(copy.id, by="eve")
    with pytest.raises(InvalidInputError, match="names Globex"):
        await manager.playbook.edit(copy.id, steps=[fix])
