from contextlib import asynccontextmanager

import pytest

from bot.importing.sync import source_run
from bot.settings import Settings
from bot.store.database import open_store
from tests.support.helpdesks import FakeJira, FakeSite, FakeZendesk
from tests.support.trackers import FakeGitHub, FakeLinear


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(source_run, "RETRY_SECONDS", (0, 0))


@pytest.fixture
async def memory(sqlite_folder):
    async with open_store(Settings()) as memory:
        yield memory


@asynccontextmanager
async def configured(service, monkeypatch):
    async with service.start() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
async def zendesk(monkeypatch):
    async with configured(FakeZendesk, monkeypatch) as server:
        server.EXPORTS_A_MINUTE = 100  # a test syncs more often than anyone would
        yield server


@pytest.fixture
async def jira(monkeypatch):
    async with configured(FakeJira, monkeypatch) as server:
        yield server


@pytest.fixture
async def github(monkeypatch):
    async with configured(FakeGitHub, monkeypatch) as server:
        yield server


@pytest.fixture
async def linear(monkeypatch):
    async with configured(FakeLinear, monkeypatch) as server:
        yield server


@pytest.fixture
async def site():
    async with FakeSite.start() as server:
        yield server
