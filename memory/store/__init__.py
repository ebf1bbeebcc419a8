"""Connections and transactions, alike on SQLite and PostgreSQL."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from pathlib import Path
from typing import Self

from sqlalchemy import Executable, Table
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DatabaseError, DBAPIError, InterfaceError, OperationalError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

from memory.errors import StoreError
from memory.store import engines, migrator
from memory.store.connection_pool import ConnectionPool

FILE_NAME = "casekeep.db"
MIGRATIONS = Path(__file__).with_name("migrations")
VERSION_TABLE = "memory_version"


class Database:
    def __init__(self, engine: AsyncEngine, path: Path | None, url: str | None) -> None:
        self.engine = engine
        self.path = path
        self.is_postgres = path is None
        self._url = url
        self._after_commit: dict[AsyncConnection, list[Callable[[], object]]] = {}
        self._inserts: dict[Table, Executable] = {}
        # SQLite has one writer. Queueing here is fair, where its busy handler sleeps and polls.
        self._writer = nullcontext() if self.is_postgres else asyncio.Lock()
        self._ordinary = nullcontext() if self.is_postgres else asyncio.Lock()
        self._pool = ConnectionPool(self._connect, keep=not self.is_postgres)

    @classmethod
    @asynccontextmanager
    async def open(cls, folder: Path, url: str | None = None) -> AsyncIterator[Self]:
        """The store in `folder`, or the PostgreSQL one at `url`, with memory's tables current."""
        path = None if url else folder / FILE_NAME
        database = cls(await asyncio.to_thread(engines.create_engine, path, url), path, url)
        try:
            await database.migrate(MIGRATIONS, VERSION_TABLE)
            yield database
        finally:
            await database._pool.close()
            await database.engine.dispose()

    def read(self) -> AbstractAsyncContextManager[AsyncConnection]:
        """A connection on which each statement sees all that was committed before it."""
        return self._connection(writing=False)

    @asynccontextmanager
    async def write(self, *, urgent: bool = False) -> AsyncIterator[AsyncConnection]:
        """Runs one transaction, which is durable once the block ends. Do not nest them.

        An `urgent` one waits for at most one ordinary one, however many are queued.
        """
        queue = nullcontext() if urgent else self._ordinary
        async with queue, self._writer, self._connection(writing=True) as connection:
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

    async def migrate(self, folder: Path, version_table: str) -> None:
        """Runs one folder's pending migrations. A newer version's store is refused untouched."""
        known = await asyncio.to_thread(migrator.revisions, folder)
        async with self.read() as connection:
            if await connection.run_sync(migrator.is_current, known, version_table):
                return
        try:
            await asyncio.to_thread(migrator.upgrade, self.path, self._url, folder, version_table)
        except DBAPIError as error:
            raise self._failure(error.orig) from error

    async def vacuum(self) -> bool:
        """Leave no deleted text in SQLite's files. False if a reader kept the log in use."""
        if self.is_postgres:
            return True
        async with self._writer, self.read() as connection:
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
