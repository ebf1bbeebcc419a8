"""After staff correct a source, lists the threads whose answers relied on it, and tells them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic import BaseModel
from sqlalchemy import ColumnElement, String, cast, exists, or_, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.agent.turn import Turn
from bot.conversation import hooks
from bot.conversation.cases import Case, Cases
from bot.conversation.thread import AnswerStage
from bot.conversation.ticket_cards import PRIVATE_TICKET
from bot.conversation.updates import UpdatePoster, is_reachable
from bot.jobs.job import TicketJob
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.cards import Card, Cards
from bot.runtime.requests import Caller
from bot.slack.blocks import Content, actions, bullets, button, excerpt, fingerprint, section
from bot.slack.markup import link
from bot.store.markers import first_time
from bot.store.tables import answers
from memory import (
    Customer,
    Fact,
    InvalidInputError,
    ItemKind,
    MemoryManager,
    NotFoundError,
    Role,
    StaffAccess,
)
from memory.sql import citations, messages, tickets
from memory.text import MASK, counted

CARD = "corrected"  # its subject is the old fact's id, and its detail a `Corrected`
OFFER = "offer_to_mend"  # a reply to whoever made the correction, with the same detail
LOOKS_BACK = timedelta(days=30)
LONGEST_TEXT = 1400  # it travels in a button's value, which holds 2,000 characters


class Corrected(BaseModel):
    """What was corrected, and when. Answers since then had the new version."""

    kind: ItemKind
    keys: Sequence[str]
    customer_key: str | None
    at: datetime


class OfferCorrection(TicketJob):
    kind = "OfferCorrection"


@dataclass(frozen=True, slots=True)
class Mending:
    """Each button's value starts with a `Corrected`, on one line."""

    memory: MemoryManager
    cases: Cases
    updates: UpdatePoster
    queue: Queue
    cards: Cards

    @hooks.corrected
    async def offer(self, kind: ItemKind, keys: Sequence[str], owner: Customer | None) -> Card:
        customer_key = owner.key if owner else None
        what = Corrected(kind=kind, keys=keys, customer_key=customer_key, at=self.memory.clock())
        return Card(OFFER, "", detail=what.model_dump_json())

    @feature.card(OFFER)
    async def offer_card(self, card: Card) -> Content:
        what = Corrected.model_validate_json(card.detail)
        if not (what.keys and (cases := await self._misled(what))):
            return Content("")
        blocks = bullets("Answers relied on it in the last 30 days", [*map(_line, cases)])
        if any(map(is_reachable, cases)):
            blocks.append(actions(button("Send a correction", "write_correction", card.detail)))
        return Content("Some answers relied on it.", blocks).showing(*(each.key for each in cases))

    @hooks.turn_saved
    async def after_turn(self, conn: AsyncConnection, case: Case, turn: Turn) -> None:
        if turn.corrected_used_fact:
            await self.queue.put(conn, OfferCorrection(ticket_key=case.key))

    @feature.job(OfferCorrection)
    async def offer_after_turn(self, job: OfferCorrection, lease: Lease) -> None:
        await self._add_cards(job.ticket_key, Role.AGENT, Role.CUSTOMER)

    @hooks.learned
    async def offer_after_summary(self, ticket_key: str) -> None:
        await self._add_cards(ticket_key, Role.AGENT)

    async def _add_cards(self, ticket_key: str, *by: Role) -> None:
        """A fact that was corrected in a thread gets a card, as there is no click to answer."""
        if (case := await self.cases.find(ticket_key)) is None:
            return
        now, history = self.memory.clock(), await case.for_staff.facts.history()
        for old in _corrected_in(case.thread.ticket_id, history, by):
            what = Corrected(
                kind=ItemKind.FACT, keys=[old.id], customer_key=case.customer.key, at=now
            )
            if await self._misled(what):
                async with self.memory.database.write() as conn:
                    if await first_time(conn, f"{CARD}:{ticket_key}:{old.id}", now):
                        card = Card(CARD, old.id, ticket_key, what.model_dump_json())
                        await self.cards.add(conn, card)

    @feature.card(CARD)
    async def card(self, card: Card) -> Content | None:
        case = await self.cases.find(card.ticket_key or "")
        if not (case and (value := await case.for_staff.facts.value(card.subject))):
            return None
        lead = f"A fact changed in {_line(case)}. It was: {excerpt(value, 300)}"
        return Content.of(lead).showing(card.subject, case.key) + await self.offer_card(card)

    @feature.button("write_correction", staff=True)
    async def write(self, caller: Caller, value: str) -> None:
        field = {"What to post in each thread": ""}
        await caller.open_modal("Send a correction", "Preview", "preview_correction", value, field)

    @feature.button("preview_correction", staff=True)
    async def preview(self, caller: Caller, value: str) -> None:
        cases, text = await self._recipients(value), caller.click.text.strip()
        await self._check(text, cases)
        threads = counted(len(cases), "thread")
        post = button(f"Post to {threads}", "post_correction", f"{value}\n{text}", "primary")
        await caller.tell(
            Content.of(
                f"Nothing is posted yet. This will go, once, to each of {threads}:",
                section(f"> {excerpt(text, 2900)}"),
                *bullets("It goes to", [*map(_line, cases)]),
                actions(post),
            )
        )

    @feature.button("post_correction", staff=True)
    async def post(self, caller: Caller, value: str) -> None:
        what, _, text = value.partition("\n")
        cases, id = await self._recipients(what), fingerprint(what)
        await self._check(text, cases)  # another customer's draft may have been sent since
        async with caller.lease.finishing() as conn:
            is_new = await self.updates.queue_once(conn, id, text, cases)
        if not is_new:
            raise InvalidInputError("A correction has already been posted to those threads.")
        threads = counted(len(cases), "thread")
        await caller.tell(f"The correction is on its way to {threads}.", replace=True)

    async def _check(self, text: str, cases: Sequence[Case]) -> None:
        if not 0 < len(text) <= LONGEST_TEXT:
            raise InvalidInputError(f"A correction must be 1 to {LONGEST_TEXT:,} characters.")
        if MASK in text:
            raise InvalidInputError("That text seems to hold a secret. Reword it.")
        if len({case.customer.key for case in cases}) > 1:
            await self.memory.check_for_everyone(text)

    async def _recipients(self, value: str) -> list[Case]:
        found = await self._misled(Corrected.model_validate_json(value))
        if not (cases := list(filter(is_reachable, found))):
            raise NotFoundError("I can no longer post in any of those threads.")
        return cases

    async def _misled(self, what: Corrected) -> list[Case]:
        """Newest first."""
        query = (
            select(answers.c.ticket_key)
            .join(messages, messages.c.key == answers.c.message_key)
            .where(answers.c.stage == AnswerStage.POSTED)
            .where(messages.c.at.between(what.at - LOOKS_BACK, what.at))
            .order_by(messages.c.at.desc())
        )
        sources = set(what.keys)
        if what.customer_key:
            sources |= await self.memory.lessons.corrected_with(what.customer_key, what.keys)
        async with self.memory.database.read() as conn:
            keys = list(await conn.scalars(query.where(_relied(what, sources))))
        return [case for key in dict.fromkeys(keys) if (case := await self.cases.find(key))]


