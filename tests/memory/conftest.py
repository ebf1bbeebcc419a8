import pytest

from memory import MemoryManager
from tests.support.tickets import Clock, Desk


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def manager(migrated_folder, database_url, clock):
    async with MemoryManager.open(
        migrated_folder, database_url=database_url, clock=clock
    ) as manager:
        yield manager


@pytest.fixture
def acme(manager):
    return Desk(manager)
