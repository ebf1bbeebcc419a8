"""Brings in a support history."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli import import_flags
from bot.cli.runner import AsJson, command, load_settings, opened_memory
from bot.terminal import printable, say, say_json

if TYPE_CHECKING:
    from bot.importing.tickets.tally import Tally

app = typer.Typer()

_PROBLEMS_SHOWN = 50


@app.command("import")
@command
async def import_history(
    path: Annotated[
        Path,
        typer.Argument(
            help="A Slack export; Zendesk, Freshdesk, Intercom or Jira JSON; CSV; xlsx; "
            "or Casekeep's JSON Lines. A file, a folder or a ZIP."
        ),
    ],
    customer: import_flags.Customer = None,
    timezone: import_flags.Timezone = None,
    date_order: import_flags.DateOrder = None,
    columns: import_flags.Columns = None,
    public_comments: import_flags.PublicComments = False,
    encoding: import_flags.Encoding = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would happen, and change nothing.")
    ] = False,
    summarize: Annotated[
        bool, typer.Option("--summarize", help="Have Claude learn from each resolved ticket.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Load past tickets. Nothing is posted, and repeating it changes nothing."""
    from bot.importing.tickets.pipeline import run_import

    options = import_flags.options(
        customer, timezone, date_order, columns, public_comments, encoding
    )
    async with opened_memory() as memory:
        with import_flags.progress() as show:
            tally = await run_import(
                memory, load_settings(), path, options, show, dry_run=dry_run, summarize=summarize
            )
    for problem in tally.problems[:_PROBLEMS_SHOWN]:
        typer.echo(printable(problem), err=True)
    if tally.unreadable > _PROBLEMS_SHOWN:
        typer.echo(f"...and {tally.unreadable - _PROBLEMS_SHOWN:,} more.", err=True)
    if tally.unmatched:
        typer.echo(printable(_about_unmatched(tally)), err=True)
    if as_json:
        say_json(tally.as_json())
    else:
        say("\n".join(tally.lines()))
    if tally.failed:
        raise typer.Exit(1)


def _about_unmatched(tally: "Tally") -> str:
    count = f"Tickets that name no customer: {tally.unmatched:,}."
    if not tally.unused_columns:
        return f"{count} If they are all one customer's, pass --customer ID."
    return (
        f'{count} If a column names it, pass --map "customer=COLUMN", choosing from: '
        f"{', '.join(tally.unused_columns)}. If they are all one customer's, pass --customer ID."
    )
