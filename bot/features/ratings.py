"""Thumbs. A thumbs-down withholds the answer's sources from that customer until staff look."""

from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import ColumnElement, Table, bindparam, delete, exists, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation import hooks, threads
from bot.conversation.cases import Case, Cases
from bot.conversation.deliver import ThreadPoster
from bot.conversation.events import Milestone, RatingDue
from bot.conversation.jobs import ThreadPost
from bot.conversation.policy import may_decide
from bot.conversation.thread import AnswerStage, OutgoingAnswer, Thread
from bot.conversation.ticket_cards import PRIVATE_TICKET, heading
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.cards import Card, Cards
from bot.runtime.feature import Registry
from bot.runtime.listings import HomePlace, Listing
from bot.runtime.requests import Caller, NotAllowedError
from bot.slack.blocks import (
    Block,
    Content,
    actions,
    button,
    context,
    excerpt,
    mention,
    section,
    thumbs,
)
from bot.slack.markup import link
from bot.slack.memory_views import MOST_SOURCES, source
from bot.slack.people import Person
from bot.store.mode import Mode
from bot.store.tables import answers, metadata, owned_by, required
from bot.store.tables import threads as thread_rows
from bot.text.notices import Notices
from memory import StaffAccess
from memory.sql import UtcDateTime, customers, messages, tickets

CARD = "rating"
_WITHHELD = "This customer is not given its sources again until someone presses *Looked at it*."


poor_ratings = Table(
    "poor_ratings",
    metadata,
    required("key", primary_key=True),
    owned_by("customer_key", customers),
    owned_by("ticket_key", tickets),
    owned_by("message_key", messages, nullable=True),
    required("sources"),
    required("at", UtcDateTime),
)


_SOURCES = select(poor_ratings.c.sources).where(
    poor_ratings.c.customer_key == bindparam("customer")
)
_RATINGS = (
    select(
        *poor_ratings.c["key", "ticket_key", "sources"],
        customers.c.name,
        tickets.c.url,
        thread_rows.c.owner,
        messages.c.text,
        tickets.c.staff_access == StaffAccess.READABLE,
    )
    .join_from(poor_ratings, thread_rows, thread_rows.c.ticket_key == poor_ratings.c.ticket_key)
    .join(tickets, tickets.c.key == thread_rows.c.ticket_key)
    .join(customers, customers.c.key == thread_rows.c.customer_key)
    .outerjoin(messages, messages.c.key == poor_ratings.c.message_key)
    .order_by(poor_ratings.c.at)
)


class PoorRating(NamedTuple):
    key: str  # the answer's, or the ticket's if no answer of ours was rated
    ticket_key: str
    sources: str  # keys, with spaces between them
    customer: str  # the name
    url: str | None
    owner: str | None
    answer: str | None
    is_readable: bool


class AskForRating(ThreadPost):
    kind = "AskForRating"


