"""Restores a backup. A copy is checked, upgraded and has erasures applied before it goes live."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from bot.conversation.erasure import renew_linked_accounts
from bot.operations import backup_file
from bot.operations.live_store import LockedStore, lock_store
from bot.operations.pending_work import drop_pending_work
from bot.settings import Settings
from bot.store.temporary_store import open_scratch, scratch_folder
from memory import Clock, InvalidInputError, utc_now
from memory.admin import FILE_NAME
from memory.manager import MemoryManager


@dataclass(frozen=True, slots=True)
class Restored:
    customers: int
    tickets: int
    erasures_reapplied: int
    ledger_lost: bool  # the old store was too damaged to say what had been erased
    interrupted: list[str]  # links to what the bot was working on, and will not take up again


async def restore_backup(
    settings: Settings,
    path: Path,
    *,
    overwrite: bool = False,
    resume: bool = False,
    clock: Clock = utc_now,
) -> Restored:
    """Leaves the index empty. `resume` says that the bot has not run since the backup."""
    async with scratch_folder() as folder:
        await asyncio.to_thread(backup_file.unpack, path, folder / FILE_NAME)
        async with open_scratch(settings, folder, clock) as copy, lock_store(settings) as live:
            _check_consent(live, overwrite, resume)
            reapplied = await _erase_again(copy, live)
            if settings.casekeep_retention_days:
                await copy.expire(settings.casekeep_retention_days)
            interrupted = [] if resume else await drop_pending_work(copy)
            await renew_linked_accounts(copy)
            customers = await copy.customers()
            await copy.database.vacuum()
            await live.replace_with(copy.database)
    tickets = sum(each.tickets for each in customers)
    return Restored(len(customers), tickets, reapplied, live.ledger is None, interrupted)


def _check_consent(live: LockedStore, overwrite: bool, resume: bool) -> None:
    if live.has_data and resume:
        raise InvalidInputError(
            "--resume is for moving to an empty store, and this one has data. Leave it out."
        )
    if live.has_data and not overwrite:
        raise InvalidInputError(
            "The store already has data, so nothing was restored. Pass --yes to replace all of it."
        )


async def _erase_again(copy: MemoryManager, live: LockedStore) -> int:
    async with copy.database.write() as conn:
        for table, rows in (live.ledger or {}).items():
            if rows:
                await conn.execute(copy.database.insert(table).on_conflict_do_nothing(), rows)
    return await copy.finish_erasures()
