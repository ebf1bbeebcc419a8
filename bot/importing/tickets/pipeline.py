"""One import from start to end: store, summarize if asked, and index."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import TypeVar

from bot.importing.read_results import Progress
from bot.importing.tickets.history import read_history
from bot.importing.tickets.loader import Loader
from bot.importing.tickets.reading import ImportOptions, LinkedChannel
from bot.importing.tickets.tally import SummaryBacklog, Tally
from bot.jobs.job import JobError
from bot.settings import Settings
from bot.store.channels import Channels
from memory import ErasedError, Extractor, MemoryManager

T = TypeVar("T")

_SUMMARIES_AT_ONCE = 4
_ATTEMPTS = 3
_FAILURES_IN_A_ROW = 5  # by then the fault is the key's or the service's, and not a ticket's


async def run_import(
    memory: MemoryManager,
    settings: Settings,
    path: Path,
    options: ImportOptions,
    progress: Progress,
    *,
    dry_run: bool = False,
    summarize: bool = False,
) -> Tally:
    linked = await Channels(memory.database).linked()
    links = {c.slack_id: LinkedChannel(c.account, c.audience) for c in linked if c.account}
    options = replace(options, links=links, burst_seconds=settings.casekeep_burst_seconds)
    tally = Tally(dry_run, SummaryBacklog(keeps_ids=summarize))
    async with AsyncExitStack() as stack:
        extractor = None
        if summarize and not dry_run:  # first, so that a missing key is heard of at once
            from bot.agent.claude import open_extractor  # slow to import

            extractor = await stack.enter_async_context(open_extractor(settings, memory))
        progress("Reading", 0, None)
        await Loader(memory, tally, settings.casekeep_retention_days).load(
            read_history(path, options), lambda: progress("Reading", tally.seen, None)
        )
        progress("Reading", tally.seen, tally.seen)
        if settings.casekeep_retention_days and tally.older_than_retention and not dry_run:
            await memory.expire(settings.casekeep_retention_days)
        if extractor:
            await _summarize(memory, extractor, tally, progress)
    if dry_run:
        tally.summary_cost = tally.backlog.dollars(settings.casekeep_summary_model)
    elif tally.customers:
        await index_customers(memory, tally, progress)
        if found := await memory.check_language():
            tally.add_note(" ".join(found))
    if not tally.seen:
        tally.add_note(f"{path.name} holds no tickets.")
    return tally


async def index_customers(memory: MemoryManager, tally: Tally, progress: Progress) -> None:
    """Indexes every customer in the import, even if unchanged: an earlier run may have stopped."""
    before, total = 0, tally.customers.total()

    def report(before: int, share: int, done: int, of: int) -> None:
        progress("Indexing", before + share * done // max(of, 1), total)

    progress("Indexing", 0, total)
    for number, (id, share) in enumerate(tally.customers.items(), 1):
        tickets, is_last = memory.for_customer(id).tickets, number == len(tally.customers)
        await tickets.index(partial(report, before, share), for_staff=is_last)
        before += share
    if tally.imported and not await memory.warm_up():
        tally.add_note(
            "The embedding model could not be loaded, so these tickets are found by keyword only "
            "until it can be. See `casekeep doctor`."
        )


async def _summarize(
    memory: MemoryManager, extractor: Extractor, tally: Tally, progress: Progress
) -> None:
    """Summarizes the backlog. Each summary is stored at once, so a later run skips it.

    A customer's tickets are read one at a time, oldest first, so that the model sees the keys of
    the facts so far and reuses them. Several customers are read at once.
    """
    customers, done, in_a_row = iter(tally.backlog.ids.items()), count(1), 0

    async def work() -> None:
        nonlocal in_a_row
        waiting = ((customer, id) for customer, ids in customers for _, id in sorted(ids))
        while in_a_row < _FAILURES_IN_A_ROW and (ids := next(waiting, None)):
            try:
                if await _learn(memory, *ids, extractor):
                    tally.summarized += 1
                in_a_row = 0
            except JobError as error:
                in_a_row += 1
                tally.summaries_failed += 1
                tally.add_note(
                    f"Summarizing failed ({error.cause}). The tickets are searchable meanwhile. "
                    "See `casekeep doctor`, then import again to do only what is left."
                )
            progress("Summarizing", next(done), tally.backlog.count)

    await asyncio.gather(*(work() for _ in range(_SUMMARIES_AT_ONCE)))


async def _learn(memory: MemoryManager, customer: str, ticket: str, extractor: Extractor) -> bool:
    tickets = memory.for_customer(customer).tickets
    try:
        return await with_retries(lambda: tickets.learn(ticket, extractor, even_if_open=True))
    except ErasedError:
        return False


async def with_retries(call: Callable[[], Awaitable[T]]) -> T:
    """Tries a call to the model again after a passing fault, as the queue would for a job."""
    for attempt in range(1, _ATTEMPTS):
        try:
            return await call()
        except JobError as error:
            if error.permanent:
                raise
            await asyncio.sleep(error.wait or attempt)
    return await call()
