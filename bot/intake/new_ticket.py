"""Gathers what a new ticket starts with: its asker, its customer and its earlier messages."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from bot.conversation.policy import IncomingMessage, role_of
from bot.conversation.thread import Thread
from bot.intake.parse_message import MessageParser, ParsedPost
from bot.slack import payloads
from bot.slack.api import Slack
from bot.slack.events import Post
from bot.slack.ids import moment
from bot.slack.people import Person
from bot.store import threads
from bot.store.channels import Channel
from memory import Customer, MemoryManager, Role, Ticket

MOST_EARLIER = 200  # of an old thread: its root and its newest replies


@dataclass(frozen=True, slots=True)
class NewTicket:
    channel: Channel
    customer: Customer
    asker: Person
    posts: Sequence[ParsedPost]  # oldest first; the last is the one that calls for a ticket
    url: str
    had_engineer: bool  # an engineer wrote in the thread, in words that were erased

    def thread(self, ticket: Ticket, now: datetime) -> Thread:
        last = self.posts[-1].post
        root_ts = last.parent or last.ts
        return Thread.begin(ticket, self.customer, self.channel, self.asker.id, root_ts, now)


@dataclass(frozen=True, slots=True)
class TicketStarter:
    memory: MemoryManager
    slack: Slack
    parser: MessageParser

    async def prepare(
        self, channel: Channel, last: ParsedPost, known: Customer | None
    ) -> NewTicket:
        """Slack still has what we erased, so reading the thread must not bring that back."""
        earlier = await self._read_earlier(channel, last.post)
        as_stored = [each.to_memory(Role.CUSTOMER) for each in earlier]
        erased = await self.memory.erased_among(as_stored) if earlier else set()
        posts = [*(each for each in earlier if each.post.ts not in erased), last]
        asker = _asker(channel, [each.message for each in posts])
        left_out = (each.message for each in earlier if each.post.ts in erased)
        if known is None or known.id != (channel.account or asker.id):
            known = await self._add_customer(channel, asker, moment(last.post.ts))
        return NewTicket(
            channel=channel,
            customer=known,
            asker=asker,
            posts=posts,
            url=self.slack.link(channel.slack_id, last.post.parent or last.post.ts),
            had_engineer=any(role_of(each, asker.id, channel) is Role.AGENT for each in left_out),
        )

    async def _add_customer(self, channel: Channel, asker: Person, seen_at: datetime) -> Customer:
        add = self.memory.add_customer
        if channel.account is None:
            return await add(asker.id, name=asker.name, is_person=True, seen_at=seen_at)
        name = f"#{channel.name}" if channel.name and not channel.linked else None
        return await add(channel.account, name=name, seen_at=seen_at)

    async def _read_earlier(self, channel: Channel, post: Post) -> list[ParsedPost]:
        """What was said in a thread before we knew of it."""
        if post.parent is None:
            return []
        posts = [
            payloads.to_post(message)
            for message in await self.slack.replies(channel.slack_id, post.parent)
            if payloads.is_content(message)
            and not self.slack.wrote(message)
            and moment(message["ts"]) < moment(post.ts)
            and (channel.shared_at is None or moment(message["ts"]) > channel.shared_at)
        ]
        posts = posts[:1] + posts[1:][1 - MOST_EARLIER :]
        async with self.memory.database.read() as conn:
            new = [each for each in posts if not await threads.locate(conn, channel.key, each.ts)]
        return [
            await self.parser.parse(each)
            for each in new
            if not (typed := self.parser.command_in(each, channel)) or typed.free_text
        ]


def _asker(channel: Channel, messages: Sequence[IncomingMessage]) -> Person:
    """In an account's channel, the first customer who spoke. Elsewhere, whoever called us."""
    if channel.account is not None:
        for each in messages:
            if role_of(each, None, channel) is Role.CUSTOMER:
                return each.by
        if not messages[-1].mentions_bot and not messages[0].by.bot:
            return messages[0].by
    return messages[-1].by
