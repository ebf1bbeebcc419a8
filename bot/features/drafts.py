"""Drafts: an answer waits on a card until staff send it, edit it or discard it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation import hooks, threads
from bot.conversation.cases import Case, Cases
from bot.conversation.deliver import ThreadPoster
from bot.conversation.events import DraftClosed, DraftDecided, DraftWritten
from bot.conversation.jobs import DiscardDraft, ThreadPost
from bot.conversation.proofs import proof_blocks
from bot.conversation.thread import AnswerStage, OutgoingAnswer, Thread
from bot.conversation.ticket_cards import DRAFT, NOTES, TicketCards, footer, heading, state_sentence
from bot.jobs.job import TicketJob
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.cards import Card, Cards
from bot.runtime.feature import Registry
from bot.runtime.requests import Caller
from bot.slack.blocks import Block, Content, actions, button, context, excerpt, section
from bot.slack.events import Request
from bot.slack.markup import defanged_parts
from bot.slack.memory_views import cited
from bot.slack.outbox import Outbox
from bot.store.markers import first_time
from bot.store.mode import Mode
from bot.store.tables import answers, cards, channels
from memory import InvalidInputError, Message, NotFoundError, Role, StaffAccess
from memory.sql import messages
from memory.text import MASK

LONGEST_PREVIEW = 6000
LONGEST_KEPT = 1900  # an edit travels in a button's value, which holds 2,000 characters
_EDITED = "-edited"  # ends the id of the message that staff sent in a draft's place
_NEW_READERS = (
    "Outsiders have joined that channel since this was drafted, and it may hold what they "
    "must not see. Start from the new draft instead."
)
_VERDICTS = {
    "sent": "Sent by <@{}>.",
    "edited": "Edited and sent by <@{}>.",
    "discarded": "Discarded by <@{}>.",
    "dropped": "Not sent: the thread moved on.",
}


class DraftGoneError(NotFoundError):
    def __init__(self) -> None:
        super().__init__("That draft has already been sent or discarded, or it went stale.")


class AnnounceReview(ThreadPost):
    kind = "AnnounceReview"


class ReturnEdit(TicketJob):
    kind = "ReturnEdit"

    message_key: str
    user: str

    @property
    def key(self) -> str:
        """It goes ahead of the job that takes the edit out of memory."""
        return DiscardDraft(ticket_key=self.ticket_key, message_key=self.message_key).key


@dataclass(frozen=True, slots=True)
class Drafts:
    """A card's subject is the draft's message, and its detail is the verdict once there is one."""

    queue: Queue
    cases: Cases
    cards: Cards
    ticket_cards: TicketCards
    poster: ThreadPoster
    outbox: Outbox
    registry: Registry

    @feature.effect(DraftWritten)
    async def offer(self, conn: AsyncConnection, thread: Thread, draft: DraftWritten) -> None:
        await self.cards.add(conn, Card(DRAFT, draft.message_key, thread.ticket_key))
        # In draft mode the customer expects a wait. A hand-off has its own notice, and a draft
        # that is written again needs no second one.
        mode = await conn.scalar(select(channels.c.link_mode).filter_by(key=thread.channel_key))
        if thread.needs_person or mode == Mode.DRAFT:
            return
        wait = f"review:{thread.ticket_key}:{thread.waiting_since}"
        if await first_time(conn, wait, self.queue.clock()):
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
        if draft.outcome == "dropped":
            await self._return_edit(conn, thread, draft.message_key)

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
        sources = await case.for_staff.describe(answer.shown)
        preview, *rest = defanged_parts(draft.text, LONGEST_PREVIEW)
        content = Content.of(
            f"Draft for {heading(case)}",
            _last_asked(ticket.messages),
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
    @feature.button("discard_draft", staff=True)
    async def decide(self, caller: Caller, message_key: str) -> None:
        case, _ = await self._load(caller, message_key)
        send_key = None if caller.click.action == "discard_draft" else message_key
        async with case.finishing(caller.lease) as tx:
            await self._decide(tx.connection, caller, message_key, send_key)

    @feature.button("edit_draft", staff=True)
    async def edit(self, caller: Caller, message_key: str) -> None:
        _, message = await self._load(caller, message_key)
        fields = {"Answer": message.text}
        await caller.open_modal("Edit the draft", "Send", "send_edited_draft", message_key, fields)

    @feature.button("send_edited_draft", staff=True)
    async def send_edited(self, caller: Caller, message_key: str) -> None:
        try:
            await self._send_edited(caller, message_key)
        except DraftGoneError:
            card = select(cards.c.ticket_key, cards.c.added_at)
            card = card.filter_by(kind=DRAFT, subject=message_key, detail="")  # no one decided
            async with self.queue.database.read() as conn:
                if (stale := (await conn.execute(card)).first()) is None:
                    raise
            case = await self.cases.for_caller(caller, stale.ticket_key)
            await caller.tell(await _overtaken(case, caller.click.text, stale.added_at))

    @feature.job(ReturnEdit)
    async def return_edit(self, job: ReturnEdit, lease: Lease) -> None:
        case = await self.cases.get(job.ticket_key)
        if (edit := await case.unfiltered_memory.tickets.message(job.message_key)) is None:
            return
        drafts = await self.cards.of_ticket(case.key, DRAFT)
        places = (place for card in drafts if card.subject == edit.key for place in card.places)
        for place in (each for each in places if each.user in ("", job.user)):
            where = Request(channel=place.channel, user=job.user)
            await self.outbox.post_ephemeral(where, await _overtaken(case, edit.text, edit.at))

    @feature.button("resume_edit", staff=True)
    async def resume(self, caller: Caller, ticket_key: str) -> None:
        """Their words take the place of the thread's newest draft, beside what it answers."""
        case = await self.cases.for_caller(caller, ticket_key)
        drafted_at, _, text = caller.click.text.partition(" ")
        if case.widened_since(datetime.fromisoformat(drafted_at)):
            raise InvalidInputError(_NEW_READERS)
        newest = select(answers.c.message_key).filter_by(
            ticket_key=case.key, stage=AnswerStage.REVIEW
        )
        async with self.queue.database.read() as conn:
            key = await conn.scalar(newest)
        if key is None and case.thread.answer_due:
            raise NotFoundError("I am still writing the next draft. Try again in a moment.")
        if key is None:
            raise NotFoundError("No draft waits in that thread now, so reply there yourself.")
        fields, asked = {"Answer": text}, _last_asked(await case.public_messages())
        await caller.open_modal("Edit the draft", "Send", "send_edited_draft", key, fields, asked)

    async def _send_edited(self, caller: Caller, message_key: str) -> None:
        case, message = await self._load(caller, message_key)
        text = caller.click.text.strip()
        if text.split() == message.text.split():
            await self.decide(caller, message_key)
            return
        if not text:
            raise InvalidInputError("The answer was empty, so nothing was sent.")
        if text.count(MASK) > message.text.count(MASK):
            raise InvalidInputError(
                "Nothing was sent: your text seems to hold a secret, and I would have blanked it. "
                "Reply in the thread yourself, or edit the draft again without it."
            )
        memory = case.unfiltered_memory
        edited = replace(message, id=f"{message.id}{_EDITED}", text=await memory.mask(text), key="")
        async with case.finishing(caller.lease) as tx:
            edited = await memory.tickets.add(case.thread.ticket_id, edited, tx=tx)
            await self._decide(tx.connection, caller, message_key, send_key=edited.key)
            await self.registry.ask(hooks.draft_edited, tx, case, message, edited)

    async def _return_edit(self, conn: AsyncConnection, thread: Thread, message_key: str) -> None:
        """For an edit that was accepted, and then overtaken on its way to the thread."""
        is_the_edit = messages.c.key == message_key, messages.c.id.endswith(_EDITED)
        if user := await conn.scalar(select(answers.c.sender).join(messages).where(*is_the_edit)):
            job = ReturnEdit(ticket_key=thread.ticket_key, message_key=message_key, user=user)
            await self.queue.put(conn, job, customer_key=thread.customer_key)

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
        raise DraftGoneError

    async def _decide(
        self, conn: AsyncConnection, caller: Caller, message_key: str, send_key: str | None
    ) -> None:
        draft = await _in_review(conn, message_key)  # again, now that we hold the lock
        event = DraftDecided(self.queue.clock(), draft, caller.person.id, send_key)
        await self.cases.apply(conn, draft.ticket_key, event)


