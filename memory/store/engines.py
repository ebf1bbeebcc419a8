"""Builds the SQLAlchemy engine for each store."""

import json
import sqlite3
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, event
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from memory.errors import InvalidInputError, StoreError
from memory.store.eager_cursor import EagerConnection, EagerCursor

BUSY_SECONDS = 30

_OPTIONS: dict[str, Any] = {
    # `Database.write` begins its own transactions, so a read costs a single round trip.
    "isolation_level": "AUTOCOMMIT",
    "skip_autocommit_rollback": True,
    "hide_parameters": True,  # they are customers' text, and errors get logged
    "json_serializer": partial(json.dumps, ensure_ascii=False),
}


def create_engine(path: Path | None, url: str | None) -> AsyncEngine:
    """Returns the engine for a SQLite file or a PostgreSQL URL. Call it in a thread."""
    return _sqlite(path) if path else _postgres(url or "")


def connect_errors(is_postgres: bool) -> tuple[type[Exception], ...]:
    """What a driver raises, unwrapped, when it cannot connect."""
    if not is_postgres:
        return PoolTimeoutError, OSError
    import asyncpg

    return PoolTimeoutError, OSError, asyncpg.PostgresError, asyncpg.InterfaceError, ValueError


def _sqlite(path: Path) -> AsyncEngine:
    if sqlite3.sqlite_version_info < (3, 35):
        raise StoreError(
            f"This Python has SQLite {sqlite3.sqlite_version}, which lacks RETURNING. "
            "Use a Python built with SQLite 3.35 or later, or PostgreSQL."
        )
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)  # SQLite gives its log the same mode
            if [*path.parent.iterdir()] == [path]:
                path.parent.chmod(0o700)
    except OSError as error:
        raise StoreError(
            f"The data folder {path.parent} cannot be used: {error.strerror}. "
            "Choose a folder that you can write to."
        ) from error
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
        for pragma in ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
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
