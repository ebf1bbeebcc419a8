"""When each helpdesk and docs site was last synced."""

from collections.abc import AsyncIterator

from bot.operations.check_result import CheckResult, failure_from, ok, warning
from bot.settings import Settings
from bot.sync.sources import DOCS_EVERY, sources_with_states
from memory.manager import MemoryManager

_START = "Run `casekeep sync`, or start the bot."


async def last_syncs(settings: Settings, memory: MemoryManager) -> AsyncIterator[CheckResult]:
    for source, state in await sources_with_states(settings, memory.database):
        at = state.succeeded_at
        status = f"last synced {at:%Y-%m-%d %H:%M} UTC" if at else "has never synced"
        if state.error:
            yield failure_from(f"{source.name} {status}: {state.error}")
        elif at is None or memory.clock() - at > source.interval + DOCS_EVERY:
            yield warning(f"{source.name} {status}.", _START)
        else:
            yield ok(f"{source.name} {status}.")
