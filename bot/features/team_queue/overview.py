"""`/memory` by itself: what waits for staff, and this channel's customer."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass

from sqlalchemy import func, select

from bot.conversation import hooks
from bot.conversation.cases import Cases
from bot.conversation.service_levels import ServiceLevels
from bot.conversation.ticket_cards import heading
from bot.features.team_queue.tickets import live_tickets
from bot.jobs.queue import Queue
from bot.runtime import feature
from bot.runtime.feature import Registry
from bot.runtime.requests import Caller, Dispatcher
from bot.slack.blocks import Content, bullets, duration, excerpt
from bot.store.channels import Channel
from bot.store.markers import is_paused
from bot.store.tables import threads as thread_rows
from memory import MemoryManager, NotFoundError

MOST_LISTED = 15


@dataclass(frozen=True, slots=True)
class Overview:
    memory: MemoryManager
    queue: Queue
    cases: Cases
    levels: ServiceLevels
    registry: Registry
    dispatcher: Dispatcher

    @feature.command(
        "memory", "`{memory}` shows this channel's customer and, to staff, what is waiting."
    )
    async def overview(self, caller: Caller, text: str) -> None:
        if text:
            word = excerpt(text.split()[0], 50)
            await caller.tell(f"I don't know `{word}`.\n{self.dispatcher.help_text()}")
            return
        if caller.person.staff:
            await caller.tell(await self._backlog(caller.channel))
        if recall := self.registry.find("command", "recall"):
            with suppress(NotFoundError) if caller.person.staff else nullcontext():
                await recall.run(caller, "")

    async def _backlog(self, channel: Channel) -> Content:
        """What waits for staff, across all customers. It quotes no message."""
        now, lines = self.queue.clock(), []
        waiting = [
            each for each in await live_tickets(self.memory, self.levels) if each.waiting_since
        ]
        for ticket in waiting[:MOST_LISTED]:
            if ticket.waiting_since and (found := await self.cases.find(ticket.key)):
                state = "needs a person" if ticket.needs_person else "unanswered"
                state = "draft to review" if ticket.draft_card is not None else state
                lines.append(f"{heading(found)}: {state}, {duration(now - ticket.waiting_since)}")
        # A ticket that is hidden from staff is still counted.
        everyone = select(func.count()).where(thread_rows.c.waiting_since.is_not(None))
        async with self.queue.database.read() as conn:
            counts = {"Threads waiting": await conn.scalar(everyone) or 0}
            state = "*Answers are paused.* " if await is_paused(conn) else ""
        counts["drafts"] = sum(each.draft_card is not None for each in waiting)
        for more in await self.registry.ask(hooks.waiting_counts):
            counts |= more
        counts["failed jobs"] = len(await self.queue.failures())
        text = ", ".join(f"{name}: {count}" for name, count in counts.items())
        mode = f" This channel's mode is `{channel.mode}`." if channel.linked else ""
        return Content.of(f"{state}{text}.{mode}", *bullets("Due first", lines))
