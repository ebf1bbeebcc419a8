"""Writes the store, as it was at one instant, to one file, and checks such a file.

A backup is a SQLite database with a checksum in its header. SQLite's own check covers the
structure of a file, and would miss a changed letter in a message.
"""

import asyncio
import os
import shutil
import sqlite3
import zlib
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.exc import OperationalError

from bot.row_copy import replace_rows
from bot.settings import Settings
from bot.store.database import SCHEMAS, open_scratch, scratch_folder
from memory import InvalidInputError, MemoryManager, StoreError
from memory.sql import Database, customers, tickets
from memory.store import VERSION_TABLE, known_revisions, tables

_MAGIC = b"SQLite format 3\0"
_HEADER_BYTES = 100
_CHECKSUM_AT = 60  # `user_version`, which SQLite leaves to the application
_UNSEALED = bytes(4)  # as in a plain copy of the database file


@dataclass(frozen=True, slots=True)
class StoreContents:
    store: str  # where it is, in words
    customers: int
    tickets: int
    is_empty: bool


async def back_up(settings: Settings, memory: MemoryManager, path: Path) -> StoreContents:
    contents = await _contents(memory.database)
    await asyncio.to_thread(_check_destination, path, memory.database.path, contents)
    # Beside the destination, because a rename is atomic only within one file system.
    async with scratch_folder(path.parent) as folder:
        draft = folder / "backup"
        if memory.database.is_postgres:
            async with open_scratch(settings, folder, memory.clock) as copy:
                await _copy_snapshot(memory.database, copy.database)
                await _vacuum_into(copy.database, draft)
        else:
            await _vacuum_into(memory.database, draft)
        await asyncio.to_thread(_publish, draft, path)
    return contents


async def _contents(database: Database) -> StoreContents:
    async with database.read() as conn:
        counts = {
            table: await conn.scalar(select(func.count()).select_from(table)) or 0
            for table in (customers, tickets, tables.procedures, tables.sections, tables.erasures)
        }
    store = str(database.path.parent.absolute()) if database.path else "PostgreSQL"
    return StoreContents(store, counts[customers], counts[tickets], not any(counts.values()))


def _check_destination(path: Path, live: Path | None, contents: StoreContents) -> None:
    if not path.parent.is_dir():
        raise InvalidInputError(f"There is no folder {path.parent}. Create it first.")
    if path.is_dir():
        raise InvalidInputError(f"{path} is a folder. Name a file, such as {path / 'backup.db'}.")
    if live and path.resolve() in {Path(f"{live}{end}").resolve() for end in ("", "-wal", "-shm")}:
        raise InvalidInputError(f"{path} is the store itself. Name a file somewhere else.")
    if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or _is_sqlite(path))):
        raise InvalidInputError(f"{path} exists and is not a backup. Name another file.")
    if contents.is_empty and path.exists() and path.stat().st_size:
        raise InvalidInputError(
            f"The store in {contents.store} is empty, so it does not replace {path}. "
            "Check CASEKEEP_DATA_DIR or CASEKEEP_DATABASE_URL, or name another file."
        )


async def _copy_snapshot(source: Database, target: Database) -> None:
    async with source.write() as reading, target.write() as writing:
        await reading.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        await replace_rows(reading, writing)


async def _vacuum_into(database: Database, draft: Path) -> None:
    async with database.read() as conn:
        try:
            # Unlike a copy of the pages, this carries none of the text that was deleted.
            await conn.exec_driver_sql("VACUUM INTO ?", (str(draft),))
        except OperationalError as error:
            raise StoreError(
                f"The backup was not written: {error.orig}. Check the free space where it goes."
            ) from error


def _is_sqlite(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def _publish(draft: Path, path: Path) -> None:
    """Seal the draft and move it into place, so that `path` is never half a backup."""
    draft.chmod(0o600)
    with draft.open("r+b") as file:
        file.seek(_CHECKSUM_AT)
        file.write(_checksum(draft))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def unpack(path: Path, copy: Path) -> None:
    """Make a working copy of a backup, unless it is foreign, newer than we are, or damaged."""
    if not path.is_file():
        raise InvalidInputError(f"There is no file {path}. Give one made by `casekeep backup`.")
    if not _is_sqlite(path):
        raise _not_a_backup(path)
    if (log := Path(f"{path}-wal")).exists() and log.stat().st_size:
        raise InvalidInputError(
            f"{path} is a database whose latest changes are still in {log.name}. "
            "Make a backup of it with `casekeep backup`, and restore that."
        )
    shutil.copyfile(path, copy)
    try:
        with closing(sqlite3.connect(copy)) as connection:
            _check_versions(connection, path)
            is_sound = (
                connection.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
                and connection.execute("PRAGMA foreign_key_check").fetchone() is None
            )
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        is_sound = False
    if not (is_sound and _is_as_sealed(path)):
        raise InvalidInputError(
            f"{path} is damaged or incomplete, so nothing was restored. "
            "Copy it again, or use another backup."
        )


def _check_versions(connection: sqlite3.Connection, path: Path) -> None:
    tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    if VERSION_TABLE not in tables:
        raise _not_a_backup(path)
    for table in tables & SCHEMAS.keys():
        found = {each for (each,) in connection.execute(f"SELECT version_num FROM {table}")}
        if found - set(known_revisions(SCHEMAS[table])):
            raise InvalidInputError(
                f"{path} was made by a newer Casekeep, so nothing was restored. Upgrade Casekeep."
            )


def _not_a_backup(path: Path) -> InvalidInputError:
    return InvalidInputError(
        f"{path} is not a Casekeep backup. Give a file made by `casekeep backup`, unzipped. "
        "An export is loaded with `casekeep import`."
    )


def _is_as_sealed(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(_CHECKSUM_AT)
        sealed = file.read(len(_UNSEALED))
    return sealed == _UNSEALED or sealed == _checksum(path)


def _checksum(path: Path) -> bytes:
    total = 0
    with path.open("rb") as file:
        file.seek(_HEADER_BYTES)
        while block := file.read(2**20):
            total = zlib.crc32(block, total)
    return total.to_bytes(len(_UNSEALED))
