"""A cursor that visits SQLite's thread once for each statement.

aiosqlite's own goes there to open, to execute, to fetch and to close. On a busy event loop each
trip costs more than the statement does, and a writer holds its lock through all of them.
"""

import sqlite3
from collections.abc import Callable
from typing import Any, Self

import aiosqlite

_EAGER_ROWS = 500  # a longer result takes further trips, so that it can still be streamed


class EagerCursor:
    """As much of `aiosqlite.Cursor` as SQLAlchemy uses."""

    def __init__(self, connection: aiosqlite.Connection) -> None:
        self._connection = connection
        self._cursor: sqlite3.Cursor | None = None
        self._rows: list[Any] = []
        self._is_open = False
        self.description: Any = None
        self.rowcount = -1
        self.lastrowid: int | None = None

    async def __aenter__(self) -> Self:
        return self

    async def execute(self, sql: str, parameters: Any = ()) -> None:
        self._is_open = True  # so that `close` waits for a statement that was cancelled
        await self._in_thread(lambda: self._take(self._connection._conn.execute(sql, parameters)))

    async def executemany(self, sql: str, rows: Any) -> None:
        self._is_open = True
        await self._in_thread(lambda: self._take(self._connection._conn.executemany(sql, rows)))

    async def fetchone(self) -> Any:
        return next(iter(await self.fetchmany(1)), None)

    async def fetchmany(self, size: int | None = None) -> list[Any]:
        size = size or 1
        if self._cursor and len(self._rows) < size:
            self._rows += await self._in_thread(self._cursor.fetchmany, size)
        rows, self._rows = self._rows[:size], self._rows[size:]
        return rows

    async def fetchall(self) -> list[Any]:
        rows, self._rows = self._rows, []
        return rows + await self._in_thread(self._cursor.fetchall) if self._cursor else rows

    async def close(self) -> None:
        if self._is_open:
            await self._in_thread(self._close)

    def _take(self, cursor: sqlite3.Cursor) -> None:
        self._cursor = cursor
        self._rows = cursor.fetchmany(_EAGER_ROWS)
        self.description = cursor.description
        self.rowcount, self.lastrowid = cursor.rowcount, cursor.lastrowid
        if len(self._rows) < _EAGER_ROWS:
            self._close()

    def _close(self) -> None:
        if self._cursor:
            self._cursor.close()
        self._cursor, self._is_open = None, False

    async def _in_thread(self, work: Callable[..., Any], *arguments: Any) -> Any:
        return await self._connection._execute(work, *arguments)  # type: ignore[no-untyped-call]
