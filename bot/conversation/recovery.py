"""Works out from Slack what the bot did in a thread, after the store that knew it was lost.

The bot's own posts are the evidence, and their buttons tell one kind from another. Their words are
not stored again, because nothing says any more which records they drew on.
"""

from dataclasses import dataclass
from itertools import takewhile

from sqlalchemy.ext.asyncio import AsyncConnection

from bot.agent.turn import ANSWER_PREFIX
from bot.conversation import threads
from bot.conversation.cases import Case, Cases
from bot.conversation.events import AnswerDropped, OwnPost, OwnPostFound
from bot.conversation.thread import Thread
from bot.jobs.queue import Lease
from bot.runtime import feature
from bot.slack.api import Slack, unless_refused
from bot.slack.events import ChannelEvent, Post
from bot.slack.ids import moment
from bot.slack.pacing import in_background
from bot.slack.payloads import Payload, is_content
from bot.store.channels import Channel
from bot.store.tables import PostKind
from memory import CustomerMemory, Message, Role
from memory.sql import CustomerWrite

_LOST_WORDS = "(I replied here. My words were lost when a backup was restored.)"
# An answer has all three buttons, so the order matters.
_BY_BUTTON = {"get_person": OwnPost.ANSWER, "resolve": OwnPost.HAND_OFF, "rate": OwnPost.RATING}


class Recover(ChannelEvent):
    """A customer waited when the backup was made. It runs before the channel's later events."""

    kind = "Recover"

    ticket_key: str
    turn: int


@dataclass(frozen=True, slots=True)
class Sequel:
    """What the bot posted after one message."""

    was_handled: bool  # it answered, handed off or closed the ticket, at any later time
    posts: dict[str, OwnPost]  # by `ts`; only those before anyone else wrote again


@dataclass(frozen=True, slots=True)
class Recovery:
    cases: Cases
    slack: Slack

    @feature.job(Recover)
    async def recover(self, job: Recover, lease: Lease) -> None:
        case = await self.cases.get(job.ticket_key)
        thread, now = case.thread, self.cases.queue.clock()
        async with self.cases.memory.database.read() as conn:
            replies = await threads.posted(conn, case.key, PostKind.REPLY)
        sequel = await self._read(case.channel, {thread.reply_ts}, max([thread.top_ts, *replies]))
        async with case.finishing(lease) as tx:
            await self.record(tx, case.unfiltered_memory, thread, sequel)
            rewrites = not sequel.was_handled and _is_not_for_staff_yet(case)
            dropped = AnswerDropped(now, job.turn, "restored", rewrites)
            await self.cases.apply(tx.connection, case.key, dropped)

    @feature.failure(Recover)
    async def leave_to_staff(self, conn: AsyncConnection, job: Recover, cause: str) -> None:
        dropped = AnswerDropped(self.cases.queue.clock(), job.turn, "restored")
        await self.cases.apply(conn, job.ticket_key, dropped)

    async def after(self, post: Post, channel: Channel, thread: Thread | None) -> Sequel:
        """A post in a burst may have been answered under another."""
        if post.parent or channel.direct:
            return await self._read(channel, {post.parent}, post.ts)
        first = thread.root_ts if thread else post.ts
        return await self._read(channel, {first, post.ts}, post.ts)

    async def record(
        self, tx: CustomerWrite, memory: CustomerMemory, thread: Thread, sequel: Sequel
    ) -> None:
        conn, key = tx.connection, thread.ticket_key
        for ts, kind in sequel.posts.items():
            if await threads.locate(conn, thread.channel_key, ts):
                continue
            id = f"{ANSWER_PREFIX}{ts}"
            said = Message(id, self.slack.user_id, Role.BOT, _LOST_WORDS, moment(ts), "Casekeep")
            if kind is not OwnPost.RATING:
                await memory.tickets.add(thread.ticket_id, said, tx=tx)
            await threads.add_post(conn, key, thread.channel_key, ts, PostKind.REPLY)
            await self.cases.apply(conn, key, OwnPostFound(moment(ts), kind))

    async def _read(self, channel: Channel, roots: set[str | None], after: str) -> Sequel:
        shown = [each for root in roots for each in await self._messages(channel, root, after)]
        later = [each for each in shown if is_content(each) and each["ts"] > after]
        later.sort(key=lambda each: each["ts"])
        return Sequel(
            was_handled=any(self.slack.wrote(e) and _kind(e) is not OwnPost.OTHER for e in later),
            posts={each["ts"]: _kind(each) for each in takewhile(self.slack.wrote, later)},
        )

    async def _messages(self, channel: Channel, root: str | None, after: str) -> list[Payload]:
        """With no root, it is a DM that runs inline."""
        with unless_refused("thread_not_read", channel=channel.slack_id), in_background():
            if root:
                return await self.slack.replies(channel.slack_id, root)
            return [each async for each in self.slack.history(channel.slack_id, oldest=after)]
        return []


def _is_not_for_staff_yet(case: Case) -> bool:
    """Staff cannot open a personal room, and a message that nobody has read may ask nothing."""
    return case.is_personal or case.thread.triage is not None


def _kind(post: Payload) -> OwnPost:
    blocks = post.get("blocks") or ()
    buttons = {each.get("action_id") for block in blocks for each in block.get("elements", ())}
    return next((kind for id, kind in _BY_BUTTON.items() if id in buttons), OwnPost.OTHER)
