"""Opens the one database with both packages' tables up to date, or a temporary one."""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path

from bot.settings import Settings
from memory import Clock, MemoryManager, store, utc_now

MIGRATIONS = Path(__file__).parent / "migrations"
VERSION_TABLE = "bot_version"
# Each schema's migrations, by the table that records its version.
SCHEMAS = {store.VERSION_TABLE: store.MIGRATIONS, VERSION_TABLE: MIGRATIONS}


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


@asynccontextmanager
async def scratch_folder(inside: Path | None = None) -> AsyncIterator[Path]:
    prefix = ".casekeep-" if inside else "casekeep-"  # hidden among a user's own files
    folder = await asyncio.to_thread(tempfile.mkdtemp, prefix=prefix, dir=inside)
    try:
        yield Path(folder)
    finally:
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)


def open_scratch(
    settings: Settings, folder: Path, clock: Clock
) -> AbstractAsyncContextManager[MemoryManager]:
    elsewhere = {"casekeep_data_dir": folder, "casekeep_database_url": None}
    return open_store(settings.model_copy(update=elsewhere), clock)


@asynccontextmanager
async def temporary_store(
    settings: Settings, clock: Clock = utc_now
) -> AsyncIterator[MemoryManager]:
    """An empty store that is removed afterwards."""
    async with scratch_folder() as folder, open_scratch(settings, folder, clock) as memory:
        yield memory
