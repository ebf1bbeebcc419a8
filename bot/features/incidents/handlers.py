"""Notices incidents, answers their reports in staff's wording, and handles their buttons."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.agent.turn import ANSWER_PREFIX, Grounding, HandOff, Outcome, Reason, Reply, Turn
from bot.conversation import hooks, threads
from bot.conversation.cases import Case, Cases
from bot.conversation.deliver import ThreadPoster, in_parts
from bot.conversation.events import Resolved
from bot.conversation.jobs import ThreadPost
from bot.features.incidents import rules, store, views
from bot.features.incidents.rules import (
    WINDOW,
    FaultReport,
    Incident,
    IncidentState,
    Likeness,
    joined_by,
    likeness_of,
)
from bot.jobs.job import Routine
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.cards import Card, Cards
from bot.runtime.listings import HomePlace, Listing
from bot.runtime.requests import Caller
from bot.runtime.staff import Notify, because
from bot.slack.api import Slack
from bot.slack.blocks import Content
from bot.slack.markup import link
from bot.slack.people import Person
from bot.store.markers import first_time
from memory import (
    Closure,
    ErasedError,
    Intent,
    InvalidInputError,
    MemoryManager,
    Message,
    NotFoundError,
    Role,
    StaffAccess,
)
from memory.sql import new_key
from memory.sql import tickets as ticket_rows
from memory.text import MASK, counted

CARD = "incident"
LAPSES_AFTER = timedelta(hours=24)  # without a new report, if nobody has declared it
LONGEST_WORDING = 1400  # it travels in a button's value, which holds 2,000 characters
_CHANGED = "That incident has been closed, or someone else has just acted on it."


class DetectIncidents(Routine):
    kind = "DetectIncidents"
    every = timedelta(seconds=10)


class PostUpdate(ThreadPost):
    """Staff's update on an incident. It is the same for every customer, and names none."""

    kind = "PostUpdate"
    update_id: str
    text: str


