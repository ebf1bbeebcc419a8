"""Notices that several customers report one fault, and keeps each incident's list current."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from bot.conversation import incident as rules
from bot.conversation.incident import FaultReport, Incident, IncidentState, Likeness
from bot.conversation.job_types import DetectIncidents, DrawIncident
from bot.jobs.job import Later
from bot.jobs.queue import Lease, Queue
from bot.store import incidents
from memory import Intent, MemoryManager

DETECT_SECONDS = 10
LAPSES_AFTER = timedelta(hours=24)  # without a new report, if nobody has declared it


@dataclass(frozen=True, slots=True)
class IncidentDetector:
    memory: MemoryManager
    queue: Queue

    async def detect(self, job: DetectIncidents, lease: Lease) -> None:
        """Only one process runs a routine at a time, so replicas make one card."""
        while True:
            async with self.memory.database.read() as conn:
                known = await incidents.still_open(conn)
                reports = await incidents.new_reports(conn, self.memory.clock() - rules.WINDOW)
            compared = _digest(reports, [each.examples for each in known])
            is_new = lease.progress.get("compared") != compared
            if not (is_new and await self._gather(lease, reports, known)):
                break
        lease.progress["compared"] = compared
        for incident in known:
            await self._keep_current(lease, incident)
        raise Later(DETECT_SECONDS)

    async def _gather(
        self, lease: Lease, reports: Sequence[FaultReport], known: Sequence[Incident]
    ) -> bool:
        """Add reports to the incidents that they match, or else open one. True if either was."""
        if not known and len({each.customer_id for each in reports}) < rules.FEWEST_CUSTOMERS:
            return False
        texts = [each.text for each in reports]
        likeness = await likeness_of(
            self.memory, texts, texts + [t for e in known for t in e.examples]
        )
        joins = [
            (incident.key, report.ticket_key)
            for report in reports
            if (incident := rules.joined_by(report.text, known, likeness))
        ]
        group = [] if joins else await self._first_group(reports, likeness)
        if not (joins or group):
            return False
        async with lease.holding() as conn:
            for key, ticket_key in joins:
                await incidents.add_reports(conn, key, [ticket_key])
            if group:
                key = await incidents.add(conn, self.memory.clock())
                await incidents.add_reports(conn, key, [each.ticket_key for each in group])
        return True

    async def _first_group(
        self, reports: Sequence[FaultReport], likeness: Likeness
    ) -> list[FaultReport]:
        """Greetings and calls for a person resemble each other too, but describe no fault."""
        while group := rules.first_group(reports, likeness):
            intents = await self.memory.classify([each.text for each in group])
            if sum(each.asks_nothing or each is Intent.PERSON for each in intents) < len(group) / 2:
                return group
            reports = [each for each in reports if each not in group]
        return []

    async def _keep_current(self, lease: Lease, incident: Incident) -> None:
        """Have the card redrawn when its reports change, as they do with an erasure."""
        newest = max((report.at for report in incident.reports), default=None)
        is_stale = newest is None or self.memory.clock() - newest > LAPSES_AFTER
        lapses = is_stale and incident.state is IncidentState.SUSPECTED
        drawn = _digest(incident.reports)
        if lapses or drawn != incident.drawn:
            state = IncidentState.DISMISSED if lapses else incident.state
            async with lease.holding() as conn:
                if await incidents.change_if_same_state(conn, incident, drawn=drawn, state=state):
                    await self.queue.put(conn, DrawIncident(incident_key=incident.key))


async def likeness_of(
    memory: MemoryManager, texts: Sequence[str], others: Sequence[str]
) -> Likeness:
    rows = await memory.likeness(texts, others)
    return {
        (text, other): score
        for text, row in zip(texts, rows, strict=True)
        for other, score in zip(others, row, strict=True)
    }


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]
