import asyncio
import fcntl
import sqlite3
import stat
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import event, insert, select, text

from memory import InvalidInputError, StoreError
from memory.store import Database, tables


@pytest.fixture
async def database(tmp_path, database_url):
    async with Database.open(tmp_path / "store", database_url) as database:
        yield database


async def put(database, key):
    async with database.write() as connection:
        await connection.execute(insert(tables.scrubs).values(key=key, shelf="s"))


async def keys(database):
    async with database.read() as connection:
        return set(await connection.scalars(select(tables.scrubs.c.key)))


async def test_the_migration_matches_the_tables(database):
    def differences(connection):
        def ours(name, kind, _):
            return kind != "table" or name in tables.metadata.tables

        context = MigrationContext.configure(connection, opts={"include_name": ours})
        return compare_metadata(context, tables.metadata)

    async with database.read() as connection:
        assert await connection.run_sync(differences) == []


def test_every_table_about_a_customer_cascades():
    def cascades(table):
        return table is tables.customers or any(
            key.ondelete == "CASCADE" and cascades(key.column.table) for key in table.foreign_keys
        )

    without_customers_text = {
        *tables.LEDGER,
        tables.applied_erasures,
        tables.scrubs,
        tables.changes,
        tables.team,
        tables.sections,
        tables.issues,
    }
    loose = {table for table in tables.metadata.tables.values() if not cascades(table)}
    assert loose == without_customers_text


async def test_a_failed_write_leaves_nothing(database):
    with pytest.raises(ZeroDivisionError):
        async with database.write() as connection:
            await connection.execute(insert(tables.scrubs).values(key="half", shelf="s"))
            raise ZeroDivisionError
    await put(database, "whole")
    assert await keys(database) == {"whole"}


async def test_a_write_cancelled_at_any_step_is_atomic_and_keeps_no_lock(database):
    async def pair(n):
        async with database.write() as connection:
            for half in "ab":
                await connection.execute(insert(tables.scrubs).values(key=f"{half}{n}", shelf="s"))

    for n in range(40):
        task = asyncio.create_task(pair(n))
        await asyncio.sleep(n / 10_000)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        await put(database, f"after{n}")
    found = await keys(database)
    assert all((f"a{n}" in found) == (f"b{n}" in found) for n in range(40))


async def test_several_openers_migrate_once(tmp_path, database_url):
    async def salts():
        async with Database.open(tmp_path, database_url) as database, database.read() as connection:
            return tuple(await connection.scalars(select(tables.salts.c.value)))

    (only,) = set(await asyncio.gather(salts(), salts(), salts()))
    assert len(only) == 1


async def test_a_later_migration_keeps_rows_that_cascade(tmp_path, database):
    scripts = tmp_path / "scripts"
    scripts.mkdir()
    head = "import sqlalchemy as sa\nfrom alembic import op\n"
    (scripts / "first.py").write_text(
        f"{head}revision = '0001'\ndown_revision = None\ndef upgrade():\n"
        "    op.execute('CREATE TABLE a (k TEXT PRIMARY KEY, x TEXT)')\n"
        "    op.execute('CREATE TABLE b (k TEXT REFERENCES a (k) ON DELETE CASCADE)')\n"
        "    op.execute(\"INSERT INTO a VALUES ('1', 'x')\")\n"
        "    op.execute(\"INSERT INTO b VALUES ('1')\")\n"
    )
    await database.migrate(scripts, "other_version")
    (scripts / "second.py").write_text(
        f"{head}revision = '0002'\ndown_revision = '0001'\ndef upgrade():\n"
        "    with op.batch_alter_table('a') as a:\n        a.drop_column('x')\n"
    )
    await database.migrate(scripts, "other_version")
    async with database.read() as connection:
        joined = await connection.exec_driver_sql("SELECT * FROM a JOIN b USING (k)")
        assert joined.all() == [("1",)]


async def test_a_newer_store_is_refused_untouched(tmp_path):
    async with Database.open(tmp_path / "store") as database:
        path = database.path
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE memory_version SET version_num = '9999'")
    before = path.read_bytes()
    with pytest.raises(StoreError, match="newer Casekeep"):
        async with Database.open(tmp_path / "store"):
            pass
    assert path.read_bytes() == before


async def test_files_are_the_owners_alone(tmp_path):
    async with Database.open(tmp_path / "store") as database:
        await put(database, "k")
        modes = {stat.S_IMODE(file.stat().st_mode) for file in (tmp_path / "store").iterdir()}
    assert modes == {0o600}
    assert stat.S_IMODE((tmp_path / "store").stat().st_mode) == 0o700


async def test_a_damaged_file_and_a_wrong_url_are_explained(tmp_path):
    (tmp_path / "casekeep.db").write_text("not a database " * 100)
    with pytest.raises(StoreError, match="restore a backup"):
        async with Database.open(tmp_path):
            pass
    with pytest.raises(InvalidInputError, match="postgresql://"):
        async with Database.open(tmp_path, "mysql:///x"):
            pass


async def test_a_postgres_restart_is_survived(tmp_path, postgres, postgres_url):
    async with Database.open(tmp_path / "store", postgres_url) as database:
        await put(database, "before")
        postgres.stop()
        try:
            with pytest.raises(StoreError, match="server is running"):
                await keys(database)
        finally:
            postgres.start()
        await put(database, "between")
        postgres.restart()
        await put(database, "after")
        assert await keys(database) == {"before", "between", "after"}
    assert not (tmp_path / "store").exists()


async def test_an_urgent_write_overtakes_those_that_wait(tmp_path):
    order = []

    async def write(name, **options):
        async with database.write(**options):
            order.append(name)

    async with Database.open(tmp_path) as database:
        await asyncio.gather(*map(write, range(5)), write("urgent", urgent=True))
    assert order == [0, "urgent", 1, 2, 3, 4]


async def test_more_users_than_connections_are_all_served_even_when_some_fail(tmp_path):
    async def use(number):
        async with (database.read if number % 3 else database.write)() as connection:
            return await connection.scalar(select(1)) / (number % 7)

    async with Database.open(tmp_path) as database:
        for _ in range(2):
            results = await asyncio.gather(*map(use, range(140)), return_exceptions=True)
            failures = [type(each) for each in results if isinstance(each, Exception)]
            assert failures == [ZeroDivisionError] * 20


@pytest.mark.parametrize("count", [0, 499, 500, 501, 1700])
async def test_a_long_result_arrives_whole_whether_fetched_or_streamed(tmp_path, count):
    numbers = text(
        "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < :count) "
        "SELECT i FROM n WHERE i < :count"
    ).bindparams(count=count)
    async with Database.open(tmp_path) as database, database.read() as connection:
        assert list(await connection.scalars(numbers)) == list(range(count))
        async with connection.stream(numbers) as rows:
            assert [row.i async for row in rows] == list(range(count))


async def test_no_other_process_can_write_while_sqlite_commits_or_checkpoints(tmp_path):
    seen = {}

    def try_as_another_process(connection, cursor, statement, *_):
        with (tmp_path / "casekeep.writer").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                seen[statement] = "free"
            except BlockingIOError:
                seen[statement] = "held"

    async with Database.open(tmp_path) as database:
        for moment in ("before_cursor_execute", "after_cursor_execute"):
            event.listen(database.engine.sync_engine, moment, try_as_another_process)
        async with database.write():
            pass
        await database.vacuum()
        async with database.read() as connection:
            await connection.exec_driver_sql("SELECT 1")
    assert seen.pop("SELECT 1") == "free"
    assert seen.keys() >= {"COMMIT", "VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"}
    assert set(seen.values()) == {"held"}
