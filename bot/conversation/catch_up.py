"""Finds what Slack did not deliver while we were away, in every room that the bot is in.

The jobs wait in a few lines, each of which makes one call at a time. So they never crowd the
worker, and a room's newest posts do not wait for another's old ones.
"""

import asyncio
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

import structlog
from sqlalchemy import delete, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation.comparison import (
    SHORTEST_RETENTION,
    StoredThread,
    standing,
    stored_threads,
    was_deleted,
)
from bot.jobs.job import Job, SingletonJob
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.staff import Staff, because
from bot.slack import payloads
from bot.slack.api import Slack, unless_refused
from bot.slack.events import Checked, Deleted, Edited, Overdue, Posted
from bot.slack.ids import moment
from bot.slack.pacing import in_background
from bot.slack.payloads import InboundJob, Payload
from bot.slack.rooms import Rooms
from bot.slack.transport import Inbox
from bot.store.channels import Channel, Channels, change_channel
from bot.store.markers import first_time, is_catching_up, remembered_since
from bot.store.tables import jobs, threads

RECENT = timedelta(days=3)  # a missed request that is older than this goes to staff
OVERLAP = timedelta(minutes=5)  # our clock and Slack's may differ
RETRY_SECONDS = 2
_ROOMS_AT_ONCE = 100  # in one transaction, so that acks are not held up
_NEWEST = "catch-up:newest"
_CHECKS = "catch-up:checks"

log = structlog.get_logger()


class CatchUpRooms(SingletonJob):
    kind = "CatchUpRooms"
    waits_out_outages = True


class CatchUp(Job):
    """Reads a room's top-level posts: all the new ones or, with `before`, a page of older ones."""

    kind = "CatchUp"
    steps_aside = True

    channel_key: str
    before: str | None = None
    since: datetime | None = None  # what counts as new; without it, the room's own mark decides

    @property
    def key(self) -> str:
        return "catch-up:older" if self.before else _NEWEST


class CatchUpThread(Job):
    kind = "CatchUpThread"
    steps_aside = True

    channel_key: str
    root_ts: str
    since: datetime
    stored: list[str]  # taken before Slack is read, so a post that comes meanwhile is not missing
    has_news: bool

    @property
    def key(self) -> str:
        return "catch-up:replies" if self.has_news else _CHECKS


