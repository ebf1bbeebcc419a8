"""Builds the SQLAlchemy engine for each store, and makes SQLite's connections quicker to use."""

import asyncio
import json
import sqlite3
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self, cast

import aiosqlite
from sqlalchemy import URL, event
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from memory.errors import InvalidInputError, StoreError

BUSY_SECONDS = 30
# Each of twenty connections has a page cache, which any other's write empties, so it is kept small.
_PRAGMAS = ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON", "cache_size=-512")


_OPTIONS: dict[str, Any] = {
    # `Database.write` begins its own transactions, so a read costs a single round trip.
    "isolation_level": "AUTOCOMMIT",
    "skip_autocommit_rollback": True,
    "hide_parameters": True,  # they are customers' text, and errors get logged
    "json_serializer": partial(json.dumps, ensure_ascii=False),
}


class _Result(list[Any]):
    """All the rows of a statement, with what its cursor knew about them."""

    description: Any = None
    rowcount = -1
    lastrowid: int | None = None


class _ResultCursor(sqlite3.Cursor):
    def fetchall(self) -> _Result:
        result = _Result(super().fetchall())
        result.description = self.description
        result.rowcount, result.lastrowid = self.rowcount, self.lastrowid
        return result


class EagerConnection(sqlite3.Connection):
    """With this as its `factory`, aiosqlite's `execute_fetchall` returns a whole `_Result`."""

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        return self.cursor(_ResultCursor).execute(sql, parameters)


class EagerCursor:
    """As much of `aiosqlite.Cursor` as SQLAlchemy uses. Even a streamed result is read whole.

    It visits SQLite's thread once for each statement. aiosqlite's own cursor goes there four times:
    to open, execute, fetch and close. Each visit costs more than most statements do, and a writer
    holds its lock through all of them.
    """

    def __init__(self, connection: aiosqlite.Connection) -> None:
        self._connection = connection
        self._rows: deque[Any] = deque()
        self.description: Any = None
        self.rowcount = -1
        self.lastrowid: int | None = None

    async def __aenter__(self) -> Self:
        return self

    async def execute(self, sql: str, parameters: Any = ()) -> None:
        result = cast("_Result", await self._connection.execute_fetchall(sql, parameters))
        self._rows, self.description = deque(result), result.description
        self.rowcount, self.lastrowid = result.rowcount, result.lastrowid

    async def executemany(self, sql: str, rows: Any) -> None:
        self.rowcount = (await self._connection.executemany(sql, rows)).rowcount

    async def fetchone(self) -> Any:
        return self._rows.popleft() if self._rows else None

    async def fetchmany(self, size: int | None = None) -> list[Any]:
        return [self._rows.popleft() for _ in range(min(size or 1, len(self._rows)))]

    async def fetchall(self) -> list[Any]:
        rows, self._rows = list(self._rows), deque()
        return rows

    async def close(self) -> None:
        self._rows.clear()


class ConnectionPool:
    """Keeps idle connections out of SQLAlchemy's pool, since a checkout costs as much as a query.

    With `keep` off, as on PostgreSQL, every use goes through that pool, which first checks that the
    connection is alive.
    """

    def __init__(self, connect: Callable[[], Awaitable[AsyncConnection]], *, keep: bool) -> None:
        self._connect = connect
        self._keep = keep
        self._readers: list[AsyncConnection] = []
        self._writers: list[AsyncConnection] = []  # apart, so that no write waits behind reads
        self._waiting = 0

    @asynccontextmanager
    async def lend(self, *, writing: bool) -> AsyncIterator[AsyncConnection]:
        home = self._writers if writing else self._readers
        idle = home or self._readers
        connection = idle.pop() if idle else await self._from_pool()
        is_reusable = False
        try:
            yield connection
            is_reusable = not connection.invalidated
        finally:
            # A task that waits on SQLAlchemy's pool gets a connection only if one is returned.
            if is_reusable and self._keep and (writing or not self._waiting):
                home.append(connection)
            else:
                await asyncio.shield(connection.close())

    async def close(self) -> None:
        self._keep = False
        while idle := self._readers or self._writers:
            await idle.pop().close()

    async def _from_pool(self) -> AsyncConnection:
        self._waiting += 1
        try:
            return await self._connect()
        finally:
            self._waiting -= 1


def create_engine(path: Path | None, url: str | None) -> AsyncEngine:
    """Returns the engine for a SQLite file or a PostgreSQL URL. Call it in a thread."""
    return _sqlite(path) if path else _postgres(url or "")


def connect_errors(is_postgres: bool) -> tuple[type[Exception], ...]:
    """What a driver raises, unwrapped, when it cannot connect."""
    if not is_postgres:
        return PoolTimeoutError, OSError
    import asyncpg

    return PoolTimeoutError, OSError, asyncpg.PostgresError, asyncpg.InterfaceError, ValueError


@contextmanager
def using_folder(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"The data folder {folder} cannot be used: {error.strerror}. "
            "Choose a folder that you can write to."
        ) from error


def _sqlite(path: Path) -> AsyncEngine:
    if sqlite3.sqlite_version_info < (3, 35):
        raise StoreError(
            f"This Python has SQLite {sqlite3.sqlite_version}, which lacks RETURNING. "
            "Use a Python built with SQLite 3.35 or later, or PostgreSQL."
        )
    with using_folder(path.parent):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)  # SQLite gives its log the same mode
            if [*path.parent.iterdir()] == [path]:
                path.parent.chmod(0o700)
    engine = create_async_engine(
        URL.create("sqlite+aiosqlite", database=str(path)),
        connect_args={"timeout": BUSY_SECONDS, "factory": EagerConnection},
        # A connection is a thread and a parsed schema, which is too costly to open for each burst.
        pool_size=20,
        max_overflow=0,
        pool_use_lifo=True,
        **_OPTIONS,
    )

    @event.listens_for(engine.sync_engine, "connect")
    def configure(connection: Any, _: object) -> None:
        driver = connection.driver_connection
        driver.cursor = partial(EagerCursor, driver)
        cursor = connection.cursor()
        for pragma in _PRAGMAS:
            cursor.execute(f"PRAGMA {pragma}")
        cursor.close()

    return engine


def _postgres(url: str) -> AsyncEngine:
    if not url.startswith(("postgresql://", "postgres://")):
        raise InvalidInputError("The database URL must start with postgresql://.")
    try:
        import asyncpg
    except ImportError as error:
        raise StoreError("PostgreSQL needs an extra: install it with '.[postgres]'.") from error
    return create_async_engine(
        "postgresql+asyncpg://",
        # asyncpg reads the URL itself, so libpq's options such as `sslmode` work.
        async_creator=partial(asyncpg.connect, url, timeout=10),
        pool_pre_ping=True,
        pool_size=8,
        max_overflow=12,
        **_OPTIONS,
    )
