from memory import Procedure, TicketKind
from tests.support.claude_replies import call
from tests.support.memory_commands import ticket
from tests.support.tickets import Desk, naming
from tests.support.world import SSO, SSO_AGAIN


async def facts(world):
    return {
        fact.key: fact.value for fact in await world.memory.for_customer("acme").facts.current()
    }


async def test_a_fact_stated_in_mid_thread_is_in_the_next_threads_prompt(world):
    world.claude.answers.add(
        call("remember_fact", key="database", value="Postgres 16")
        + call("remember_fact", key="plan", value="Enterprise")
    )
    await world.say(world.dana, world.acme, "We run Postgres 16 and the backup job hangs")
    assert await facts(world) == {"database": "Postgres 16"}  # nobody said Enterprise
    await world.say(world.dev, world.acme, "How do I add a seat?")
    assert "Postgres 16" in world.prompts[-1].results("search_memory")[0]

    world.claude.answers.add(call("remember_fact", key="database", value="Postgres 17"))
    await world.say(world.dana, world.acme, "We run Postgres 17 and restores are slow")
    assert await facts(world) == {"database": "Postgres 17"}
    assert (await world.tickets("acme"))[1].id in world.cards[0].visible_text


async def test_the_model_can_narrow_its_search(world):
    old = [
        ticket("B-1", "2024-03-02", "The invoice export fails", "Done.", kind=TicketKind.BILLING),
        ticket("P-1", "2024-04-02", "The ticket export fails", "Done.", kind=TicketKind.PROBLEM),
    ]
    await world.memory.for_customer("acme").tickets.store(old)
    world.claude.answers.add(
        call("search_memory", query="export fails", kind="billing", until="2024-04-30")
        + call("search_memory", query="export fails", since="2024-04-02")
    )
    await world.say(world.dana, world.acme, "What went wrong with exports last year?")
    *_, billing, recent = world.prompts[-1].results("search_memory")
    assert "Ticket B-1" in billing and "Ticket P-1" not in billing
    assert "Ticket P-1" in recent and "Ticket B-1" not in recent


async def test_a_staff_correction_wins_and_lists_the_answers_that_relied_on_the_old_fact(world):
    [shown] = await world.command(world.sam, world.acme, "/memory remember plan = Enterprise, SSO")
    await world.click(world.sam, shown, "Use in answers")
    await world.say(world.dana, world.acme, "Is SSO on our plan?")
    [ticket] = await world.tickets("acme")
    corrected = await world.command(world.sam, world.staff, "/memory remember acme plan = Starter")
    assert ticket.id in corrected.text
    assert await facts(world) == {"plan": "Starter"}


async def test_a_customers_word_about_our_policy_stays_a_claim(world):
    shown = await world.mention(world.dana, world.acme, "remember refund policy = free refunds")
    assert "claim" in shown.text
    [fact] = await world.memory.for_customer("acme").facts.current()
    assert fact.is_claim


async def test_a_vague_follow_up_is_recalled_on_the_threads_topic(world):
    await world.solve(
        world.dana, world.acme, "CSV exports time out for big reports", "Split by month."
    )
    await world.solve(world.dana, world.acme, "Which laptop do you recommend?", "Any will do.")
    root = await world.say(world.dana, world.acme, "Our CSV export of the yearly report times out")
    await world.say(world.dana, root, "ok, what do you recommend?")
    recalled = world.prompts[-1].results("search_memory")[0]
    assert "Split by month" in recalled
    assert "Any will do" not in recalled


async def test_the_same_check_mark_twice_makes_one_summary_and_counts_one_success(world):
    root = await world.solve(world.dana, world.acme)
    await world.check(world.dana, root)
    await world.slack.redeliver(root)
    await world.settle()
    assert len(world.claude.extractions.requests) == 1
    [procedure] = await world.memory.for_customer("acme").procedures.list()
    assert (procedure.worked, procedure.failed) == (1, 0)

    await world.say(world.dana, root, "it's back")
    [procedure] = await world.memory.for_customer("acme").procedures.list()
    assert (procedure.worked, procedure.failed) == (0, 1)