@dataclass(frozen=True, slots=True)
class HistoryReader:
    slack: Slack
    inbox: Inbox
    queue: Queue
    channels: Channels
    rooms: Rooms
    staff: Staff

    async def watch(self) -> None:
        """Runs until cancelled. After events were lost, catches up as soon as the store works."""
        while True:
            await self.inbox.missed_events.wait()
            await asyncio.sleep(RETRY_SECONDS)
            self.inbox.missed_events.clear()
            await self.schedule()

    async def schedule(self) -> None:
        self.rooms.doubt()
        try:
            async with self.queue.database.write() as conn:
                await self.queue.put(conn, CatchUpRooms())
                # Shows how far back the markers reach, even if no event has ever come.
                await first_time(conn, "listening", self.queue.clock())
        except Exception as error:
            log.warning("catching_up_put_off", error=error)
            self.inbox.missed_events.set()

    @feature.job(CatchUpRooms)
    async def line_up_rooms(self, job: CatchUpRooms, lease: Lease) -> None:
        """Recently active rooms go first, also of those that an earlier catch-up left waiting."""
        await lease.admit_another()
        joined = {each.slack_id for each in await self.channels.all()}
        with _reading():
            listed = await self.slack.joined_channels(dms="im:read" in self.slack.scopes)
            # Slack's list leaves out a channel that was archived with a request still unread.
            linked = (each.slack_id for each in await self.channels.linked())
            joined = {*listed, *linked, *(id for id in joined if id.startswith("D"))}
        await self.channels.mark_new(joined, self.queue.clock())
        rooms = [each for each in await self.channels.all() if each.slack_id in joined]
        newest = select(threads.c.channel_key, func.max(threads.c.active_at))
        async with lease.holding() as conn:
            found = await conn.execute(newest.group_by(threads.c.channel_key))
            active_at = dict(found.all())
            await conn.execute(delete(jobs).filter_by(key=_NEWEST, lease=None, failed_at=None))
        rooms.sort(key=lambda each: active_at.get(each.key, each.since), reverse=True)
        for start in range(0, len(rooms), _ROOMS_AT_ONCE):
            async with lease.holding() as conn:
                for room in rooms[start : start + _ROOMS_AT_ONCE]:
                    await self.queue.put(conn, CatchUp(channel_key=room.key))

    @feature.job(CatchUp)
    async def catch_up(self, job: CatchUp, lease: Lease) -> None:
        now, channel = self.queue.clock(), await self.channels.get(job.channel_key)
        since = job.since or (channel.caught_up_at or channel.since) - OVERLAP
        async with self.queue.database.read() as conn:
            since = max(since, channel.since, await remembered_since(conn, now))
            stored = await stored_threads(conn, channel.key, min(since, now - RECENT))
        with _reading():
            tops, has_more = await self._read_tops(channel, job.before, since)
            since = max([since, *(moment(each["ts"]) for each in tops if self._is_our_join(each))])
            stored = _within(stored, tops, job.before, has_more, now)
            to_read = list(_threads_to_read(channel, tops, stored, since))
            await self._commit_tops(channel, tops, stored, to_read, since)
            async with lease.finishing() as conn:
                await self._line_up_threads(conn, channel, to_read)
                if has_more:
                    older = CatchUp(channel_key=channel.key, before=tops[-1]["ts"], since=since)
                    await self.queue.put(conn, older)
                if not job.before:
                    await change_channel(conn, channel, caught_up_at=now)

    @feature.job(CatchUpThread)
    async def catch_up_thread(self, job: CatchUpThread, lease: Lease) -> None:
        channel = await self.channels.get(job.channel_key)
        slack_id = channel.slack_id
        with _reading():
            thread = await self.slack.replies(slack_id, job.root_ts)
            await self._commit(channel, thread, job.since, job.stored)
            for ts in sorted({*job.stored} - standing(thread)):
                if await was_deleted(self.slack, slack_id, ts, thread, self.queue.clock()):
                    await self.inbox.commit([payloads.deleted(slack_id, ts)])

    @feature.failure(CatchUpRooms, CatchUp, CatchUpThread)
    async def report_failure(self, conn: AsyncConnection, job: Job, cause: str) -> None:
        text = f"I could not catch up with Slack, so I may have missed requests {because(cause)}"
        await self.staff.tell_daily(conn, job, text)

    async def is_behind(self, root_ts: str) -> bool:
        """Whether this thread may have replies that catching up has yet to reach."""
        if moment(root_ts) >= self.rooms.listening_since:
            return False
        async with self.queue.database.read() as conn:
            return await is_catching_up(conn)

    async def read_thread(self, channel: Channel, root_ts: str | None) -> None:
        """The last look before a late post, which is live work."""
        if root_ts:
            thread = await self.slack.replies(channel.slack_id, root_ts)
            await self.inbox.commit(await self._events_in(channel, thread, channel.since, ()))

    async def _line_up_threads(
        self, conn: AsyncConnection, channel: Channel, to_read: Sequence[CatchUpThread]
    ) -> None:
        """Each replaces a check that is still waiting, or every reconnect would add them all."""
        waiting = delete(jobs).filter_by(key=_CHECKS, lease=None, failed_at=None)
        waiting = waiting.where(
            jobs.c.payload["channel_key"].as_string() == channel.key,
            jobs.c.payload["root_ts"].as_string().in_([each.root_ts for each in to_read]),
        )
        replaced = await conn.scalars(waiting.returning(jobs.c.payload))
        earlier = {each.root_ts: each for each in map(CatchUpThread.model_validate, replaced)}
        for job in to_read:
            since = min(job.since, earlier.get(job.root_ts, job).since)
            await self.queue.put(conn, job.model_copy(update={"since": since}))

    async def _read_tops(
        self, channel: Channel, before: str | None, since: datetime
    ) -> tuple[list[Payload], bool]:
        """Newest first, and whether there are older ones. New posts must be taken in order."""
        tops: list[Payload] = []
        while True:
            page, has_more = await self.slack.history_page(channel.slack_id, latest=before)
            tops += page
            if not has_more or moment(before := page[-1]["ts"]) < since:
                return tops, has_more

    def _is_our_join(self, message: Payload) -> bool:
        is_join = message.get("subtype") in ("channel_join", "group_join")
        return is_join and self.slack.wrote(message)

    async def _commit_tops(
        self,
        channel: Channel,
        tops: Sequence[Payload],
        stored: dict[str, StoredThread],
        to_read: Sequence[CatchUpThread],
        since: datetime,
    ) -> None:
        # A thread is committed whole, so a question is never seen without the engineer's reply.
        with_replies = {each.root_ts for each in to_read if each.has_news}
        alone = [each for each in tops if not {each["ts"], each.get("thread_ts")} & with_replies]
        await self.inbox.commit(
            InboundJob(removal)
            for top in tops
            if top["ts"] in stored
            for removal in stored[top["ts"]].removed_check_marks(channel.slack_id, top)
        )
        await self._commit(channel, alone, since, {ts for s in stored.values() for ts in s.stamps})

    async def _commit(
        self, channel: Channel, messages: list[Payload], since: datetime, stored: Collection[str]
    ) -> None:
        found = await self._events_in(channel, messages, since, stored)
        long_ago = self.queue.clock() - RECENT
        overdue = [
            InboundJob(Overdue(channel=channel.slack_id, ts=job.post.ts), f"overdue:{each.name}")
            for each in found
            if isinstance(job := each.job, Posted) and moment(job.post.ts) < long_ago
        ]
        await self.inbox.commit([*found, *overdue])

    async def _events_in(
        self, channel: Channel, messages: list[Payload], since: datetime, stored: Collection[str]
    ) -> list[InboundJob]:
        """The inbox drops those that we have seen, so none may be older than its markers."""
        now = self.queue.clock()
        async with self.queue.database.read() as conn:
            remembered = await remembered_since(conn, now)
        since = max(since, channel.since, remembered)

        def is_news(job: object) -> bool:
            match job:
                case Posted(post=post):
                    return post.ts not in stored and moment(post.ts) >= since
                case Edited(post=post, edited_ts=edited_ts, lost_file=False):
                    return moment(edited_ts or post.ts) >= since
                case Deleted(ts=ts):  # retention leaves tombstones too, so older ones need proof
                    return now - moment(ts) < SHORTEST_RETENTION
                case Checked(ts=ts):  # Slack does not date a check mark
                    return moment(ts) >= remembered
            return True

        def read() -> list[InboundJob]:
            oldest_first = sorted(messages, key=lambda each: moment(each["ts"]))
            events = (e for m in oldest_first for e in payloads.read_history(channel.slack_id, m))
            return [each for each in events if is_news(each.job)]

        found = await asyncio.to_thread(read)  # masking a page of posts takes a while
        # A check mark sits on the question, but comes after the replies.
        return sorted(found, key=lambda each: isinstance(each.job, Checked))


