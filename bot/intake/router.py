"""Finds the ticket that a new message belongs to."""

from dataclasses import dataclass
from datetime import timedelta

from bot.conversation.policy import IncomingMessage, is_engineers_post
from bot.conversation.thread import Thread
from bot.intake.parse_message import ParsedPost
from bot.slack.events import Post
from bot.slack.ids import moment
from bot.store import threads
from bot.store.channels import Channel
from bot.store.surroundings import Surroundings
from memory import Intent, MemoryManager

_STILL_TALKING = timedelta(hours=12)
_SHORT = 80  # characters; a longer report can stand alone, and recall finds the earlier ticket


@dataclass(frozen=True, slots=True)
class Router:
    memory: MemoryManager
    burst: timedelta

    async def by_place(self, channel: Channel, post: Post, near: Surroundings) -> Thread | None:
        """The ticket of the post's thread or, at the top level, of the burst or DM it joins."""
        if post.parent is None:
            thread = near.latest if near.latest and near.latest.belongs_in(channel) else None
            if thread is None or channel.direct:
                return thread
            in_burst = abs(moment(post.ts) - moment(thread.top_ts)) < self.burst
            return thread if in_burst and not (thread.resolved or thread.history.deleted) else None
        if near.parent and near.parent.thread.belongs_in(channel):
            return near.parent.thread
        async with self.memory.database.read() as conn:
            rooted = await threads.rooted_at(conn, channel.key, post.parent)
        return next((each for each in rooted if each.belongs_in(channel)), None)

    async def by_addressee(self, channel: Channel, message: IncomingMessage) -> Thread | None:
        """The ticket of the customer whom an engineer names in a top-level post."""
        if not (is_engineers_post(message, channel) and message.addressee):
            return None
        async with self.memory.database.read() as conn:
            thread = await threads.latest(conn, channel.key, message.addressee.id)
        if thread is None or thread.resolved or not thread.belongs_in(channel):
            return None
        return thread if self._is_recent(thread) else None

    async def starts_afresh(self, thread: Thread, parsed: ParsedPost) -> bool:
        """Whether a post in a DM begins a new ticket.

        In doubt it does, because the last one may have been shared with staff.
        """
        was_shared = thread.history.went_to_staff
        if parsed.post.parent or not (
            thread.resolved or (was_shared and not self._is_recent(thread))
        ):
            return False
        [intent] = await self.memory.classify([parsed.text])
        came_back = intent is Intent.RELAPSE or (
            intent is Intent.FAILED and len(parsed.text) < _SHORT
        )
        return not (intent.asks_nothing or (came_back and not was_shared))

    def _is_recent(self, thread: Thread) -> bool:
        return self.memory.clock() - thread.active_at < _STILL_TALKING
