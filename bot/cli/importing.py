"""Brings in a support history."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bot.cli.running import AsJson, command, load_settings, printable, say, say_json

if TYPE_CHECKING:
    from datetime import tzinfo

    from bot.importers.options import Options
    from bot.importers.tally import Tally

app = typer.Typer()

_PROBLEMS_SHOWN = 50
_SECONDS_BETWEEN_LINES = 10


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
    customer: Annotated[
        str | None, typer.Option(metavar="ID", help="The customer, where the file names none.")
    ] = None,
    timezone: Annotated[
        str | None,
        typer.Option(metavar="TZ", help="For dates with no zone, such as Europe/Berlin (UTC)."),
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, typer.Option(help="How to read 01/02/2024.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="FIELD=COLUMN", help="Name a column. May be repeated."),
    ] = None,
    public_comments: Annotated[
        bool,
        typer.Option("--public-comments", help="Customers saw the comments that do not say so."),
    ] = False,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as cp1250, if detection gets it wrong.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would happen, and change nothing.")
    ] = False,
    summarize: Annotated[
        bool, typer.Option("--summarize", help="Have Claude learn from each resolved ticket.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Load past tickets. Nothing is posted, and repeating it changes nothing."""
    from bot.importers.options import Options

    options = Options(
        customer=_customer(customer),
        zone=_zone(timezone),
        date_order=date_order,
        encoding=_encoding(encoding),
        columns=_columns(columns or []),
        public_comments=public_comments,
    )
    tally = await _run(path, options, dry_run=dry_run, summarize=summarize)
    for problem in tally.problems[:_PROBLEMS_SHOWN]:
        typer.echo(printable(problem), err=True)
    if tally.unreadable > _PROBLEMS_SHOWN:
        typer.echo(f"...and {tally.unreadable - _PROBLEMS_SHOWN:,} more.", err=True)
    if tally.unmatched:
        typer.echo(
            f"Tickets that name no customer: {tally.unmatched:,}. Pass --customer ID to give them "
            'one, or for a table --map "customer=COLUMN".',
            err=True,
        )
    if as_json:
        say_json(tally.as_json())
    else:
        say("\n".join(tally.lines()))
    if tally.failed:
        raise typer.Exit(1)


async def _run(path: Path, options: "Options", *, dry_run: bool, summarize: bool) -> "Tally":
    from bot.importers.running import run_import
    from bot.store.opening import open_store

    settings = load_settings()
    async with open_store(settings) as memory:
        with _progress() as show:
            return await run_import(
                memory, settings, path, options, show, dry_run=dry_run, summarize=summarize
            )


@contextmanager
def _progress() -> Iterator[Callable[[str, int, int | None], None]]:
    """A bar for each stage on a terminal, and otherwise a line now and then."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TaskID

    console = Console(stderr=True)
    name, bar, _, remaining = Progress.get_default_columns()
    columns = name, bar, MofNCompleteColumn(), remaining
    bars = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    tasks: dict[str, TaskID] = {}
    logged_at = time.monotonic()

    def show(stage: str, done: int, total: int | None) -> None:
        nonlocal logged_at
        if stage not in tasks:
            tasks[stage] = bars.add_task(stage, total=total)
        bars.update(tasks[stage], completed=done, total=total)
        if bars.disable and time.monotonic() > logged_at + _SECONDS_BETWEEN_LINES:
            logged_at = time.monotonic()
            typer.echo(f"{stage}: {done:,}" + (f" of {total:,}" if total else ""), err=True)

    with bars:
        yield show


def _customer(id: str | None) -> str | None:
    from bot.importers.decoding import tidy
    from memory.limits import is_id

    if id is not None and not is_id(id):
        raise typer.BadParameter("Give an id such as acme.", param_hint="--customer")
    return id and tidy(id)


def _zone(name: str | None) -> "tzinfo | None":
    from datetime import datetime
    from zoneinfo import ZoneInfo, available_timezones

    if name is None:
        return None
    if known := next((z for z in available_timezones() if z.lower() == name.lower()), None):
        return ZoneInfo(known)
    try:
        return datetime.strptime(name.upper().removeprefix("UTC"), "%z").tzinfo
    except ValueError:
        hint = f"{name!r} is not a time zone. Give one such as Europe/Berlin or +02:00."
        raise typer.BadParameter(hint, param_hint="--timezone") from None


def _encoding(name: str | None) -> str | None:
    try:
        "".encode(name or "utf-8")
    except (LookupError, ValueError):
        hint = f"{name!r} is not an encoding. Give one such as utf-8 or cp1250."
        raise typer.BadParameter(hint, param_hint="--encoding") from None
    return name


def _columns(pairs: list[str]) -> dict[str, str]:
    from bot.importers.columns import parse_map
    from memory.errors import InvalidInputError

    try:
        return parse_map(pairs)
    except InvalidInputError as error:
        raise typer.BadParameter(str(error), param_hint="--map") from None
