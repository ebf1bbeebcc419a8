"""Getting a person: the customer is told once, and staff get a card."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.agent.turn import Reason
from bot.conversation import hooks, threads
from bot.conversation.cases import Case, Cases
from bot.conversation.deliver import ThreadPoster, in_parts
from bot.conversation.events import Forwarded, HandedOff, HandOffWords, PersonRequested
from bot.conversation.jobs import ThreadPost
from bot.conversation.policy import is_uninvited
from bot.conversation.resolve import case_to_decide
from bot.conversation.thread import Thread
from bot.conversation.ticket_cards import HAND_OFF, NOTES, TicketCards, footer, heading
from bot.jobs.job import TicketJob
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.cards import Card, Cards
from bot.runtime.customers import Subject
from bot.runtime.requests import Caller
from bot.runtime.staff import Staff
from bot.slack.blocks import (
    Block,
    Content,
    actions,
    bullets,
    button,
    context,
    excerpt,
    mention,
    section,
)
from bot.slack.memory_views import brief, cited, for_customers, gist, ticket_link
from bot.slack.people import People
from bot.store.mode import Mode
from bot.store.tables import cards as card_rows
from bot.store.tables import threads as thread_rows
from bot.text.notices import Notices
from memory import Message, Recall, Role, Ticket, TicketHit
from memory.records import ticket_text
from memory.sql import tickets as ticket_rows

FORWARD = "forward"  # a copy of a message, under the hand-off's card
MOST_RECALLED = 3  # a response URL is good for five messages
_REASONS = {
    Reason.ASKED: "They asked for a person",
    Reason.FRUSTRATED: "They are frustrated",
    Reason.STAFF_ONLY: "Only staff can do or decide this",
    Reason.NOTHING_NEW: "I have nothing new to offer",
    Reason.NOTHING_TO_QUOTE: "I have no past fix to quote",
    Reason.MAY_BE_RELATED: "What I quoted may not be about the same problem",
    Reason.REFUSED: "The model declined to answer",
    Reason.FAILED: "I could not write or post an answer",
    Reason.UNSUPPORTED: "My answer had a link, an amount or a version that is in no source",
    Reason.MISSED: "They wrote while I was offline, and have waited for days",
    Reason.SPEND_LIMIT: "Today's spending limit is reached",
    Reason.CAME_BACK: "They are back in a thread that an engineer had taken",
    Reason.ROOT_DELETED: "They deleted the first message, and a later one has had no answer",
}
_COULD_NOT_ANSWER = (Reason.NOTHING_NEW, Reason.REFUSED, Reason.FAILED, Reason.SPEND_LIMIT)


class AnnounceHandOff(ThreadPost):
    kind = "AnnounceHandOff"
    reason: Reason
    words: HandOffWords | None = None


@dataclass(frozen=True, slots=True)
class HandOffs:
    queue: Queue
    cases: Cases
    cards: Cards
    ticket_cards: TicketCards
    poster: ThreadPoster
    staff: Staff
    people: People

    @feature.button("get_person")
    async def get_person(self, caller: Caller, ticket_key: str) -> None:
        case = await case_to_decide(self.cases, caller, ticket_key)
        transition = await self.cases.finish(
            caller.lease, case, PersonRequested(self.queue.clock())
        )
        if transition.before.needs_person:
            await caller.tell("The support team has already been called.")
        elif case.thread.taken:  # the bot posts nothing in an engineer's thread
            await caller.tell("I have called the support team.")

    @feature.effect(HandedOff)
    async def call_staff(self, conn: AsyncConnection, thread: Thread, handed: HandedOff) -> None:
        key = thread.ticket_key
        await self.cards.add(conn, Card(HAND_OFF, key, key, detail=handed.reason))
        announce = AnnounceHandOff(ticket_key=key, reason=handed.reason, words=handed.words)
        await self.queue.put(conn, announce, customer_key=thread.customer_key)

    @feature.job(AnnounceHandOff)
    async def announce(self, job: AnnounceHandOff, lease: Lease) -> None:
        case, _ = await self.poster.current_case(job, lease)
        tickets, thread = case.unfiltered_memory.tickets, case.thread
        draft = await tickets.message(job.words.message_key) if job.words else None
        has_posted = await self.poster.outbox.posted_before(lease)
        if draft and not has_posted and _is_held_back(case, draft):
            await tickets.discard(draft.key)
            draft = None
        # In draft mode the customer has not met the bot, so it speaks up only if it must.
        must_speak = job.reason is Reason.ASKED or thread.urgent
        is_expected = case.channel.mode is not Mode.DRAFT or must_speak
        parts = []
        if (
            thread.needs_person
            and not thread.taken
            and (is_expected or self._calls_staff_in_thread(case))
        ):
            parts = await self._announcement(job, case, draft)
        # Someone whose private words were shared must be told so, even during a pause.
        await self.poster.post_notice(lease, case, parts, urgent=case.is_personal, draft=draft)

    async def _announcement(
        self, job: AnnounceHandOff, case: Case, draft: Message | None
    ) -> list[Content]:
        notices, words = await case.notices(), job.words if draft else None
        lines = []
        if words is None:
            lines.append(_notice(job.reason, notices))
        elif not words.tells_of_hand_off:
            lines.append(notices.handed_off)
        if self._calls_staff_in_thread(case):
            lines += map(mention, await self.people.on_call())
        if case.is_personal:
            lines.append(notices.shared_conversation)
        resolve = actions(button(notices.resolved, "resolve", case.key))
        if not (draft and words):
            return [Content.of(" ".join(lines), resolve)]
        ending = cited(for_customers(await case.for_thread.describe(words.shown)), notices.sources)
        if lines:
            ending.append(section(" ".join(lines)))
        return in_parts(draft.text, [*ending, resolve])

    @feature.card(HAND_OFF)
    async def hand_off_card(self, card: Card) -> Content | None:
        case = await self.cases.find(card.subject)
        if case is None or (not card.places and self._calls_staff_in_thread(case)):
            return None  # in the thread, this card's details would reach the customer
        if case.thread.resolved or case.thread.history.withdrawn:
            return await self.ticket_cards.closed(case, card) if card.places else None
        return await self._brief(case, Reason(card.detail) if card.detail else None)

    @hooks.after_recall
    async def waiting_hand_offs(self, subject: Subject) -> list[Content]:
        theirs = thread_rows.c.customer_key == subject.customer.key
        async with self.queue.database.read() as conn:
            waiting = await threads.where(conn, theirs, thread_rows.c.needs_person)
        cases = [await self.cases.find(each.ticket_key) for each in waiting[-MOST_RECALLED:]]
        return [await self._brief(case, None) for case in cases if case]

    @feature.effect(Forwarded)
    async def forward(self, conn: AsyncConnection, thread: Thread, message: Forwarded) -> None:
        key = thread.ticket_key
        found = await self.cards.find(
            conn, card_rows.c.subject == key, card_rows.c.kind == HAND_OFF
        )
        under = found[-1].key if found else None
        await self.cards.add(conn, Card(FORWARD, message.message_key, key, under=under))

    @feature.card(FORWARD)
    async def forwarded_card(self, card: Card) -> Content | None:
        case = await self.cases.find(card.ticket_key or "")
        if not (case and (message := await case.for_staff.tickets.message(card.subject))):
            return None
        text = f"{mention(message.author)} added:\n> {excerpt(message.text, 2500)}"
        return Content.of(text).showing(case.key)

    @feature.failure(AnnounceHandOff)
    async def report_missing_call(self, conn: AsyncConnection, job: TicketJob, cause: str) -> None:
        """With no staff channel, it is the announcement that calls staff."""
        if self.staff.channel_id is None:
            await self.staff.call_by_dm(conn, job.ticket_key, cause)

    async def _brief(self, case: Case, reason: Reason | None) -> Content:
        ticket = await case.for_staff.tickets.get(case.thread.ticket_id)
        recall = await case.for_staff.recall(ticket.subject, ticket=ticket)
        why = f"{_REASONS[reason]}." if reason else "Handed off."
        content = Content.of(f"{why} {heading(case)}", *_so_far(ticket), *_recalled(recall))
        content += [actions(button("Resolved", "resolve", case.key))]
        if reason:
            content += [context(NOTES)]
        content += await self.ticket_cards.related(case, ticket)
        return content.showing(*await self._records_in(case, recall)) + footer(case.thread)

    async def _records_in(self, case: Case, recall: Recall) -> list[str]:
        """The keys of what a card shows of a recall. The brief names its tickets by id."""
        brief = recall.brief
        remarks = [
            *brief.open_tickets,
            *brief.promises,
            *brief.decisions,
            *brief.notes,
            *brief.recent,
        ]
        query = select(ticket_rows.c.key).where(
            ticket_rows.c.customer_key == case.customer.key,
            ticket_rows.c.id.in_({id for each in remarks for id in each.tickets}),
        )
        async with self.queue.database.read() as conn:
            keys = list(await conn.scalars(query))
        keys += [each.record for each in remarks if each.record]
        return [*keys, *(hit.key for hit in recall.tickets), *(f.id for f in brief.environment)]

    def _calls_staff_in_thread(self, case: Case) -> bool:
        """With no staff channel, they get a DM wherever a mention in the thread is no use."""
        may_post = not (
            case.thread.taken or case.thread.history.deleted or case.reason_not_to_speak
        )
        return self.staff.channel_id is None and may_post and not case.is_personal


def _is_held_back(case: Case, draft: Message) -> bool:
    """Whether something happened, while the model wrote, that would hold back an answer too."""
    is_held = case.channel.mode is Mode.DRAFT or is_uninvited(case.thread, case.channel)
    has_changed = case.engineer_posted_since(draft.at) or case.widened_since(draft.at)
    return is_held or case.paused or has_changed


def _notice(reason: Reason, notices: Notices) -> str:
    if reason is Reason.NOTHING_TO_QUOTE:
        return f"{notices.nothing_to_quote} {notices.handed_off}"
    if reason in _COULD_NOT_ANSWER:
        return f"{notices.could_not_answer} {notices.handed_off}"
    return notices.handed_off


def _so_far(ticket: Ticket) -> list[Block]:
    spoken = ticket_text.public(ticket.messages)
    asked = [each for each in spoken if each.role is Role.CUSTOMER]
    problem = [f"> {excerpt(each.text, 450)}" for each in asked[:2] + asked[2:][-2:]]
    suggested = [each.text for each in spoken if each.role is not Role.CUSTOMER][-3:]
    tried = [excerpt(each, 250) for each in (*ticket.scratchpad.tried, *suggested)]
    notes = [excerpt(each.text, 400) for each in ticket.messages if each.private][-3:]
    return [
        section("\n".join(["*The problem*", *problem])),
        *bullets("Tried so far", tried, 1200),
        *bullets("Notes", notes, 1000),
    ]


def _recalled(recall: Recall) -> list[Block]:
    earlier = [f"{ticket_link(e)} ({_likeness(e)}): {gist(e, 350)}" for e in recall.tickets]
    return [*bullets("Earlier tickets", earlier, 1700), *brief(recall.brief, 800)]


def _likeness(hit: TicketHit) -> str:
    if hit.via:
        return f"via {excerpt(', '.join(hop.entity for hop in hit.via), 120)}"
    return "likely the same" if hit.strong else "similar"
