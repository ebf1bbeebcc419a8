"""Runs a folder of Alembic scripts, once across processes."""

import asyncio
import re
import threading
from pathlib import Path

from filelock import FileLock
from sqlalchemy import Connection, column, inspect, select, table

from memory.errors import StoreError
from memory.store import engines

_REVISION = re.compile(r"^revision\b[^=]*= *[\"'](\w+)", re.MULTILINE)
_POSTGRES_LOCK = 0x636173656B656570  # "casekeep"
_alembic_lock = threading.Lock()  # Alembic's `op` is global


def revisions(folder: Path) -> list[str]:
    """Lists a folder's revisions without importing Alembic, which would slow every command."""
    scripts = (script.read_text("utf-8") for script in folder.glob("*.py"))
    return sorted(found for script in scripts for found in _REVISION.findall(script))


def is_current(connection: Connection, known: list[str], version_table: str) -> bool:
    if not inspect(connection).has_table(version_table):
        return False
    found = connection.scalar(select(table(version_table, column("version_num"))))
    if found is not None and found not in known:
        raise StoreError(
            f"This store was written by a newer Casekeep (schema {found}, where this one knows "
            f"{known[-1]}). It was left untouched. Upgrade Casekeep to open it."
        )
    return found == known[-1]


def upgrade(path: Path | None, url: str | None, folder: Path, version_table: str) -> None:
    """Runs the pending scripts. It starts an event loop of its own, so call it in a thread."""
    with _alembic_lock:
        if path is None:
            asyncio.run(_upgrade(path, url, folder, version_table))
            return
        # Switching to WAL does not wait for other processes as a transaction does.
        with FileLock(path.with_suffix(".lock"), mode=0o600):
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
