"""`/memory handover`: one line for each live ticket, and Take all."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import exists

from bot.conversation import threads
from bot.conversation.cases import Cases
from bot.conversation.events import Assigned
from bot.conversation.service_levels import ServiceLevels
from bot.conversation.ticket_cards import owner_label
from bot.features.team_queue.tickets import WAITS_OR_IS_OWNED, LiveTicket, live_tickets
from bot.jobs.queue import Queue
from bot.runtime import feature
from bot.runtime.requests import Caller
from bot.runtime.staff import Notify
from bot.slack.blocks import (
    PART_LENGTH,
    Block,
    Content,
    button,
    context,
    excerpt,
    local_time,
    mention,
    section,
)
from bot.store.tables import threads as thread_rows
from memory import InvalidInputError, LinkState, MemoryManager
from memory.sql import has_open_issue
from memory.sql import promises as promise_rows
from memory.text import counted

_MOST_MESSAGES = 5  # that a response URL is good for
_MOST_BLOCKS = 45
_USER = re.compile(r"<@(\w+)[^>]*>")
_HAS_PROMISE = exists().where(
    promise_rows.c.ticket_key == thread_rows.c.ticket_key,
    promise_rows.c.ours,
    promise_rows.c.done_at.is_(None),
)
_IS_LIVE = WAITS_OR_IS_OWNED | _HAS_PROMISE | has_open_issue(thread_rows.c.ticket_key)

Owed = Mapping[tuple[str, str | None], Sequence[str]]  # by the ids of the customer and the ticket


@dataclass(frozen=True, slots=True)
class Handover:
    memory: MemoryManager
    queue: Queue
    cases: Cases
    levels: ServiceLevels

    @feature.command(
        "memory handover",
        "`{memory} handover [@colleague]` gives one line for each live ticket.",
        staff=True,
        bare=True,
    )
    async def show(self, caller: Caller, text: str) -> None:
        which = _IS_LIVE
        if named := _USER.search(text):
            which &= thread_rows.c.owner == named[1]
        elif text:
            raise InvalidInputError("Mention a colleague after `handover`, or nobody for all.")
        by_owner: defaultdict[str | None, list[LiveTicket]] = defaultdict(list)
        for ticket in await live_tickets(self.memory, self.levels, which):
            by_owner[ticket.owner].append(ticket)
        owed, now, blocks = await self._owed(), self.memory.clock(), []
        for owner, theirs in by_owner.items():
            take = (
                button("Take all", "take_all", owner)
                if owner and owner != caller.person.id
                else None
            )
            blocks.append(section(f"*{owner_label(owner)}* ({len(theirs)})", take))
            blocks += [section(_line(each, owed, now)) for each in theirs]
        messages = _in_messages(blocks)
        if len(messages) > _MOST_MESSAGES:
            more = context("There are more. Mention a colleague after `handover` to see theirs.")
            messages[_MOST_MESSAGES - 1].append(more)
        for message in messages[:_MOST_MESSAGES]:
            await caller.tell(Content("The live tickets", message))

    @feature.button("take_all", staff=True)
    async def take_all(self, caller: Caller, owner: str) -> None:
        """Their promises move too, so that no reminder goes to someone who is away."""
        me, now = caller.person.id, self.memory.clock()
        open_promises = await self.memory.promises.list(ours=True, private=True)
        promised = [each.id for each in open_promises if each.owner == owner]
        await self.memory.promises.hand_over(promised, me)
        async with caller.lease.finishing() as conn:
            theirs = await threads.where(conn, _IS_LIVE, thread_rows.c.owner == owner)
            for thread in theirs:
                await self.cases.apply(conn, thread.ticket_key, Assigned(now, me))
            what = f"{counted(len(theirs), 'ticket')} and {counted(len(promised), 'promise')}"
            if (theirs or promised) and owner != me:
                told = Notify(text=f"{mention(me)} has taken over your {what}.", user=owner)
                await self.queue.put(conn, told)
        await caller.tell(f"You have taken over {what} from {mention(owner)}.")

    async def _owed(self) -> Owed:
        owed: defaultdict[tuple[str, str | None], list[str]] = defaultdict(list)
        for promise in await self.memory.promises.list(ours=True, private=True):
            due = f" (due {promise.due})" if promise.due else ""
            owed[promise.customer, promise.ticket_id].append(excerpt(promise.text, 150) + due)
        issues = {each.key: each for each in await self.memory.issues.list()}
        for each in await self.memory.issues.links(*issues):
            if each.state is LinkState.LINKED:
                issue = issues[each.issue_key]
                news = f"news of {issue.id}, {excerpt(issue.title, 80)}"
                owed[each.customer_id, each.ticket_id].append(news)
        return owed


def _line(ticket: LiveTicket, owed: Owed, now: datetime) -> str:
    owes = owed.get((ticket.customer_id, ticket.id), ())
    line = f"{ticket.title} · {ticket.standing(now)} · *Next:* {_next_step(ticket, bool(owes))}"
    return f"{line} · *We owe:* {'; '.join(owes[:5])}" if owes else line


def _next_step(ticket: LiveTicket, is_owed: bool) -> str:
    if ticket.snoozed_until:
        return f"reply after {local_time(ticket.snoozed_until)}"
    if ticket.draft_card is not None:
        return "review the draft"
    if ticket.waiting_since:
        return f"message {mention(ticket.asker)}" if ticket.is_personal else "reply"
    return "what we owe" if is_owed else "wait for the customer"


def _in_messages(blocks: Sequence[Block]) -> list[list[Block]]:
    """As few messages as Slack's limits allow."""
    messages: list[list[Block]] = []
    room = 0
    for block in blocks or [section("No ticket is live.")]:
        length = len(block["text"]["text"])
        if length > room or len(messages[-1]) == _MOST_BLOCKS:
            messages.append([])
            room = PART_LENGTH
        messages[-1].append(block)
        room -= length
    return messages
