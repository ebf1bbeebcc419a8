"""Prints to the terminal. Users' text is never read as markup or as control codes."""

import json
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from memory import Answer

KEYWORD_ONLY = (
    "Search is by keyword only, because the embedding model cannot be loaded. "
    "Run `casekeep doctor`."
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

_SECONDS_BETWEEN_PROGRESS_LINES = 10


def printable(text: str) -> str:
    """Replace the characters that could steer a terminal or reorder its text."""
    return _CONTROL.sub("\ufffd", text)


def say(text: str = "") -> None:
    typer.echo(printable(text))


def say_json(value: object) -> None:
    typer.echo(json.dumps(value, default=lambda moment: moment.isoformat().replace("+00:00", "Z")))


def say_result(as_json: bool, value: object, text: str) -> None:
    if as_json:
        say_json(value)
    else:
        say(text)


def fields_of(record: object, *names: str) -> dict[str, object]:
    """The part of a record that a command prints as JSON."""
    return {name: getattr(record, name) for name in names}


def warn(text: str) -> None:
    say_aside(f"casekeep: {text}")


def say_aside(text: str) -> None:
    """For standard error, where it cannot be taken for the result."""
    typer.echo(printable(text), err=True)


def say_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """One line a row, however narrow the terminal, so that ids can be copied and grepped."""
    from rich.cells import cell_len, set_cell_size

    lines = [[_cell(value) for value in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(map(set_cell_size, line, widths)).rstrip())


def say_answers(answers: Sequence["Answer"]) -> None:
    rows = [(answer.ticket_id, answer.at, answer.url) for answer in answers]
    say_table(("Ticket", "Answered", "Link"), rows)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int | None], None]]:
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
        if bars.disable and time.monotonic() > logged_at + _SECONDS_BETWEEN_PROGRESS_LINES:
            logged_at = time.monotonic()
            say_aside(f"{stage}: {done:,}" + (f" of {total:,}" if total else ""))

    with bars:
        yield show


def _cell(value: object) -> str:
    match value:
        case None:
            return "-"
        case datetime():
            return f"{value:%Y-%m-%d}"
        case int():
            return f"{value:,}"
    return printable(" ".join(str(value).split()))
