"""A copy of the user's store to play on. The original is only ever opened for reading."""

import asyncio
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import delete

from bot.sandbox.company import Company
from bot.sandbox.harness import Harness
from bot.settings import Settings
from bot.store import tables
from bot.store.channels import Channel, Channels
from bot.store.database import SCHEMAS, open_store
from bot.store.row_copy import replace_rows
from memory import MemoryManager, NotFoundError, StoreError
from memory.admin import FILE_NAME, INDEX_FOLDER, create_engine, migrator
from memory.sql import Database

# The tables to empty: pending work, and all that ties a ticket to the real Slack.
_LIVE = (
    tables.jobs,
    tables.answers,
    tables.approvals,
    tables.posts,
    tables.threads,
    tables.channels,
    tables.switches,
    tables.spend,
)


async def copied_company(harness: Harness, original: Settings) -> Company:
    folder = harness.settings.casekeep_data_dir
    if not original.database_url:
        await asyncio.to_thread(_copy_files, original.casekeep_data_dir, folder)
    async with open_store(harness.settings) as memory:
        if original.database_url:
            await _copy_postgres(original.database_url, memory.database)
        channels = await Channels(memory.database).all()
        await _detach(memory.database)
        company = await _company(harness, memory, channels)
    await company.start()
    return company


async def _company(harness: Harness, memory: MemoryManager, channels: list[Channel]) -> Company:
    company = Company(harness, "Copy of your store")
    channel_of = {channel.account: channel for channel in channels}
    for each in sorted(await memory.customers(), key=lambda each: -each.tickets):
        if not (customer := each.customer).is_person:
            company.add_account(customer.id, customer.name, original=channel_of.get(customer.id))
    if not company.accounts:
        raise _nothing_to_copy("Your store has no customer accounts")
    return company


def _copy_files(source: Path, target: Path) -> None:
    path = source.resolve() / FILE_NAME
    if not path.is_file():
        raise _nothing_to_copy(f"There is no store in {source}")
    # The index goes first, so it is never newer than the rows. Search mends what is missing.
    with suppress(OSError):
        shutil.copytree(source / INDEX_FOLDER, target / INDEX_FOLDER)
    try:
        with (
            closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as reading,
            closing(sqlite3.connect(target / FILE_NAME)) as writing,
        ):
            reading.backup(writing)  # one snapshot, whatever a running bot writes meanwhile
    except sqlite3.Error as error:
        raise StoreError(f"{path} cannot be copied: {error}. Run `casekeep doctor`.") from error


async def _copy_postgres(url: str, target: Database) -> None:
    source = Database(await asyncio.to_thread(create_engine, None, url), None, url)
    try:
        async with source.read() as reading, target.write() as writing:
            await reading.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            for version_table, migrations in SCHEMAS.items():
                known = await asyncio.to_thread(migrator.revisions, migrations)
                if not await reading.run_sync(migrator.is_current, known, version_table):
                    raise StoreError(
                        "The database is empty or from an older Casekeep, and the sandbox never "
                        "changes it. Run `casekeep customers` to bring it up to date."
                    )
            await replace_rows(reading, writing)
    finally:
        await source.engine.dispose()


async def _detach(copy: Database) -> None:
    async with copy.write() as conn:
        for table in _LIVE:
            await conn.execute(delete(table))


def _nothing_to_copy(cause: str) -> NotFoundError:
    return NotFoundError(
        f"{cause}. Bring your history with `casekeep import`, or leave out --my-store to try "
        "the sample company."
    )
