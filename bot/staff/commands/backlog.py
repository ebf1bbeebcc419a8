"""What is waiting for staff, across all customers. It quotes no message."""

from dataclasses import dataclass

from bot.conversation.cases import Cases
from bot.jobs.queue import Queue
from bot.slack.blocks import Content, bullets
from bot.slack.views.staff import duration
from bot.store import answers, approvals, pause, threads
from bot.store.channels import Channel

MOST_LISTED = 15


@dataclass(frozen=True, slots=True)
class Backlog:
    cases: Cases
    queue: Queue

    async def describe(self, channel: Channel) -> Content:
        async with self.queue.database.read() as conn:
            unanswered = await threads.waiting(conn)
            drafts = {draft.ticket_key for draft in await answers.in_review(conn)}
            actions = await approvals.count_waiting(conn)
            paused = await pause.is_on(conn)
        lines = []
        for thread in unanswered[:MOST_LISTED]:
            case = await self.cases.get(thread.ticket_key)
            handed_off = thread.needs_person
            if thread.waiting_since and (handed_off or not case.is_personal):
                state = "needs a person" if handed_off else "unanswered"
                state = "draft to review" if thread.ticket_key in drafts else state
                waited = duration(self.queue.clock() - thread.waiting_since)
                lines.append(f"{case.heading}: {state}, {waited}")
        counts = {
            "Threads waiting": len(unanswered),
            "drafts": len(drafts),
            "actions to approve": actions,
            "failed jobs": len(await self.queue.failures()),
        }
        text = ", ".join(f"{name}: {count}" for name, count in counts.items())
        state = "*Answers are paused.* " if paused else ""
        mode = f" This channel's mode is `{channel.mode}`." if channel.linked else ""
        return Content.of(f"{state}{text}.{mode}", *bullets("Waiting longest", lines))
