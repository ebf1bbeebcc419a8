"""Writes the page of each customer whose memory has changed, within the day's spending limit."""

from dataclasses import dataclass, replace

import structlog

from bot.agent.models import Models
from bot.jobs.job import JobError, Later
from memory import NotFoundError, StaleError

log = structlog.get_logger()


@dataclass(slots=True)
class Consolidated:
    """Counts of customers."""

    written: int = 0
    failed: int = 0
    is_over_limit: bool = False  # so the rest wait for another day


async def consolidate_all(models: Models) -> Consolidated:
    done, memory = Consolidated(), models.memory
    for id in await memory.customer_ids():
        try:
            if (extractor := await models.extractor_within_limit(None)) is None:
                break
            customer = memory.for_customer(await memory.customer(id))
            done.written += await customer.consolidate(extractor)
        except Later:
            return replace(done, is_over_limit=True)
        except (StaleError, NotFoundError):  # something of theirs was erased meanwhile
            continue
        except JobError as error:
            log.warning("page_not_written", cause=error.cause)
            done.failed += 1
    return done