@dataclass(frozen=True, slots=True)
class Incidents:
    memory: MemoryManager
    queue: Queue
    cases: Cases
    cards: Cards
    poster: ThreadPoster
    slack: Slack

    @feature.job(DetectIncidents)
    async def detect(self, job: DetectIncidents, lease: Lease) -> None:
        """Only one process runs a routine at a time, so replicas make one card."""
        while True:
            async with self.memory.database.read() as conn:
                known = await store.still_open(conn, most_reports=rules.MOST_EXAMPLES)
                reports = await store.new_reports(conn, self.memory.clock() - rules.WINDOW)
            compared = _digest(reports, [each.examples for each in known])
            is_new = lease.progress.get("compared") != compared
            if not (is_new and await self._gather(lease, reports, known)):
                break
        lease.progress["compared"] = compared
        async with self.memory.database.read() as conn:
            tallies = await store.tallies(conn)
        for incident in known:
            await self._keep_current(lease, incident, tallies.get(incident.key, store.Tally()))

    async def _gather(
        self, lease: Lease, reports: Sequence[FaultReport], known: Sequence[Incident]
    ) -> bool:
        """Add reports to the incidents that they match, and perhaps open one. True if it did."""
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
        joined = {ticket_key for _, ticket_key in joins}
        others = [each for each in reports if each.ticket_key not in joined]
        group = await self._first_group(others, likeness)
        if not (joins or group):
            return False
        async with lease.holding() as conn:
            for key, ticket_key in joins:
                await store.add_reports(conn, key, [ticket_key])
            if group:
                key = await store.add(conn, self.memory.clock())
                await store.add_reports(conn, key, [each.ticket_key for each in group])
                await self.cards.add(conn, Card(CARD, key))
        return bool(group)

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

    async def _keep_current(self, lease: Lease, incident: Incident, tally: store.Tally) -> None:
        """Have the card redrawn when its reports change, as they do with an erasure."""
        is_stale = tally.newest is None or self.memory.clock() - tally.newest > LAPSES_AFTER
        lapses = is_stale and incident.state is IncidentState.SUSPECTED
        drawn = _digest(tally)
        if lapses or drawn != incident.drawn:
            state = IncidentState.DISMISSED if lapses else incident.state
            async with lease.holding() as conn:
                if await store.change_if_same_state(conn, incident, drawn=drawn, state=state):
                    await self.cards.redraw(conn, CARD, incident.key)

    @feature.card(CARD)
    async def card(self, card: Card) -> Content | None:
        async with self.memory.database.read() as conn:
            incident = await store.get(conn, card.subject)
        return views.card(incident) if incident else None

    @hooks.home_parts
    async def on_home(self, person: Person, place: HomePlace) -> list[Listing | Content]:
        async with self.memory.database.read() as conn:
            newest_first = (await store.still_open(conn))[::-1]
        return [Listing("incidents", "Incidents", newest_first, views.on_home)]

    @hooks.fixed_outcome
    async def reply(self, case: Case, turn: Turn) -> Outcome | None:
        """None leaves the turn to the responder, which in an incident's thread may only listen."""
        if not turn.may_answer or turn.is_resolved or case.paused:
            return None
        key = case.thread.ticket_key
        async with self.memory.database.read() as conn:
            if not await store.any_declared(conn):
                return None
            declared = [each for each in await store.still_open(conn) if each.wording]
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
        if (
            case.staff_access >= StaffAccess.LISTED
            and turn.now - turn.context.ticket.created_at < WINDOW
        ):
            async with self.memory.database.write() as conn:
                await store.add_reports(conn, incident.key, [case.thread.ticket_key])
        return incident

    async def _reports_a_fault(self, texts: list[str]) -> bool:
        intents = await self.memory.classify(texts)
        return Intent.PERSON not in intents and not all(each.asks_nothing for each in intents)

    @hooks.before_learning
    async def keep_out_of_fixes(self, case: Case) -> None:
        """What staff said during an incident was true then, and is no fix to offer later."""
        async with self.queue.database.read() as conn:
            if not await store.was_told_about(conn, case.thread.ticket_key):
                return
        tickets = case.unfiltered_memory.tickets
        ticket = await tickets.get(case.thread.ticket_id)
        if ticket.resolved_at and ticket.review is None:
            await tickets.reject_fix(ticket.id)

    @feature.button("declare_incident", staff=True)
    async def ask_for_wording(self, caller: Caller, key: str) -> None:
        await self._load(key)
        field = {"What each customer who reports it from now on is told": ""}
        action = "declare_with_wording"
        await caller.open_modal("Declare incident", "Declare", action, key, field)

    @feature.button("declare_with_wording", staff=True)
    async def declare(self, caller: Caller, key: str) -> None:
        incident = await self._load(key)
        if incident.state is not IncidentState.SUSPECTED:
            raise NotFoundError(_CHANGED)
        wording = await self._fit_for_customers(caller.click.text)
        await self._finish_in_state(caller, incident, IncidentState.DECLARED, wording=wording)
        await caller.tell("Declared. To tell those who have reported it already, use *Update all*.")

    @feature.button("update_all", staff=True)
    async def ask_for_update(self, caller: Caller, key: str) -> None:
        incident = await self._load(key)
        field = {"What to post in each thread": "" if incident.last_update else incident.wording}
        await caller.open_modal("Update all", "Preview", "preview_update", key, field)

    @feature.button("preview_update", staff=True)
    async def preview(self, caller: Caller, key: str) -> None:
        incident = await self._load(key)
        text = await self._fit_for_customers(caller.click.text)
        await caller.tell(views.preview(incident, text, f"{key} {new_key()} {text}"))

    @feature.button("post_update", staff=True)
    async def post_update(self, caller: Caller, value: str) -> None:
        key, update_id, text = value.split(" ", 2)
        incident = await self._load(key)
        text = await self._fit_for_customers(text)  # a customer may have come since the preview
        async with caller.lease.finishing() as conn:
            if not await first_time(conn, f"update:{update_id}", self.queue.clock()):
                raise InvalidInputError("That update has already been posted.")
            await self._change(conn, incident, last_update=text)
            for report in incident.unresolved:
                if thread := await threads.get(conn, report.ticket_key):
                    job = PostUpdate(ticket_key=thread.ticket_key, update_id=update_id, text=text)
                    await self.queue.put(conn, job, customer_key=thread.customer_key)
        count = counted(len(incident.unresolved), "thread")
        await caller.tell(f"The update is on its way to {count}.", replace=True)

    @feature.button("resolve_all", staff=True)
    async def resolve_all(self, caller: Caller, key: str) -> None:
        """A ticket stays open if the customer waits for a reply to more than their report.

        The incident closes last, so that a run which is cut short can be repeated.
        """
        incident, unanswered = await self._load(key), []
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
                    await self.cases.apply(conn, report.ticket_key, event)
        await self._finish_in_state(caller, incident, IncidentState.RESOLVED)
        if unanswered:
            await caller.tell(views.left_open(unanswered))

    @feature.button("dismiss_incident", staff=True)
    async def dismiss(self, caller: Caller, key: str) -> None:
        await self._finish_in_state(caller, await self._load(key), IncidentState.DISMISSED)

    async def _load(self, key: str) -> Incident:
        async with self.queue.database.read() as conn:
            incident = await store.get(conn, key)
        if incident is None or not incident.state.is_open:
            raise NotFoundError(_CHANGED)
        return incident

    async def _fit_for_customers(self, text: str) -> str:
        if not (text := text.strip()):
            raise InvalidInputError("The text was empty, so nothing was done.")
        try:
            if len(text) > LONGEST_WORDING:
                raise InvalidInputError(f"Your text is longer than {LONGEST_WORDING:,} characters.")
            if MASK in text:
                raise InvalidInputError("Your text seems to hold a secret.")
            await self.memory.check_for_everyone(text)
        except InvalidInputError as fault:
            raise InvalidInputError(f"Nothing was done. {fault} You wrote: {text}") from None
        return text

    async def _finish_in_state(
        self, caller: Caller, incident: Incident, state: IncidentState, **values: Any
    ) -> None:
        async with caller.lease.finishing() as conn:
            await self._change(conn, incident, state=state, changed_by=caller.person.id, **values)

    async def _change(self, conn: AsyncConnection, incident: Incident, **values: Any) -> None:
        if not await store.change_if_same_state(conn, incident, **values):
            raise NotFoundError(_CHANGED)
        await self.cards.redraw(conn, CARD, incident.key)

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


def _was_told(turn: Turn, incident: Incident) -> bool:
    newest = incident.last_update or incident.wording
    return any(newest in message.text for message in turn.context.messages)


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]
