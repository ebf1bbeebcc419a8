"""Runs what the queue holds: many keys at once, and no customer holding up the others."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Protocol

import structlog
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.jobs.job import Job, JobError, Later, LeaseLostError, Routine
from bot.jobs.queue import Lease, Queue
from bot.logs import describe
from memory import StaleError, StoreError

log = structlog.get_logger()

PLACES = 200  # for jobs that use the model, and as many again for the rest
PLACES_PER_CUSTOMER = 25
STARTS_PER_ROUND = 10  # of jobs that use the model
REFUSED_SECONDS = 5
CONGESTED_SECONDS = 0.05  # for a claim, which takes a millisecond or two when all is well
POLL_SECONDS = 1.0  # finds leases that ran out, and jobs that the command line added
LONGEST_BACKOFF = 300
LONGEST_OUTAGE = 3600  # after which a job that waits for Slack starts to use up its attempts
LONGEST_OUTAGE_PAUSE = 15
_SECONDS_PER_HEAD = 0.0005
TRIES_IN_LINE = 3  # before later jobs may go ahead, so that a brief fault keeps the order

Handler = Callable[[Any, Lease], Awaitable[None]]
GiveUp = Callable[[AsyncConnection, Job, str], Awaitable[None]]


class Work(Protocol):
    @property
    def id(self) -> int: ...
    @property
    def kind(self) -> str: ...
    @property
    def customer_key(self) -> str | None: ...


@dataclass(frozen=True, slots=True)
class Choice:
    ids: list[int]
    more: bool  # another round would find something else to start


class Admission:
    """Under overload, reading and posting go first.

    An answer is not posted before its channel has been read. Composing more of them would only
    slow that down, until nothing got through.
    """

    def __init__(self, kinds: Mapping[str, type[Job]]) -> None:
        self._kinds = kinds
        self._congested = False
        self.has_backlog = False  # the last round left a due job waiting
        # Locked by another replica, which may have stalled, so these go last until that time.
        self._refused: dict[int, float] = {}

    def choose(self, due: Sequence[Work], running: Collection[Work]) -> Choice:
        """Choose which of the due jobs to start. `due` is oldest first."""
        ours = {each.id for each in running}
        # A kind that we do not know is left for the newer replica that queued it.
        due = [each for each in due if each.id not in ours and each.kind in self._kinds]
        now = time.monotonic()
        self._refused = {id: until for id, until in self._refused.items() if now < until}
        quick, slow = self._by_speed(due)
        quick_running, slow_running = self._by_speed(running)

        in_turn = self._in_turn(slow, slow_running)[: PLACES - len(slow_running)]
        starts = 1 if self._congested else STARTS_PER_ROUND
        ids = [each.id for each in quick[: PLACES - len(quick_running)]]
        self.has_backlog = len(ids + in_turn[:starts]) < len(due)
        return Choice(ids + in_turn[:starts], bool({*in_turn[starts:]} - self._refused.keys()))

    def has_room(self, kind: str, customer_key: str | None, running: Collection[Work]) -> bool:
        """Whether a new job may start at once, without going ahead of one that waits."""
        if kind not in self._kinds:
            return False
        quick, slow = self._by_speed(running)
        if not self._kinds[kind].uses_model:
            return len(quick) < PLACES
        theirs = sum(each.customer_key == customer_key for each in slow)
        is_busy = self.has_backlog or self._congested
        return not is_busy and len(slow) < PLACES and theirs < PLACES_PER_CUSTOMER

    def claimed(self, wanted: Collection[int], got: Collection[int], seconds: float) -> None:
        self._refused |= dict.fromkeys({*wanted} - {*got}, time.monotonic() + REFUSED_SECONDS)
        self._congested = seconds > CONGESTED_SECONDS

    def _by_speed(self, work: Collection[Work]) -> tuple[list[Work], list[Work]]:
        slow = [each for each in work if self._kinds[each.kind].uses_model]
        return [each for each in work if not self._kinds[each.kind].uses_model], slow

    def _in_turn(self, due: Sequence[Work], running: Collection[Work]) -> list[int]:
        """The customer with the fewest jobs running comes first, and then the oldest job."""
        taken = Counter(each.customer_key for each in running)
        turns = {}
        for each in sorted(due, key=lambda each: each.id in self._refused):
            if each.customer_key is None or taken[each.customer_key] < PLACES_PER_CUSTOMER:
                turns[each.id] = each.id in self._refused, taken[each.customer_key]
                taken[each.customer_key] += 1
        return sorted(turns, key=turns.__getitem__)


class Worker:
    def __init__(
        self, queue: Queue, handlers: Mapping[type[Job], Handler], give_up: GiveUp
    ) -> None:
        self._queue = queue
        self._handlers = handlers
        self._kinds = {job_type.kind: job_type for job_type in handlers}
        self._give_up = give_up
        self._running: dict[asyncio.Task[None], Lease] = {}
        self._admission = Admission(self._kinds)
        queue.runner = self
        self.outcomes: Counter[tuple[str, str]] = Counter()  # by kind and outcome

    @property
    def is_idle(self) -> bool:
        return not self._running

    async def run(self) -> None:
        """Work until cancelled."""
        async with asyncio.TaskGroup() as group:
            group.create_task(self._renew_leases())
            while True:
                self._queue.wake_up.clear()
                try:
                    pause = await self._start_due_jobs() if self._queue.runner else POLL_SECONDS
                except Exception as error:
                    log.warning("queue_unavailable", error=error)
                    pause = POLL_SECONDS
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause):
                        await self._queue.wake_up.wait()

    async def drain(self, seconds: float) -> None:
        """Take nothing new, let the work in hand finish, and release what does not."""
        self._queue.runner = None
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._running:  # a transaction that is committing may still start a job
                    await asyncio.wait(self._running)
        unfinished = dict(self._running)
        for task in unfinished:
            task.cancel()
        await asyncio.gather(*unfinished, return_exceptions=True)
        for lease in unfinished.values():
            with suppress(LeaseLostError, StoreError):  # its lease will run out instead
                await lease.put_off(0)

    def has_room(self, job: Job, customer_key: str | None) -> bool:
        return self._admission.has_room(job.kind, customer_key, self._running.values())

    def start(self, lease: Lease, delay: float = 0) -> None:
        # In a fresh context, so that it does not inherit the log fields of the job that queued it.
        task = asyncio.create_task(self._work(lease, delay), context=Context())
        self._running[task] = lease
        task.add_done_callback(self._forget)

    async def _start_due_jobs(self) -> float:
        """Returns how long nothing else will be due."""
        now = self._queue.clock()
        heads = await self._queue.peek(now + timedelta(seconds=POLL_SECONDS))
        due = [row for row in heads if row.run_at <= now]
        choice = self._admission.choose(due, self._running.values())
        started = bool(choice.ids) and await self._claim(choice.ids)
        if choice.more or started:  # a peek shows only the first few of a customer's backlog
            self._queue.wake_up.set()
        # A long queue is slow to read, so reading it after every job would leave no time to work.
        await asyncio.sleep(min(len(heads) * _SECONDS_PER_HEAD, POLL_SECONDS))
        soonest = min((row.run_at for row in heads if row.run_at > now), default=None)
        return (soonest - self._queue.clock()).total_seconds() if soonest else POLL_SECONDS

    async def _claim(self, ids: Sequence[int]) -> bool:
        began = time.monotonic()
        leases = await self._queue.claim(ids)
        self._admission.claimed(ids, [lease.id for lease in leases], time.monotonic() - began)
        for lease in leases:
            if self._queue.runner:
                self.start(lease)
            else:
                await lease.put_off(0)
        return bool(leases)

    def _forget(self, task: asyncio.Task[None]) -> None:
        lease = self._running.pop(task)
        if not lease.finished or lease.has_successor or self._admission.has_backlog:
            self._queue.wake_up.set()

    async def _renew_leases(self) -> None:
        while True:
            await asyncio.sleep(self._queue.lease.total_seconds() / 3)
            try:
                if self._running:
                    await self._queue.renew(list(self._running.values()))
            except Exception as error:
                log.warning("leases_not_renewed", error=error)

    async def _work(self, lease: Lease, delay: float) -> None:
        await asyncio.sleep(delay)
        structlog.contextvars.bind_contextvars(job=lease.id, kind=lease.kind)
        try:
            outcome = await self._attempt(lease)
        except LeaseLostError:
            log.info("lease_lost")
            outcome = "lease_lost"
        except Exception as error:
            # The store is failing too. The lease will run out, and the job will be taken again.
            log.warning("job_not_recorded", error=error)
            outcome = "unrecorded"
        self.outcomes[lease.kind, outcome] += 1

    async def _attempt(self, lease: Lease) -> str:
        kind = self._kinds[lease.kind]
        job = None
        try:
            job = kind.model_validate(lease.payload)
            if lease.attempts > kind.max_attempts + 2:
                raise JobError("keeps_stopping_the_process", permanent=True)
            await self._handlers[kind](job, lease)
            if isinstance(job, Routine):
                await lease.release(job.every.total_seconds(), attempts=0, error=None)
            elif not lease.finished:
                async with lease.finishing():
                    pass
        except LeaseLostError:
            raise
        except (Later, StaleError) as put_off:
            seconds = put_off.seconds if isinstance(put_off, Later) else 0.1
            await lease.put_off(seconds, error=None)
            return "put_off"
        except JobError as error:
            is_outage = kind.waits_out_outages and not error.permanent
            if is_outage and await self._wait_out_outage(lease, error):
                return "put_off"
            return await self._fail(lease, job, error)
        except Exception as error:
            return await self._fail(lease, job, JobError(describe(error)))
        return "done"

    async def _wait_out_outage(self, lease: Lease, error: JobError) -> bool:
        """Put the job off and keep its place. False once the outage has lasted too long."""
        now = self._queue.clock().timestamp()
        lasted = now - lease.progress.setdefault("outage_since", now)
        if lasted > LONGEST_OUTAGE:
            return False
        log.warning("job_waits_for_slack", cause=error.cause)
        seconds = min(1 + lasted / 10, LONGEST_OUTAGE_PAUSE)
        await lease.put_off(seconds, error=error.cause)
        return True

    async def _fail(self, lease: Lease, job: Job | None, error: JobError) -> str:
        if job is None or error.permanent or lease.attempts >= job.max_attempts:
            log.error("job_failed", cause=str(error), attempts=lease.attempts)
            async with lease.failing(str(error)) as conn:
                # If even giving up keeps failing, the job must still leave its line.
                if job is not None and lease.attempts <= job.max_attempts + 5:
                    await self._give_up(conn, job, error.cause)
            return "failed"
        if isinstance(job, Routine) and lease.attempts >= Job.max_attempts:
            async with lease.holding() as conn:  # it is reported like any job, but is never dropped
                await self._give_up(conn, job, error.cause)
        seconds = min(max(2 ** (lease.attempts - 1), error.wait), LONGEST_BACKOFF)
        log.warning("job_will_retry", cause=error.cause, attempts=lease.attempts, seconds=seconds)
        in_the_way = job.steps_aside and lease.attempts >= TRIES_IN_LINE
        key = f"aside:{lease.id}" if in_the_way else lease.key
        await lease.release(seconds, key=key, error=error.cause)
        return "retried"
