"""`/memory stats [customer]`."""

from dataclasses import dataclass

from bot.reports import wording
from bot.reports.figures import Figures, Topic
from bot.reports.report import Report, load_report
from bot.runtime import feature
from bot.runtime.customers import CustomerLookup
from bot.runtime.requests import Caller
from bot.slack.blocks import Content, bullets, context, excerpt, section
from bot.slack.markup import escape
from bot.slack.message_text import plain
from memory import MemoryManager
from memory.text import day

WEEKS = 4
MOST_CUSTOMERS = 8
MOST_TOPICS = 5


@dataclass(frozen=True, slots=True)
class StatsCommand:
    lookup: CustomerLookup
    memory: MemoryManager

    @feature.command(
        "memory stats", "`{memory} stats [customer]` shows how we are doing.", staff=True, bare=True
    )
    async def run(self, caller: Caller, text: str) -> None:
        memory, customer = self.memory, None
        if text:
            named, rest = await self.lookup.split_name(caller, text)
            customer = await memory.customer(named if named and not rest else plain(text, {}))
        await caller.tell(_view(await load_report(memory, WEEKS, customer, quote_private=False)))


def _view(report: Report) -> Content:
    heading = f"*{excerpt(wording.title(report), 200)}*, {wording.dates(report)}"
    if report.is_empty:
        return Content.of(f"{heading}\n{wording.EMPTY}")
    blocks = [section(heading)]
    for title, lines in wording.sections(report.total).items():
        known = [line for line in lines if line.value != wording.NOTHING]
        blocks += bullets(title, [escape(f"{x.label}: *{x.value}* · {x.note}") for x in known])
    weeks = [f"{day(week.start)}: {_row(week.figures)}" for week in report.active_weeks]
    blocks += bullets("By week", weeks)
    if not report.customer:
        busiest = report.customers[:MOST_CUSTOMERS]
        blocks += bullets(
            "Busiest customers", [f"{excerpt(c.name, 60)}: {_row(c.figures)}" for c in busiest]
        )
    problems = [_topic(p.latest, wording.recurrence(p)) for p in report.recurring[:MOST_TOPICS]]
    blocks += bullets("Recurring problems", problems)
    questions = [_topic(t, day(t.at)) for t in report.unsourced[:MOST_TOPICS]]
    blocks += bullets("Newest questions with no source", questions)
    footnote = (
        "DMs and private channels are counted, and never quoted. "
        "`casekeep report --html` has charts and longer periods."
    )
    return Content(heading, [*blocks, context(footnote)])


def _row(figures: Figures) -> str:
    counts = [
        f"{share.count:,} {wording.OUTCOMES[outcome][0].lower()}"
        for outcome, share in figures.outcomes.items()
        if share.count
    ]
    return f"{', '.join(counts)}, of {figures.tickets:,}" if counts else "no tickets"


def _topic(topic: Topic, note: str) -> str:
    return f"{excerpt(topic.subject, 120)} · {excerpt(topic.customer, 60)}, {note}"
