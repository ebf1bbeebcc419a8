"""A ticket that is imported again is merged into the stored one."""

from dataclasses import replace

from tests.support.tickets import SSO, SSO_FIX, Model, cite


async def test_a_reply_that_is_now_private_leaves_all_that_was_learned_from_it(acme):
    model = Model(summary=f"Solved so: {SSO_FIX}", fix=[cite(2, SSO_FIX)])
    await acme.solve("T1", ("dana", SSO), ("eve", SSO_FIX), ("dana", "That worked"), model=model)
    assert SSO_FIX in (await acme.memory.recall(SSO)).text
    stored = await acme.memory.tickets.get("T1")
    asked, fix, thanks = stored.messages

    for reply in (replace(fix, private=True), fix):  # the older file does not make it public again
        again = replace(stored, messages=(asked, reply, thanks), summary=None)
        await acme.memory.tickets.store([again])
        assert SSO_FIX not in (await acme.memory.recall(SSO)).text
        kept = (await acme.memory.tickets.get("T1")).messages
        assert [(each.text, each.private) for each in kept[:2]] == [(SSO, False), (SSO_FIX, True)]
