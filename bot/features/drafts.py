"""Drafts: an answer waits on a card until staff send it, edit it or discard it."""

from contextlib import suppress
from dataclasses import dataclass, replace

from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation import hooks, threads
from bot.conversation.cases import Case, Cases
from bot.conversation.deliver import ThreadPoster
from bot.conversation.events import DraftClosed, DraftDecided, DraftWritten
from bot.conversation.jobs import ThreadPost
from bot.conversation.proofs import proof_blocks
from bot.conversation.thread import AnswerStage, OutgoingAnswer, Thread
from bot.conversation.ticket_cards import DRAFT, NOTES, TicketCards, footer, heading, state_sentence
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.cards import Card, Cards
from bot.runtime.feature import Registry
from bot.runtime.requests import Caller
from bot.slack.blocks import Content, actions, button, context, excerpt, section
from bot.slack.markup import defanged_parts
from bot.slack.memory_views import cited
from bot.store.markers import first_time
from bot.store.mode import Mode
from memory import InvalidInputError, Message, NotFoundError, Role
from memory.text import MASK

LONGEST_PREVIEW = 6000
_GONE = "That draft has already been sent or discarded, or it went stale."
_VERDICTS = {
    "sent": "Sent by <@{}>.",
    "edited": "Edited and sent by <@{}>.",
    "discarded": "Discarded by <@{}>.",
    "dropped": "Not sent: the thread moved on.",
}


class AnnounceReview(ThreadPost):
    kind = "AnnounceReview"


