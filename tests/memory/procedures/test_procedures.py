import pytest

from memory import (
    CUSTOMER_VIEW,
    Closure,
    InvalidInputError,
    NotFoundError,
    Procedure,
    ProcedureStatus,
    Stored,
    ToolResult,
)
from tests.support.tickets import DM, EXPORT, EXPORT_FIX, SSO, SSO_FIX, Desk, Model

RESET = Procedure(
    "reset",
    "Reset a password",
    ("Verify the user", "Send a reset link by e-mail"),
    ("I forgot my password", "How do I reset my password?"),
)
FORGOT = "I forgot my password and need to reset it"


async def follow(desk, id, question, closure=Closure.CONFIRMED):
    """The bot answers with whatever procedure recall suggests."""
    recall = await desk.memory.recall(question)
    answer = " ".join(recall.procedure.procedure.steps)
    await desk.solve(id, ("dana", question), ("bot", answer, recall.sources), closure=closure)


async def test_a_fix_is_suggested_next_time_and_earns_a_track_record(manager, acme):
    await acme.solve("T1", ("dana", SSO), ("eve", SSO_FIX))
    await follow(acme, "T2", "SAML signature error when we log in with SSO")
    await follow(acme, "T3", "SSO login fails again", Closure.ASSUMED)

    (learned,) = await acme.memory.procedures.list()
    assert (learned.steps, learned.worked, learned.failed) == ((SSO_FIX,), 2, 0)
    assert len(learned.triggers) == 2
    assert f"{learned.id}, worked 2 of 2" in (await acme.memory.recall(SSO)).text
    assert (await acme.memory.recall(EXPORT)).procedure is None
    assert (await manager.for_customer("globex").recall(SSO)).procedure is None


async def test_a_fix_from_one_ticket_needs_a_strong_match_until_it_has_worked_again(acme):
    await acme.solve("T1", ("dana", SSO), ("dana", "It is ERR_SAML-12"), ("eve", SSO_FIX))
    similar = f"{SSO}: ERR_SAML-13"
    recall = await acme.memory.recall(similar)
    assert [hit.strong for hit in recall.tickets] == [False]
    assert recall.procedure is None

    await follow(acme, "T2", SSO)
    assert (await acme.memory.recall(similar)).procedure.procedure.steps == (SSO_FIX,)


async def test_near_duplicates_merge_and_other_fixes_do_not(acme):
    reworded = "Upload the new signing certificate from the identity provider and sign in again"
    await acme.solve("T1", ("dana", SSO), ("eve", SSO_FIX))
    await acme.solve("T2", ("dana", "Nobody can log in"), ("eve", reworded))
    await acme.solve("T3", ("dana", EXPORT), ("eve", EXPORT_FIX))
    assert sorted(each.worked for each in await acme.memory.procedures.list()) == [1, 2]


async def test_only_a_fix_that_worked_is_learned(acme):
    await acme.solve("quiet", ("dana", SSO), ("eve", SSO_FIX), closure=Closure.ASSUMED)
    await acme.solve("shrug", ("dana", SSO), ("bot", "I have nothing on this."))
    await acme.solve("asks", ("dana", SSO), ("eve", "Which browser is that?"))
    await acme.solve(
        "open", ("dana", SSO), ("eve", SSO_FIX), model=Model(fix=[SSO_FIX], result="unsolved")
    )
    await acme.solve("made up", ("dana", SSO), model=Model(fix=["Defragment the flux capacitor"]))
    assert await acme.memory.procedures.list() == []


async def test_the_bots_tool_sequence_is_part_of_the_fix(acme, clock):
    await acme.open("T1", ("dana", EXPORT))
    for tool, failed in [("jobs__find", False), ("jobs__purge", True), ("jobs__retry", False)]:
        result = ToolResult(tool, tool, '{"job": 4711}', "ok", clock(), failed)
        await acme.memory.tool_log.add("T1", result)
    look_up = ToolResult("s", "search", "{}", "found", clock(), sources=("a ticket",))
    await acme.memory.tool_log.add("T1", look_up)
    await acme.say("T1", "bot", EXPORT_FIX, ["a tool result"])
    await acme.say("T1", "dana", "That worked")
    await acme.close("T1")

    (learned,) = await acme.memory.procedures.list()
    assert learned.steps == ("Use these tools, in order: jobs__find, jobs__retry.", EXPORT_FIX)


async def test_a_fix_that_failed_is_withheld_and_the_next_one_is_learned(manager, acme):
    await acme.solve("T1", ("dana", SSO), ("eve", SSO_FIX))
    await follow(acme, "T2", SSO)
    for _ in range(2):
        await acme.memory.tickets.reopen("T2")

    recall = await acme.memory.recall(SSO)
    assert recall.procedure is None and not any(hit.fix for hit in recall.tickets)
    assert "Already failed for them" in recall.text
    flagged = [each for each in await manager.playbook.due_for_review() if each.flag]
    assert [each.track_record for each in flagged] == ["worked 1 of 2, last failed 1 Jul 2026"]

    await acme.say("T2", "eve", "Correct the clock skew on your server with NTP.")
    await acme.close("T2")
    assert "clock skew" in (await acme.memory.recall(SSO)).procedure.procedure.steps[0]


