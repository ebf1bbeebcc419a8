"""Reminds the owner of each promise, once, when it falls due."""

from dataclasses import dataclass
from datetime import timedelta

from bot.conversation.job_types import RemindOfPromise
from bot.jobs.queue import Lease, Queue
from bot.slack.blocks import Content
from bot.slack.ids import is_user_id
from bot.slack.people import People
from bot.slack.staff_notifier import StaffNotifier
from bot.slack.views import promises as views
from bot.slack.views import staff as staff_views
from bot.store import seen
from bot.store.cards import Card, CardKind
from memory import MemoryManager, NotFoundError, Promise

MOST_OVERDUE = timedelta(days=3)  # it must stay below `seen.REMEMBERED_FOR`
LEAST_AGE = timedelta(hours=2)  # so that "I'll do it today" brings no reminder at once


@dataclass(frozen=True, slots=True)
class PromiseReminders:
    memory: MemoryManager
    queue: Queue
    staff: StaffNotifier
    people: People

    async def queue_due(self) -> None:
        now = self.queue.clock()
        due = await self.memory.promises.list(
            ours=True, due_by=now.date(), since=now.date() - MOST_OVERDUE, private=True
        )
        if old_enough := [each for each in due if now - each.made_at >= LEAST_AGE]:
            async with self.queue.database.write() as conn:
                for promise in old_enough:
                    if await seen.first_time(conn, f"promise:{promise.id}", now):
                        await self.queue.put(conn, RemindOfPromise(promise_id=promise.id))

    async def remind(self, job: RemindOfPromise, lease: Lease) -> None:
        promise = await self._find(job.promise_id)
        if promise is None or promise.done_at:
            return
        owner = promise.owner if promise.owner and is_user_id(promise.owner) else None
        call = await self.people.responsible(owner)
        content = views.reminder(promise, call, self.queue.clock().date())
        card = Card(None, CardKind.PROMISE, promise.id)
        await self.staff.finish_with_card(lease, card, content, to=call)

    async def closing_words(self, promise_id: str) -> Content | None:
        """What takes the place of a reminder, once its promise is no longer open."""
        if (promise := await self._find(promise_id)) is None:
            return staff_views.erased()
        return views.kept() if promise.done_at else None

    async def _find(self, promise_id: str) -> Promise | None:
        try:
            return await self.memory.promises.get(promise_id, private=True)
        except NotFoundError:
            return None
