"""The database: connections, transactions and migrations, alike on SQLite and PostgreSQL."""

import asyncio
import os
import re
import threading
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from pathlib import Path
from typing import Any, Self

from filelock import lock_descriptor, unlock_descriptor
from sqlalchemy import Connection, Executable, Table, column, inspect, select, table
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DatabaseError, DBAPIError, InterfaceError, OperationalError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

from memory.errors import StoreError
from memory.store import engines
from memory.store.engines import ConnectionPool
from memory.store.rows import AnyRow

FILE_NAME = "casekeep.db"
MIGRATIONS = Path(__file__).with_name("migrations")
VERSION_TABLE = "memory_version"

_REVISION = re.compile(r"^revision\b[^=]*= *[\"'](\w+)", re.MULTILINE)
_POSTGRES_LOCK = 0x636173656B656570  # "casekeep"
_alembic_lock = threading.Lock()  # Alembic's `op` is global


class _Writer:
    """Lets one task, among all processes, write to a SQLite file or checkpoint it.

    SQLite's own lock ends before the checkpoint that follows a commit. Up to 3.51.2, a write by
    another connection at that instant can damage the file.
    """

    def __init__(self, path: Path) -> None:
        """It opens a file, so call it in a thread."""
        self._path = path
        self._tasks = asyncio.Lock()
        with engines.using_folder(path.parent):
            self._file = os.open(path.with_suffix(".writer"), os.O_RDWR | os.O_CREAT, 0o600)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        async with self._tasks:
            deadline = time.monotonic() + engines.BUSY_SECONDS
            while not lock_descriptor(self._file, blocking=False):
                if time.monotonic() > deadline:
                    raise StoreError(
                        f"The store at {self._path} is locked. Wait for the other Casekeep "
                        "command that is writing to it, or stop that."
                    )
                await asyncio.sleep(0.005)
            try:
                yield
            finally:
                unlock_descriptor(self._file)

    def close(self) -> None:
        os.close(self._file)


class Database:
    def __init__(
        self, engine: AsyncEngine, path: Path | None, url: str | None, writer: _Writer | None = None
    ) -> None:
        self.engine = engine
        self.path = path
        self.is_postgres = path is None
        self._url = url
        self._after_commit: dict[AsyncConnection, list[Callable[[], object]]] = {}
        self._inserts: dict[Table, Executable] = {}
        # SQLite has one writer. Queueing here is fair, where its busy handler sleeps and polls.
        self._writer = writer.turn if writer else nullcontext
        self._ordinary = nullcontext() if self.is_postgres else asyncio.Lock()
        self._pool = ConnectionPool(self._connect, keep=not self.is_postgres)

    @classmethod
    @asynccontextmanager
    async def open(cls, folder: Path, url: str | None = None) -> AsyncIterator[Self]:
        """The store in `folder`, or the PostgreSQL one at `url`, with memory's tables current."""
        path = None if url else folder / FILE_NAME
        engine = await asyncio.to_thread(engines.create_engine, path, url)
        writer = await asyncio.to_thread(_Writer, path) if path else None
        database = cls(engine, path, url, writer)
        try:
            await database.migrate(MIGRATIONS, VERSION_TABLE)
            yield database
        finally:
            await database._pool.close()
            await database.engine.dispose()
            if writer:
                writer.close()

    def read(self) -> AbstractAsyncContextManager[AsyncConnection]:
        """A connection on which each statement sees all that was committed before it."""
        return self._connection(writing=False)

    async def rows(
        self, query: Executable, parameters: Mapping[str, Any] | None = None
    ) -> list[AnyRow]:
        """Reads with one statement."""
        async with self.read() as connection:
            return list(await connection.execute(query, parameters))

    @asynccontextmanager
    async def write(self, *, urgent: bool = False) -> AsyncIterator[AsyncConnection]:
        """Runs one transaction, which is durable once the block ends. Do not nest them.

        An `urgent` one waits for at most one ordinary one, however many are queued.
        """
        queue = nullcontext() if urgent else self._ordinary
        async with queue, self._writer(), self._connection(writing=True) as connection:
            callbacks = self._after_commit[connection] = []
            try:
                # A deferred SQLite transaction that reads first can fail at once when it writes.
                await connection.exec_driver_sql("BEGIN" if self.is_postgres else "BEGIN IMMEDIATE")
                yield connection
                await connection.exec_driver_sql("COMMIT")
            except BaseException:
                await _roll_back(connection)
                raise
            finally:
                del self._after_commit[connection]
            for callback in callbacks:
                callback()

    def after_commit(self, connection: AsyncConnection, callback: Callable[[], object]) -> None:
        """Call this once the connection's open transaction has committed, and not if it fails."""
        self._after_commit[connection].append(callback)

    def insert(self, table: Table) -> postgresql.Insert | sqlite.Insert:
        return postgresql.insert(table) if self.is_postgres else sqlite.insert(table)

    def insert_new(self, table: Table) -> Executable:
        """An insert that skips a row whose key is taken. The result's `rowcount` says which."""
        if table not in self._inserts:
            self._inserts[table] = self.insert(table).on_conflict_do_nothing()
        return self._inserts[table]

    def upsert(self, table: Table, *replaced: str) -> Executable:
        """An insert that, if the row's key is taken, sets only the columns in `replaced`."""
        statement = self.insert(table)
        changes = {name: statement.excluded[name] for name in replaced}
        return statement.on_conflict_do_update(index_elements=table.primary_key, set_=changes)

    async def migrate(self, folder: Path, version_table: str) -> None:
        """Runs one folder's pending migrations. A newer version's store is refused untouched."""
        known = await asyncio.to_thread(known_revisions, folder)
        async with self.read() as connection:
            if await connection.run_sync(is_migrated, known, version_table):
                return
        try:
            # Switching to WAL does not wait for other processes as a transaction does.
            async with self._writer():
                await asyncio.to_thread(run_migrations, self.path, self._url, folder, version_table)
        except DBAPIError as error:
            raise self._failure(error.orig) from error

    async def vacuum(self) -> bool:
        """Leave no deleted text in SQLite's files. False if a reader kept the log in use."""
        if self.is_postgres:
            return True
        async with self._writer(), self.read() as connection:
            # `secure_delete` is not enough: rebalancing leaves stale copies of cells in live pages.
            await connection.exec_driver_sql("VACUUM")
            for _ in range(3):  # each try waits for readers as long as the busy timeout
                result = await connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
                if not result.one().busy:
                    return True
                await asyncio.sleep(0.2)
        return False

    @asynccontextmanager
    async def _connection(self, *, writing: bool) -> AsyncIterator[AsyncConnection]:
        try:
            async with self._pool.lend(writing=writing) as connection:
                yield connection
        except DBAPIError as error:
            outage = isinstance(error, OperationalError | InterfaceError)
            if outage or error.connection_invalidated or type(error) is DatabaseError:
                raise self._failure(error.orig) from error
            raise

    async def _connect(self) -> AsyncConnection:
        try:
            return await self.engine.connect()
        except DBAPIError as error:
            raise self._failure(error.orig) from error
        except engines.connect_errors(self.is_postgres) as error:
            raise self._failure(error) from error

    def _failure(self, cause: BaseException | None) -> StoreError:
        if self.path:
            return StoreError(
                f"The store at {self.path} cannot be used: {cause}. Check the disk's free space "
                "and the file's permissions, or restore a backup if the file is damaged."
            )
        return StoreError(
            f"PostgreSQL cannot be used: {cause}. Check the database URL, that the server is "
            "running, and that it has the pgvector extension."
        )


