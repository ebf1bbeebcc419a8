"""When a job has failed for good, a person hears of it. No request just disappears."""

from dataclasses import dataclass

from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation import job_types
from bot.conversation.events import JobGaveUp
from bot.conversation.job_types import Notify
from bot.conversation.transitions import Transitions
from bot.jobs.job import Job, Routine
from bot.jobs.queue import Queue
from bot.slack import events as slack_events
from bot.slack.api import Slack
from bot.slack.markup import escape, link
from bot.store import cases, seen


@dataclass(frozen=True, slots=True)
class FailedJobs:
    transitions: Transitions
    queue: Queue
    slack: Slack
    has_staff_channel: bool

    async def report(self, conn: AsyncConnection, job: Job, cause: str) -> None:
        """Runs in the transaction that sets the job aside, and when a routine keeps failing."""
        why = f"(`{escape(cause)}`). `casekeep doctor` has the details."
        match job:
            case job_types.Compose() | job_types.Deliver() | job_types.RunApproved():
                event = JobGaveUp(self.queue.clock(), not isinstance(job, job_types.RunApproved))
                await self.transitions.apply(conn, job.ticket_key, event)
            case job_types.WithdrawDraft() | job_types.RefreshCards() | job_types.ReportRating():
                pass  # a card is out of date or missing, and nobody waits because of it
            case job_types.StaffPost() | job_types.PostUpdate():
                await self._call_staff_by_dm(conn, job.ticket_key, why)
            case job_types.AnnounceHandOff() if not self.has_staff_channel:
                await self._call_staff_by_dm(conn, job.ticket_key, why)  # that post called them
            case slack_events.Posted(post=post) | slack_events.Edited(post=post):
                where = link(self.slack.link(job.channel, post.ts), "this message")
                text = f"I could not read {where}, so it has had no answer {why}"
                await self.queue.put(conn, Notify(text=text))
            case slack_events.Request():
                text = f"What you asked me to do did not finish {why} Please try again."
                await self.queue.put(conn, Notify(text=text, user=job.user))
            case job_types.CatchUp():
                text = f"I could not catch up with Slack, so I may have missed requests {why}"
                await self._tell_once_a_day(conn, job, text)
            case Routine():
                await self._tell_once_a_day(conn, job, f"My `{job.kind}` job keeps failing {why}")
            case Notify(user=None, by_dm=False) if self.has_staff_channel:
                await self.queue.put(conn, job.model_copy(update={"by_dm": True}))

    async def _tell_once_a_day(self, conn: AsyncConnection, job: Job, text: str) -> None:
        now = self.queue.clock()
        if await seen.first_time(conn, f"failing:{job.kind}:{now:%F}", now):
            await self.queue.put(conn, Notify(text=text))

    async def _call_staff_by_dm(self, conn: AsyncConnection, ticket_key: str, why: str) -> None:
        if case := await cases.get(conn, ticket_key):
            asker = case.thread.asker
            where = link(self.slack.link(case.channel.slack_id, case.thread.root_ts), "this thread")
            text = f"<@{asker}> needs a person in {where}, and I could not post about it {why}"
            await self.queue.put(conn, Notify(text=text, by_dm=True, ticket_key=ticket_key))
