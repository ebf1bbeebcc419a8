"""Finds out whether the store can take a write, as it must before an event is acknowledged."""

import asyncio
import shutil

from sqlalchemy import delete, insert

from bot.store.tables import seen
from memory import StoreError
from memory.manager import MemoryManager
from memory.sql import new_key

LEAST_FREE_BYTES = 2**20


async def write_problem(memory: MemoryManager) -> str | None:
    """The cause and the fix, or None. A full disk still serves reads, so a read cannot tell."""
    if path := memory.database.path:
        usage = await asyncio.to_thread(shutil.disk_usage, path.parent)
        if usage.free < LEAST_FREE_BYTES:
            return f"The disk that holds {path.parent} is full. Free some space, or enlarge it."
    digest = new_key()
    try:
        async with memory.database.write(urgent=True) as connection:
            await connection.execute(insert(seen).values(digest=digest, at=memory.clock()))
            await connection.execute(delete(seen).where(seen.c.digest == digest))
    except StoreError as error:
        return str(error)
    return None
