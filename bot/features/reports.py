"""The reports in Slack: `/memory stats`, and last week's review on Monday morning."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import exists, select

from bot.conversation.service_levels import ServiceLevels
from bot.jobs.job import Routine
from bot.jobs.queue import Lease
from bot.reports import wording
from bot.reports.figures import WEEK, Figures, Topic, last_monday
from bot.reports.report import Report, load_report
from bot.reports.weekly import load_review
from bot.runtime import feature
from bot.runtime.cards import Card, Cards
from bot.runtime.customers import CustomerLookup
from bot.runtime.requests import Caller
from bot.slack.blocks import Content, bullets, context, excerpt, section
from bot.slack.ids import to_ts
from bot.slack.markup import escape
from bot.slack.message_text import plain
from bot.store.markers import RESTORED_AT, first_time
from bot.store.tables import milestones
from memory import MemoryManager
from memory.text import day

CARD = "weekly"  # its subject is the time at which it was added
MOST_LINES = 10  # under each heading of the review
WEEKS = 4
MOST_CUSTOMERS = 8
MOST_TOPICS = 5
_MORNING = timedelta(hours=9)
_KEPT_CURRENT_FOR = 4 * WEEK  # or a change to a long-lived issue would redraw every week's post


class PostWeek(Routine):
    kind = "PostWeek"
    every = timedelta(minutes=10)


@dataclass(frozen=True, slots=True)
class Reports:
    memory: MemoryManager
    cards: Cards
    levels: ServiceLevels
    lookup: CustomerLookup

    @feature.command(
        "memory stats", "`{memory} stats [customer]` shows how we are doing.", staff=True, bare=True
    )
    async def stats(self, caller: Caller, text: str) -> None:
        memory, customer = self.memory, None
        if text:
            named, rest = await self.lookup.split_name(caller, text)
            customer = await memory.customer(named if named and not rest else plain(text, {}))
        await caller.tell(_stats(await load_report(memory, WEEKS, customer, quote_private=False)))

    @feature.job(PostWeek)
    async def post_when_due(self, job: PostWeek, lease: Lease) -> None:
        now = self.memory.clock()
        monday = last_monday(now.astimezone(self.levels.timezone))
        if now < monday + _MORNING:
            return
        saw_whole_week = select(exists().where(milestones.c.at < monday - WEEK))
        async with lease.holding() as conn:
            if to_ts(monday + _MORNING) <= (await conn.scalar(select(RESTORED_AT)) or ""):
                return  # the store that was lost has probably posted it
            is_first_run = await first_time(conn, f"weekly:{monday:%F}", now)
            if is_first_run and await conn.scalar(saw_whole_week):
                await self.cards.add(conn, Card(CARD, now.isoformat()))

    @feature.card(CARD)
    async def card(self, card: Card) -> Content | None:
        """A week with nothing to tell gets no post."""
        added_at = datetime.fromisoformat(card.subject)
        if self.memory.clock() - added_at > _KEPT_CURRENT_FOR:
            return Content.of("This weekly review is out of date.") if card.places else None
        review, records = await load_review(self.memory, added_at, self.levels.timezone)
        content = Content.of(f"*{wording.review_title(review)}*")
        if not (sections := wording.review_sections(review)):
            return content + Content.of("Nothing needs attention now.") if card.places else None
        for title, lines in sections.items():
            content += bullets(title, [_line(each) for each in lines[:MOST_LINES]])
            if (rest := len(lines) - MOST_LINES) > 0:
                content += [context(f"…and {rest} more in `casekeep report`.")]
        return content.showing(*records)


def _line(line: wording.Line) -> str:
    note = f" · {excerpt(line.note, 120)}" if line.note else ""
    return f"{excerpt(line.label, 100)}: *{excerpt(line.value, 50)}*{note}"


def _stats(report: Report) -> Content:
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
