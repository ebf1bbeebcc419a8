"""Posts last week's review to staff on Monday morning."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import exists, select

from bot.conversation.service_levels import ServiceLevels
from bot.jobs.job import Routine
from bot.jobs.queue import Lease
from bot.reports import wording
from bot.reports.figures import WEEK
from bot.reports.weekly import last_monday, load_review
from bot.runtime import feature
from bot.runtime.cards import Card, Cards
from bot.slack.blocks import Content, bullets, context, excerpt
from bot.slack.ids import to_ts
from bot.store.markers import RESTORED_AT, first_time
from bot.store.tables import milestones
from memory import MemoryManager

CARD = "weekly"  # its subject is the time at which it was added
MOST_LINES = 10  # under each heading
_MORNING = timedelta(hours=9)
_KEPT_CURRENT_FOR = 4 * WEEK  # or a change to a long-lived issue would redraw every week's post


class PostWeek(Routine):
    kind = "PostWeek"
    every = timedelta(minutes=10)


@dataclass(frozen=True, slots=True)
class WeeklyPost:
    memory: MemoryManager
    cards: Cards
    levels: ServiceLevels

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
