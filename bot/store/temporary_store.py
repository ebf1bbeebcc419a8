"""A SQLite store in a private temporary folder, for work that must not touch the real one."""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path

from bot.settings import Settings
from bot.store.database import open_store
from memory import Clock, utc_now
from memory.manager import MemoryManager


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