async def _in_review(conn: AsyncConnection, message_key: str) -> OutgoingAnswer:
    draft = await threads.get_answer(conn, message_key)
    if draft is None or draft.stage is not AnswerStage.REVIEW:
        raise DraftGoneError
    return draft


def _last_asked(said: Sequence[Message]) -> Block:
    asked = [each for each in said if each.role is Role.CUSTOMER][-3:]
    return section("\n".join(f"> {excerpt(each.text, 400)}" for each in asked) or "> …")


async def _overtaken(case: Case, text: str, drafted_at: datetime) -> Content:
    """Gives an engineer their unsent words back, with what the customer has said meanwhile."""
    content = Content.of(f"Nothing was sent: the thread moved on while you edited. {heading(case)}")
    if case.staff_access is StaffAccess.READABLE:
        content += [context("Their last messages:"), _last_asked(await case.public_messages())]
    content += Content.in_full(f"You wrote: {text}")
    if case.widened_since(drafted_at):
        return content + Content.of(_NEW_READERS)
    if len(text) > LONGEST_KEPT:
        content += [context("That is too long for the button to carry, so copy it first.")]
        text = ""
    value = f"{case.key}\n{drafted_at.isoformat()} {text}"
    content += [actions(button("Review and send", "resume_edit", value))]
    return content
