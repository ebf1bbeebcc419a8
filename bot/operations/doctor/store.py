"""Checks the database, its files, the erasure ledger, the index, the job queue and the syncs."""

import asyncio
import os
import shlex
from collections import defaultdict
from collections.abc import AsyncIterator
from datetime import timedelta
from pathlib import Path

from sqlalchemy import func, select

from bot.app import routine_kinds
from bot.importing.sync.syncer import DOCS_EVERY, sources_with_states
from bot.operations.doctor.results import (
    CheckResult,
    failure,
    failure_from,
    fix_for,
    ok,
    skipped,
    warning,
)
from bot.operations.health import write_problem
from bot.settings import Settings
from bot.store.accounts import join_command
from bot.store.tables import jobs
from memory import MemoryManager
from memory.manager import INDEX_FOLDER
from memory.sql import Database
from memory.store import FILE_NAME

_OVERDUE = timedelta(minutes=20)  # longer than a job can wait behind one that is being retried


async def integrity(database: Database) -> AsyncIterator[CheckResult]:
    async with database.read() as conn:
        if database.is_postgres:
            version = (await conn.exec_driver_sql("SHOW server_version")).scalar()
            yield ok(f"PostgreSQL {version} answers, and its tables are up to date.")
            return
        verdict = (await conn.exec_driver_sql("PRAGMA integrity_check(1)")).scalar()
        orphan = (await conn.exec_driver_sql("PRAGMA foreign_key_check")).first()
    if verdict == "ok" and orphan is None:
        yield ok(f"{database.path} is sound.")
    else:
        yield failure(
            f"{database.path} is damaged.", "Stop the bot and run `casekeep restore FILE --yes`."
        )


async def disk(memory: MemoryManager) -> AsyncIterator[CheckResult]:
    problem = await write_problem(memory)
    yield failure_from(problem) if problem else ok("The store has room, and takes a write.")


async def permissions(folder: Path) -> AsyncIterator[CheckResult]:
    if os.name != "posix":
        yield skipped("File modes mean little on this system.")
    elif exposed := await asyncio.to_thread(_open_to_others, folder):
        yield failure(
            f"Other users have access to {', '.join(path.name for path in exposed)}.",
            f"Run `chmod -R go-rwx {shlex.join(map(str, exposed))}`.",
        )
    else:
        yield ok("Only their owner can read the data files.")


def _open_to_others(folder: Path) -> list[Path]:
    ours = (folder / name for name in (FILE_NAME, f"{FILE_NAME}-wal", INDEX_FOLDER))
    return [path for path in ours if path.exists() and path.stat().st_mode & 0o077]


async def erasures(memory: MemoryManager) -> AsyncIterator[CheckResult]:
    ledger = await memory.ledger()
    unfinished = [each for each in ledger if each.finished_at is None]
    for each in unfinished:
        yield failure(
            f"Erasure {each.id}, asked for on {each.requested_at:%Y-%m-%d}, has not finished.",
            "Run `casekeep maintain`.",
        )
    if not unfinished:
        yield ok(f"None is unfinished ({len(ledger)} in the ledger).")


async def twins(memory: MemoryManager) -> AsyncIterator[CheckResult]:
    pairs = await memory.twins()
    for older, newer in pairs:
        yield warning(
            f"{older} and {newer} are one id in two spellings, and are kept apart.",
            f"Run `{join_command(newer, older)}`.",
        )
    if not pairs:
        yield ok("None is stored under two spellings.")


async def index(memory: MemoryManager) -> AsyncIterator[CheckResult]:
    problems = await memory.check_index()
    for problem in problems:
        yield warning(problem, "Run `casekeep reindex`, or let the running bot catch up.")
    if not problems:
        yield ok("It matches the database.")


async def failed_jobs(memory: MemoryManager) -> AsyncIterator[CheckResult]:
    """Jobs that failed, that are being retried, or that nothing is working on."""
    has_failed = jobs.c.failed_at.is_not(None)
    causes = select(jobs.c.kind, jobs.c.error, has_failed).where(jobs.c.error.is_not(None))
    late = select(func.count()).where(
        ~has_failed,
        jobs.c.run_at < memory.clock() - _OVERDUE,
        jobs.c.kind.not_in(routine_kinds()),
        ~jobs.c.kind.startswith("CatchUp"),  # these wait their turn under Slack's rate limits
    )
    async with memory.database.read() as conn:
        found = (await conn.execute(causes.order_by(jobs.c.id))).all()
        overdue = await conn.scalar(late)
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


async def last_syncs(settings: Settings, memory: MemoryManager) -> AsyncIterator[CheckResult]:
    for source, state in await sources_with_states(settings, memory.database):
        at = state.succeeded_at
        status = f"last synced {at:%Y-%m-%d %H:%M} UTC" if at else "has never synced"
        if state.error:
            yield failure_from(f"{source.name} {status}: {state.error}")
        elif at is None or memory.clock() - at > source.interval + DOCS_EVERY:
            yield warning(f"{source.name} {status}.", "Run `casekeep sync`, or start the bot.")
        else:
            yield ok(f"{source.name} {status}.")