@dataclass(frozen=True, slots=True)
class Ratings:
    queue: Queue
    cases: Cases
    cards: Cards
    poster: ThreadPoster
    registry: Registry

    @hooks.under_answer
    async def thumbs(self, case: Case, notices: Notices) -> list[Block]:
        return [thumbs(case.key, notices.helpful, notices.not_helpful)]

    @feature.effect(RatingDue)
    async def ask_soon(self, conn: AsyncConnection, thread: Thread, _: RatingDue) -> None:
        job = AskForRating(ticket_key=thread.ticket_key)
        await self.queue.put(conn, job, customer_key=thread.customer_key)

    @feature.job(AskForRating)
    async def ask(self, job: AskForRating, lease: Lease) -> None:
        case = await self.cases.get(job.ticket_key)
        is_welcome = case.thread.history.spoke or case.channel.mode is Mode.AUTO
        notices, question = await case.notices(), []
        if is_welcome and case.thread.resolved:
            question.append(Content.of(notices.rating, *await self.thumbs(case, notices)))
        await self.poster.post_notice(lease, case, question)

    @feature.button("rate")
    async def rate(self, caller: Caller, value: str) -> None:
        rating, _, ticket_key = value.partition(" ")
        case = await self.cases.for_caller(caller, ticket_key)
        is_ours = caller.person.staff and caller.person.id != case.thread.asker
        if is_ours or not may_decide(caller.person, case.thread, case.channel):
            raise NotAllowedError("Only the customer can rate this.")
        detail, now = "up" if rating == "up" else "down", self.queue.clock()
        async with case.finishing(caller.lease) as tx:
            conn = tx.connection
            await threads.record_milestone(conn, case.key, Milestone.RATED, now, detail)
            answer = await _rated_answer(conn, case, caller.click.message_ts)
            key = answer.message_key if answer else case.key
            if rating == "up":
                await self._clear(conn, key)
            elif not await conn.scalar(select(exists().where(poor_ratings.c.key == key))):
                await self._report(conn, case, key, answer)
        await caller.tell("Thank you for the feedback.")

    @feature.button("clear_rating", staff=True)
    async def looked_at_it(self, caller: Caller, key: str) -> None:
        async with caller.lease.finishing() as conn:
            await self._clear(conn, key)

    @hooks.withheld_sources
    async def withheld(self, case: Case) -> frozenset[str]:
        async with self.queue.database.read() as conn:
            rated = await conn.scalars(_SOURCES, {"customer": case.customer.key})
            return frozenset(" ".join(rated).split())

    @feature.card(CARD)
    async def card(self, card: Card) -> Content | None:
        if (case := await self.cases.find(card.ticket_key or "")) is None:
            return None
        if not (found := await self._load(poor_ratings.c.key == card.subject)):
            closed = Content.of(f"A poor rating has been dealt with. {heading(case)}")
            return closed.showing(case.key) if card.places else None
        [rating] = found
        if not rating.is_readable:
            return _row(rating).showing(case.key)
        call = f"{mention(rating.owner)} " if rating.owner else ""
        content = Content.of(f"{call}Rated as not helpful: {heading(case)}")
        if rating.answer:
            content += [section(f"> {excerpt(rating.answer, 2500)}")]
        sources = rating.sources.split()
        for item in (await case.for_staff.describe(sources))[:MOST_SOURCES]:
            content += [section(f"From: {source(item)}")]
            for blocks in await self.registry.ask(hooks.source_corrections, item):
                content += blocks
        if sources:
            content += [context(_WITHHELD)]
        content += [actions(_looked(rating))]
        return content.showing(case.key, *sources)

    @hooks.home_parts
    async def on_home(self, person: Person, place: HomePlace) -> list[Listing | Content]:
        return [Listing("ratings", "Rated as not helpful", await self._load(), _row)]

    async def _report(
        self, conn: AsyncConnection, case: Case, key: str, answer: OutgoingAnswer | None
    ) -> None:
        row = {
            "key": key,
            "customer_key": case.customer.key,
            "ticket_key": case.key,
            "message_key": answer.message_key if answer else None,
            "sources": " ".join(answer.shown if answer else ()),
            "at": self.queue.clock(),
        }
        await conn.execute(insert(poor_ratings), row)
        if case.staff_access is StaffAccess.READABLE:  # the card quotes the answer
            await self.cards.add(conn, Card(CARD, key, case.key, owner=case.thread.owner))

    async def _clear(self, conn: AsyncConnection, key: str) -> None:
        await conn.execute(delete(poor_ratings).where(poor_ratings.c.key == key))
        await self.cards.redraw(conn, CARD, key)

    async def _load(self, *where: ColumnElement[bool]) -> list[PoorRating]:
        """Oldest first."""
        async with self.queue.database.read() as conn:
            return [PoorRating._make(row) for row in await conn.execute(_RATINGS.where(*where))]


async def _rated_answer(conn: AsyncConnection, case: Case, ts: str | None) -> OutgoingAnswer | None:
    """The answer that bears the thumbs or, under our closing question, the one that ended it."""
    post = await threads.locate(conn, case.channel.key, ts or "")
    query = select(answers).join(messages, messages.c.key == answers.c.message_key)
    query = query.where(answers.c.ticket_key == case.key, answers.c.stage == AnswerStage.POSTED)
    if post and post.message_id:
        query = query.where(messages.c.id == post.message_id)
    elif case.thread.taken:
        return None  # it rates the engineer's help
    row = (await conn.execute(query.order_by(answers.c.turn.desc()).limit(1))).first()
    return None if row is None else threads.answer_of(row)


def _row(rating: PoorRating) -> Content:
    """A private one names nobody and quotes nothing, but staff can clear it."""
    if not rating.is_readable:
        return Content(PRIVATE_TICKET, [section(f"*{PRIVATE_TICKET}*", _looked(rating))])
    title = f"*{excerpt(rating.customer, 100)}* · {link(rating.url, 'open the thread')}"
    blocks = [section(title, _looked(rating))]
    if rating.answer is not None:
        buttons = actions(_looked(rating), button("Why?", "why", rating.key))
        blocks = [section(f"{title}\n> {excerpt(rating.answer, 400)}"), buttons]
    return Content("", blocks).showing(rating.ticket_key)


def _looked(rating: PoorRating) -> Block:
    return button("Looked at it", "clear_rating", rating.key)
