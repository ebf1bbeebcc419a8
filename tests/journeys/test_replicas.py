"""Several bots on one PostgreSQL."""

import asyncio
from contextlib import AsyncExitStack

import pytest
from pydantic import SecretStr
from sqlalchemy import select

from bot.app import running
from bot.slack.outbox import Outbox
from bot.store.tables import jobs
from tests.support.claude_replies import Gate, say
from tests.support.world import SSO

POST = "chat.postMessage"


@pytest.fixture
def database_url(postgres_url):
    return postgres_url


@pytest.fixture
async def replicas(world):
    async with AsyncExitStack() as stack:

        async def add():
            return await stack.enter_async_context(
                running(world.harness.settings, clock=world.clock)
            )

        yield add


def done(bots, kind, outcome="done"):
    return [bot.worker.outcomes[kind, outcome] for bot in bots]


async def test_replicas_share_the_work_and_each_thread_stays_in_order(
    world, replicas, tmp_path, monkeypatch
):
    monkeypatch.setattr("bot.jobs.worker.PLACES_PER_CUSTOMER", 2)
    bots = [world.harness.bot, await replicas(), await replicas()]
    world.claude.answers.default = say("A first idea.").behind(gate := Gate())
    roots = [await world.slack.post(world.dana, world.acme, f"{SSO} ({n})") for n in range(6)]
    await gate.reached(6)  # more than any two of them have places for
    world.claude.answers.default = lambda request: request.question[-30:]
    for step in range(3):
        for root in roots:
            await world.slack.post(world.dana, root, f"It still fails at step {step}")
    await world.slack.post(world.sam, roots[0], "I will take this one")
    await world.slack.until(lambda: sum(done(bots, "Posted")) == 25)
    gate.open()
    await world.settle()

    assert all(done(bots, "Compose"))
    assert world.replies(roots[0]) == []
    for root in roots[1:]:
        [reply] = world.replies(root)
        assert "step 2" in reply
    await world.check(world.dana, roots[1])
    assert not (tmp_path / "data").exists()


async def test_replicas_that_start_together_migrate_once_and_run_each_routine_once(world, postgres):
    await world.stop()
    url = SecretStr(postgres.new_database())
    settings = world.harness.settings.model_copy(update={"casekeep_database_url": url})
    async with AsyncExitStack() as stack:
        starting = (running(settings, clock=world.clock) for _ in range(3))
        bots = await asyncio.gather(*map(stack.enter_async_context, starting))
        world.clock.advance(hours=25)
        await world.slack.until(lambda: any(done(bots, "Maintain")))
        async with bots[0].memory.database.read() as conn:
            queued = list(await conn.scalars(select(jobs.c.kind)))
    assert sum(done(bots, "Maintain")) == 1
    assert [queued.count(kind) for kind in ("Maintain", "Reindex", "Sweep")] == [1, 1, 1]


async def test_a_database_restart_loses_nothing(world, replicas, postgres):
    bots = [world.harness.bot, await replicas()]
    world.slack.events.retry_delays = ()
    world.claude.answers.add(say("In hand.").behind(gate := Gate()))
    before = await world.slack.post(world.dana, world.acme, SSO)
    await gate.reached()
    await asyncio.to_thread(postgres.stop)
    try:
        world.slack.link.ack_timeout = 2
        during = await world.slack.post(world.gus, world.globex, SSO)
        assert not world.slack.events.deliveries[-1].acked
        gate.open()
        await world.slack.until(lambda: any(done(bots, "Compose", "unrecorded")))
    finally:
        await asyncio.to_thread(postgres.start)
    after = await world.slack.post(world.dev, world.acme, SSO)
    world.clock.advance(seconds=31)
    await world.slack.until(lambda: world.replies(during))
    await world.settle()
    assert [len(world.replies(root)) for root in (before, during, after)] == [1, 1, 1]


@pytest.mark.parametrize("stalls_in", ["send", "_post"], ids=["before_posting", "in_mid_post"])
async def test_a_worker_stalled_past_its_lease_leaves_no_post(
    world, replicas, monkeypatch, stalls_in
):
    stalled, gate = world.harness.bot, Gate()
    carry_on = getattr(stalled.parts[Outbox], stalls_in)

    async def stall(*arguments):
        await gate.pass_through()
        return await carry_on(*arguments)

    async def renew_nothing(claims):
        pass

    monkeypatch.setattr(stalled.parts[Outbox], stalls_in, stall)
    monkeypatch.setattr(stalled.queue, "renew", renew_nothing)
    root = await world.slack.post(world.dana, world.acme, SSO)
    await gate.reached()
    other = await replicas()
    world.clock.advance(seconds=31)
    await world.slack.until(lambda: done([other], "Deliver") == [1])
    [answer] = world.slack.answers(root)
    gate.open()
    await world.settle()
    assert done([stalled], "Deliver", "lease_lost") == [1]
    assert world.slack.answers(root) == [answer]
    assert len(world.slack.called(POST)) == (1 if stalls_in == "send" else 2)
