"""What is learned from a thread with no model."""

from datetime import timedelta

import pytest

from memory import Closure, Message, Role, Summary, Ticket, TicketOutcome
from tests.support.tickets import SSO, SSO_FIX, Model, day, fact

WORKED = ("dana", "That worked")


async def learned(desk, *lines, closure=Closure.CONFIRMED):
    await desk.solve("T1", *lines, closure=closure)
    return await desk.memory.tickets.get("T1")


def imported(id, *lines, **fields):
    at = day(2026, 3, 2)
    said = tuple(
        Message(str(n), role, Role(role), text, at + timedelta(minutes=n))
        for n, (role, text) in enumerate([("customer", SSO), *lines])
    )
    return Ticket(id, "SSO fails", at, messages=said, closure=Closure.IMPORTED, **fields)


CRASH = "Steps to reproduce: 1. Open the app. 2. Rotate the phone. It crashes."
MAIL = (
    "Same problem.\n\nOn Mon, 2 Mar 2026 at 10:00, Dana <d@acme.io> wrote:\n> It works now, thanks!"
)


@pytest.mark.parametrize(
    "lines",
    [
        [("agent", "Can you give us the steps?"), ("customer", CRASH)],
        [("agent", "We moved you to a dedicated shard."), ("customer", "Recovered.")],
        [("agent", SSO_FIX), ("customer", "That worked, thanks!")],
        [("agent", SSO_FIX), ("customer", "No, it still fails.")],
    ],
)
async def test_an_imported_ticket_has_no_fix_and_shows_how_it_ended(acme, lines):
    await acme.memory.tickets.store([imported("T1", *lines)])
    await acme.memory.tickets.learn("T1")
    recall = await acme.memory.recall(SSO)
    [hit] = recall.tickets
    assert (hit.fix, hit.failed_attempts, hit.outcome) == ((), (), TicketOutcome.UNKNOWN)
    assert hit.ending == (f"support: {lines[0][1]}", f"customer: {lines[1][1]}")
    assert all(each in recall.text for each in hit.ending)
    assert recall.procedure is None and "Fix" not in recall.text


async def test_quoted_mail_is_neither_searched_nor_shown_nor_evidence(acme):
    mail = f"{MAIL}\n> We run Zebradb 14."
    await acme.memory.tickets.store([imported("T1", ("agent", SSO_FIX), ("customer", mail))])
    assert (await acme.memory.recall(SSO)).tickets[0].ending[-1] == "customer: Same problem."
    assert (await acme.memory.recall("Zebradb")).tickets == ()

    model = Model(facts=[fact(3, "database", "Zebradb 14")])
    await acme.memory.tickets.learn("T1", model)
    assert "Zebradb" not in model.asked[0] and await acme.facts() == set()


@pytest.mark.parametrize(
    ("replies", "closure", "is_fix"),
    [
        ([("eve", SSO_FIX), WORKED], Closure.CONFIRMED, True),
        ([("eve", SSO_FIX), WORKED], Closure.STAFF, False),
        ([("eve", SSO_FIX), WORKED], Closure.ASSUMED, False),
        ([("eve", "Regenerate it."), ("dana", "902"), ("eve", SSO_FIX)], Closure.CONFIRMED, False),
        ([("eve", "Which browser is that?")], Closure.CONFIRMED, False),
        ([("bot", f"Quoting:\n\n> {SSO_FIX}", ["a ticket"])], Closure.CONFIRMED, True),
        (
            [("bot", f"It ended:\n\n> {SSO_FIX}\n\nIt may not help.", ["a"])],
            Closure.CONFIRMED,
            False,
        ),
        ([("bot", "I have nothing on this.")], Closure.CONFIRMED, False),
    ],
)
async def test_our_only_reply_is_the_fix_if_the_customer_resolves(acme, replies, closure, is_fix):
    ticket = await learned(acme, ("dana", SSO), *replies, closure=closure)
    assert ticket.fix == ((SSO_FIX,) if is_fix else ())
    assert (ticket.outcome is TicketOutcome.SOLVED) == is_fix
    assert len(await acme.memory.procedures.list()) == is_fix


async def test_a_goodbye_after_the_check_mark_leaves_the_fix(acme):
    await learned(acme, ("dana", SSO), ("eve", SSO_FIX))
    await acme.say("T1", "eve", "Glad to hear it, have a good day!")
    await acme.memory.tickets.learn("T1")
    assert (await acme.memory.tickets.get("T1")).fix == (SSO_FIX,)


async def test_a_helpdesks_resolution_is_a_fix_and_its_verdict_is_shown(acme):
    verdicts = {"Fixed": "solved", "Won't Fix": "unsolved", "Cannot Reproduce": "unknown"}
    verdicts |= {"Closed as Duplicate (a duplicate of APP-12)": "unknown", "Løst": "unknown"}
    fixes = ["Fixed by rotating the key", "Restart the agent", "Renewed the certificate"]
    await acme.memory.tickets.store([imported(e, resolution=e) for e in (*verdicts, *fixes)])
    recall = await acme.memory.recall(SSO, limit=10)
    hits = {hit.id: hit for hit in recall.tickets}
    for each in fixes:
        assert (hits[each].fix, hits[each].outcome) == ((each,), "solved")
    for each, outcome in verdicts.items():
        assert (hits[each].fix, hits[each].outcome, hits[each].verdict) == ((), outcome, each)
        assert f'the helpdesk says "{each}"' in recall.text


async def test_an_export_from_before_does_not_bring_its_guesses_back(acme):
    guess = Summary(SSO, fix=(CRASH,), extractive=True, result=TicketOutcome.SOLVED)
    await acme.memory.tickets.store([imported("T1", ("customer", CRASH), summary=guess)])
    ticket = await acme.memory.tickets.get("T1")
    assert (ticket.fix, ticket.outcome) == ((), TicketOutcome.UNKNOWN)


@pytest.mark.parametrize("repeats", [2, 12])
async def test_the_ticket_with_the_fix_is_not_pushed_out_by_its_copies(acme, clock, repeats):
    await learned(acme, ("dana", SSO), ("eve", SSO_FIX))
    for number in range(repeats):
        clock.now += timedelta(days=30)
        again = ("dana", f"{SSO}{' again' * (number % 3)}")
        await acme.solve(f"R{number}", again, closure=Closure.STAFF)
    hits = (await acme.memory.recall(f"{SSO}\nPlease help, it is urgent")).tickets
    assert [hit.strong for hit in hits if hit.fix == (SSO_FIX,)] == [True]


async def test_a_greeting_gives_way_to_the_question_as_the_subject(acme):
    await acme.open("T1", ("dana", "hi team"), ("dana", f"Morning,\n{SSO}"))
    assert (await acme.memory.tickets.get("T1")).subject == SSO
