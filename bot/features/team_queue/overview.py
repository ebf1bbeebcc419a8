"""`/memory` by itself, its help, and the pause switch."""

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
from bot.runtime.requests import Caller
from bot.settings import COMMAND_ROLES, Settings
from bot.slack.blocks import Content, bullets, duration, excerpt
from bot.slack.markup import escape
from bot.store.channels import Channel
from bot.store.markers import is_paused, set_paused
from bot.store.tables import threads as thread_rows
from memory import MemoryManager, NotFoundError

MOST_LISTED = 15
_HELP_ENDING = (
    "In a thread or from another organization, mention me instead: `recall exports`, `resolve`."
)


@dataclass(frozen=True, slots=True)
class Overview:
    settings: Settings
    memory: MemoryManager
    queue: Queue
    cases: Cases
    levels: ServiceLevels
    registry: Registry

    @feature.command(
        "memory", "`{memory}` shows this channel's customer and, to staff, what is waiting."
    )
    async def overview(self, caller: Caller, text: str) -> None:
        if text:
            await caller.tell(f"I don't know `{excerpt(text.split()[0], 50)}`.\n{self._help()}")
            return
        if caller.person.staff:
            await caller.tell(await self._backlog(caller.channel))
        if recall := self.registry.find("command", "recall"):
            with suppress(NotFoundError) if caller.person.staff else nullcontext():
                await recall.run(caller, "")

    @feature.command("memory help", bare=True)
    async def help(self, caller: Caller, _: str) -> None:
        await caller.tell(self._help())

    @feature.command(
        "memory pause",
        "`{memory} pause` stops all answers while I keep listening; `resume` starts them again.",
        staff=True,
        bare=True,
    )
    async def pause(self, caller: Caller, _: str) -> None:
        async with caller.lease.holding() as conn:
            await set_paused(conn, True)
        await caller.tell("Paused in every channel. I keep listening, and answer nothing.")

    @feature.command("memory resume", staff=True, bare=True)
    async def resume(self, caller: Caller, _: str) -> None:
        async with caller.lease.holding() as conn:
            await set_paused(conn, False)
        await caller.tell("I answer new messages again. Those I missed are still waiting.")

    def _help(self) -> str:
        described = [each for each in self.registry.all("command") if each.usage]
        lines = [each.usage for each in described if not each.staff]
        lines += ["*For staff*", *(each.usage for each in described if each.staff), _HELP_ENDING]
        names = dict(zip(COMMAND_ROLES, self.settings.casekeep_commands, strict=True))
        return escape("\n".join(lines).format_map(names))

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
