from memory import Stored
from tests.support.tickets import EXPORT, Model, day, one_store

PROMISE = "We will ship a fix by Friday 8 January."


async def promised(acme, **more):
    return [each.text for each in (await acme.memory.recall(**more)).brief.action_items]


@one_store
async def test_a_promise_is_in_the_brief_while_its_ticket_is_open(acme):
    await acme.open("T1", ("dana", EXPORT), at=day(2026, 6, 1))
    await acme.say("T1", "eve", "We will drop them on 9 January.", private=True)
    said = await acme.say("T1", "eve", f"That is our bug. {PROMISE}")
    assert await promised(acme) == [f"We promised, by 2027-01-08: {PROMISE}"]
    assert await promised(acme, as_of=day(2026, 6, 2)) == []
    assert set(await acme.memory.restore(await acme.export())) == {Stored.UNCHANGED}

    await acme.memory.tickets.delete("T1", said.id)
    assert await promised(acme) == []


@one_store
async def test_reopening_keeps_promises_decisions_and_preferences(acme):
    model = Model(
        fix=["Ship a fix"],
        action_items=[{"text": "Ship a patch", "ours": True, "due": "2027-01-08"}],
        decisions=["Use XLSX meanwhile"],
        preferences=["Slack only"],
    )
    await acme.solve("T1", ("dana", EXPORT), ("eve", PROMISE), model=model)
    await acme.memory.tickets.reopen("T1")

    text = (await acme.memory.recall()).text
    assert all(each in text for each in ("Ship a patch", "Use XLSX meanwhile", "Slack only"))
    assert (await acme.memory.tickets.get("T1")).summary.fix == ()
