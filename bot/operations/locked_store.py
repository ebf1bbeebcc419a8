"""Locks the live store for a restore, reads what is left of it, and replaces it."""

import asyncio
import shutil
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, StaticPool, Table, create_engine, exists, select, text
from sqlalchemy.exc import DatabaseError
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.row_copy import TABLES, replace_rows
from bot.settings import Settings
from bot.store.database import open_scratch, open_store
from memory import StoreError, utc_now
from memory.manager import INDEX_FOLDER
from memory.search.pgvector import VECTOR_TABLE
from memory.sql import Database
from memory.store import FILE_NAME

Rows = dict[Table, list[dict[str, Any]]]

_WAIT_SECONDS = 2  # for a program that is just closing
_HOUSEKEEPING = {"team", "salts", "jobs", "seen"}  # a store that was only started has these rows
_OTHER_SESSIONS = text(
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
    "AND usename = session_user AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
)
_IN_USE = (
    "The store is open in another program, so nothing was restored. Stop `casekeep run` on every "
    "replica, and anything else that is connected, then try again."
)


@dataclass(frozen=True, slots=True)
class LockedStore:
    has_data: bool
    is_sound: bool
    read: Callable[[Sequence[Table]], Awaitable[Rows | None]]  # None if one of them is damaged
    copy_into: Callable[[Path], Awaitable[None]]  # a scratch folder
    replace_with: Callable[[Database], Awaitable[None]]  # empties the index too


def lock_store(settings: Settings) -> AbstractAsyncContextManager[LockedStore]:
    """Refuses a store that is in use, because a running bot's caches would go stale."""
    return _lock_postgres(settings) if settings.database_url else _lock_sqlite(settings)


def _has_data(connection: Connection) -> bool:
    kept = (table for table in TABLES if table.name not in _HOUSEKEEPING)
    return any(connection.scalar(select(exists().select_from(table))) for table in kept)


def _rows(connection: Connection, tables: Sequence[Table]) -> Rows:
    return {t: [dict(row) for row in connection.execute(select(t)).mappings()] for t in tables}


@asynccontextmanager
async def _lock_postgres(settings: Settings) -> AsyncIterator[LockedStore]:
    async with open_store(settings) as memory, memory.database.write() as conn:
        for _ in range(_WAIT_SECONDS * 10):
            if not await conn.scalar(_OTHER_SESSIONS):
                break
            await asyncio.sleep(0.1)
            await conn.exec_driver_sql("SELECT pg_stat_clear_snapshot()")
        else:
            raise StoreError(_IN_USE)
        # A replica that starts from here on waits, and then sees only the restored rows.
        names = ", ".join(f'"{table.name}"' for table in TABLES)
        await conn.exec_driver_sql(f"LOCK TABLE {names}, {VECTOR_TABLE}")
        yield LockedStore(
            has_data=await conn.run_sync(_has_data),
            is_sound=True,
            read=lambda tables: conn.run_sync(_rows, tables),
            copy_into=partial(_copy_postgres, settings, conn),
            replace_with=partial(_replace_postgres, conn),
        )


async def _copy_postgres(settings: Settings, conn: AsyncConnection, folder: Path) -> None:
    async with open_scratch(settings, folder, utc_now) as copy, copy.database.write() as writing:
        await replace_rows(conn, writing)


async def _replace_postgres(conn: AsyncConnection, source: Database) -> None:
    await conn.exec_driver_sql(f"DELETE FROM {VECTOR_TABLE}")
    async with source.write() as reading:
        await replace_rows(reading, conn)
    for table in TABLES:
        if (serial := table.autoincrement_column) is not None:
            # Only ever forward, because a rollback does not undo `setval`.
            sequence = f"pg_get_serial_sequence('{table.name}', '{serial.name}')"
            await conn.exec_driver_sql(
                f"SELECT setval({sequence}, greatest(nextval({sequence}), "
                f'(SELECT max({serial.name}) FROM "{table.name}")))'
            )


@asynccontextmanager
async def _lock_sqlite(settings: Settings) -> AsyncIterator[LockedStore]:
    try:
        async with open_store(settings):  # creates or upgrades it, and refuses a newer one
            pass
    except StoreError as error:
        if not _is_damage(getattr(error.__cause__, "orig", None)):
            raise
    path = settings.casekeep_data_dir / FILE_NAME
    live = await asyncio.to_thread(
        sqlite3.connect, path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        has_data, is_sound = await asyncio.to_thread(_lock_and_check, live)
        yield LockedStore(
            has_data,
            is_sound,
            read=lambda tables: asyncio.to_thread(_read_sqlite, live, tables),
            copy_into=lambda folder: asyncio.to_thread(_copy_sqlite, live, folder),
            replace_with=lambda new: asyncio.to_thread(_replace_sqlite, live, path, new),
        )
    finally:
        await asyncio.to_thread(live.close)


def _lock_and_check(live: sqlite3.Connection) -> tuple[bool, bool]:
    """Returns whether it has data, and whether it is sound."""
    try:
        # In WAL mode every open connection holds a shared lock, even while it is idle.
        live.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
    except sqlite3.DatabaseError as error:
        if not _is_damage(error):
            raise StoreError(_IN_USE) from error
    if not _is_sound(live, "1"):
        return True, False
    with _connect(live) as connection:
        return _has_data(connection), True


def _is_sound(live: sqlite3.Connection, what: str) -> bool:
    """`what` is a table, or else the number of faults after which to stop."""
    try:
        return live.execute(f"PRAGMA integrity_check({what})").fetchall() == [("ok",)]
    except sqlite3.DatabaseError:
        return False


def _connect(live: sqlite3.Connection) -> Connection:
    return create_engine("sqlite://", creator=lambda: live, poolclass=StaticPool).connect()


def _read_sqlite(live: sqlite3.Connection, tables: Sequence[Table]) -> Rows | None:
    with suppress(sqlite3.DatabaseError, DatabaseError):
        live.execute("PRAGMA writable_schema=ON")  # or SQLite reads nothing of a file cut short
        if all(_is_sound(live, table.name) for table in tables):
            with _connect(live) as connection:
                return _rows(connection, tables)
    return None


def _copy_sqlite(live: sqlite3.Connection, folder: Path) -> None:
    with closing(sqlite3.connect(folder / FILE_NAME)) as copy:
        live.backup(copy)


def _replace_sqlite(live: sqlite3.Connection, path: Path, source: Database) -> None:
    # Remove the index first: a missing one is rebuilt, but an old one would give wrong results.
    with suppress(FileNotFoundError):
        shutil.rmtree(path.with_name(INDEX_FOLDER))
    with closing(sqlite3.connect(str(source.path))) as restored:
        try:
            restored.backup(live)
        except sqlite3.DatabaseError as error:
            if not _is_damage(error):
                raise StoreError(
                    f"Nothing was restored: {error}. Check the free space in {path.parent}."
                ) from error
            live.close()
            _start_afresh(path, restored)


def _start_afresh(path: Path, restored: sqlite3.Connection) -> None:
    """Replace a file that is so damaged that SQLite will not write to it."""
    for end in ("-wal", "-shm", ""):
        Path(f"{path}{end}").unlink(missing_ok=True)
    path.touch(mode=0o600)
    with closing(sqlite3.connect(path)) as fresh:
        fresh.execute("PRAGMA journal_mode=WAL")
        restored.backup(fresh)


def _is_damage(error: object) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
