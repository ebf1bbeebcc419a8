"""Writes the page of each customer whose memory has changed, within the day's spending limit."""

from dataclasses import dataclass, replace

import structlog

from bot.jobs.job import JobError
from bot.store import spending
from memory import MemoryManager, NotFoundError, StaleError
from memory.tickets.proposals import Extractor

log = structlog.get_logger()


@dataclass(slots=True)
class Consolidated:
    """Counts of customers."""

    written: int = 0
    failed: int = 0
    is_over_limit: bool = False  # so the rest wait for another day


async def consolidate_all(
    memory: MemoryManager, extractor: Extractor, daily_spend: float
) -> Consolidated:
    done = Consolidated()
    for id in await memory.customer_ids():
        if await spending.spent_today(memory.database, memory.clock()) >= daily_spend:
            return replace(done, is_over_limit=True)
        try:
            done.written += await memory.for_customer(await memory.customer(id)).consolidate(
                extractor
            )
        except (StaleError, NotFoundError):  # something of theirs was erased meanwhile
            continue
        except JobError as error:
            log.warning("page_not_written", cause=error.cause)
            done.failed += 1
    return done
