"""Posts to staff: in their channel or, without one, by DM."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.jobs.job import Job, JobError, Routine
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.settings import Settings
from bot.slack.api import SlackError
from bot.slack.blocks import Block, Content, actions, mention
from bot.slack.markup import escape, link
from bot.slack.outbox import Outbox, Outgoing
from bot.slack.people import People
from bot.slack.rooms import Rooms
from bot.store.markers import first_time
from bot.store.tables import threads
from memory.sql import tickets

MOST_DMS = 5


class Notify(Job):
    """Our own words, to one person or else to staff. Unlike a card, they never change."""

    kind = "Tell"

    text: str  # mrkdwn
    buttons: list[Block] = []  # noqa: RUF012 (Pydantic copies it)
    user: str | None = None
    by_dm: bool = False  # the staff channel did not work

    @property
    def key(self) -> str:
        return f"tell:{self.user}:{self.by_dm}"


@dataclass(frozen=True, slots=True)
class Staff:
    settings: Settings
    queue: Queue
    outbox: Outbox
    people: People
    rooms: Rooms

    @property
    def channel_id(self) -> str | None:
        return self.settings.casekeep_staff_channel

    @feature.job(Notify)
    async def notify(self, job: Notify, lease: Lease) -> None:
        content = Content.of(job.text, *([actions(*job.buttons)] if job.buttons else []))
        if job.user:
            await self.outbox.send(lease, [Outgoing(job.user, None, content)])
        else:
            await self.send(lease, content, by_dm=job.by_dm)

    async def send(
        self,
        lease: Lease,
        content: Content,
        *,
        under: str | None = None,
        by_dm: bool = False,
        owner: str | None = None,
    ) -> None:
        """Without a staff channel it goes by DM, to `owner` or else to whoever is on call."""
        if self.channel_id and not by_dm:
            channel = await self.rooms.for_staff(self.channel_id)
            if not channel.is_fit_for_staff:
                raise JobError("staff_channel_is_shared_or_linked", permanent=True)
            await self.outbox.send(lease, [Outgoing(channel.slack_id, under, content)])
            return
        users = await self.people.expand(await self.people.responsible(owner))
        await self._send_dms(lease, content, users)

    async def _send_dms(self, lease: Lease, content: Content, users: list[str]) -> None:
        """Skips anyone whom Slack refuses, such as a deactivated account, unless that is all."""
        failure: Exception = JobError("no_staff_to_tell", permanent=True)
        refused = lease.progress.setdefault("refused", [])
        while chosen := [user for user in users if user not in refused][:MOST_DMS]:
            try:
                await self.outbox.send(lease, [Outgoing(user, None, content) for user in chosen])
                return
            except SlackError as error:
                if not error.permanent:
                    raise
                refused.append(chosen[len(self.outbox.places(lease))])
                await lease.save_progress(unsure=None)
                failure = error
        refused.clear()  # if the job is retried, it tries them all again
        raise failure

    @feature.failure(Notify)
    async def retry_by_dm(self, conn: AsyncConnection, job: Notify, cause: str) -> None:
        if self.channel_id and not (job.user or job.by_dm):
            await self.queue.put(conn, job.model_copy(update={"by_dm": True}))

    @feature.failure(Routine)
    async def report_routine(self, conn: AsyncConnection, job: Routine, cause: str) -> None:
        await self.tell_daily(conn, job, f"My `{job.kind}` job keeps failing {because(cause)}")

    async def call_by_dm(self, conn: AsyncConnection, ticket_key: str | None, cause: str) -> None:
        """For when a post that would have called staff has failed."""
        query = select(threads.c.asker, tickets.c.url).join(tickets)
        if ticket := (await conn.execute(query.where(tickets.c.key == ticket_key))).first():
            what = f"{mention(ticket.asker)} needs a person in {link(ticket.url, 'this thread')}"
        else:
            what, ticket_key = "Something new is on my Home tab", None
        text = f"{what}, and I could not post about it {because(cause)}"
        await self.queue.put(conn, Notify(text=text, by_dm=True, ticket_key=ticket_key))

    async def tell_daily(self, conn: AsyncConnection, job: Job, text: str) -> None:
        """At most once a day for each kind of job."""
        now = self.queue.clock()
        if await first_time(conn, f"failing:{job.kind}:{now:%F}", now):
            await self.queue.put(conn, Notify(text=text))


def because(cause: str) -> str:
    """The end of a sentence about a job that failed."""
    return f"(`{escape(cause)}`). `casekeep doctor` has the details."
