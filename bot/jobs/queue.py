"""The durable queue: rows that are leased, retried, and deleted when done."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Row, bindparam, delete, exists, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.jobs.job import Job, LeaseLostError
from bot.store.tables import jobs
from memory.clock import Clock
from memory.store.database import Database
from memory.store.types import new_key

LEASE = timedelta(seconds=30)
WAKE_CHANNEL = "casekeep_jobs"

_earlier = jobs.alias("earlier")
_ALIVE = jobs.c.failed_at.is_(None)
_FIRST_IN_LINE = ~exists().where(
    _earlier.c.key == jobs.c.key, _earlier.c.id < jobs.c.id, _earlier.c.failed_at.is_(None)
)
_DUE = _ALIVE & (jobs.c.run_at <= bindparam("now")) & _FIRST_IN_LINE
_PEEK = (
    select(jobs.c.id, jobs.c.kind, jobs.c.customer_key, jobs.c.run_at)
    .where(_ALIVE, jobs.c.run_at <= bindparam("horizon"), _FIRST_IN_LINE)
    .order_by(jobs.c.run_at)
)
_CLAIM = (
    update(jobs)
    .where(
        jobs.c.id.in_(
            select(jobs.c.id)
            .where(jobs.c.id.in_(bindparam("ids", expanding=True)), _DUE)
            .with_for_update(skip_locked=True)
            .correlate(None)
        )
    )
    .values(attempts=jobs.c.attempts + 1)
    .returning(jobs)
)
_HELD = (jobs.c.id == bindparam("job")) & (jobs.c.lease == bindparam("held"))
_CHANGE = update(jobs).where(_HELD)
_FINISH = delete(jobs).where(_HELD)
_AHEAD = select(jobs.c.id).where(
    jobs.c.key == bindparam("line"), jobs.c.id < bindparam("job"), _ALIVE
)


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
        self.stirred = asyncio.Event()  # set when there may be something new to do

    async def put(
        self, conn: AsyncConnection, job: Job, *, delay: float = 0, **owners: Any
    ) -> None:
        """Add a job in the caller's transaction. `owners` are further columns to erase it by."""
        if self.database.is_postgres:
            # Without the lock, two jobs of one key could commit out of the order of their ids.
            lock = func.pg_advisory_xact_lock(func.hashtext(job.key))
            await conn.execute(select(lock, func.pg_notify(WAKE_CHANNEL, "")))
        values = {
            "kind": type(job).__name__,
            "key": job.key,
            "payload": job.model_dump(mode="json"),
            "ticket_key": job.ticket_key,
            "singleton": job.key if job.singleton else None,
            "run_at": self.clock() + timedelta(seconds=delay),
            "progress": {},
            "attempts": 0,
        } | owners
        statement = (
            self.database.insert(jobs).on_conflict_do_nothing() if job.singleton else insert(jobs)
        )
        await conn.execute(statement, values)

    async def peek(self, horizon: datetime) -> Sequence[Row[Any]]:
        """The head of each line that is due by `horizon`, soonest first."""
        async with self.database.read() as conn:
            return (await conn.execute(_PEEK, {"horizon": horizon})).all()

    async def claim(self, ids: Collection[int]) -> list["Claim"]:
        async with self.database.write() as conn:
            now = self.clock()
            lease = {"lease": new_key(), "run_at": now + self.lease}
            rows = await conn.execute(_CLAIM, {"ids": list(ids), "now": now, **lease})
            return [Claim(self, row) for row in rows]

    async def renew(self, claims: Collection["Claim"]) -> None:
        held = jobs.c.id.in_([c.id for c in claims]) & jobs.c.lease.in_({c.lease for c in claims})
        async with self.database.write() as conn:
            await conn.execute(update(jobs).where(held).values(run_at=self.clock() + self.lease))

    async def backlog(self) -> int:
        """Jobs that are running, or due and not yet started."""
        pressing = (jobs.c.run_at <= self.clock()) | jobs.c.lease.is_not(None)
        async with self.database.read() as conn:
            return await conn.scalar(select(func.count()).where(_ALIVE, pressing)) or 0

    async def failures(self) -> list[Failure]:
        columns = select(jobs.c.id, jobs.c.kind, jobs.c.error, jobs.c.failed_at)
        async with self.database.read() as conn:
            return [Failure(*row) for row in await conn.execute(columns.where(~_ALIVE))]

    async def retry_failures(self) -> int:
        """Give each failed job a fresh start, in a line of its own."""
        own_line: ColumnElement[str] = jobs.c.key + ":" + new_key()
        again = update(jobs).where(~_ALIVE)
        async with self.database.write() as conn:
            fresh = again.values(key=own_line, failed_at=None, attempts=0, run_at=self.clock())
            return (await conn.execute(fresh)).rowcount


class Claim:
    """One worker's hold on one job. Every write through it fails once the lease is lost."""

    def __init__(self, queue: Queue, row: Row[Any]) -> None:
        self._queue = queue
        self._held = {"job": row.id, "held": row.lease}
        self.id: int = row.id
        self.kind: str = row.kind
        self.key: str = row.key
        self.payload: dict[str, Any] = row.payload
        self.customer_key: str | None = row.customer_key
        self.lease: str = row.lease
        self.attempts: int = row.attempts
        self.progress: dict[str, Any] = row.progress
        self.finished = False

    @asynccontextmanager
    async def finishing(self) -> AsyncIterator[AsyncConnection]:
        """A transaction that also deletes the job, so that what it writes happens exactly once."""
        async with self._queue.database.write() as conn:
            if (await conn.execute(_FINISH, self._held)).rowcount != 1:
                raise LeaseLostError
            yield conn
        self.finished = True

    @asynccontextmanager
    async def holding(self) -> AsyncIterator[AsyncConnection]:
        """A transaction that also renews the lease."""
        async with self._queue.database.write() as conn:
            until = self._queue.clock() + self._queue.lease
            await self._change(conn, run_at=until, progress=self.progress)
            yield conn

    async def note(self, **progress: Any) -> None:
        """Record progress for the next run. Call it just before what cannot be taken back."""
        self.progress = self.progress | progress
        async with self.holding():
            pass

    async def is_behind(self, key: str) -> bool:
        """Whether an older job with that key is still to finish."""
        async with self._queue.database.read() as conn:
            return await conn.scalar(_AHEAD, {"line": key, "job": self.id}) is not None

    async def release(self, seconds: float, **values: Any) -> None:
        run_at = self._queue.clock() + timedelta(seconds=seconds)
        async with self._queue.database.write() as conn:
            await self._change(conn, lease=None, run_at=run_at, **values)

    @asynccontextmanager
    async def failing(self, error: str) -> AsyncIterator[AsyncConnection]:
        """A transaction that also sets the job aside, where `doctor` finds it."""
        async with self._queue.database.write() as conn:
            now = self._queue.clock()
            await self._change(conn, lease=None, singleton=None, failed_at=now, error=error)
            yield conn

    async def _change(self, conn: AsyncConnection, **values: Any) -> None:
        if (await conn.execute(_CHANGE, self._held | values)).rowcount != 1:
            raise LeaseLostError
