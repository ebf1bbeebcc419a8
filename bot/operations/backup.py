"""Writes the store, as it was at one instant, to one file. The bot may be running."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.exc import OperationalError

from bot.operations import backup_file
from bot.settings import Settings
from bot.store.row_copy import replace_rows
from bot.store.temporary_store import open_scratch, scratch_folder
from memory import InvalidInputError, StoreError
from memory.admin import tables
from memory.manager import MemoryManager
from memory.sql import Database, customers, tickets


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
                await _write(copy.database, draft)
        else:
            await _write(memory.database, draft)
        await asyncio.to_thread(backup_file.publish, draft, path)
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
    if path.exists() and not (
        path.is_file() and (path.stat().st_size == 0 or backup_file.is_sqlite(path))
    ):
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


async def _write(database: Database, draft: Path) -> None:
    async with database.read() as conn:
        try:
            # Unlike a copy of the pages, this carries none of the text that was deleted.
            await conn.exec_driver_sql("VACUUM INTO ?", (str(draft),))
        except OperationalError as error:
            raise StoreError(
                f"The backup was not written: {error.orig}. Check the free space where it goes."
            ) from error