async def test_a_fix_that_keeps_working_helps_others_only_after_approval(world):
    fix = "Have Dana upload the certificate at sso.acme.example, then clear the metadata cache."
    await world.solve(world.dana, world.acme, SSO, fix)
    await world.solve(world.dana, world.acme, SSO_AGAIN, fix)
    [card] = world.cards
    await world.say(world.gus, world.globex, SSO)
    assert "metadata cache" not in world.prompts[-1].text

    assert "Only support staff" in (await world.click(world.mo, card, "Approve")).text
    assert (
        "Approve" in (await world.command(world.sam, world.staff, "/memory procedures"))[0].labels
    )
    assert "<host>" in card.visible_text
    await world.click(world.sam, card, "Edit")
    steps = "Upload the certificate on your sign-in page.\nClear the metadata cache."
    values = {"Name": "Renew the certificate", "Steps, one on each line": steps}
    await world.slack.submit(world.slack.modals(world.sam)[-1], values)
    await world.settle()
    assert "2. Clear the" in card.visible_text and "<host>" not in card.visible_text
    await world.click(world.sam, card, "Approve")
    await world.say(world.gus, world.globex, SSO_AGAIN)
    seen = world.prompts[-1].text
    assert "metadata cache" in seen and "your sign-in page" in seen
    assert "Dana" not in seen
    assert "acme" not in seen.lower()


async def test_a_proposed_procedures_card_is_blanked_when_its_customer_is_erased(world):
    await world.solve(world.dana, world.acme, SSO)
    await world.solve(world.dana, world.acme, SSO_AGAIN)
    [card] = world.cards
    await world.wait(seconds=31)
    assert "metadata cache" in card.visible_text
    await world.memory.erase("acme", requested_by="operator")
    await world.wait(seconds=31)
    assert "has been erased" in card.visible_text


async def test_a_procedure_that_the_model_finds_in_conflict_is_withheld_and_goes_to_staff(world):
    steps = ("Phone them with a one-time code.",)
    await world.memory.playbook.add([Procedure("reset", "Reset a login", steps, (SSO,))])
    world.claude.answers.add(
        *(call(f"{verb}_procedure", procedure_id="reset") for verb in ("read", "flag"))
    )
    await world.say(world.dana, world.acme, SSO)
    assert steps[0] in world.prompts[-1].results("read_procedure")[0]
    await world.wait(minutes=1)
    assert "needs a review" in world.cards[0].visible_text
    await world.say(world.dev, world.acme, SSO)
    assert steps[0] not in world.prompts[-1].text
    await world.say(world.gus, world.globex, SSO)
    assert steps[0] in world.prompts[-1].text


async def test_the_model_records_a_promise_and_closes_it_by_the_message_that_kept_it(world):
    promises = world.memory.for_customer("acme").promises
    said = {"text": "Send the logs", "quote": "I'll send the logs tomorrow", "due": "2027-01-08"}
    world.claude.answers.add(call("record_promise", **said))
    await world.say(world.dana, world.acme, "The backup job hangs. I'll send the logs tomorrow")
    [promise] = await promises.list()
    assert (promise.owner, promise.ours) == (world.dana.id, False)

    world.claude.answers.add(
        call("close_promise", promise_id=promise.id, quote="Here are the logs")
    )
    await world.say(world.dev, world.acme, "Here are the logs of the backup job. What is wrong?")
    assert promise.id in world.prompts[-1].results("search_memory")[0]
    assert await promises.list() == []


async def test_the_model_walks_from_a_system_to_the_ticket_about_its_host(world):
    desk = Desk(world.memory)
    await desk.solve(
        "T-1", ("dana", "Our checkout runs on ord-db-07."), model=naming("checkout", "ord-db-07")
    )
    await desk.solve(
        "T-2", ("omar", "The disk of ord-db-07 is 97% full."), model=naming("ord-db-07")
    )
    await desk.say("T-2", "eve", "They never clean ord-db-07.", private=True)
    world.claude.answers.add(*(call("follow_ties", name=n) for n in ("checkout", "ord-db-07")))
    await world.say(world.dana, world.acme, "Checkout is slow")
    assert "Via ord-db-07" in world.prompts[0].text
    system, host = world.prompts[-1].results("follow_ties")
    assert "checkout uses ord-db-07" in system
    assert "[T-2]" in host
    assert "never clean" not in world.prompts[-1].text
    await world.say(world.dev, world.acme, "Checkout is slow, I need a human")
    assert "(via ord-db-07)" in world.cards[-1].visible_text
