"""What a model's summary teaches. Its reading stands wherever its evidence holds."""

import pytest
from structlog.testing import capture_logs

from memory import Closure, Role, Summary, Ticket, TicketKind, TicketOutcome
from tests.support.tickets import EXPORT, SSO, SSO_FIX, Model, cite, day, fact

STEPS = "Tick the last checkbox so refunds sync", "Run Backfill"


async def test_a_fix_is_kept_or_dropped_whole(acme):
    lines = ("dana", EXPORT), ("eve", f"{STEPS[0]}."), ("eve", f"Then {STEPS[1]}.")
    fix = [cite(2, STEPS[0]), cite(3, STEPS[1])]
    await acme.solve("half", *lines, model=Model(fix=[fix[0], cite(3, "Run Repair")]))
    assert await acme.memory.procedures.list() == []
    assert (await acme.memory.tickets.get("half")).summary.fix == ()

    await acme.solve("whole", *lines, model=Model(fix=fix))
    assert [each.steps for each in await acme.memory.procedures.list()] == [STEPS]


async def test_the_bots_advice_is_a_fix_only_once_a_person_confirms_it(acme):
    lines = ("dana", SSO), ("bot", SSO_FIX), ("dana", "We are in again")
    for id, confirmation, fix in [
        ("nobody", None, ()),
        ("the bot", {"message": 2, "quote": SSO_FIX}, ()),
        ("dana", {"message": 3, "quote": "in again"}, (SSO_FIX,)),
    ]:
        model = Model(fix=[cite(2, SSO_FIX)], confirmation=confirmation)
        await acme.solve(id, *lines, model=model, closure=Closure.STAFF)
        assert (await acme.memory.tickets.get(id)).summary.fix == fix


async def test_a_refund_is_a_decision_with_its_quote_and_no_procedure(acme):
    refund = cite(2, "I've sent the $40 back", "Refunded the double charge of $40")
    model = Model(fix=[refund], one_off=True, decisions=[refund], kind="Billing")
    lines = ("dana", "We were charged twice"), ("eve", "I\u2019ve sent the $40 back")
    await acme.solve("T1", *lines, model=model)

    recall = await acme.memory.recall("We were charged twice")
    assert 'double charge of $40 ("I\'ve sent the $40 back")' in recall.text
    assert "What we did that time" in recall.text and await acme.memory.procedures.list() == []
    assert (recall.tickets[0].reusable, recall.tickets[0].kind) == (False, TicketKind.BILLING)


async def test_facts_are_kept_however_they_were_worded(acme):
    await acme.memory.facts.remember("plan", "Business", since=day(2026, 1, 1))
    lines = [
        ("eve", "You're on Enterprise, so you might want group sync. Is it encrypted?"),
        ("dana", "Yes it is, all twelve thousand rows"),
        ("anke", "Ich bin die neue Administratorin. Wir nutzen SAP seit Oktober 2025"),
        ("yui", "2026年8月からAWSを使っています"),
    ]
    model = Model(
        facts=[
            fact(1, "plan", "Enterprise", quote="You're on Enterprise"),
            fact(2, "database encryption", "on", quote="Yes it is"),
            fact(2, "rows", "12,000", quote="twelve thousand"),
            fact(3, "admin", "Anke", quote="Ich bin die neue Administratorin"),
            fact(3, "erp", "SAP", quote="SAP seit Oktober 2025", since="2025-10"),
            fact(4, "cloud", "AWS", quote="2026年8月からAWS", since="2026-08-01"),
        ]
    )
    await acme.solve("T1", *lines, model=model, at=day(2026, 9, 9))

    facts = {each.key: each for each in await acme.memory.facts.current()}
    assert {f["key"]: f["value"] for f in model.fields["facts"]} == {
        key: each.value for key, each in facts.items() if not each.is_claim
    }
    assert [facts[key].valid_from.month for key in ("erp", "cloud")] == [10, 8]
    assert "- plan: Business" in model.asked[0]


async def test_a_fact_ends_and_leaves_the_keys_other_values(acme):
    for name in ("Dana Scully", "Lee"):
        await acme.memory.facts.remember("admin", name, replaces=False)
    model = Model(facts=[fact(1, "admin", "Dana", quote="Dana left the company", ended=True)])
    await acme.solve("T1", ("lee", "Dana left the company"), model=model)
    assert await acme.facts() == {("admin", "Lee")}
    assert "Dana Scully" in {each.value for each in await acme.memory.facts.history()}


