"""Loads a thread together with its channel and its customer."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from bot.conversation.policy import is_uninvited
from bot.conversation.thread import Thread
from bot.jobs.job import LeaseLostError
from bot.slack.api import Slack
from bot.slack.views.staff import Heading
from bot.store import cases, threads
from bot.store.cases import AnswerLimits, CaseRow, Traffic
from bot.store.channels import Channel
from bot.store.threads import Located
from bot.text.notices import Notices, notices_for
from memory import (
    STAFF_VIEW,
    Circle,
    Customer,
    CustomerHit,
    CustomerMemory,
    MemoryManager,
    Message,
    Role,
    Ticket,
    View,
)
from memory.admin import ticket_text

T = TypeVar("T")

SEARCH_SECONDS = 10
TICKET_GONE = "That ticket is no longer in memory."
PAUSED = "paused"
UNINVITED = "uninvited"  # the channel went into mention mode after the answer fell due


@dataclass(frozen=True, slots=True)
class Case:
    """A thread, with its channel and its customer as they were when it was loaded."""

    thread: Thread
    channel: Channel
    customer: Customer
    paused: bool  # staff have paused the bot
    url: str
    _memory: MemoryManager

    @property
    def heading(self) -> Heading:
        place = None if self.is_personal else self.channel.slack_id
        return Heading(self.customer.name, self.thread.asker, place, self.url)

    @property
    def is_personal(self) -> bool:
        """A DM or an unlinked private channel: staff may see this ticket only if handed it."""
        return self.thread.audience.circle is Circle.ROOM and not self.channel.linked

    @property
    def is_hidden_from_staff(self) -> bool:
        return self.is_personal and not self.thread.history.went_to_staff

    @property
    def staff_may_read(self) -> bool:
        """Whether a card may quote it. A private room's words wait for a hand-off or a draft."""
        return self.thread.audience.circle is not Circle.ROOM or self.thread.history.went_to_staff

    @property
    def reason_not_to_speak(self) -> str | None:
        if not self.thread.belongs_in(self.channel):
            return "channel_changed"
        if self.thread.answer_due and is_uninvited(self.thread, self.channel):
            return UNINVITED
        return PAUSED if self.paused else None

    @property
    def waits_for_resume(self) -> bool:
        """Staff cannot answer in the bot's place, so a request must outlast the pause."""
        return self.paused and self.is_hidden_from_staff

    def engineer_posted_since(self, at: datetime) -> bool:
        """At the channel's top level, where it may be a reply to this thread."""
        return (self.channel.engineer_posted_at or at) > at

    @property
    def unfiltered_memory(self) -> CustomerMemory:
        """For writing. What is read through this may be hidden from the thread and from staff."""
        return self._memory.for_customer(self.customer)

    @property
    def for_thread(self) -> CustomerMemory:
        return self._memory.for_customer(self.customer, self.channel.view)

    @property
    def for_staff(self) -> CustomerMemory:
        room = None if self.is_personal else self.thread.audience.room
        return self._memory.for_customer(self.customer, View(STAFF_VIEW.circles, room))

    async def seen_elsewhere(self, ticket: Ticket) -> list[CustomerHit]:
        """Strong matches among other customers, one for each, with fixes first. For staff alone."""
        asked = [each.text for each in ticket.messages if each.role is Role.CUSTOMER]
        if not (problem := max(asked[:3], key=len, default="")):
            return []
        try:
            async with asyncio.timeout(SEARCH_SECONDS):
                hits = await self._memory.search(problem, without=self.customer.id)
        except TimeoutError:
            # A large store's first search is slow. What it has loaded is kept for the next one.
            return []
        best: dict[str, CustomerHit] = {}
        for hit in sorted(hits, key=lambda each: not each.ticket.fix):
            if hit.ticket.strong:
                best.setdefault(hit.customer.key, hit)
        return list(best.values())

    async def public_messages(self) -> Sequence[Message]:
        """The ticket's messages that are in the Slack thread, oldest first."""
        ticket = await self.unfiltered_memory.tickets.get(self.thread.ticket_id)
        return ticket_text.public(ticket.messages)

    async def notices(self) -> Notices:
        """Our fixed words, in the language of the customer's messages."""
        ticket = await self.unfiltered_memory.tickets.get(self.thread.ticket_id)
        theirs = (each.text for each in reversed(ticket.messages) if each.role is Role.CUSTOMER)
        return await notices_for("\n".join(theirs))


@dataclass(frozen=True, slots=True)
class Cases:
    """A ticket's jobs are erased with it, so `get` treats a missing one as a lost lease."""

    memory: MemoryManager
    slack: Slack

    async def find(self, ticket_key: str) -> Case | None:
        async with self.memory.database.read() as conn:
            row = await cases.get(conn, ticket_key)
        return self.of(row) if row else None

    async def get(self, ticket_key: str) -> Case:
        return _required(await self.find(ticket_key))

    async def get_with_limits(self, ticket_key: str) -> tuple[Case, AnswerLimits]:
        async with self.memory.database.read() as conn:
            row, limits = _required(
                await cases.get_with_limits(conn, ticket_key, self.memory.clock())
            )
        return self.of(row), limits

    async def get_with_traffic(
        self, ticket_key: str, place: int, message_key: str | None
    ) -> tuple[Case, Traffic]:
        async with self.memory.database.read() as conn:
            row, traffic = _required(
                await cases.get_with_traffic(conn, ticket_key, place, message_key)
            )
        return self.of(row), traffic

    async def locate(self, slack_id: str, ts: str) -> tuple[Case, Located] | None:
        """The case that a Slack message belongs to, and what kind of message it is."""
        async with self.memory.database.read() as conn:
            located = await threads.locate_in(conn, slack_id, ts)
        case = located and await self.find(located.thread.ticket_key)
        return (case, located) if case and located else None

    def of(self, row: CaseRow) -> Case:
        url = self.slack.link(row.channel.slack_id, row.thread.root_ts)
        return Case(row.thread, row.channel, row.customer, row.paused, url, self.memory)


def _required(found: T | None) -> T:
    if found is None:
        raise LeaseLostError
    return found
