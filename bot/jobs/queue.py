"""The durable queue: rows that are leased, retried, and deleted when done."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Protocol

from sqlalchemy import Row, bindparam, case, delete, exists, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.jobs.job import Job, LeaseLostError
from bot.store.tables import jobs
from memory import Clock
from memory.sql import Database, new_key

LEASE = timedelta(seconds=30)
WAKE_CHANNEL = "casekeep_jobs"
_MOST_ALIKE = 2  # of one customer's jobs of one kind in a peek, so that a backlog is cheap to read
_LONGEST_LEASED_DELAY = 2  # seconds for which a worker may hold a job that is not due yet

_other = jobs.alias("other")
_HELD = (jobs.c.id == bindparam("job")) & (jobs.c.lease == bindparam("held"))
_CHANGE = update(jobs).where(_HELD)
_HAS_SUCCESSOR = exists().where(_other.c.key == bindparam("line"), _other.c.id > bindparam("job"))
_FINISH = delete(jobs).where(_HELD).returning(_HAS_SUCCESSOR)


class Lease:
    """Every write through a lease fails once it is lost, so a stalled worker changes nothing."""

    def __init__(self, database: Database, clock: Clock, span: timedelta, row: Row[Any]) -> None:
        self._database = database
        self._clock = clock
        self._span = span
        self._held = {"job": row.id, "held": row.lease}
        self._until: datetime = row.run_at
        self.id: int = row.id
        self.kind: str = row.kind
        self.key: str = row.key
        self.payload: dict[str, Any] = row.payload
        self.customer_key: str | None = row.customer_key
        self.token: str = row.lease
        self.attempts: int = row.attempts
        self.progress: dict[str, Any] = row.progress  # saved by every write but `finish`
        self.finished = False
        self.has_successor = False  # another job with its key was waiting when it finished

    @property
    def has_expired(self) -> bool:
        """Whether a whole lease has passed since the last write through this one."""
        return self._clock() >= self._until

    @property
    def is_new(self) -> bool:
        """Whether this is the job's first run, and most of the lease is left."""
        return self.attempts == 1 and self._until - self._clock() > self._span * 2 / 3

    @property
    def place(self) -> int:
        """Jobs with an id up to this one count as queued before it."""
        return int(self.progress.get("place", self.id))

    async def finish(self, conn: AsyncConnection) -> None:
        """Delete the job in this transaction, so that what it writes happens exactly once."""
        row = (await conn.execute(_FINISH, self._held | {"line": self.key})).first()
        if row is None:
            raise LeaseLostError
        self.has_successor = row[0]
        self._database.after_commit(conn, self._mark_finished)

    @asynccontextmanager
    async def finishing(self) -> AsyncIterator[AsyncConnection]:
        """A transaction that also deletes the job."""
        async with self._database.write() as conn:
            await self.finish(conn)
            yield conn

    @asynccontextmanager
    async def holding(self) -> AsyncIterator[AsyncConnection]:
        """A transaction that also renews the lease."""
        async with self._database.write() as conn:
            until = self._clock() + self._span
            await self._change(conn, run_at=until)
            yield conn
        self._until = until

    @asynccontextmanager
    async def failing(self, error: str) -> AsyncIterator[AsyncConnection]:
        """A transaction that also sets the job aside, where `doctor` finds it."""
        async with self._database.write() as conn:
            now = self._clock()
            await self._change(conn, lease=None, singleton=None, failed_at=now, error=error)
            yield conn

    async def save_progress(self, **progress: Any) -> None:
        """Record progress for the next run. Call it just before what cannot be taken back."""
        self.progress = self.progress | progress
        async with self.holding():
            pass

    async def move_to_back(self, **progress: Any) -> None:
        """From now on, every job that has been queued so far counts as queued before this one."""
        async with self._database.read() as conn:
            newest = await conn.scalar(select(func.max(jobs.c.id)))
        await self.save_progress(place=newest, **progress)

    async def admit_another(self) -> None:
        """Let another copy of this job be queued, because this run will miss later changes."""
        async with self._database.write() as conn:
            await self._change(conn, singleton=None)

    async def release(self, seconds: float, **values: Any) -> None:
        """Give the job back to the queue, to run again after `seconds`."""
        run_at = self._clock() + timedelta(seconds=seconds)
        async with self._database.write() as conn:
            await self._change(conn, lease=None, run_at=run_at, **values)

    async def put_off(self, seconds: float, **values: Any) -> None:
        """Like `release`, but this run does not count as an attempt."""
        await self.release(seconds, attempts=self.attempts - 1, **values)

    def _mark_finished(self) -> None:
        self.finished = True

    async def _change(self, conn: AsyncConnection, **values: Any) -> None:
        values |= {"progress": self.progress}
        if (await conn.execute(_CHANGE, self._held | values)).rowcount != 1:
            raise LeaseLostError


