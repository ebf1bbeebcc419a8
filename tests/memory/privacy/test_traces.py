from tests.support.tickets import EXPORT, EXPORT_FIX, SSO, SSO_FIX, Desk, Model


async def test_an_erasure_reaches_the_answers_that_repeat_it_and_spreads_no_further(manager):
    desk = Desk(manager)
    await desk.solve("old", ("dana", f"{SSO} for Zbigniew"), ("eve", SSO_FIX))
    old = [(await desk.memory.tickets.get("old")).key]
    answers = {
        "quotes": SSO_FIX,
        "names": "Is this about Zbigniew?",
        "unrelated": EXPORT_FIX,
    }
    for name, answer in answers.items():
        model = Model(summary="Exports were slow.", fix=[answer])
        await desk.solve(name, ("dana", EXPORT), ("bot", answer, old), model=model)
    cites_those = [(await desk.memory.tickets.get(name)).key for name in answers]
    await desk.solve("later", ("dana", EXPORT), ("bot", EXPORT_FIX, cites_those))

    await manager.erase("acme", item="old", requested_by="operator")

    tickets = {name: await desk.memory.tickets.get(name) for name in (*answers, "later")}
    assert {name: ticket.messages[1].text for name, ticket in tickets.items()} == {
        "quotes": "[forgotten]",
        "names": "[forgotten]",
        "unrelated": EXPORT_FIX,
        "later": EXPORT_FIX,
    }
    assert tickets["unrelated"].summary.fix == (EXPORT_FIX,)
