import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import inspect

from bot import row_copy  # noqa: F401 (it loads every feature's tables)
from bot.features.rules.records import EVIDENCE
from bot.row_copy import TABLES
from bot.settings import Settings
from bot.store import tables
from bot.store.database import open_store
from memory.store import tables as remembered

# A new table must cascade from a customer, or be added here with its reason.
ABOUT_NO_CUSTOMER = {
    "channels": "links are configuration",
    "spend": "a total for each day",
    "switches": "the pause",
    "seen": "digests",
    "cards": "kept until the erased ticket's card has been redrawn",
    "card_records": "keys of what a card shows",
    "sync_states": "cursors",
}


@pytest.fixture
async def conn(database_url):
    settings = Settings(casekeep_database_url=database_url)
    async with open_store(settings) as memory, memory.database.read() as conn:
        yield conn


async def test_the_migrations_make_the_tables_that_the_code_uses(conn):
    def differences(connection):
        def is_ours(name, kind, _):
            return kind != "table" or name in {table.name for table in TABLES}

        context = MigrationContext.configure(connection, opts={"include_name": is_ours})
        return compare_metadata(context, [remembered.metadata, tables.metadata])

    assert await conn.run_sync(differences) == []


async def test_every_table_about_a_customer_cascades_from_that_customer(conn):
    keys = await conn.run_sync(lambda each: inspect(each).get_multi_foreign_keys())
    keys = {table: found for (_, table), found in keys.items()}

    def cascades(table):
        parents = [
            k["referred_table"] for k in keys[table] if k["options"]["ondelete"] == "CASCADE"
        ]
        return table == "customers" or any(map(cascades, parents))

    assert {name for name in tables.metadata.tables if not cascades(name)} == {*ABOUT_NO_CUSTOMER}
    for name, table in tables.metadata.tables.items():
        owners = {"customer_key", "ticket_key", "message_key", "issue_key"} & {*table.c.keys()}
        tied = {k["constrained_columns"][0] for k in keys[name] if k["options"].get("ondelete")}
        owners |= {"draft_edits": {"key"}, "house_rules": {*EVIDENCE}}.get(name, set())
        assert owners == tied or name in ("cards", "card_records"), name


async def test_a_backup_leaves_out_no_table_but_the_index_and_the_versions(conn):
    names = set(await conn.run_sync(lambda each: inspect(each).get_table_names()))
    left_out = names - {table.name for table in TABLES}
    assert left_out - {"search_vectors"} == {"memory_version", "bot_version"}
