"""Finds the ticket that a new message belongs to, or gathers what a new ticket starts with."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import bindparam, func, select, union_all

from bot.conversation import threads
from bot.conversation.cases import CUSTOMER_COLUMNS, customer_of
from bot.conversation.parser import MessageParser, ParsedPost
from bot.conversation.policy import IncomingMessage, is_engineers_post, role_of
from bot.conversation.thread import Thread
from bot.conversation.threads import Located
from bot.settings import Settings
from bot.slack import payloads
from bot.slack.api import Slack
from bot.slack.events import Post
from bot.slack.ids import moment
from bot.slack.people import Person
from bot.store.channels import CHANNEL_COLUMNS, Channel, Channels, channel_of, named
from bot.store.markers import RESTORED_AT
from bot.store.tables import channels, posts
from bot.store.tables import threads as thread_rows
from memory import Customer, Intent, MemoryManager, Role
from memory.sql import customers

MOST_EARLIER = 200  # of an old thread: its root and its newest replies
_STILL_TALKING = timedelta(hours=12)
_SHORT = 80  # characters; a longer report can stand alone, and recall finds the earlier ticket

_POST_OR_PARENT = (posts.c.channel_key == channels.c.key) & posts.c.ts.in_(
    [bindparam("posted"), bindparam("parent")]
)
_theirs = thread_rows.alias("theirs")
_LATEST = (
    select(_theirs.c.ticket_key)
    .where(_theirs.c.channel_key == channels.c.key, _theirs.c.asker == bindparam("top_author"))
    .order_by(_theirs.c.top_ts.desc())
    .limit(1)
    .correlate(channels)
    .scalar_subquery()
)
_CANDIDATES = union_all(
    select(posts.c.ticket_key).where(_POST_OR_PARENT).correlate(channels), select(_LATEST)
)
_READ = (
    select(thread_rows, *posts.c["ts", "kind", "message_id"], *CHANNEL_COLUMNS, *CUSTOMER_COLUMNS)
    .add_columns(RESTORED_AT.label("restored_at"))
    .select_from(channels)
    .outerjoin(customers, customers.c.id == func.coalesce(channels.c.account, bindparam("author")))
    .outerjoin(thread_rows, thread_rows.c.ticket_key.in_(_CANDIDATES))
    .outerjoin(posts, (posts.c.ticket_key == thread_rows.c.ticket_key) & _POST_OR_PARENT)
    .where(named(bindparam("channel")))
)


@dataclass(frozen=True, slots=True)
class Arrival:
    """A new post, with all that intake needs to know about its place. It takes one read."""

    post: Post
    channel: Channel
    is_replayed: bool  # a store that has since been lost may have dealt with it
    customer: Customer | None = None  # the channel's account or, without one, the post's author
    is_known: bool = False  # the post itself already belongs to a ticket
    parent: Located | None = None
    latest: Thread | None = None  # for a top-level post, its author's newest thread


@dataclass(frozen=True, slots=True)
class Router:
    memory: MemoryManager
    settings: Settings
    channels: Channels

    @property
    def burst(self) -> timedelta:
        return timedelta(seconds=self.settings.casekeep_burst_seconds)

    async def arrival(self, slack_id: str, post: Post) -> Arrival:
        where = {"channel": slack_id, "posted": post.ts, "parent": post.parent, "author": post.user}
        where["top_author"] = None if post.parent else post.user
        async with self.memory.database.read() as conn:
            rows = {row.ts: row for row in await conn.execute(_READ, where)}
            row = next(iter(rows.values()), None)
            restored_at = row.restored_at if row else await conn.scalar(select(RESTORED_AT))
        is_replayed = post.ts < (restored_at or "")
        if row is None:
            return Arrival(
                post, await self.channels.ensure(slack_id, self.memory.clock()), is_replayed
            )
        parent = rows.get(post.parent) if post.parent else None
        return Arrival(
            post,
            channel_of(row),
            is_replayed,
            customer=customer_of(row) if row._mapping[customers.c.key] else None,
            is_known=post.ts in rows,
            parent=threads.located_of(parent) if parent else None,
            latest=threads.thread_of(row) if row.ticket_key and not post.parent else None,
        )

    async def by_place(self, arrival: Arrival) -> Thread | None:
        """The ticket of the post's thread or, at the top level, of the burst or DM it joins."""
        post, channel, latest = arrival.post, arrival.channel, arrival.latest
        if post.parent is None:
            thread = latest if latest and latest.belongs_in(channel) else None
            if thread is None or channel.direct:
                return thread
            in_burst = abs(moment(post.ts) - moment(thread.top_ts)) < self.burst
            return thread if in_burst and not (thread.resolved or thread.history.deleted) else None
        if arrival.parent and arrival.parent.thread.belongs_in(channel):
            return arrival.parent.thread
        is_here = thread_rows.c.channel_key == channel.key
        async with self.memory.database.read() as conn:
            rooted = await threads.where(conn, is_here, thread_rows.c.root_ts == post.parent)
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
        is_over = thread.resolved or (was_shared and not self._is_recent(thread))
        if parsed.post.parent or not is_over:
            return False
        [intent] = await self.memory.classify([parsed.text])
        is_short = len(parsed.text) < _SHORT
        came_back = intent is Intent.RELAPSE or (intent is Intent.FAILED and is_short)
        return not (intent.asks_nothing or (came_back and not was_shared))

    def _is_recent(self, thread: Thread) -> bool:
        return self.memory.clock() - thread.active_at < _STILL_TALKING


@dataclass(frozen=True, slots=True)
class NewTicket:
    channel: Channel
    customer: Customer
    asker: Person
    posts: Sequence[ParsedPost]  # oldest first; the last is the one that calls for a ticket
    had_engineer: bool  # an engineer wrote in the thread, in words that were erased


@dataclass(frozen=True, slots=True)
class TicketStarter:
    memory: MemoryManager
    slack: Slack
    parser: MessageParser

    async def prepare(self, arrival: Arrival, last: ParsedPost) -> NewTicket:
        """Slack still has what we erased, so reading the thread must not bring that back."""
        channel, customer = arrival.channel, arrival.customer
        earlier = await self._read_earlier(channel, last.post)
        erased = await self.memory.erased_among([each.to_memory(Role.CUSTOMER) for each in earlier])
        posts = [*(each for each in earlier if each.post.ts not in erased), last]
        asker = _asker(channel, [each.message for each in posts])
        left_out = (each.message for each in earlier if each.post.ts in erased)
        had_engineer = any(role_of(each, asker.id, channel) is Role.AGENT for each in left_out)
        if customer is None or customer.id != (channel.account or asker.id):
            customer = await self._add_customer(channel, asker, moment(last.post.ts))
        return NewTicket(channel, customer, asker, posts, had_engineer)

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
        parsed = [await self.parser.parse(each) for each in new]
        return [each for each in parsed if not self._is_a_command(each, channel)]

    def _is_a_command(self, parsed: ParsedPost, channel: Channel) -> bool:
        typed = self.parser.command_in(parsed.post, channel)
        if typed is None or typed.free_text:
            return False
        return parsed.message.by.staff or not typed.staff_only


def _asker(channel: Channel, messages: Sequence[IncomingMessage]) -> Person:
    """In an account's channel, the first customer who spoke. Elsewhere, whoever called us."""
    if channel.account is not None:
        for each in messages:
            if role_of(each, None, channel) is Role.CUSTOMER:
                return each.by
        if not messages[-1].mentions_bot and not messages[0].by.bot:
            return messages[0].by
    return messages[-1].by
