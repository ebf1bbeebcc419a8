"""`casekeep report`: shows how support is going."""

import asyncio
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.flags import AsJson
from bot.cli.runner import Commands, load_settings, opened_memory
from bot.terminal import say, say_json, say_table
from memory import InvalidInputError
from memory.text import counted, one_line

if TYPE_CHECKING:
    from bot.reports.figures import Figures
    from bot.reports.report import Report
    from bot.reports.weekly import WeeklyReview

app = Commands()

_MOST_CUSTOMERS = 20
_MOST_TOPICS = 10


@app.command()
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
    """Show outcomes, speed, ratings and cost, by week, kind and customer."""
    from bot.conversation.service_levels import ServiceLevels
    from bot.reports.report import load_report
    from bot.reports.weekly import load_review

    levels = await asyncio.to_thread(ServiceLevels.load, load_settings())
    async with opened_memory() as memory:
        only = None if customer is None else await memory.customer(customer)
        found = await load_report(memory, weeks, only, quote_private=True)
        last_week, _ = await load_review(memory, memory.clock(), levels.timezone, only)
    if html:
        await asyncio.to_thread(_write_page, found, last_week, html)
    if as_json:
        say_json(asdict(found) | {"last_week": asdict(last_week)})
    elif html:
        say(f"Wrote {html}.")
    else:
        _show(found)
        _show_review(last_week)


def _write_page(found: "Report", last_week: "WeeklyReview", path: Path) -> None:
    from bot.reports.page import render

    page = render(found, last_week)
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

    sections = wording.sections(found.total)
    lines = [line for section in sections.values() for line in section]
    labels, values = max(len(x.label) for x in lines), max(len(x.value) for x in lines)
    for heading, section in sections.items():
        say(f"\n{heading}")
        for line in section:
            say(f"  {line.label:{labels}}  {line.value:{values}}  {line.note}".rstrip())
    _show_rows("Week of", [(f"{week.start:%F}", week.figures) for week in found.active_weeks])
    if found.kinds:
        _show_rows("Kind", [(wording.kind(each.kind), each.figures) for each in found.kinds])
    if found.customers and not found.customer:
        busiest = found.customers[:_MOST_CUSTOMERS]
        _show_rows("Customer", [(one_line(each.name, 24), each.figures) for each in busiest])
        if rest := len(found.customers) - len(busiest):
            say(f"...and {rest:,} more, in --json and --html.")


def _show_review(review: "WeeklyReview") -> None:
    from bot.reports import wording

    if sections := wording.review_sections(review):
        say(f"\n{wording.review_title(review)}")
    for heading, lines in sections.items():
        say()
        rows = [(one_line(x.label, 50), x.value, one_line(x.note, 80)) for x in lines]
        say_table((heading, "", ""), rows)


def _show_rows(heading: str, rows: list[tuple[str, "Figures"]]) -> None:
    """Outcomes and then the rest, since together they are wider than most terminals."""
    from bot.reports.wording import COLUMNS, OUTCOMES, cells

    for part in (slice(1 + len(OUTCOMES)), slice(1 + len(OUTCOMES), None)):
        say()
        say_table((heading, *COLUMNS[part]), [(name, *cells(each)[part]) for name, each in rows])


def _show_topics(found: "Report") -> None:
    from bot.reports import wording

    if found.recurring:
        say()
        problems = [
            (one_line(p.latest.subject, 60), one_line(p.latest.customer, 24), wording.recurrence(p))
            for p in found.recurring[:_MOST_TOPICS]
        ]
        say_table(("Recurring problem", "Customer", "Tickets"), problems)
    if found.unsourced:
        say()
        newest = found.unsourced[:_MOST_TOPICS]
        questions = [
            (one_line(t.subject, 60), one_line(t.customer, 24), t.at, t.ticket) for t in newest
        ]
        say_table(("Newest questions with no source", "Customer", "Asked", "Ticket"), questions)
    if found.badly_rated:
        say()
        answers = [
            (
                one_line(b.answer, 60),
                one_line(b.topic.subject, 40),
                one_line(b.topic.customer, 24),
                b.topic.ticket,
            )
            for b in found.badly_rated[:_MOST_TOPICS]
        ]
        say_table(("Newest badly rated answers", "Question", "Customer", "Ticket"), answers)
