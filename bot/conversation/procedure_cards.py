"""Brings procedures that are proposed or flagged to the staff channel, each once."""

from dataclasses import dataclass

from bot.conversation.job_types import Propose
from bot.jobs.queue import Lease, Queue
from bot.slack.staff_notifier import StaffNotifier
from bot.slack.views import procedures as views
from bot.store.cards import Card, CardKind
from memory import MemoryManager


@dataclass(frozen=True, slots=True)
class ProcedureCards:
    memory: MemoryManager
    queue: Queue
    staff: StaffNotifier

    async def queue_due(self) -> None:
        if self.staff.channel_id is None:
            return  # they wait in `/memory procedures`
        for procedure in await self.memory.playbook.due_for_review():
            async with self.queue.database.write() as conn:
                await self.queue.put(conn, Propose(procedure_id=procedure.id))

    async def post(self, job: Propose, lease: Lease) -> None:
        for procedure in await self.memory.playbook.due_for_review():
            if procedure.id == job.procedure_id:
                card_ts = await self.staff.send(lease, views.review(procedure))
                async with lease.holding() as conn:
                    card = Card(None, CardKind.PROCEDURE, procedure.key)
                    await self.staff.record_card(conn, card, card_ts)
                await self.memory.playbook.mark_announced(procedure.id)
