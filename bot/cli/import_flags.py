"""The flags and the progress display of the commands that read a history."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from datetime import tzinfo

    from bot.importing.tickets.reading import ImportOptions

_SECONDS_BETWEEN_LINES = 10

Customer = Annotated[
    str | None, typer.Option(metavar="ID", help="The customer, where the file names none.")
]
Timezone = Annotated[
    str | None,
    typer.Option(metavar="TZ", help="For dates with no zone, such as Europe/Berlin (UTC)."),
]
DateOrder = Annotated[
    Literal["dmy", "mdy", "ymd"] | None,
    typer.Option(metavar="ORDER", help="How to read 01/02/2024: dmy, mdy or ymd."),
]
Columns = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="FIELD=COLUMN", help="Name a column. May be repeated."),
]
PublicComments = Annotated[
    bool, typer.Option("--public-comments", help="Customers saw the comments that do not say so.")
]


def _known_encoding(name: str | None) -> str | None:
    try:
        "".encode(name or "utf-8")
    except (LookupError, ValueError):
        hint = f"{name!r} is not an encoding. Give one such as utf-8 or cp1250."
        raise typer.BadParameter(hint) from None
    return name


Encoding = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        callback=_known_encoding,
        help="Such as cp1250, for text that is not UTF-8, UTF-16 or Windows-1252.",
    ),
]


def options(
    customer: Customer,
    timezone: Timezone,
    date_order: DateOrder,
    columns: Columns,
    public_comments: PublicComments,
    encoding: Encoding,
) -> "ImportOptions":
    from bot.importing.tickets.reading import ImportOptions

    return ImportOptions(
        customer=_customer(customer),
        zone=_zone(timezone),
        date_order=date_order,
        encoding=encoding,
        columns=_columns(columns or []),
        public_comments=public_comments,
    )


@contextmanager
def progress() -> Iterator[Callable[[str, int, int | None], None]]:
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
    from bot.text.characters import tidy
    from memory.text import is_id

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


def _columns(pairs: list[str]) -> dict[str, str]:
    from bot.importing.tickets.columns import parse_map
    from memory import InvalidInputError

    try:
        return parse_map(pairs)
    except InvalidInputError as error:
        raise typer.BadParameter(str(error), param_hint="--map") from None
