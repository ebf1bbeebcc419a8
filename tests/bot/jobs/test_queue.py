import asyncio
from contextlib import AsyncExitStack
from datetime import timedelta

import pytest
from sqlalchemy import func, select, text

from bot.conversation.upkeep import Reindex
from bot.jobs import worker as working
from bot.jobs.job import Job, JobError, Later, LeaseLostError
from bot.jobs.postgres import limit_stalls, listen
from bot.jobs.queue import LEASE, Queue
from bot.store.database import MIGRATIONS, VERSION_TABLE
from bot.store.markers import set_paused
from bot.store.tables import jobs
from memory import MemoryManager, StoreError
from tests.support.world import Clock

on_postgres = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)


class Step(Job):
    kind = "Step"
    max_attempts = 4

    line: str
    number: int = 0

    @property
    def key(self):
        return self.line


class Slow(Step):
    kind = "Slow"
    uses_model = True


class Polite(Step):
    kind = "Polite"
    steps_aside = True


class Bench:
    def __init__(self, memory, stack):
        self.memory, self.database, self.clock = memory, memory.database, memory.clock
        self.queue = Queue(self.database, self.clock)
        self.given_up = []
        self._stack = stack

    async def put(self, *steps, **owners):
        async with self.database.write() as conn:
            for step in steps:
                await self.queue.put(conn, step, **owners)

    async def claim(self):
        return await self.queue.claim([row.id for row in await self.queue.peek(self.clock())])

    def work(self, handler, give_up=None, lease=LEASE):
        """A worker with a queue of its own, as another replica has."""
        queue = Queue(self.database, self.clock, lease)
        worker = working.Worker(
            queue, dict.fromkeys([Step, Slow, Polite], handler), give_up or self._give_up
        )
        self._stack.push_async_callback(worker.drain, 0)
        self.background(worker.run())
        return queue

    def background(self, work):
        task = asyncio.create_task(work)
        self._stack.push_async_callback(asyncio.wait, [task])
        self._stack.callback(task.cancel)

    async def scalar(self, query):
        async with self.database.read() as conn:
            return await conn.scalar(query)

    async def until_left(self, count, hurrying=None):
        """With `hurrying`, a worker's queue, the clock skips its backoffs."""
        alive = select(func.count()).where(jobs.c.failed_at.is_(None))
        async with asyncio.timeout(60):
            while await self.scalar(alive) != count:
                if hurrying:
                    self.clock.advance(seconds=1)
                    hurrying.wake_up.set()
                await asyncio.sleep(0.01)

    async def _give_up(self, conn, job, cause):
        self.given_up.append((job.number, cause))


@pytest.fixture
async def bench(tmp_path, database_url):
    async with (
        MemoryManager.open(tmp_path, database_url=database_url, clock=Clock()) as memory,
        AsyncExitStack() as stack,
    ):
        await memory.database.migrate(MIGRATIONS, VERSION_TABLE)
        yield Bench(memory, stack)


async def test_keys_run_side_by_side_and_each_in_order_whichever_worker_takes_it(bench):
    everyone, done, busy = asyncio.Barrier(4), {line: [] for line in "abcd"}, set()

    async def handle(job, lease):
        assert job.line not in busy
        busy.add(job.line)
        await everyone.wait()
        done[job.line].append(job.number)
        busy.remove(job.line)

    await bench.put(*(Step(line=line, number=n) for n in range(8) for line in done))
    for _ in range(3):
        bench.work(handle)
    await bench.until_left(0)
    assert list(done.values()) == [list(range(8))] * 4


async def test_a_lease_that_runs_out_passes_the_job_on_and_fences_its_old_holder(bench):
    await bench.put(Step(line="a"), Step(line="a", number=1))
    [old] = await bench.claim()
    await old.save_progress(sent=["1"])
    bench.clock.advance(seconds=20)
    await bench.queue.renew([old])
    bench.clock.advance(seconds=20)
    assert await bench.claim() == []

    bench.clock.advance(seconds=20)
    [new] = await bench.claim()
    assert (new.id, new.attempts, new.progress) == (old.id, 2, {"sent": ["1"]})
    assert (old.has_expired, new.has_expired) == (True, False)
    with pytest.raises(LeaseLostError):
        await old.save_progress(sent=[])
    with pytest.raises(LeaseLostError):
        await old.release(0)
    for transaction in (old.finishing(), old.holding(), old.failing("late")):
        with pytest.raises(LeaseLostError):
            async with transaction:
                pytest.fail("The old holder got to write.")


