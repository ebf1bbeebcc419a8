"""The buttons on an incident: Declare incident, Update all, Resolve all and Not one incident."""

import re
from dataclasses import dataclass
from typing import Any

from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation.access import require_staff
from bot.conversation.cases import Cases
from bot.conversation.events import Resolved
from bot.conversation.incident import Incident, IncidentState
from bot.conversation.job_types import DrawIncident, PostUpdate
from bot.conversation.transitions import Transitions
from bot.jobs.queue import Queue
from bot.slack.blocks import ActionId
from bot.slack.views import incidents as views
from bot.staff.caller import Caller, RequestHandler
from bot.store import incidents, seen, threads
from memory import Closure, InvalidInputError, NotFoundError, Role
from memory.sql import new_key
from memory.text import MASK, counted

LONGEST_WORDING = 1400  # it travels in a button's value, which holds 2,000 characters

_CHANGED = "That incident has been closed, or someone else has just acted on it."


@dataclass(frozen=True, slots=True)
class IncidentButtons:
    cases: Cases
    queue: Queue
    transitions: Transitions

    @property
    def clicks(self) -> dict[str, RequestHandler]:
        return {
            ActionId.DECLARE_INCIDENT: self.ask_for_wording,
            ActionId.DECLARE_WITH_WORDING: self.declare,
            ActionId.UPDATE_ALL: self.ask_for_update,
            ActionId.PREVIEW_UPDATE: self.preview,
            ActionId.POST_UPDATE: self.post_update,
            ActionId.RESOLVE_ALL: self.resolve_all,
            ActionId.DISMISS_INCIDENT: self.dismiss,
        }

    async def ask_for_wording(self, caller: Caller, key: str) -> None:
        await self._load(caller, key)
        field = {"What each customer who reports it from now on is told": ""}
        action = ActionId.DECLARE_WITH_WORDING
        await caller.open_modal("Declare incident", "Declare", action, key, field)

    async def declare(self, caller: Caller, key: str) -> None:
        incident = await self._load(caller, key)
        if incident.state is not IncidentState.SUSPECTED:
            raise NotFoundError(_CHANGED)
        wording = _fit_for_customers(caller.click.text, incident)
        await self._finish_in_state(caller, incident, IncidentState.DECLARED, wording=wording)
        await caller.tell("Declared. To tell those who have reported it already, use *Update all*.")

    async def ask_for_update(self, caller: Caller, key: str) -> None:
        incident = await self._load(caller, key)
        field = {"What to post in each thread": "" if incident.last_update else incident.wording}
        await caller.open_modal("Update all", "Preview", ActionId.PREVIEW_UPDATE, key, field)

    async def preview(self, caller: Caller, key: str) -> None:
        incident = await self._load(caller, key)
        text = _fit_for_customers(caller.click.text, incident)
        await caller.tell(views.preview(incident, text, f"{key} {new_key()} {text}"))

    async def post_update(self, caller: Caller, value: str) -> None:
        key, update_id, text = value.split(" ", 2)
        incident = await self._load(caller, key)
        text = _fit_for_customers(text, incident)  # others may have joined since the preview
        async with caller.lease.finishing() as conn:
            if not await seen.first_time(conn, f"update:{update_id}", self.queue.clock()):
                raise InvalidInputError("That update has already been posted.")
            await self._change(conn, incident, last_update=text)
            for report in incident.unresolved:
                if thread := await threads.get(conn, report.ticket_key):
                    job = PostUpdate(ticket_key=thread.ticket_key, update_id=update_id, text=text)
                    await self.queue.put(conn, job, customer_key=thread.customer_key)
        count = counted(len(incident.unresolved), "thread")
        await caller.tell(f"The update is on its way to {count}.", replace=True)

    async def resolve_all(self, caller: Caller, key: str) -> None:
        """A ticket stays open if the customer waits for a reply to more than their report.

        The incident closes last, so that a run which is cut short can be repeated.
        """
        incident, unanswered = await self._load(caller, key), []
        for report in incident.unresolved:
            if (case := await self.cases.find(report.ticket_key)) is None:
                continue
            asked = [e.text for e in await case.public_messages() if e.role is Role.CUSTOMER]
            async with caller.lease.holding() as conn:
                thread = await threads.get(conn, report.ticket_key, lock=True)
                since = thread.oldest_request_at if thread else None
                if since and (since > report.at or asked[-1:] != [report.text]):
                    unanswered.append(report)
                elif thread:
                    event = Resolved(self.queue.clock(), Closure.STAFF)
                    await self.transitions.apply(conn, report.ticket_key, event)
        await self._finish_in_state(caller, incident, IncidentState.RESOLVED)
        if unanswered:
            await caller.tell(views.left_open(unanswered))

    async def dismiss(self, caller: Caller, key: str) -> None:
        await self._finish_in_state(caller, await self._load(caller, key), IncidentState.DISMISSED)

    async def _load(self, caller: Caller, key: str) -> Incident:
        require_staff(caller.person)
        async with self.queue.database.read() as conn:
            incident = await incidents.get(conn, key)
        if incident is None or not incident.state.is_open:
            raise NotFoundError(_CHANGED)
        return incident

    async def _finish_in_state(
        self, caller: Caller, incident: Incident, state: IncidentState, **values: Any
    ) -> None:
        async with caller.lease.finishing() as conn:
            await self._change(conn, incident, state=state, changed_by=caller.person.id, **values)

    async def _change(self, conn: AsyncConnection, incident: Incident, **values: Any) -> None:
        if not await incidents.change_if_same_state(conn, incident, **values):
            raise NotFoundError(_CHANGED)
        await self.queue.put(conn, DrawIncident(incident_key=incident.key))


def _fit_for_customers(text: str, incident: Incident) -> str:
    """Every affected customer will read it, so it may name none of them."""
    text = text.strip()
    names = {name for each in incident.reports for name in (each.customer_id, each.customer_name)}
    named = [n for n in sorted(names) if re.search(rf"(?i)(?<!\w){re.escape(n)}(?!\w)", text)]
    if not text:
        raise InvalidInputError("The text was empty, so nothing was done.")
    if len(text) > LONGEST_WORDING:
        fault = f"is longer than {LONGEST_WORDING:,} characters"
    elif MASK in text:
        fault = "seems to hold a secret"
    elif named:
        fault = f"names {named[0]}, and other customers would read it"
    else:
        return text
    raise InvalidInputError(f"Nothing was done, because your text {fault}. You wrote: {text}")
