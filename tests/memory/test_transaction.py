from contextlib import contextmanager
from dataclasses import replace

import pytest
from sqlalchemy import event

from memory import Closure, ErasedError, InvalidInputError, Message, NotFoundError, Role, StaleError


@contextmanager
def statements(manager, most):
    seen, engine = [], manager.database.engine.sync_engine

    def note(connection, cursor, statement, *rest):
        seen.append(statement)

    event.listen(engine, "before_cursor_execute", note)
    yield
    event.remove(engine, "before_cursor_execute", note)
    assert 0 < len(seen) <= most, seen


def said(manager, id, text, role=Role.CUSTOMER, **more):
    return Message(id, "dana", role, text, manager.clock(), **more)


async def test_answering_a_message_keeps_to_its_statement_budget(manager):
    memory = manager.for_customer(await manager.add_customer("acme"))
    tickets, now = memory.tickets, manager.clock()
    old = said(manager, "0", "SSO login fails with a SAML error")
    await tickets.open("T-0", subject="", created_at=now, messages=[old])
    await memory.facts.remember("sso", "Okta")
    await tickets.resolve("T-0", Closure.STAFF)
    await memory.recall("SSO")

    with statements(manager, 3 + 2):  # BEGIN, the lock and COMMIT come first
        async with memory.transaction() as tx:
            first = said(manager, "1", await memory.mask("SSO fails again, password=hunter2abc"))
            await tickets.open("T-1", subject="", created_at=now, messages=[first], tx=tx)
    with statements(manager, 3 + 3):
        await tickets.add("T-1", said(manager, "2", "It is the SAML login"))
    with statements(manager, 1):
        context = await tickets.context("T-1")
    assert context.ticket.subject == "SSO fails again, password=REDACTED"
    with statements(manager, 4):
        found = await memory.recall("It is the SAML login", ticket=context.ticket)
    assert [hit.id for hit in found.tickets] == ["T-0"]
    with statements(manager, 1):
        assert await memory.tool_log.list("T-1") == []
    with statements(manager, 3 + 2):
        answer = said(manager, "3", "Renew it.", Role.BOT, draft=True, sources=found.sources)
        draft = await tickets.add("T-1", answer)
    with statements(manager, 1):
        assert await tickets.message(draft.key) == draft
    with statements(manager, 2):
        assert len(await memory.describe(found.sources)) == 2
    with statements(manager, 3 + 2):
        sent = await tickets.deliver(draft.key, at=draft.at)
    assert sent == replace(draft, draft=False) == (await tickets.get("T-1")).messages[-1]


async def test_a_transaction_outlives_a_refusal_and_rolls_back_whole(manager):
    memory = manager.for_customer(await manager.add_customer("acme"))
    tickets, now = memory.tickets, manager.clock()
    async with memory.transaction() as tx:
        await tickets.open("T-1", subject="Export", created_at=now, tx=tx)
        await tickets.delete("T-1", "1", tx=tx)
        with pytest.raises(ErasedError):
            await tickets.add("T-1", said(manager, "1", "deleted already"), tx=tx)
        with pytest.raises(NotFoundError):
            await tickets.add("T-9", said(manager, "1", "no ticket", draft=True), tx=tx)
        with pytest.raises(InvalidInputError):
            await manager.for_customer("globex").tickets.reopen("T-1", tx=tx)
        changed = await memory.mask("kept") + " password=hunter2abc"
        await tickets.add("T-1", said(manager, "2", changed), tx=tx)

    async def fail_late():
        async with memory.transaction() as tx:
            await tickets.add("T-1", said(manager, "3", "rolled back"), tx=tx)
            await tickets.add("T-1", said(manager, "1", "still deleted"), tx=tx)

    with pytest.raises(ErasedError):
        await fail_late()
    assert [m.text for m in (await tickets.get("T-1")).messages] == ["kept password=REDACTED"]

    await manager.erase("acme", item="T-1", requested_by="eve")
    with pytest.raises(StaleError):
        async with memory.transaction():
            pass
