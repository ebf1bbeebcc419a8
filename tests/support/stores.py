"""A pytest plugin: a test that takes `database_url` runs on SQLite and on PostgreSQL."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import Engine, event

from bot.store import database as opening
from memory import store
from memory.store import run_migrations

sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


class SharedStatements(dict):
    """SQLAlchemy compiles each statement anew for each engine, and each test has its own."""

    def get(self, key):
        return super().get((type(key[0]), *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((type(key[0]), *key[1:]), compiled)


_statements = SharedStatements()


@event.listens_for(Engine, "engine_connect")
def share_statements(connection):
    connection.execution_options(compiled_cache=_statements)


def migrate(path, url):
    for history in (store, opening):
        with ThreadPoolExecutor() as apart:  # it runs an event loop of its own
            arguments = path, url, history.MIGRATIONS, history.VERSION_TABLE
            apart.submit(run_migrations, *arguments).result()


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses among them
def pytest_collection_modifyitems(items):
    """A run on PostgreSQL counts as slow."""
    for item in items:
        if hasattr(item, "callspec") and item.callspec.params.get("database_url") == "postgres":
            item.add_marker(pytest.mark.slow)


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    """Runs a test on each store. None means SQLite."""
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None


@pytest.fixture(scope="session")
def migrated_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("migrated") / store.FILE_NAME
    migrate(path, None)
    return path


@pytest.fixture
def sqlite_folder(tmp_path, migrated_file):
    """The data folder, with every table. Copying them is quicker than migrating."""
    folder = tmp_path / "data"
    folder.mkdir(mode=0o700, exist_ok=True)
    shutil.copy(migrated_file, folder)
    return folder


@pytest.fixture
def migrated_folder(tmp_path, database_url, request):
    """The data folder, for a test that starts with every table on either store."""
    return tmp_path / "data" if database_url else request.getfixturevalue("sqlite_folder")
