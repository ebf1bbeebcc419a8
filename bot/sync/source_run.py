"""What the function that updates a source is given, and where it records what it did."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

import aiohttp

from bot.importers.options import Progress
from bot.settings import Settings
from bot.store import sync_states
from memory import CasekeepError, DocChanges
from memory.manager import MemoryManager


class SyncError(CasekeepError):
    """A source cannot be read. The message names the cause and the fix, and holds no secret."""


@dataclass(slots=True)
class SourceRun:
    name: str
    url: str
    cursor: dict[str, Any]  # whatever the source saved last time
    settings: Settings
    memory: MemoryManager
    session: aiohttp.ClientSession
    tokens: dict[str, str]  # access tokens by address, which last only as long as this sync
    progress: Progress
    counts: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    async def save_cursor(self, **values: Any) -> None:
        """Call this only once everything before the cursor is stored."""
        self.cursor |= values
        await sync_states.save(self.memory.database, self.name, cursor=self.cursor)

    def count_docs(self, changes: DocChanges) -> None:
        self.counts.update(asdict(changes))
