"""Posts the same words of staff's in several threads, such as an issue's news or a correction."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.agent.turn import ANSWER_PREFIX
from bot.conversation.cases import Case, Cases
from bot.conversation.deliver import ThreadPoster, in_parts
from bot.conversation.jobs import ThreadPost
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.staff import Notify, because
from bot.slack.api import Slack
from bot.slack.markup import link
from bot.store.markers import first_time
from memory import ErasedError, Message, Role
from memory.sql import tickets as ticket_rows


class PostUpdate(ThreadPost):
    kind = "PostUpdate"

    update_id: str
    text: str


@dataclass(frozen=True, slots=True)
class UpdatePoster:
    queue: Queue
    cases: Cases
    poster: ThreadPoster
    slack: Slack

    async def queue_once(
        self, conn: AsyncConnection, update_id: str, text: str, cases: Sequence[Case]
    ) -> bool:
        """False if an update with this id has been queued before."""
        if not await first_time(conn, f"update:{update_id}", self.queue.clock()):
            return False
        for case in cases:
            job = PostUpdate(ticket_key=case.key, update_id=update_id, text=text)
            await self.queue.put(conn, job, customer_key=case.customer.key)
        return True

    @feature.job(PostUpdate)
    async def deliver_update(self, job: PostUpdate, lease: Lease) -> None:
        """Staff sent it themselves, so it goes out in any mode, and during a pause.

        A thread that ends with these very words, as a late report's may, does not get them again.
        """
        case = await self.cases.get(job.ticket_key)
        last = [each.text for each in await case.public_messages()][-1:]
        if last == [job.text] or not case.thread.belongs_in(case.channel):
            return
        id, now = f"{ANSWER_PREFIX}update-{job.update_id}", self.cases.memory.clock()
        message = Message(id, self.slack.user_id, Role.BOT, job.text, now, "Casekeep", draft=True)
        try:
            draft = await case.unfiltered_memory.tickets.add(case.thread.ticket_id, message)
        except ErasedError:
            return
        await self.poster.post_notice(lease, case, in_parts(draft.text), urgent=True, draft=draft)

    @feature.failure(PostUpdate)
    async def report_missing_update(
        self, conn: AsyncConnection, job: PostUpdate, cause: str
    ) -> None:
        url = await conn.scalar(select(ticket_rows.c.url).filter_by(key=job.ticket_key))
        text = f"I could not post your update in {link(url, 'this thread')} {because(cause)}"
        await self.queue.put(conn, Notify(text=text, by_dm=True, ticket_key=job.ticket_key))


def is_reachable(case: Case) -> bool:
    """A deleted thread takes no reply, and a relinked channel is no longer its customer's."""
    return case.thread.belongs_in(case.channel) and not case.thread.history.deleted