_ALIVE = jobs.c.failed_at.is_(None)
_OTHER_IS_ALIVE = _other.c.failed_at.is_(None)
_FIRST_IN_LINE = ~exists().where(
    _other.c.key == jobs.c.key, _other.c.id < jobs.c.id, _OTHER_IS_ALIVE
)
_DUE = _ALIVE & (jobs.c.run_at <= bindparam("now")) & _FIRST_IN_LINE
_place = func.row_number().over(
    partition_by=[jobs.c.kind, jobs.c.customer_key], order_by=[jobs.c.run_at, jobs.c.id]
)
_heads = (
    select(*jobs.c["id", "kind", "customer_key", "run_at"], _place.label("place"))
    .where(_ALIVE, jobs.c.run_at <= bindparam("horizon"), _FIRST_IN_LINE)
    .subquery()
)
_PEEK = (
    select(*_heads.c["id", "kind", "customer_key", "run_at"])
    .where((_heads.c.place <= _MOST_ALIKE) | _heads.c.customer_key.is_(None))
    .order_by(_heads.c.run_at)
)
_claimable = select(jobs.c.id).where(jobs.c.id.in_(bindparam("ids", expanding=True)), _DUE)
_CLAIM = (
    update(jobs)
    .where(jobs.c.id.in_(_claimable.with_for_update(skip_locked=True).correlate(None)))
    .values(attempts=jobs.c.attempts + 1)
    .returning(jobs)
)


_LOCK = select(func.pg_advisory_xact_lock(func.hashtext(bindparam("line"))))
_WAKE_REPLICAS = select(func.pg_notify(WAKE_CHANNEL, ""))
_LINE_IS_EMPTY = ~exists().where(_other.c.key == bindparam("line"), _OTHER_IS_ALIVE)


_UNTIL, _DUE_AT = (bindparam(name, type_=jobs.c.run_at.type) for name in ("until", "due"))
_ADD_LEASED = (
    insert(jobs)
    .values(
        lease=case((_LINE_IS_EMPTY, bindparam("token", type_=jobs.c.lease.type)), else_=None),
        attempts=case((_LINE_IS_EMPTY, 1), else_=0),
        run_at=case((_LINE_IS_EMPTY, _UNTIL), else_=_DUE_AT),
    )
    .returning(jobs)
)


class Runner(Protocol):
    def has_room(self, job: Job, customer_key: str | None) -> bool: ...

    def start(self, lease: Lease, delay: float = 0) -> None: ...


@dataclass(frozen=True, slots=True)
class Failure:
    id: int
    kind: str
    error: str
    failed_at: datetime


