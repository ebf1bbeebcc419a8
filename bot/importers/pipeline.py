"""One import from start to end: store, summarize if asked, and index."""

from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from bot.importers import summary_backlog
from bot.importers.history_reader import read_history
from bot.importers.loader import Loader
from bot.importers.options import ImportOptions, LinkedChannel, Progress
from bot.importers.tally import Tally
from bot.settings import Settings
from bot.store.channels import Channels
from memory.manager import MemoryManager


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
    tally, backlog = Tally(dry_run), summary_backlog.SummaryBacklog(keeps_ids=summarize)
    async with AsyncExitStack() as stack:
        extractor = None
        if summarize and not dry_run:  # first, so that a missing key is heard of at once
            from bot.agent.claude import open_extractor  # slow to import

            extractor = await stack.enter_async_context(open_extractor(settings, memory))
        progress("Reading", 0, None)
        await Loader(memory, tally, backlog, settings.casekeep_retention_days).load(
            read_history(path, options), lambda: progress("Reading", tally.seen, None)
        )
        progress("Reading", tally.seen, tally.seen)
        if settings.casekeep_retention_days and tally.older_than_retention and not dry_run:
            await memory.expire(settings.casekeep_retention_days)
        if extractor:
            done = count(1)
            await summary_backlog.summarize(
                memory,
                backlog,
                extractor,
                tally,
                lambda: progress("Summarizing", next(done), backlog.count),
            )
    if dry_run:
        tally.to_summarize = backlog.count
        tally.summary_cost = backlog.dollars(settings.casekeep_summary_model)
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
    for id, share in tally.customers.items():
        await memory.for_customer(id).tickets.index(partial(report, before, share))
        before += share
    if tally.imported and not await memory.warm_up():
        tally.add_note(
            "The embedding model could not be loaded, so these tickets are found by keyword only "
            "until it can be. See `casekeep doctor`."
        )
