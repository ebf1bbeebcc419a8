"""Reads what Slack may not have delivered while we were away. The inbox drops what we have seen."""

import asyncio
from dataclasses import dataclass
from datetime import datetime, timedelta

import structlog
from sqlalchemy import ColumnElement, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation import threads
from bot.jobs.job import Job
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.staff import Staff, because
from bot.slack import payloads
from bot.slack.api import Slack, SlackError
from bot.slack.events import Checked, Posted
from bot.slack.ids import moment, to_ts
from bot.slack.transport import Inbox
from bot.store.channels import Channel, Channels
from bot.store.markers import REMEMBERED_FOR
from bot.store.tables import threads as thread_rows

LOOKS_BACK = timedelta(days=3)  # at most, and less than the inbox remembers
OVERLAP = timedelta(minutes=5)  # our clock and Slack's may differ
RETRY_SECONDS = 2

log = structlog.get_logger()


class CatchUp(Job):
    kind = "CatchUp"
    channel_key: str

    @property
    def key(self) -> str:
        return f"catch-up:{self.channel_key}"


@dataclass(frozen=True, slots=True)
class HistoryReader:
    slack: Slack
    inbox: Inbox
    queue: Queue
    channels: Channels
    staff: Staff

    async def watch(self) -> None:
        """Runs until cancelled. After the store has failed, catches up as soon as it is back."""
        while True:
            await self.inbox.missed_events.wait()
            await asyncio.sleep(RETRY_SECONDS)
            self.inbox.missed_events.clear()
            await self.schedule()

    async def schedule(self) -> None:
        """Queue a CatchUp for each channel that is linked or has a recent ticket."""
        try:
            async with self.queue.database.read() as conn:
                query = select(thread_rows.c.channel_key).where(self._is_active()).distinct()
                busy = set(await conn.scalars(query))
            wanted = [each for each in await self.channels.all() if each.linked or each.key in busy]
            async with self.queue.database.write() as conn:
                for channel in wanted:
                    job = CatchUp(channel_key=channel.key)
                    await self.queue.put(conn, job, singleton=job.key)
        except Exception as error:
            log.warning("catching_up_put_off", error=error)
            self.inbox.missed_events.set()

    @feature.job(CatchUp)
    async def catch_up(self, job: CatchUp, lease: Lease) -> None:
        await lease.admit_another()
        try:
            await self._read_channel(await self.channels.get(job.channel_key), lease)
        except SlackError as error:
            if not error.permanent:
                raise
            log.warning("cannot_catch_up", channel_key=job.channel_key, cause=error.cause)

    @feature.failure(CatchUp)
    async def report_failure(self, conn: AsyncConnection, job: CatchUp, cause: str) -> None:
        text = f"I could not catch up with Slack, so I may have missed requests {because(cause)}"
        await self.staff.tell_daily(conn, job, text)

    def _is_active(self) -> ColumnElement[bool]:
        return threads.UNRESOLVED | (thread_rows.c.active_at > self.queue.clock() - LOOKS_BACK)

    async def read_thread(self, channel: Channel, root_ts: str | None) -> None:
        if root_ts:
            messages = await self.slack.replies(channel.slack_id, root_ts)
            await self._commit(channel, messages, self.queue.clock() - LOOKS_BACK)

    async def _read_channel(self, channel: Channel, lease: Lease) -> None:
        now = self.queue.clock()
        last_time = channel.caught_up_at - OVERLAP if channel.caught_up_at else channel.since
        oldest = max(last_time, channel.since, now - LOOKS_BACK)

        if "roots" not in lease.progress:
            tops = [
                each async for each in self.slack.history(channel.slack_id, oldest=to_ts(oldest))
            ]
            async with self.queue.database.read() as conn:
                active = await threads.where(
                    conn, thread_rows.c.channel_key == channel.key, self._is_active()
                )
            followed = {each.reply_ts for each in active} - {None}
            await self._commit(
                channel, [each for each in tops if not each.get("reply_count")], oldest
            )
            replied_to = {each["ts"] for each in tops if each.get("reply_count")}
            await lease.save_progress(roots=sorted(replied_to | followed), read_at=to_ts(now))

        # Each thread is committed whole, so a question is never seen without the engineer's reply.
        roots = lease.progress["roots"]
        for done, root in enumerate(roots):
            lease.progress["roots"] = roots[done:]  # the rate limit may put this job off many times
            await self._commit(channel, await self.slack.replies(channel.slack_id, root), oldest)
        await self.channels.change(channel, caught_up_at=moment(lease.progress["read_at"]))

    async def _commit(
        self, channel: Channel, messages: list[payloads.Payload], oldest: datetime
    ) -> None:
        earliest = {
            # An old message may have been edited or checked since, but it is no new request.
            Posted: max(oldest, channel.since),
            # Slack does not date a check mark, and we could not tell an older one from a new one.
            Checked: self.queue.clock() - REMEMBERED_FOR,
        }
        found = [
            delivery
            for message in sorted(messages, key=lambda message: moment(message["ts"]))
            for delivery in payloads.read_history(channel.slack_id, message)
            if (limit := earliest.get(type(delivery.job))) is None or moment(message["ts"]) >= limit
        ]
        # A check mark sits on the question, but comes after the replies.
        await self.inbox.commit(sorted(found, key=lambda each: isinstance(each.job, Checked)))
