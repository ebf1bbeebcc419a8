"""Opens the one database, with both packages' tables up to date."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from bot.settings import Settings
from memory import Clock, admin, utc_now
from memory.manager import MemoryManager

MIGRATIONS = Path(__file__).parent / "migrations"
VERSION_TABLE = "bot_version"
# Each schema's migrations, by the table that records its version.
SCHEMAS = {admin.VERSION_TABLE: admin.MIGRATIONS, VERSION_TABLE: MIGRATIONS}


@asynccontextmanager
async def open_store(settings: Settings, clock: Clock = utc_now) -> AsyncIterator[MemoryManager]:
    async with MemoryManager.open(
        settings.casekeep_data_dir,
        database_url=settings.database_url,
        embedding_model=settings.casekeep_embedding_model,
        clock=clock,
    ) as memory:
        await memory.database.migrate(MIGRATIONS, VERSION_TABLE)
        yield memory