@dataclass(frozen=True, slots=True)
class Drafts:
    """A card's subject is the draft's message, and its detail is the verdict once there is one."""

    queue: Queue
    cases: Cases
    cards: Cards
    ticket_cards: TicketCards
    poster: ThreadPoster
    registry: Registry

    @feature.effect(DraftWritten)
    async def offer(self, conn: AsyncConnection, thread: Thread, draft: DraftWritten) -> None:
        await self.cards.add(conn, Card(DRAFT, draft.message_key, thread.ticket_key))
        # A hand-off has its own notice, and a draft that is written again needs no second one.
        wait = f"review:{thread.ticket_key}:{thread.waiting_since}"
        if not thread.needs_person and await first_time(conn, wait, self.queue.clock()):
            job = AnnounceReview(ticket_key=thread.ticket_key)
            await self.queue.put(conn, job, customer_key=thread.customer_key)

    @feature.job(AnnounceReview)
    async def announce(self, job: AnnounceReview, lease: Lease) -> None:
        """Outside draft mode the customer expects an answer at once, so they hear of the wait."""
        case = await self.cases.get(job.ticket_key)
        parts = []
        if case.channel.mode is not Mode.DRAFT and case.thread.answer_due:
            parts.append(Content.of((await case.notices()).handed_off))
        await self.poster.post_notice(lease, case, parts)

    @feature.effect(DraftClosed)
    async def close(self, conn: AsyncConnection, thread: Thread, draft: DraftClosed) -> None:
        verdict = _VERDICTS[draft.outcome].format(draft.by)
        subject = draft.sent_as or draft.message_key
        await self.cards.redraw(conn, DRAFT, draft.message_key, detail=verdict, subject=subject)

    @feature.card(DRAFT)
    async def card(self, card: Card) -> Content | None:
        if (case := await self.cases.find(card.ticket_key or "")) is None:
            return None
        with suppress(NotFoundError):
            return await self._waiting_card(case, *await self._draft(case, card.subject))
        if not card.places:
            return None
        verdict = context(card.detail or "Stale: the thread moved on.")
        settled = Content.of(f"Draft for {heading(case)}", verdict).showing(case.key)
        if not await self.ticket_cards.is_main(card):
            return settled
        if case.thread.waiting_since and not case.thread.answer_due:
            return settled + footer(case.thread)
        settled += [context(state_sentence(case.thread))]
        return settled + await self.ticket_cards.ending(case, card)

    async def _waiting_card(self, case: Case, answer: OutgoingAnswer, draft: Message) -> Content:
        ticket = await case.unfiltered_memory.tickets.get(case.thread.ticket_id)
        asked = [each for each in ticket.messages if each.role is Role.CUSTOMER][-3:]
        sources = await case.for_staff.describe(answer.shown)
        preview, *rest = defanged_parts(draft.text, LONGEST_PREVIEW)
        content = Content.of(
            f"Draft for {heading(case)}",
            section("\n".join(f"> {excerpt(each.text, 400)}" for each in asked) or "> …"),
            {"type": "markdown", "text": preview},
        )
        if rest:
            content += [context("The draft goes on. *Edit* shows all of it.")]
        buttons = actions(
            button("Send", "send_draft", draft.key, "primary"),
            button("Edit", "edit_draft", draft.key),
            button("Discard", "discard_draft", draft.key, "danger"),
            button("Why?", "why", draft.key),
        )
        content += await proof_blocks(case, draft, case.for_staff)
        content += [*cited(sources), buttons, context(NOTES)]
        content += await self.ticket_cards.related(case, ticket)
        return content.showing(*answer.shown) + footer(case.thread)

    @feature.button("send_draft", staff=True)
    async def send(self, caller: Caller, message_key: str) -> None:
        case, _ = await self._load(caller, message_key)
        async with case.finishing(caller.lease) as tx:
            await self._decide(tx.connection, caller, message_key, send_key=message_key)

    @feature.button("edit_draft", staff=True)
    async def edit(self, caller: Caller, message_key: str) -> None:
        _, message = await self._load(caller, message_key)
        fields = {"Answer": message.text}
        await caller.open_modal("Edit the draft", "Send", "send_edited_draft", message_key, fields)

    @feature.button("send_edited_draft", staff=True)
    async def send_edited(self, caller: Caller, message_key: str) -> None:
        case, message = await self._load(caller, message_key)
        text = caller.click.text.strip()
        if text.split() == message.text.split():
            await self.send(caller, message_key)
            return
        if not text:
            raise InvalidInputError("The answer was empty, so nothing was sent.")
        if text.count(MASK) > message.text.count(MASK):
            raise InvalidInputError(
                "Nothing was sent: your text seems to hold a secret, and I would have blanked it. "
                "Reply in the thread yourself, or edit the draft again without it."
            )
        memory = case.unfiltered_memory
        edited = replace(message, id=f"{message.id}-edited", text=await memory.mask(text), key="")
        async with case.finishing(caller.lease) as tx:
            edited = await memory.tickets.add(case.thread.ticket_id, edited, tx=tx)
            await self._decide(tx.connection, caller, message_key, send_key=edited.key)
            await self.registry.ask(hooks.draft_edited, tx, case, message, edited)

    @feature.button("discard_draft", staff=True)
    async def discard(self, caller: Caller, message_key: str) -> None:
        case, _ = await self._load(caller, message_key)
        async with case.finishing(caller.lease) as tx:
            await self._decide(tx.connection, caller, message_key, send_key=None)

    async def _load(self, caller: Caller, message_key: str) -> tuple[Case, Message]:
        async with self.queue.database.read() as conn:
            answer = await _in_review(conn, message_key)
        case = await self.cases.for_caller(caller, answer.ticket_key)
        return case, (await self._draft(case, message_key))[1]

    async def _draft(self, case: Case, message_key: str) -> tuple[OutgoingAnswer, Message]:
        async with self.queue.database.read() as conn:
            answer = await _in_review(conn, message_key)
        if message := await case.unfiltered_memory.tickets.message(message_key):
            return answer, message
        raise NotFoundError(_GONE)

    async def _decide(
        self, conn: AsyncConnection, caller: Caller, message_key: str, send_key: str | None
    ) -> None:
        draft = await _in_review(conn, message_key)  # again, now that we hold the lock
        event = DraftDecided(self.queue.clock(), draft, caller.person.id, send_key)
        await self.cases.apply(conn, draft.ticket_key, event)


async def _in_review(conn: AsyncConnection, message_key: str) -> OutgoingAnswer:
    draft = await threads.get_answer(conn, message_key)
    if draft is None or draft.stage is not AnswerStage.REVIEW:
        raise NotFoundError(_GONE)
    return draft
