"""Posts an incident's card to staff, and staff's updates to each of its threads."""

from dataclasses import dataclass

from bot.agent.turn import ANSWER_PREFIX
from bot.conversation.cases import Cases
from bot.conversation.job_types import DrawIncident, PostUpdate
from bot.conversation.thread_poster import ThreadPoster
from bot.jobs.queue import Lease
from bot.slack.staff_notifier import StaffNotifier
from bot.slack.views import incidents as views
from bot.slack.views.thread import update
from bot.store import incidents
from memory import ErasedError, Message, Role


@dataclass(frozen=True, slots=True)
class IncidentPosts:
    cases: Cases
    poster: ThreadPoster
    staff: StaffNotifier

    async def draw(self, job: DrawIncident, lease: Lease) -> None:
        async with self.cases.memory.database.read() as conn:
            incident = await incidents.get(conn, job.incident_key)
        if incident is None:
            return
        if incident.card_ts:
            await self.staff.replace(incident.card_ts, views.card(incident))
        elif incident.card_ts is None:
            card = views.card(incident, names_customers=self.staff.channel_id is not None)
            card_ts = await self.staff.send(lease, card)
            async with lease.finishing() as conn:
                await incidents.change(conn, incident.key, card_ts=card_ts or "")

    async def post_update(self, job: PostUpdate, lease: Lease) -> None:
        """Staff sent it themselves, so it goes out in any mode, and during a pause.

        A thread that ends with these very words, as a late report's may, does not get them again.
        """
        case = await self.cases.get(job.ticket_key)
        last = [each.text for each in await case.public_messages()][-1:]
        if last == [job.text] or not case.thread.belongs_in(case.channel):
            return
        id, now = f"{ANSWER_PREFIX}update-{job.update_id}", self.cases.memory.clock()
        message = Message(
            id, self.cases.slack.user_id, Role.BOT, job.text, now, "Casekeep", draft=True
        )
        try:
            draft = await case.unfiltered_memory.tickets.add(case.thread.ticket_id, message)
        except ErasedError:
            return
        await self.poster.post_notice(lease, case, update(draft.text), urgent=True, draft=draft)
