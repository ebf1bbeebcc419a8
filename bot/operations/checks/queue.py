"""Jobs that failed, are being retried, or that nothing is working on."""

from collections import defaultdict
from collections.abc import AsyncIterator
from datetime import timedelta

from sqlalchemy import func, select

from bot.domain.job_types import Routine
from bot.operations.check_result import CheckResult, failure, ok, warning
from bot.operations.checks.fixes import fix_for
from bot.store.tables import jobs
from memory.manager import MemoryManager

_OVERDUE = timedelta(minutes=20)  # longer than a job can wait behind one that is being retried


async def troubles(memory: MemoryManager) -> AsyncIterator[CheckResult]:
    has_failed = jobs.c.failed_at.is_not(None)
    causes = select(jobs.c.kind, jobs.c.error, has_failed).where(jobs.c.error.is_not(None))
    late = select(func.count()).where(
        ~has_failed,
        jobs.c.run_at < memory.clock() - _OVERDUE,
        jobs.c.kind.not_in([each.kind for each in Routine.__subclasses__()]),
    )
    async with memory.database.read() as conn:
        found, overdue = (
            (await conn.execute(causes.order_by(jobs.c.id))).all(),
            await conn.scalar(late),
        )
    groups = defaultdict(list)
    for kind, error, failed in found:
        groups[kind, error.partition(": ")[0], failed].append(error)
    for (kind, code, failed), errors in sorted(groups.items()):
        count, cause, fix = len(errors), errors[-1], fix_for(code)  # the newest one's reason
        if failed:
            yield failure(
                f"{count} {kind} job(s) failed: {cause}.",
                f"{fix} Then run `casekeep doctor --retry`.",
            )
        else:
            yield warning(f"{count} {kind} job(s) will be tried again after: {cause}.", fix)
    if overdue:
        yield warning(f"{overdue} job(s) are long overdue.", "Start the bot with `casekeep run`.")
    if not found and not overdue:
        yield ok("None has failed.")
