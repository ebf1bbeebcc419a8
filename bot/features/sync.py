"""The running bot syncs what is due, and tells staff of a long failure."""

from dataclasses import dataclass
from datetime import timedelta

from bot.importing.sync.syncer import Syncer, sources_with_states
from bot.jobs.job import Routine
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.staff import Notify
from bot.settings import Settings
from bot.slack.markup import escape
from bot.store import sync_states
from memory import MemoryManager

TELL_STAFF_AFTER = timedelta(days=1)


class Sync(Routine):
    kind = "Sync"
    every = timedelta(minutes=1)
    runs_at_start = True


@dataclass(frozen=True, slots=True)
class SyncRoutine:
    settings: Settings
    memory: MemoryManager
    queue: Queue

    @feature.job(Sync)
    async def run(self, job: Sync, lease: Lease) -> None:
        await Syncer(self.settings, self.memory).sync_due()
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
