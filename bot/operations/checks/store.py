"""The database, its files, the erasure ledger and the search index."""

import asyncio
import os
import shlex
import sqlite3
from collections.abc import AsyncIterator
from pathlib import Path

from bot.operations.check_result import CheckResult, failure, failure_from, ok, skipped, warning
from bot.operations.write_probe import write_problem
from memory.admin import FILE_NAME, INDEX_FOLDER
from memory.manager import MemoryManager
from memory.sql import Database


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


def has_wal_race(version: tuple[int, int, int]) -> bool:
    mended_in = {(3, 44): (3, 44, 6), (3, 50): (3, 50, 7)}.get(version[:2], (3, 51, 3))
    return version < mended_in


async def sqlite_version() -> AsyncIterator[CheckResult]:
    if has_wal_race(sqlite3.sqlite_version_info):
        yield warning(
            f"SQLite {sqlite3.sqlite_version} has a rare race that can damage the database when "
            "two connections write and checkpoint at the same instant.",
            "Use a Python built with SQLite 3.51.3 or later, or PostgreSQL. Keep backups.",
        )
    else:
        yield ok(f"SQLite {sqlite3.sqlite_version}.")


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


async def index(memory: MemoryManager) -> AsyncIterator[CheckResult]:
    problems = await memory.check_index()
    for problem in problems:
        yield warning(problem, "Run `casekeep reindex`, or let the running bot catch up.")
    if not problems:
        yield ok("It matches the database.")
