"""What a message, and doing nothing, cost the database. BEGIN and COMMIT count as statements."""

import pytest
from sqlalchemy import delete, event

from bot.conversation.upkeep import Reindex, Sweep, Upkeep
from bot.store.tables import jobs
from tests.support.stores import sqlite_only
from tests.support.world import SSO, SSO_AGAIN


@sqlite_only
async def test_an_answered_message_takes_four_transactions_and_few_statements(world):
    await world.solve(world.dana, world.acme)
    await world.say(world.dana, world.acme, SSO)
    async with world.memory.database.write() as conn:  # no routine may run during the count
        await conn.execute(delete(jobs))
    await world.settle()
    ours = []

    @event.listens_for(world.memory.database.engine.sync_engine, "before_cursor_execute")
    def count(connection, cursor, statement, *_):
        # The worker reads the queue once a second, whether or not there are messages.
        if "row_number()" not in statement:
            ours.append(" ".join(statement.split()))

    root = await world.slack.post(world.dana, world.acme, SSO_AGAIN)
    await world.slack.until(lambda: world.replies(root) and ours[-1] == "COMMIT")

    assert ours.count("BEGIN IMMEDIATE") == 4
    assert len(ours) <= 50, "\n".join(each[:60] + " ... " + each[-90:] for each in ours)


@sqlite_only
async def test_upkeep_that_finds_nothing_to_do_opens_no_write_transaction(world, monkeypatch):
    root = await world.solve(world.dana, world.acme)
    await world.say(world.sam, root, "The certificate had also expired.")
    assert await world.memory.unlearned()  # its new summary waits for the thread to be quiet
    bot = world.harness.bot
    upkeep = bot.parts[Upkeep]
    await world.memory.catch_up_index()
    await upkeep.cards.follow_memory()
    await bot.worker.drain(5)
    async with bot.queue.database.write() as conn:
        await bot.queue.make_due(conn, Sweep())
    [lease] = await bot.queue.claim(
        [each.id for each in await bot.queue.peek(world.clock()) if each.kind == Sweep.kind]
    )

    with monkeypatch.context() as patch:
        patch.setattr(bot.queue.database, "write", lambda: pytest.fail("It began to write."))
        await upkeep.sweep(Sweep(), lease)
        await upkeep.reindex(Reindex(), lease)
