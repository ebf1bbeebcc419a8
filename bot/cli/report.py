"""Shows how support is going."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.printing import counted, say_table
from bot.cli.running import AsJson, command, opened_memory, say, say_json

if TYPE_CHECKING:
    from bot.reports.report import Report

app = typer.Typer()

_MOST_CUSTOMERS = 20
_MOST_TOPICS = 10


@app.command()
@command
async def report(
    customer: Annotated[str | None, typer.Option(metavar="ID", help="Only this customer.")] = None,
    weeks: Annotated[
        int, typer.Option(min=1, max=260, help="How many weeks, this one included.")
    ] = 12,
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Write one page with charts."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show outcomes, speed, ratings and cost, by week and by customer."""
    import asyncio
    from dataclasses import asdict

    from bot.reports.queries import load_report

    async with opened_memory() as memory:
        only = None if customer is None else await memory.customer(customer)
        found = await load_report(memory, weeks, only, quote_private=True)
    if html:
        await asyncio.to_thread(_write_page, found, html)
    if as_json:
        say_json(asdict(found))
    elif html:
        say(f"Wrote {html}.")
    else:
        _show(found)


def _write_page(found: "Report", path: Path) -> None:
    from bot.reports.page import render
    from memory.errors import InvalidInputError

    page = render(found)
    try:
        path.touch(0o600)  # it quotes customers
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InvalidInputError(
            f"Cannot write {path}: {error.strerror}. Give --html a file in a folder you can write."
        ) from None


def _show(found: "Report") -> None:
    from bot.reports import wording

    say(f"{wording.title(found)}, {wording.dates(found)}: {counted(found.total.tickets, 'ticket')}")
    if found.total.is_blank:
        say(f"\n{wording.EMPTY}\n")
        say_table(("Try", ""), wording.NEXT_STEPS)
    else:
        _show_figures(found)
    _show_topics(found)


def _show_figures(found: "Report") -> None:
    from bot.reports import wording
    from memory.wording import one_line

    sections = wording.sections(found.total)
    lines = [line for section in sections.values() for line in section]
    labels, values = max(len(x.label) for x in lines), max(len(x.value) for x in lines)
    for heading, section in sections.items():
        say(f"\n{heading}")
        for line in section:
            say(f"  {line.label:{labels}}  {line.value:{values}}  {line.note}".rstrip())
    say()
    weeks = [(week.start, *wording.cells(week.figures)) for week in found.active_weeks]
    say_table(("Week of", *wording.COLUMNS), weeks)
    if found.customers and not found.customer:
        say()
        busiest = found.customers[:_MOST_CUSTOMERS]
        rows = [(one_line(each.name, 30), *wording.cells(each.figures)) for each in busiest]
        say_table(("Customer", *wording.COLUMNS), rows)
        if rest := len(found.customers) - len(busiest):
            say(f"...and {rest:,} more, in --json and --html.")


def _show_topics(found: "Report") -> None:
    from bot.reports import wording
    from memory.wording import one_line

    if found.recurring:
        say()
        problems = [
            (one_line(p.latest.subject, 70), p.latest.customer, wording.recurrence(p))
            for p in found.recurring[:_MOST_TOPICS]
        ]
        say_table(("Recurring problem", "Customer", "Tickets"), problems)
    if found.unsourced:
        say()
        newest = found.unsourced[:_MOST_TOPICS]
        questions = [(one_line(t.subject, 70), t.customer, t.at, t.ticket) for t in newest]
        say_table(("Newest questions with no source", "Customer", "Asked", "Ticket"), questions)
