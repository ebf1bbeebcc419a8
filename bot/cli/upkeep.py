"""`doctor`, `backup`, `restore`, `maintain` and `reindex`: keeping the store healthy."""

import asyncio
import logging
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.flags import AsJson
from bot.cli.runner import Commands, load_settings, opened_memory
from bot.terminal import KEYWORD_ONLY, progress_bars, say, say_json, say_result, warn
from memory import StoreError
from memory.text import counted

if TYPE_CHECKING:
    from memory import MemoryManager

app = Commands()

File = Annotated[Path, typer.Argument(metavar="FILE", help="The backup.")]


@app.command()
async def doctor(
    retry: Annotated[bool, typer.Option("--retry", help="Queue failed jobs again.")] = False,
    round_trip: Annotated[
        bool,
        typer.Option(
            "--round-trip", help="Also post a card to staff, and have Claude answer and summarize."
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check the settings, the store, Slack and the models, and say how to mend what is wrong."""
    from bot import logs
    from bot.operations.doctor import examine
    from bot.operations.doctor.results import CheckStatus

    logs.configure(logging.CRITICAL)  # the results say it better
    found = []
    async for check, finding in examine(retry=retry, round_trip=round_trip):
        found.append({"check": check, **asdict(finding)})
        if not as_json:
            say(f"{finding.status:<8} {check:<14} {finding.detail}")
            if finding.fix:
                say(f"{'':<23} Fix: {finding.fix}")
    statuses = [each["status"] for each in found]
    failures, warnings = statuses.count(CheckStatus.FAILURE), statuses.count(CheckStatus.WARNING)
    text = f"\n{counted(failures, 'failure')}, {counted(warnings, 'warning')}."
    say_result(as_json, {"ok": not failures, "findings": found}, text)
    if failures:
        raise typer.Exit(1)


@app.command()
async def backup(file: File, as_json: AsJson = False) -> None:
    """Write the whole store to one file. The bot may be running."""
    from bot.operations.backup import back_up

    async with opened_memory() as memory:
        held = await back_up(load_settings(), memory, file)
        live = memory.database.path
    size = (await asyncio.to_thread(file.stat)).st_size
    if live and file.absolute().is_relative_to(live.parent.absolute()):
        warn("The backup is inside the data folder. Move it, or it will be lost with the store.")
    what = f"{counted(held.tickets, 'ticket')} of {counted(held.customers, 'customer')}"
    text = f"Backed up {what} from {held.store} to {file} ({size / 1e6:,.1f} MB)."
    say_result(as_json, {"file": str(file), "bytes": size, **asdict(held)}, text)


@app.command()
async def restore(
    file: File,
    yes: Annotated[bool, typer.Option("--yes", help="Replace a store that has data.")] = False,
    resume: Annotated[
        bool,
        typer.Option(
            "--resume", help="The bot has not run since this backup: carry on with its work."
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Restore a backup. What was erased or withdrawn since stays so. Stop the bot first."""
    from bot.operations.restore import PAUSED, restore_backup

    done = await restore_backup(load_settings(), file, overwrite=yes, resume=resume)
    if as_json:
        say_json(asdict(done))
    else:
        say(f"Restored {counted(done.tickets, 'ticket')} of {counted(done.customers, 'customer')}.")
        if done.erasures_reapplied:
            say(f"Applied {counted(done.erasures_reapplied, 'later erasure')} again.")
    if done.paused_because:
        warn(PAUSED.format(done.paused_because))
    if done.ledger_lost:
        warn(
            "The old store was too damaged to read its erasure ledger. Whatever was erased after "
            "this backup is back: erase it again, going by your receipts."
        )
    try:
        async with opened_memory() as memory:
            if await memory.warm_up():
                await memory.catch_up_index()
            else:
                warn(KEYWORD_ONLY)
    except StoreError as error:
        raise StoreError(
            f"The data is restored, but not indexed. {error} Then run `casekeep reindex`."
        ) from error


@app.command()
async def maintain(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
    consolidate: Annotated[
        bool, typer.Option("--consolidate", help="Also have the model write the changed pages.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Do the daily upkeep now: expire old tickets, add kinds, and note those that look alike."""
    if dry_run and consolidate:
        raise typer.BadParameter("--consolidate calls the model, so it has no dry run.")
    days = load_settings().casekeep_retention_days
    async with opened_memory() as memory:
        done = await memory.maintain(retention_days=days, dry_run=dry_run)
        keyword_only = not (dry_run or await memory.warm_up())
        pages = {"pages": await _write_pages(memory)} if consolidate else {}
    if keyword_only:
        warn(KEYWORD_ONLY)
    if as_json:
        say_json({**asdict(done), **pages, "retention_days": days})
        return
    if dry_run:
        say("Dry run: nothing was changed.")
    elif not keyword_only:
        say("Kinds and the index are up to date.")
    rule = (
        f"resolved over {counted(days, 'day')} ago" if days else "CASEKEEP_RETENTION_DAYS is unset"
    )
    say(f"Tickets expired: {done.expired:,} ({rule})")
    say(f"Groups of tickets that look alike, new or changed: {done.insights:,}")
    if consolidate:
        say(f"Pages written: {pages['pages']:,}")
    if done.scrubbed:
        say(f"Deleted text {'would be' if dry_run else 'was'} scrubbed from the files.")


async def _write_pages(memory: "MemoryManager") -> int:
    from bot.agent.consolidation import consolidate_all
    from bot.agent.models import Models

    async with Models.for_command(load_settings(), memory, is_required=True) as models:
        done = await consolidate_all(models)
    if done.failed:
        warn(f"The model failed on {counted(done.failed, 'page')}, which stayed as they were.")
    if done.is_over_limit:
        warn("CASEKEEP_DAILY_SPEND is reached, so some pages wait. Run this again tomorrow.")
    return done.written


@app.command()
async def reindex(as_json: AsJson = False) -> None:
    """Build the search index again from the database."""
    async with opened_memory() as memory:
        if not await memory.warm_up():
            raise StoreError(f"The index was left as it is. {KEYWORD_ONLY}")
        with progress_bars() as show:
            await memory.reindex(partial(show, "Indexing"))
        if problems := await memory.check_index():
            raise StoreError(f"The new index is not whole. {' '.join(problems)}")
        customers = await memory.customers()
    tickets = sum(each.tickets for each in customers)
    text = f"Reindexed {counted(tickets, 'ticket')} of {counted(len(customers), 'customer')}."
    say_result(as_json, {"customers": len(customers), "tickets": tickets}, text)