async def test_a_failing_job_holds_its_line_for_a_while_and_nobody_elses(bench):
    ran = []

    async def handle(job, lease):
        ran.append(job.number)
        if job.number % 10 == 0:
            raise ValueError("a customer's words")

    await bench.put(Step(line="a", number=10), Step(line="a", number=11), Step(line="b", number=1))
    await bench.put(Polite(line="c", number=20), Polite(line="c", number=21))
    await bench.until_left(0, hurrying=bench.work(handle))
    assert [n for n in ran if n < 20 and n != 1] == [10, 10, 10, 10, 11]
    assert [n for n in ran if n >= 20] == [20, 20, 20, 21, 20]
    assert 1 in ran[:3]
    assert sorted(number for number, _ in bench.given_up) == [10, 20]
    assert [each.error.split()[0] for each in await bench.queue.failures()] == ["ValueError"] * 2


async def test_a_job_that_kills_the_process_is_set_aside_unrun_and_can_be_retried(bench):
    await bench.put(Step(line="a"))
    for _ in range(Step.max_attempts + 2):
        assert await bench.claim()
        bench.clock.advance(minutes=1)
    ran = []

    async def handle(job, lease):
        ran.append(job)

    bench.work(handle)
    await bench.until_left(0)
    assert (ran, bench.given_up) == ([], [(0, "keeps_stopping_the_process")])
    assert await bench.queue.retry_failures() == 1
    await bench.until_left(0)
    assert len(ran) == 1


async def test_a_job_leaves_its_line_even_if_giving_up_fails(bench):
    async def fail(*_):
        raise JobError("broken", permanent=True)

    await bench.put(Step(line="a"))
    await bench.until_left(0, hurrying=bench.work(fail, fail, lease=timedelta(seconds=3)))
    assert len(await bench.queue.failures()) == 1


async def test_putting_a_job_off_is_no_attempt(bench):
    attempts = []

    async def handle(job, lease):
        attempts.append(lease.attempts)
        if len(attempts) < 8:
            raise Later(0)

    await bench.put(Step(line="a"))
    bench.work(handle)
    await bench.until_left(0)
    assert attempts == [1] * 8


async def test_a_waiting_routine_can_be_made_due(bench):
    async with bench.database.write() as conn:
        await bench.queue.put(conn, Reindex(), delay=600)
    assert await bench.queue.backlog() == 0
    async with bench.database.write() as conn:
        await bench.queue.make_due(conn, Reindex())
    assert await bench.queue.backlog() == 1


async def test_a_flooding_customer_takes_only_their_own_places(bench, monkeypatch):
    monkeypatch.setattr(working, "PLACES", 6)
    monkeypatch.setattr(working, "PLACES_PER_CUSTOMER", 3)
    loud, quiet = [await bench.memory.add_customer(name) for name in ("loud", "quiet")]
    stuck = []

    async def handle(job, lease):
        if lease.customer_key == loud.key:
            stuck.append(job)
            await asyncio.Event().wait()

    await bench.put(*(Slow(line=f"loud-{n}") for n in range(40)), customer_key=loud.key)
    await bench.put(*(Slow(line=f"quiet-{n}") for n in range(5)), customer_key=quiet.key)
    bench.work(handle)
    await bench.until_left(40)
    assert len(stuck) == 3


@on_postgres
async def test_an_idle_replica_is_woken_without_polling(bench, monkeypatch):
    monkeypatch.setattr(working, "POLL_SECONDS", 3600)

    async def handle(job, lease):
        pass

    bench.background(listen(bench.work(handle)))
    listeners = text(
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
        "AND query LIKE 'LISTEN%' AND state = 'idle'"
    )
    while not await bench.scalar(listeners):
        await asyncio.sleep(0.01)
    for _ in range(3):
        await bench.put(Step(line="a"))
        await bench.until_left(0)


@on_postgres
async def test_the_loser_of_a_deadlock_is_tried_again_in_its_place(bench):
    both, done = asyncio.Barrier(2), []

    async def handle(job, lease):
        """One takes a line's lock and then a row's, and the other the reverse."""
        async with lease.finishing() as conn:
            locks = [lambda: bench.queue.lock(conn, "x"), lambda: set_paused(conn, True)]
            if job.number == 0:
                await locks.pop(job.line == "b")()
                if lease.attempts == 1:
                    await both.wait()
                await locks.pop()()
            done.append((job.line, job.number, lease.attempts))

    await bench.put(*(Polite(line=line, number=n) for n in range(2) for line in "ab"))
    bench.work(handle)
    await bench.until_left(0)
    assert sorted(attempts for _, number, attempts in done if number == 0) == [1, 2]
    assert [[n for each, n, _ in done if each == line] for line in "ab"] == [[0, 1]] * 2


@on_postgres
async def test_a_replica_stalled_in_a_transaction_loses_its_locks(bench):
    await limit_stalls(bench.database, timedelta(seconds=1))
    await bench.put(Step(line="a"))
    [stalled] = await bench.claim()
    bench.clock.advance(minutes=1)
    taken = []
    with pytest.raises(StoreError):
        async with stalled.finishing(), asyncio.timeout(30):
            while not (taken := await bench.claim()):
                await asyncio.sleep(0.1)
    assert [lease.id for lease in taken] == [stalled.id]