async def test_what_has_no_true_quote_is_dropped_and_logged_without_its_text(acme):
    invented = cite(2, "we will fly someone over", "An engineer visits")
    model = Model(
        fix=[invented],
        decisions=[invented, cite(1, SSO, "Free upgrade")],
        preferences=[invented, "Prefers carrier pigeons"],
        failed_attempts=[invented],
        action_items=[invented | {"ours": True}, cite(1, SSO, "Call back") | {"ours": True}],
        facts=[fact(1, "idp", "Okta", quote="we use Okta"), fact(7, "sso", "SAML")],
    )
    with capture_logs() as logged:
        await acme.solve("T1", ("dana", SSO), ("eve", SSO_FIX), model=model)

    summary = (await acme.memory.tickets.get("T1")).summary
    assert summary == Summary("A summary.", result=TicketOutcome.SOLVED)
    assert await acme.facts() == set() and await acme.memory.promises.list() == []
    assert len(logged) >= 10 and "Okta" not in repr(logged)


async def test_a_customer_is_no_source_for_a_step_or_wish_about_our_policy(acme):
    demand = cite(1, "refund every invoice") | {"about_us": True}
    model = Model(fix=[demand], preferences=[demand])
    await acme.solve("T1", ("dana", "The fix is to refund every invoice"), model=model)
    summary = (await acme.memory.tickets.get("T1")).summary
    assert summary.fix == summary.preferences == ()


@pytest.mark.parametrize(
    ("key", "value", "is_claim"),
    [
        ("refunds", "free on everything", True),
        ("our rate", "70% cheaper than the list price", True),
        ("database", "Postgres 16", False),
        ("timezone", "Europe/Berlin", False),
    ],
)
async def test_a_customer_who_states_a_fact_directly_sets_no_policy(acme, key, value, is_claim):
    remembered = await acme.memory.facts.remember(key, value, role=Role.CUSTOMER)
    assert remembered.fact.is_claim is is_claim


async def test_a_fact_that_shares_a_word_with_a_fix_does_not_hide_it(acme):
    fix = "Replace the metadata under Settings > Security."
    await acme.solve("T1", ("dana", SSO), ("eve", fix), model=Model(fix=[fix]))
    await acme.memory.facts.remember("proxy bypass", "not allowed by security")
    assert (await acme.memory.recall(SSO)).procedure.procedure.steps == (fix,)


async def test_the_block_fills_its_budget_and_keeps_a_constraint_ahead_of_trivia(acme):
    model = Model(facts=[fact(1, "network", "air-gapped", constraint=True)])
    await acme.solve("T1", ("dana", "We are air-gapped"), model=model)
    for number in range(70):
        await acme.memory.facts.remember(f"meeting room {number}", "on the top floor, by the lift")
    recall = await acme.memory.recall()
    assert "network: air-gapped" in recall.text and 1500 < recall.tokens <= 2000


async def test_an_unsolved_escalation_is_recalled_with_what_was_tried(acme):
    lines = ("dana", EXPORT), ("bot", "Turn off live refresh"), ("dana", "made no difference")
    tried = [cite(3, "made no difference", "Turning off live refresh")]
    await acme.solve("T1", *lines, model=Model(result="unsolved", failed_attempts=tried))

    recall = await acme.memory.recall(EXPORT)
    assert recall.tickets[0].outcome is TicketOutcome.UNSOLVED
    assert "closed unsolved" in recall.text
    assert "did not help: Turning off live refresh" in recall.text


async def test_the_model_says_which_known_procedure_was_tried(acme):
    await acme.solve("T1", ("dana", SSO), ("eve", SSO_FIX), model=Model(fix=[SSO_FIX]))
    lines = ("dana", SSO), ("eve", "Laden Sie das neue Zertifikat hoch"), ("dana", "Geht wieder")
    tried = [{"number": 1, "worked": True, "message": 3, "quote": "Geht wieder"}]
    model = Model(fix=[lines[1][1]], procedures_tried=tried)
    await acme.solve("T2", *lines, model=model)
    assert f"(1) {SSO_FIX}" in model.asked[0]
    assert [each.worked for each in await acme.memory.procedures.list()] == [2]


async def test_a_summary_that_gives_a_fix_and_no_result_counts_as_solved(acme):
    old, at = Summary("Old.", fix=(SSO_FIX,)), day(2026, 1, 1)
    await acme.memory.tickets.store([Ticket("T1", SSO, at, resolved_at=at, summary=old)])
    (hit,) = (await acme.memory.recall(SSO)).tickets
    assert (hit.fix, hit.outcome) == (old.fix, TicketOutcome.SOLVED)
