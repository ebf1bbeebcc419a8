"""A passage that a summary names as a secret is masked, and all around it stays."""

from memory import ToolResult
from tests.support.scan import files_holding
from tests.support.tickets import SSO, SSO_FIX, Model, cite

SAID = f"my password is swordfish and {SSO}"


async def test_a_named_secret_is_masked_in_every_copy_and_stays_so(manager, acme, data, clock):
    tickets = acme.memory.tickets
    asked, _ = await acme.open("T1", ("dana", SAID), ("eve", f"Not swordfish. {SSO_FIX}"))
    lookup = ToolResult(
        id="c", tool="a__b", arguments='{"q": "swordfish"}', text="swordfish?", at=clock()
    )
    await acme.memory.tool_log.add("T1", lookup)
    await acme.open(
        "T2", ("dana", "Again"), ("bot", f"You said: {SAID}", [(await tickets.get("T1")).key])
    )
    before = await acme.export()
    assert "swordfish" in str(before)

    named = ["swordfish", "not in the thread", "my"]
    await acme.close("T1", Model(summary=SAID, fix=[cite(2, SSO_FIX)], secrets=named))
    assert (await tickets.get("T1")).fix == (SSO_FIX,)
    assert (
        (await tickets.get("T2"))
        .messages[1]
        .text.startswith("You said: my password is REDACTED and")
    )

    await acme.memory.restore(before)
    await tickets.edit("T1", asked.id, f"{SAID}!")
    await acme.memory.tool_log.add("T1", lookup)
    assert "swordfish" not in str(await acme.export())
    await manager.maintain()
    assert files_holding(data, "swordfish") == []