@pytest.mark.parametrize("fix", [[], ["Enable NTP on the host."], [SSO_FIX]])
async def test_an_answer_that_did_not_work_counts_against_its_procedure(manager, acme, fix):
    await acme.solve("T1", ("dana", SSO), ("eve", SSO_FIX))
    (first,) = await acme.memory.procedures.list()
    lines = ("bot", SSO_FIX, [first.key]), ("dana", "That didn't work, still failing")
    reply = ("eve", fix[0] if fix and fix != [SSO_FIX] else "I'll DM you")
    tried = [{"number": 1, "worked": False, "message": 3, "quote": "That didn't work"}]
    model = Model(fix=fix, procedures_tried=tried)
    await acme.solve("T2", ("dana", SSO), *lines, reply, model=model)

    known = [(each.steps, each.worked, each.failed) for each in await acme.memory.procedures.list()]
    taught = [(tuple(fix), 1, 0)] if fix and fix != [SSO_FIX] else []
    assert sorted(known) == sorted([(first.steps, 1, 1), *taught])
    assert "Already failed for them" in (await acme.memory.recall()).text
    assert await manager.playbook.list(ProcedureStatus.PROPOSED) == []


async def test_no_credit_without_a_fix_or_the_customers_word(acme):
    await acme.solve("T1", ("dana", SSO), ("eve", SSO_FIX))
    await follow(acme, "T2", SSO, Closure.STAFF)
    (learned,) = await acme.memory.procedures.list()
    aside = ("bot", "Our status page has the news.", [learned.key])
    await acme.solve("T3", ("dana", SSO), aside, model=Model())
    assert [(each.worked, each.failed) for each in await acme.memory.procedures.list()] == [(1, 0)]


async def test_opposite_fixes_stay_apart(acme):
    for way in ("on", "off"):
        await acme.solve(way, ("dana", EXPORT), ("eve", f"Turn {way} compression in Settings."))
    assert [each.worked for each in await acme.memory.procedures.list()] == [1, 1]


async def test_a_playbook_procedure_that_keeps_failing_retires(manager):
    await manager.playbook.add([RESET])
    for name in ("acme", "globex", "initech"):
        desk = Desk(manager, name)
        await follow(desk, "T1", FORGOT)
        await desk.memory.tickets.reopen("T1")
        assert (await desk.memory.recall(FORGOT)).procedure is None

    assert (await manager.playbook.get("reset")).status is ProcedureStatus.RETIRED
    assert (await manager.for_customer("new").recall(FORGOT)).procedure is None


async def test_a_proven_fix_helps_others_only_once_approved_and_without_details(manager):
    await manager.add_customer("acme", name="Acme Rockets")
    acme, globex = Desk(manager), manager.for_customer("globex")
    fix = f"Dana, open sso.acme.io as dana@acme.io for tenant 88213. {SSO_FIX}"
    await acme.solve("T1", ("dana", f"Acme Rockets here: {SSO}"), ("eve", fix))
    assert await manager.playbook.due_for_review() == []
    await follow(acme, "T2", SSO)

    (proposal,) = await manager.playbook.due_for_review()
    assert not any(word in repr(proposal).lower() for word in ("acme", "dana", "rockets", "88213"))
    await manager.playbook.mark_announced(proposal.id)
    assert await manager.playbook.due_for_review() == []
    assert (await globex.recall(SSO)).procedure is None

    await manager.playbook.edit(proposal.id, name="SSO fails", steps=[SSO_FIX])
    await manager.playbook.approve(proposal.id, by="eve")
    assert (await globex.recall(SSO)).procedure.procedure.track_record == "worked 2 of 2"
    await manager.erase("acme", requested_by="eve")
    assert SSO_FIX in (await globex.recall(SSO)).text


async def test_a_persons_dms_are_never_proposed_or_suggested_elsewhere(manager):
    await manager.add_customer("U1", is_person=True)
    person = Desk(manager, "U1")
    for id in ("T1", "T2"):
        await person.solve(id, ("U1", SSO), ("eve", SSO_FIX), audience=DM)
    await person.memory.tickets.reopen("T2")

    assert await manager.playbook.due_for_review() == await manager.playbook.list() == []
    assert (await manager.for_customer("U1", CUSTOMER_VIEW).recall(SSO)).sources == ()


async def test_the_model_can_flag_a_procedure_until_staff_review_it(manager, acme):
    await manager.playbook.add([RESET])
    await acme.open("T1", ("dana", FORGOT))
    key = (await manager.playbook.get("reset")).key
    with pytest.raises(InvalidInputError, match="'failed' or"):
        await acme.memory.procedures.flag(key, "faild", "T1")
    await acme.memory.procedures.flag(key, "conflict", "T1")
    assert (await acme.memory.recall(FORGOT)).procedure is None
    await manager.playbook.approve("reset", by="eve")
    assert (await acme.memory.recall(FORGOT)).procedure


async def test_importing_the_playbook_again_changes_nothing(manager):
    assert await manager.playbook.add([RESET]) == [Stored.IMPORTED]
    await manager.playbook.retire("reset")
    assert await manager.playbook.add([RESET]) == [Stored.UNCHANGED]
    assert await manager.playbook.list(ProcedureStatus.APPROVED) == []
    with pytest.raises(NotFoundError, match="Did you mean 'reset'"):
        await manager.playbook.get("rest")