def _corrected_in(ticket_id: str, history: Sequence[Fact], by: Sequence[Role]) -> list[Fact]:
    """The facts that ended when one of these stated another value in this ticket."""
    stated = (each for each in history if each.source == ticket_id and each.role in by)
    changes = {(each.key, each.valid_from) for each in stated}
    return [each for each in history if (each.key, each.valid_to) in changes]


def _relied(what: Corrected, keys: set[str]) -> ColumnElement[bool]:
    """A condition on `answers`.

    Every answer is given some docs and tickets, so those count only if they were linked under it.
    So does a procedure, where the answer's citations are known.
    """
    linked = or_(*(cast(answers.c.shown, String).contains(key) for key in keys))
    if what.kind is ItemKind.DOC:
        return linked
    given = exists().where(citations.c.citer == answers.c.message_key, citations.c.source.in_(keys))
    given = given.where(~exists().where(tickets.c.key == citations.c.source))
    if what.kind is not ItemKind.FACT:  # which an answer cannot cite
        given = given.where(messages.c.cited.is_(None))
    if what.customer_key:  # two customers' imported facts can have one id
        given = given.where(citations.c.customer_key == what.customer_key)
    return linked | given


def _line(case: Case) -> str:
    line = PRIVATE_TICKET
    if case.staff_access is StaffAccess.READABLE:
        line = f"{excerpt(case.customer.name, 100)} · {link(case.url, case.thread.ticket_id)}"
    return line if is_reachable(case) else f"{line} (I cannot post there)"
