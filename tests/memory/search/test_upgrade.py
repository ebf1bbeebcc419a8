"""A store whose index and terms were made by earlier rules catches up by itself."""

from importlib import import_module

from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from sqlalchemy import update

from memory import Section
from memory.recall import shelves
from memory.store.tables import tickets
from memory.text.words import packed_terms
from tests.support.tickets import SSO


async def upgrade(manager):
    def run(connection):
        with Operations.context(MigrationContext.configure(connection)):
            import_module("memory.store.migrations.0016_plain_docs").upgrade()

    async with manager.database.write() as connection:
        await connection.run_sync(run)


async def test_docs_are_embedded_again_as_plain_text(manager, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(shelves, "plain", str)
        await manager.docs.replace("docs", {"a.md": [Section("a.md", "TLS", r"Use TLS 1\.2\.")]})
    await upgrade(manager)
    assert await manager.check_index() == ["1 record(s) are not in the search index yet."]
    await manager.catch_up_index()
    assert await manager.check_index() == []


async def test_tickets_gain_the_terms_that_they_lacked(manager, acme):
    await acme.open("khmer", ("dana", SSO), ("dana", "ទាញយករបាយការណ៍មិនបាន"))
    await acme.say("khmer", "eve", "ဒီဖိုင်မရဘူး", private=True)
    async with manager.database.write() as connection:
        today = await connection.scalar(tickets.select().with_only_columns(tickets.c.terms))
        await connection.execute(update(tickets).values(terms=packed_terms(SSO, "")))
    await upgrade(manager)
    async with manager.database.read() as connection:
        assert await connection.scalar(tickets.select().with_only_columns(tickets.c.terms)) == today
