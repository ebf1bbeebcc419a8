"""Restores a backup. A copy is checked, upgraded and has erasures applied before it goes live."""

import asyncio
import shutil
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import (
    Connection,
    StaticPool,
    String,
    Table,
    cast,
    create_engine,
    delete,
    exists,
    select,
    text,
    update,
)
from sqlalchemy.exc import DatabaseError
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation.cases import Cases
from bot.conversation.erasure import renew_linked_accounts
from bot.conversation.events import BackupRestored
from bot.conversation.jobs import DiscardDraft, Learn, SaveResolution
from bot.conversation.thread import AnswerStage
from bot.features.approvals import ApprovalStage, approvals
from bot.jobs.queue import Queue
from bot.operations.backup import unpack
from bot.row_copy import TABLES, replace_rows
from bot.runtime.cards import Cards, DrawCard
from bot.runtime.feature import Registry
from bot.settings import Settings
from bot.slack import events as slack_events
from bot.slack.ids import permalink
from bot.store.database import open_scratch, open_store, scratch_folder
from bot.store.tables import answers, cards, channels, jobs, threads
from memory import Clock, InvalidInputError, MemoryManager, StoreError, utc_now
from memory.manager import INDEX_FOLDER
from memory.search.pgvector import VECTOR_TABLE
from memory.sql import Database, tickets
from memory.store import FILE_NAME, tables

Ledger = dict[Table, list[dict[str, Any]]]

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

_ANY_WORKSPACE = "https://slack.com/"  # Slack sends a link here on to the reader's own
_POST_NOTHING = (
    DrawCard,  # once the cards that were never posted are gone
    DiscardDraft,
    SaveResolution,
    Learn,
    slack_events.Deleted,
    slack_events.SharingChanged,
    slack_events.Renumbered,
)
_MAY_POST = jobs.c.kind.not_in([each.kind for each in _POST_NOTHING])
_IS_POSTED = cast(cards.c.places, String) != "[]"
# A draft whose card was posted is kept: staff can still act on it, or already have.
_ON_A_CARD = (answers.c.stage == AnswerStage.REVIEW) & answers.c.message_key.in_(
    select(cards.c.subject).where(_IS_POSTED)
)
_UNREAD = threads.c.triage.is_not(None)
_ANSWER_DUE = _UNREAD | threads.c.owed & ~exists().where(
    answers.c.ticket_key == threads.c.ticket_key, _ON_A_CARD
)


@dataclass(frozen=True, slots=True)
class LockedStore:
    has_data: bool
    ledger: Ledger | None  # None when damage makes it unreadable
    replace_with: Callable[[Database], Awaitable[None]]  # empties the index too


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
        await asyncio.to_thread(unpack, path, folder / FILE_NAME)
        async with open_scratch(settings, folder, clock) as copy, _lock_store(settings) as live:
            _check_consent(live, overwrite, resume)
            reapplied = await _erase_again(copy, live)
            if settings.casekeep_retention_days:
                await copy.expire(settings.casekeep_retention_days)
            interrupted = [] if resume else await _drop_pending_work(copy)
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


def _lock_store(settings: Settings) -> AbstractAsyncContextManager[LockedStore]:
    """Refuses a store that is in use, because a running bot's caches would go stale."""
    return _lock_postgres(settings) if settings.database_url else _lock_sqlite(settings)


def _has_data(connection: Connection) -> bool:
    kept = (table for table in TABLES if table.name not in _HOUSEKEEPING)
    return any(connection.scalar(select(exists().select_from(table))) for table in kept)


def _ledger(connection: Connection) -> Ledger:
    found = {
        t: [dict(row) for row in connection.execute(select(t)).mappings()] for t in tables.LEDGER
    }
    return found if found[tables.erasures] else {}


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
        has_data, ledger = await conn.run_sync(_has_data), await conn.run_sync(_ledger)
        yield LockedStore(has_data, ledger, partial(_replace_postgres, conn))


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
        has_data, ledger = await asyncio.to_thread(_lock_and_read, live)
        yield LockedStore(
            has_data, ledger, lambda new: asyncio.to_thread(_replace_sqlite, live, path, new)
        )
    finally:
        await asyncio.to_thread(live.close)


def _lock_and_read(live: sqlite3.Connection) -> tuple[bool, Ledger | None]:
    try:
        # In WAL mode every open connection holds a shared lock, even while it is idle.
        live.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
    except sqlite3.DatabaseError as error:
        if not _is_damage(error):
            raise StoreError(_IN_USE) from error
    if not _ledger_is_sound(live):
        return True, None
    engine = create_engine("sqlite://", creator=lambda: live, poolclass=StaticPool)
    with engine.connect() as connection:
        ledger = _ledger(connection)
        try:
            return _has_data(connection), ledger
        except DatabaseError:
            return True, ledger


def _ledger_is_sound(live: sqlite3.Connection) -> bool:
    """Check only the erasure ledger, which is worth keeping when other tables are damaged."""
    try:
        live.execute("PRAGMA writable_schema=ON")  # or SQLite reads nothing of a file cut short
        checks = (live.execute(f"PRAGMA integrity_check({table.name})") for table in tables.LEDGER)
        return all(check.fetchall() == [("ok",)] for check in checks)
    except sqlite3.DatabaseError:
        return False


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


async def _drop_pending_work(memory: MemoryManager) -> list[str]:
    """Takes out of a backup whatever would make the bot say or do something a second time.

    The bot went on working after the backup was made, and the backup cannot know how far it got.
    Returns links to the threads and messages whose work was dropped, for a person to check.
    """
    async with memory.database.write() as conn:
        links = await _interrupted(conn)
        await conn.execute(delete(jobs).where(_MAY_POST))
        await conn.execute(delete(cards).where(~_IS_POSTED))
        queue = Queue(memory.database, memory.clock)
        cases = Cases(memory, queue, Cards(queue), Registry(), _ANY_WORKSPACE)
        with_card = {*await conn.scalars(select(answers.c.ticket_key).where(_ON_A_CARD))}
        await conn.execute(
            delete(answers).where(answers.c.stage != AnswerStage.POSTED, ~_ON_A_CARD)
        )
        may_post = _ANSWER_DUE | threads.c.remind_at.is_not(None) | ~threads.c.rating_asked
        for key in (await conn.scalars(select(threads.c.ticket_key).where(may_post))).all():
            await cases.apply(conn, key, BackupRestored(memory.clock(), key in with_card))
        approved = approvals.c.stage == ApprovalStage.APPROVED
        await conn.execute(update(approvals).where(approved).values(stage=ApprovalStage.STARTED))
        # Catching up would take every question since the backup for a new one.
        await conn.execute(update(channels).values(since=memory.clock()))
    return links


async def _interrupted(conn: AsyncConnection) -> list[str]:
    busy = (
        select(jobs.c.ticket_key)
        .where(_MAY_POST)
        .union(
            select(threads.c.ticket_key).where(_ANSWER_DUE),
            select(cards.c.ticket_key).where(~_IS_POSTED),
        )
    )
    in_progress = select(tickets.c.url).where(tickets.c.key.in_(busy), tickets.c.url.is_not(None))
    unread = select(jobs.c.payload).where(jobs.c.kind == slack_events.Posted.kind)
    posts = [slack_events.Posted.model_validate(payload) for payload in await conn.scalars(unread)]
    return [
        *await conn.scalars(in_progress.order_by(tickets.c.created_at)),
        *(permalink(_ANY_WORKSPACE, each.channel, each.post.ts) for each in posts),
    ]
