"""Reads a channel's top-level posts around a ticket, when an engineer has written one lately.

Such a post belongs to no ticket and is not stored, yet the customer may be replying to it.
"""

from dataclasses import dataclass, replace
from datetime import timedelta

from bot.conversation.policy import IncomingMessage, role_of
from bot.conversation.thread import Thread
from bot.slack import payloads
from bot.slack.api import Slack, SlackError
from bot.slack.ids import moment, to_ts
from bot.slack.markup import shorten
from bot.slack.message_text import mentioned_users, readable
from bot.slack.people import People
from bot.store import cases
from bot.store.channels import Channel
from memory import MemoryManager, Message, Role

NEARBY = timedelta(hours=1)
MOST_POSTS = 8
LONGEST_POST = 600


@dataclass(frozen=True, slots=True)
class NearbyPosts:
    slack: Slack
    people: People
    memory: MemoryManager

    async def around(self, thread: Thread, channel: Channel) -> list[Message]:
        """Oldest first. Slack still has what we erased, so customers' words come from memory."""
        at = moment(thread.top_ts)
        if channel.engineer_posted_at is None or abs(channel.engineer_posted_at - at) > NEARBY:
            return []
        oldest = max(at - NEARBY, channel.shared_at or at - NEARBY)
        window = {"oldest": to_ts(oldest), "latest": to_ts(at + NEARBY)}
        try:
            history = self.slack.history(channel.slack_id, **window)
            found = [each async for each in history if self._is_by_a_person(each)]
        except SlackError as error:
            if not error.permanent:
                raise
            return []
        nearest = sorted(found, key=lambda each: abs(moment(each["ts"]) - at))[:MOST_POSTS]
        posts = [await self._read(each, channel) for each in nearest]
        erased = await self.memory.erased_among(posts)
        async with self.memory.database.read() as conn:
            stored = await cases.stored_posts(conn, thread, [each.id for each in posts])
        kept = [each for each in posts if each.role is Role.AGENT and each.id not in erased]
        for post in (each for each in posts if each.role is Role.CUSTOMER and each.id in stored):
            ticket_key, text = stored[post.id]
            kept.append(replace(post, text=shorten(text, LONGEST_POST), sources=(ticket_key,)))
        return sorted(kept, key=lambda each: each.at)

    def _is_by_a_person(self, message: payloads.Payload) -> bool:
        return payloads.is_content(message) and "user" in message and not self.slack.wrote(message)

    async def _read(self, message: payloads.Payload, channel: Channel) -> Message:
        fields = payloads.to_post(message).model_dump(exclude_none=True)
        by, ts = await self.people.get(message["user"]), message["ts"]
        text = readable(fields, await self.people.names(mentioned_users(fields)))
        role = role_of(IncomingMessage(ts, None, by), None, channel)
        return Message(ts, by.id, role, shorten(text, LONGEST_POST), moment(ts), by.name)
