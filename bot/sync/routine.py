"""The running bot's repeating job: it syncs what is due, and tells staff of a lasting failure."""

from dataclasses import dataclass
from datetime import timedelta

from bot.domain.job import Later
from bot.domain.job_types import Notify, Sync
from bot.jobs.lease import Lease
from bot.jobs.queue import Queue
from bot.settings import Settings
from bot.slack.markup import escape
from bot.store import sync_states
from bot.sync.sources import sources_with_states
from bot.sync.syncer import Syncer
from memory.manager import MemoryManager

CHECK_SECONDS = 60
TELL_STAFF_AFTER = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class SyncRoutine:
    settings: Settings
    memory: MemoryManager
    queue: Queue

    async def run(self, job: Sync, lease: Lease) -> None:
        await Syncer(self.settings, self.memory).sync_due()
        await self._tell_staff(lease)
        raise Later(CHECK_SECONDS)

    async def _tell_staff(self, lease: Lease) -> None:
        long_ago = self.memory.clock() - TELL_STAFF_AFTER
        failing = [
            state
            for _, state in await sources_with_states(self.settings, self.memory.database)
            if state.failing_since and state.failing_since <= long_ago and not state.staff_told
        ]
        if not failing:
            return
        lines = [escape(f"{state.name}: {state.error}") for state in failing]
        text = "\n".join(["Syncing has failed for a day, so my memory is falling behind.", *lines])
        async with lease.holding() as conn:
            await self.queue.put(conn, Notify(text=text))
            for state in failing:
                await sync_states.mark_staff_told(conn, state.name)
