"""Gathers all that a responder is given for one turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import chain

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.agent.models import Models
from bot.agent.turn import Setting, Turn, question_of
from bot.conversation import hooks, threads
from bot.conversation.cases import Case
from bot.conversation.parser import MessageParser
from bot.conversation.policy import role_of
from bot.conversation.service_levels import Plan, ServiceLevels
from bot.conversation.thread import Thread
from bot.runtime.feature import Registry
from bot.slack import payloads
from bot.slack.api import Slack, unless_refused
from bot.slack.ids import moment, to_ts
from bot.slack.markup import shorten
from bot.slack.people import People
from bot.store.channels import Channel
from bot.store.tables import PostKind, posts
from bot.store.tables import threads as thread_rows
from memory import MemoryManager, Message, Role
from memory.sql import messages

NEARBY = timedelta(hours=1)
MOST_POSTS = 8
LONGEST_POST = 600


@dataclass(frozen=True, slots=True)
class TurnBuilder:
    memory: MemoryManager
    slack: Slack
    people: People
    parser: MessageParser
    models: Models
    levels: ServiceLevels
    registry: Registry

    async def build(self, case: Case) -> Turn:
        memory, thread, triage = case.for_thread, case.thread, case.thread.triage
        withheld = frozenset().union(*await self.registry.ask(hooks.withheld_sources, case))
        extractor = self.models.extractor_for(thread.ticket_key)
        context = await memory.tickets.context(thread.ticket_id, extractor)
        own = {message.id for message in context.ticket.messages}
        nearby = await self._nearby_posts(thread, case.channel)
        turn = Turn(
            number=thread.turn,
            now=self.memory.clock(),
            customer_id=case.customer.id,
            bot_user=self.slack.user_id,
            personal=case.is_personal,
            memory=memory,
            context=context,
            recall=await memory.recall(
                question_of(context.messages), ticket=context.ticket, without=withheld
            ),
            withheld=withheld,
            since=triage.since if triage else thread.waiting_since,
            may_answer=triage is None or triage.may_answer,
            may_use_company_tools=not case.channel.strangers,
            setting=await self._setting(case),
            is_called=case.channel.direct or thread.history.invited,
            is_resolved=thread.resolved,
            is_with_staff=thread.is_with_staff,
            nearby=[post for post in nearby if post.id not in own],
            rules=[*chain(*await self.registry.ask(hooks.house_rules))],
        )
        turn.saw(key for post in turn.nearby for key in post.sources)
        if thread.top_ts != thread.root_ts:
            async with self.memory.database.read() as conn:
                later = (await threads.posted(conn, thread.ticket_key, PostKind.TOP))[1:]
            turn.movable = [
                e.id for e in turn.new_messages if e.id in later and e.author == thread.asker
            ]
        return turn

    async def _setting(self, case: Case) -> Setting:
        asker, now = await self.people.get(case.thread.asker), self.memory.clock()
        on_duty = self.levels.is_working_time(now, Plan()) if self.levels.hours else None
        return Setting(case.channel.mode, asker.timezone, on_duty)

    async def _nearby_posts(self, thread: Thread, channel: Channel) -> list[Message]:
        """The channel's top-level posts around the ticket, if an engineer has written one lately.

        Such a post belongs to no ticket and is not stored, yet the customer may be replying to it.
        Slack still has what we erased, so customers' words come from memory.
        """
        at = moment(thread.top_ts)
        if channel.engineer_posted_at is None or abs(channel.engineer_posted_at - at) > NEARBY:
            return []
        oldest = max(at - NEARBY, channel.shared_at or at - NEARBY)
        window = {"oldest": to_ts(oldest), "latest": to_ts(at + NEARBY)}
        found = []
        with unless_refused("nearby_posts_not_read", channel=channel.slack_id):
            history = self.slack.history(channel.slack_id, **window)
            found = [each async for each in history if self._is_by_a_person(each)]
        nearest = sorted(found, key=lambda each: abs(moment(each["ts"]) - at))[:MOST_POSTS]
        posts = [await self._read(each, channel) for each in nearest]
        erased = await self.memory.erased_among(posts)
        async with self.memory.database.read() as conn:
            stored = await _stored_posts(conn, thread, [each.id for each in posts])
        kept = [each for each in posts if each.role is Role.AGENT and each.id not in erased]
        for post in (each for each in posts if each.role is Role.CUSTOMER and each.id in stored):
            ticket_key, text = stored[post.id]
            kept.append(replace(post, text=shorten(text, LONGEST_POST), sources=(ticket_key,)))
        return sorted(kept, key=lambda each: each.at)

    def _is_by_a_person(self, message: payloads.Payload) -> bool:
        return payloads.is_content(message) and "user" in message and not self.slack.wrote(message)

    async def _read(self, message: payloads.Payload, channel: Channel) -> Message:
        parsed = await self.parser.parse(payloads.to_post(message))
        read = parsed.to_memory(role_of(parsed.message, None, channel))
        return replace(read, text=shorten(read.text, LONGEST_POST))


async def _stored_posts(
    conn: AsyncConnection, thread: Thread, stamps: Sequence[str]
) -> dict[str, tuple[str, str]]:
    """The ticket's key and the text of each of these posts that the thread's readers may see."""
    is_it = (messages.c.ticket_key == posts.c.ticket_key) & (messages.c.id == posts.c.message_id)
    query = (
        select(posts.c.ts, posts.c.ticket_key, messages.c.text)
        .join_from(posts, messages, is_it)
        .join(thread_rows, thread_rows.c.ticket_key == posts.c.ticket_key)
        .where(posts.c.channel_key == thread.channel_key, posts.c.ts.in_(stamps))
        .where(
            thread_rows.c.customer_key == thread.customer_key,
            thread_rows.c.room == thread.audience.room,
        )
    )
    return {ts: (key, text) for ts, key, text in await conn.execute(query)}
