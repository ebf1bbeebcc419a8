"""The buttons under an answer: Resolved, Get a person, Why? and the thumbs."""

from dataclasses import dataclass

from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation.access import NotAllowedError, closure_by, may_decide, require_staff
from bot.conversation.cases import TICKET_GONE, Case, Cases
from bot.conversation.events import Milestone, PersonRequested, Resolved
from bot.conversation.job_types import RefreshCards, ReportRating
from bot.conversation.thread import OutgoingAnswer
from bot.conversation.transitions import Transitions, finishing
from bot.jobs.queue import Queue
from bot.slack.blocks import ActionId
from bot.slack.views import recall as views
from bot.staff.caller import Caller, RequestHandler
from bot.store import answers, milestones, poor_ratings, threads
from memory import NotFoundError


@dataclass(frozen=True, slots=True)
class TicketButtons:
    cases: Cases
    transitions: Transitions
    queue: Queue

    @property
    def clicks(self) -> dict[str, RequestHandler]:
        return {
            ActionId.RESOLVE: self.resolve,
            ActionId.GET_PERSON: self.get_person,
            ActionId.WHY: self.why,
            ActionId.RATE: self.rate,
        }

    async def resolve(self, caller: Caller, ticket_key: str) -> None:
        case = await self._case_to_decide(caller, ticket_key)
        event = Resolved(self.queue.clock(), closure_by(caller.person, case.thread))
        await self.transitions.finish(caller.lease, case, event)
        if case.thread.resolved and not case.thread.history.assumed:
            await caller.tell("This is already resolved.")
        elif caller.channel.key != case.channel.key:
            await caller.tell("Marked as resolved.")

    async def resolve_here(self, caller: Caller, _: str) -> None:
        """`resolve`, by mention."""
        channel, thread_ts = caller.channel, caller.request.thread_ts
        async with self.queue.database.read() as conn:
            if thread_ts:
                found = await threads.locate(conn, channel.key, thread_ts)
                thread = found.thread if found else None
            else:
                thread = await threads.latest(conn, channel.key, caller.person.id)
        if thread is None or not (thread_ts or channel.direct):
            raise NotFoundError("There is no ticket here. Mention me in the thread to resolve.")
        await self.resolve(caller, thread.ticket_key)

    async def get_person(self, caller: Caller, ticket_key: str) -> None:
        case = await self._case_to_decide(caller, ticket_key)
        transition = await self.transitions.finish(
            caller.lease, case, PersonRequested(self.queue.clock())
        )
        if transition.before.needs_person:
            await caller.tell("The support team has already been called.")
        elif case.thread.taken:  # the bot posts nothing in an engineer's thread
            await caller.tell("I have called the support team.")

    async def rate(self, caller: Caller, value: str) -> None:
        rating, _, ticket_key = value.partition(" ")
        case = await self._case(caller, ticket_key)
        is_ours = caller.person.staff and caller.person.id != case.thread.asker
        if is_ours or not may_decide(caller.person, case.thread, case.channel):
            raise NotAllowedError("Only the customer can rate this.")
        detail = "up" if rating == "up" else "down"
        async with finishing(caller.lease, case) as tx:
            await milestones.record(
                tx.connection, ticket_key, Milestone.RATED, self.queue.clock(), detail
            )
            answer = await _rated_answer(tx.connection, case, caller.click.message_ts)
            if rating == "up":
                if await poor_ratings.remove(tx.connection, _rating_key(case, answer)):
                    await self.queue.put(tx.connection, RefreshCards(ticket_key=ticket_key))
            else:
                await self._report_poor_rating(tx.connection, case, answer)
        await caller.tell("Thank you for the feedback.")

    async def _report_poor_rating(
        self, conn: AsyncConnection, case: Case, answer: OutgoingAnswer | None
    ) -> None:
        ticket_key = case.thread.ticket_key
        message_key, sources = (answer.message_key, answer.shown) if answer else (None, ())
        is_new = await poor_ratings.add(
            conn, case.customer.key, ticket_key, message_key, sources, self.queue.clock()
        )
        # The card quotes the answer. Home lists a private room's rating without its words.
        if is_new and case.staff_may_read:
            report = ReportRating(ticket_key=ticket_key, rating_key=_rating_key(case, answer))
            await self.queue.put(conn, report)

    async def why(self, caller: Caller, message_key: str) -> None:
        require_staff(caller.person)
        async with self.queue.database.read() as conn:
            answer = await answers.get(conn, message_key)
        if answer is None:
            raise NotFoundError("That answer is no longer in memory.")
        case = await self._case(caller, answer.ticket_key)
        message = await case.unfiltered_memory.tickets.message(message_key)
        memory = case.for_thread if caller.channel.key == case.channel.key else case.for_staff
        for content in views.why(await memory.describe(message.sources if message else ())):
            await caller.tell(content)

    async def _case_to_decide(self, caller: Caller, ticket_key: str) -> Case:
        case = await self._case(caller, ticket_key)
        if not may_decide(caller.person, case.thread, case.channel):
            raise NotAllowedError("Only the customer or support staff can do that here.")
        return case

    async def _case(self, caller: Caller, ticket_key: str) -> Case:
        case = await self.cases.find(ticket_key)
        if case is None:
            raise NotFoundError(TICKET_GONE)
        if caller.channel.key != case.channel.key:
            require_staff(caller.person)
        return case


async def _rated_answer(conn: AsyncConnection, case: Case, ts: str | None) -> OutgoingAnswer | None:
    """The answer that bears the thumbs or, under our closing question, the one that ended it."""
    post = await threads.locate(conn, case.channel.key, ts or "")
    message_id = post.message_id if post else None
    if message_id is None and case.thread.taken:
        return None  # it rates the engineer's help
    return await answers.newest_posted(conn, case.thread.ticket_key, message_id)


def _rating_key(case: Case, answer: OutgoingAnswer | None) -> str:
    return answer.message_key if answer else case.thread.ticket_key