class Queue:
    def __init__(self, database: Database, clock: Clock, lease: timedelta = LEASE) -> None:
        self.database = database
        self.clock = clock
        self.lease = lease
        self.wake_up = asyncio.Event()  # set when there may be something new to do
        self.runner: Runner | None = None  # this process's worker, while it takes jobs

    async def lock(self, conn: AsyncConnection, key: str) -> None:
        """Make jobs with this key commit in the order of their ids. SQLite does so by itself."""
        if self.database.is_postgres:
            await conn.execute(_LOCK, {"line": key})

    async def put(
        self, conn: AsyncConnection, job: Job, *, delay: float = 0, **owners: Any
    ) -> None:
        """Add a job in the caller's transaction. `owners` are further columns to erase it by.

        If this process can run the job at once, the same statement leases it. That saves the
        worker a read of the queue and a transaction for each step of a message.
        """
        await self.lock(conn, job.key)
        now = self.clock()
        due = now + timedelta(seconds=delay)
        row = {
            "kind": job.kind,
            "key": job.key,
            "payload": job.model_dump(mode="json"),
            "ticket_key": job.ticket_key,
            "singleton": job.key if job.singleton else None,
            "progress": {},
        } | owners
        runner = self.runner
        may_lease = not row["singleton"] and delay <= _LONGEST_LEASED_DELAY
        if may_lease and runner and runner.has_room(job, owners.get("customer_key")):
            lease = {"line": job.key, "token": new_key(), "until": now + self.lease, "due": due}
            added = (await conn.execute(_ADD_LEASED, row | lease)).one()
            if added.lease:
                leased = Lease(self.database, self.clock, self.lease, added)
                self.database.after_commit(conn, partial(runner.start, leased, delay))
                return
        else:
            await conn.execute(self.database.insert_new(jobs), row | {"run_at": due, "attempts": 0})
        self.database.after_commit(conn, self.wake_up.set)
        if self.database.is_postgres:
            await conn.execute(_WAKE_REPLICAS)

    async def make_due(self, conn: AsyncConnection, job: Job) -> None:
        """Let the waiting copy of a singleton job run now."""
        waiting = (jobs.c.singleton == job.key) & jobs.c.lease.is_(None)
        await conn.execute(update(jobs).where(waiting).values(run_at=self.clock()))

    async def peek(self, horizon: datetime) -> Sequence[Row[Any, Any, Any, Any]]:
        """The oldest job of each key, if it is due by `horizon`. The soonest comes first."""
        async with self.database.read() as conn:
            return (await conn.execute(_PEEK, {"horizon": horizon})).all()

    async def claim(self, ids: Collection[int]) -> list[Lease]:
        async with self.database.write() as conn:
            now = self.clock()
            lease = {"lease": new_key(), "run_at": now + self.lease}
            rows = await conn.execute(_CLAIM, {"ids": list(ids), "now": now, **lease})
            return [Lease(self.database, self.clock, self.lease, row) for row in rows]

    async def renew(self, leases: Collection[Lease]) -> None:
        ids, tokens = [each.id for each in leases], {each.token for each in leases}
        held = jobs.c.id.in_(ids) & jobs.c.lease.in_(tokens)
        # One job that waits for a lock must not cost all the others their leases.
        free = select(jobs.c.id).where(held).with_for_update(skip_locked=True).correlate(None)
        async with self.database.write(urgent=True) as conn:
            until = self.clock() + self.lease
            await conn.execute(update(jobs).where(jobs.c.id.in_(free)).values(run_at=until))

    async def backlog(self) -> int:
        """Jobs that are running, or due and not yet started."""
        pressing = (jobs.c.run_at <= self.clock()) | jobs.c.lease.is_not(None)
        async with self.database.read() as conn:
            return await conn.scalar(select(func.count()).where(_ALIVE, pressing)) or 0

    async def failures(self) -> list[Failure]:
        columns = select(jobs.c.id, jobs.c.kind, jobs.c.error, jobs.c.failed_at)
        async with self.database.read() as conn:
            return [Failure(*row) for row in await conn.execute(columns.where(~_ALIVE))]

    async def retry_failures(self, kind: type[Job] | None = None) -> int:
        """Queue the failed jobs of one kind again, each in its old place.

        With no kind it is every failed job, under a key of its own so that it holds up no other.
        """
        again = update(jobs).where(~_ALIVE)
        if kind:
            again = again.where(jobs.c.kind == kind.kind)
        else:
            again = again.values(key=jobs.c.key + ":" + new_key())
        async with self.database.write() as conn:
            fresh = again.values(failed_at=None, error=None, attempts=0, run_at=self.clock())
            return (await conn.execute(fresh)).rowcount
