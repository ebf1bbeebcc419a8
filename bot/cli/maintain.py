"""`casekeep maintain` and `casekeep reindex`: upkeep, on demand."""

from dataclasses import asdict
from typing import Annotated

import typer

from bot.cli.runner import AsJson, command, load_settings, opened_memory
from bot.terminal import KEYWORD_ONLY, say, say_json, warn
from memory.text import counted

app = typer.Typer()


@app.command()
@command
async def maintain(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
    as_json: AsJson = False,
) -> None:
    """Do the daily upkeep now: expire old tickets, add kinds, and find insights."""
    days = load_settings().casekeep_retention_days
    async with opened_memory() as memory:
        done = await memory.maintain(retention_days=days, dry_run=dry_run)
        keyword_only = not (dry_run or await memory.warm_up())
    if keyword_only:
        warn(KEYWORD_ONLY)
    if as_json:
        say_json({**asdict(done), "retention_days": days})
        return
    if dry_run:
        say("Dry run: nothing was changed.")
    elif not keyword_only:
        say("Kinds, the archive and the index are up to date.")
    rule = (
        f"resolved over {counted(days, 'day')} ago" if days else "CASEKEEP_RETENTION_DAYS is unset"
    )
    say(f"Tickets expired: {done.expired:,} ({rule})")
    say(f"Insights new or changed: {done.insights:,}")
    if done.scrubbed:
        say(f"Deleted text {'would be' if dry_run else 'was'} scrubbed from the files.")


@app.command()
@command
async def reindex(as_json: AsJson = False) -> None:
    """Build the search index again from the database."""
    from rich.console import Console
    from rich.progress import Progress

    from memory import StoreError

    console = Console(stderr=True)
    async with opened_memory() as memory:
        if not await memory.warm_up():
            raise StoreError(f"The index was left as it is. {KEYWORD_ONLY}")
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task("Indexing", total=None)
            await memory.reindex(lambda done, total: bar.update(task, completed=done, total=total))
        if problems := await memory.check_index():
            raise StoreError(f"The new index is not whole. {' '.join(problems)}")
        customers = await memory.customers()
    tickets = sum(each.tickets for each in customers)
    if as_json:
        say_json({"customers": len(customers), "tickets": tickets})
    else:
        say(f"Reindexed {counted(tickets, 'ticket')} of {counted(len(customers), 'customer')}.")