async def _roll_back(connection: AsyncConnection) -> None:
    """Rolls back, or else discards the connection, because it may still hold the write lock."""
    if connection.invalidated:
        return
    try:
        await connection.exec_driver_sql("ROLLBACK")
    except DBAPIError:
        await connection.invalidate()


def known_revisions(folder: Path) -> list[str]:
    """Lists a folder's revisions without importing Alembic, which would slow every command."""
    scripts = (script.read_text("utf-8") for script in folder.glob("*.py"))
    return sorted(found for script in scripts for found in _REVISION.findall(script))


def is_migrated(connection: Connection, known: list[str], version_table: str) -> bool:
    if not inspect(connection).has_table(version_table):
        return False
    found = connection.scalar(select(table(version_table, column("version_num"))))
    if found is not None and found not in known:
        raise StoreError(
            f"This store was written by a newer Casekeep (schema {found}, where this one knows "
            f"{known[-1]}). It was left untouched. Upgrade Casekeep to open it."
        )
    return found == known[-1]


def run_migrations(path: Path | None, url: str | None, folder: Path, version_table: str) -> None:
    """Runs the pending scripts. It starts an event loop of its own, so call it in a thread."""
    with _alembic_lock:
        asyncio.run(_upgrade(path, url, folder, version_table))


async def _upgrade(path: Path | None, url: str | None, folder: Path, version_table: str) -> None:
    # With foreign keys on, SQLite's way of altering a table deletes the rows that cascade from it.
    on_sqlite = ("PRAGMA journal_mode=WAL", "PRAGMA foreign_keys=OFF", "BEGIN IMMEDIATE")
    on_postgres = ("BEGIN", f"SELECT pg_advisory_xact_lock({_POSTGRES_LOCK})")
    engine = engines.create_engine(path, url)
    try:
        async with engine.connect() as connection:
            for statement in on_sqlite if path else on_postgres:
                await connection.exec_driver_sql(statement)
            await connection.run_sync(_run_scripts, folder, version_table)
            await connection.exec_driver_sql("COMMIT")
    finally:
        await engine.dispose()


def _run_scripts(connection: Connection, folder: Path, version_table: str) -> None:
    from alembic.operations import Operations
    from alembic.runtime.migration import MigrationContext, MigrationStep
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory(folder, version_locations=[folder])

    def steps(current: tuple[str, ...], _: MigrationContext) -> list[MigrationStep]:
        pending = reversed(list(scripts.iterate_revisions("head", current or "base")))
        return [MigrationStep.upgrade_from_script(scripts.revision_map, each) for each in pending]

    options = {"version_table": version_table, "fn": steps}
    context = MigrationContext.configure(connection, opts=options)
    with Operations.context(context):
        context.run_migrations()
