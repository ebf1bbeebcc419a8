"""What the bot says about a declared incident: staff's own wording, and never an old fix."""

from dataclasses import dataclass

from bot.agent.turn import Grounding, HandOff, Reason, Reply, Turn
from bot.conversation.cases import Case
from bot.conversation.incident import WINDOW, Incident, joined_by
from bot.conversation.incident_detector import likeness_of
from bot.store import incidents
from memory import Intent, MemoryManager


@dataclass(frozen=True, slots=True)
class IncidentReplies:
    memory: MemoryManager

    async def reply(self, case: Case, turn: Turn) -> Reply | HandOff | None:
        """None leaves the turn to the responder, which in an incident's thread may only listen."""
        if not turn.may_answer or turn.is_resolved or case.paused:
            return None
        key = case.thread.ticket_key
        async with self.memory.database.read() as conn:
            declared = [each for each in await incidents.still_open(conn) if each.wording]
        texts = [message.text for message in turn.new_messages]
        incident = next((e for e in declared if key in [r.ticket_key for r in e.reports]), None)
        is_taken = case.thread.taken  # a mention there may only be a remark about the bot
        if incident and (
            is_taken or _was_told(turn, incident) or not await self._reports_a_fault(texts)
        ):
            turn.may_answer = False
            return None
        if not (incident or is_taken):
            incident = await self._join(case, turn, "\n".join(texts), declared)
        if incident is None:
            return None
        if _was_told(turn, incident):  # but it is not on the card, so staff know nothing of it
            return HandOff(Reason.NOTHING_NEW)
        turn.ground(Grounding.SOURCED)
        return Reply(incident.notice)

    async def _join(
        self, case: Case, turn: Turn, text: str, declared: list[Incident]
    ) -> Incident | None:
        """A DM stays off the card, and so does an older ticket, which is about something else."""
        examples = [example for each in declared for example in each.examples]
        incident = joined_by(text, declared, await likeness_of(self.memory, [text], examples))
        if incident is None or not await self._reports_a_fault([text]):
            return None
        if not case.is_personal and turn.now - turn.context.ticket.created_at < WINDOW:
            async with self.memory.database.write() as conn:
                await incidents.add_reports(conn, incident.key, [case.thread.ticket_key])
        return incident

    async def _reports_a_fault(self, texts: list[str]) -> bool:
        intents = await self.memory.classify(texts)
        return Intent.PERSON not in intents and not all(each.asks_nothing for each in intents)


def _was_told(turn: Turn, incident: Incident) -> bool:
    newest = incident.last_update or incident.wording
    return any(newest in message.text for message in turn.context.messages)
