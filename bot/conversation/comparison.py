"""Compares what Slack shows of a room with the posts that are stored for it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlalchemy import exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation import threads
from bot.slack.api import Slack
from bot.slack.events import Unchecked
from bot.slack.ids import moment
from bot.slack.payloads import CHECK_MARK, Payload
from bot.store.tables import PostKind, posts
from bot.store.tables import threads as thread_rows
from memory.sql import tool_results

SHORTEST_RETENTION = timedelta(days=1)  # that a workspace can set

_HAS_FILE_TEXT = exists().where(
    tool_results.c.ticket_key == posts.c.ticket_key,
    tool_results.c.message_id == posts.c.message_id,
    tool_results.c.text != "",
)


@dataclass(slots=True)
class StoredThread:
    """The posts that we expect at one top-level post and under it.

    A reply's parent is not stored, so this is a guess. It says where to look, and proves nothing.
    """

    stamps: set[str] = field(default_factory=set)
    check_marks: set[str] = field(default_factory=set)
    is_watched: bool = False  # its replies are read even if their number has not changed

    def matches(self, top: Payload) -> bool:
        replies = self.stamps - {top["ts"]}
        ours = len(replies), max(replies, default=None)
        is_removed = top["ts"] in self.stamps - standing([top])
        return not is_removed and ours == (top.get("reply_count", 0), top.get("latest_reply"))

    def removed_check_marks(self, channel: str, top: Payload) -> Iterator[Unchecked]:
        reactions = {each.get("name"): each for each in top.get("reactions") or ()}
        checks = reactions.get(CHECK_MARK, {})
        users = checks.get("users", ())
        if checks.get("count", 0) > len(users):  # Slack has cut the list short
            return
        for ts, _, user in (mark.partition(":") for mark in self.check_marks):
            if ts == top["ts"] and user not in users:
                yield Unchecked(channel=channel, ts=ts, user=user)


async def stored_threads(
    conn: AsyncConnection, channel_key: str, active_since: datetime
) -> dict[str, StoredThread]:
    """A room's stored posts, by the `ts` of their top-level post."""
    is_watched = threads.UNRESOLVED | (thread_rows.c.active_at > active_since) | _HAS_FILE_TEXT
    query = (
        select(*posts.c["ts", "kind", "ticket_key"], *thread_rows.c["reply_ts", "check_marks"])
        .add_columns(is_watched.label("is_watched"))
        .join_from(posts, thread_rows, thread_rows.c.ticket_key == posts.c.ticket_key)
        .where(posts.c.channel_key == channel_key)
        .order_by(posts.c.ts)
    )
    found: dict[str, StoredThread] = defaultdict(StoredThread)
    newest_card: dict[str, str] = {}
    for row in await conn.execute(query):
        if row.kind == PostKind.CARD:
            newest_card[row.ticket_key] = row.ts
        parents = {PostKind.REPLY: row.reply_ts, PostKind.NOTE: newest_card.get(row.ticket_key)}
        thread = found[parents.get(row.kind) or row.ts]
        thread.stamps.add(row.ts)
        thread.check_marks.update(row.check_marks["marks"] if row.check_marks else ())
        thread.is_watched |= bool(row.is_watched)
    return dict(found)


def standing(messages: Sequence[Payload]) -> set[str]:
    """The `ts` of each message that is more than the tombstone of a thread's root."""
    return {each["ts"] for each in messages if each.get("subtype") != "tombstone"}


async def was_deleted(
    slack: Slack, channel: str, ts: str, thread: Sequence[Payload], now: datetime
) -> bool:
    """Whether someone deleted a post that its `thread` no longer shows.

    Retention and the free plan's limit hide posts too, but they take the oldest first. So the post
    must be too young for either, or Slack must still show an older one.
    """
    if ts in standing(await slack.replies(channel, ts)):
        return False
    if now - moment(ts) < SHORTEST_RETENTION or any(_outlived(each, ts) for each in thread):
        return True
    older, _ = await slack.history_page(channel, latest=ts)
    return any(_outlived(each, ts) for each in older)


def _outlived(message: Payload, ts: str) -> bool:
    """A post that is pinned or has newer replies may be kept past its time, and shows nothing."""
    newest = message.get("latest_reply") or message["ts"]
    return (
        not message.get("pinned_to") and bool(standing([message])) and moment(newest) < moment(ts)
    )