@contextmanager
def _reading() -> Iterator[None]:
    """Reads behind live work. What Slack will never show, such as a room we left, is skipped."""
    with unless_refused("cannot_catch_up"), in_background():
        yield


def _within(
    stored: dict[str, StoredThread],
    tops: Sequence[Payload],
    before: str | None,
    has_more: bool,
    now: datetime,
) -> dict[str, StoredThread]:
    """Those that these posts would include. Past the history's end, Slack may have expired them."""
    start = moment(tops[-1]["ts"]) if tops else now
    if not has_more:
        start = min(start, now - SHORTEST_RETENTION)
    return {
        ts: thread
        for ts, thread in stored.items()
        if start <= moment(ts) and (before is None or moment(ts) < moment(before))
    }


def _threads_to_read(
    channel: Channel, tops: Sequence[Payload], stored: dict[str, StoredThread], since: datetime
) -> Iterator[CatchUpThread]:
    """Those with new replies, and those in which a stored post may have changed or gone."""
    shown = {each["ts"]: each for each in tops}
    for ts in sorted(shown.keys() | stored.keys(), reverse=True):
        top, ours = shown.get(ts), stored.get(ts, StoredThread())
        differs = top is None or not ours.matches(top)
        latest_reply = top.get("latest_reply") if top else None
        has_news = differs and latest_reply is not None and moment(latest_reply) >= since
        if has_news or (differs and ours.stamps) or (ours.is_watched and latest_reply):
            yield CatchUpThread(
                channel_key=channel.key,
                root_ts=ts,
                since=since,
                stored=sorted(ours.stamps),
                has_news=has_news,
            )
