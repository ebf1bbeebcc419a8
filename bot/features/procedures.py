"""The playbook, as staff review it. A procedure that is proposed or flagged gets one card."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import select

from bot.conversation import hooks
from bot.conversation.cases import TICKET_GONE, Cases
from bot.jobs.job import Routine, TicketJob
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.cards import Card, Cards
from bot.runtime.feature import Registry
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
from bot.store.markers import first_time
from memory import (
    STAFF_VIEW,
    Circle,
    Customer,
    InvalidInputError,
    ItemKind,
    MemoryManager,
    NotFoundError,
    Procedure,
    ProcedureStatus,
    Ticket,
    TicketOutcome,
)
from memory.records import ticket_text
from memory.sql import tickets
from memory.text import counted

CARD = "procedure"  # its subject is the procedure's id
MOST_IN_FULL = 2
_SAME_FIX = 0.8  # on the scale of `MemoryManager.likeness`
_SOLVED = TicketOutcome.SOLVED
_PLACEHOLDERS = "*Edit* the words in angle brackets first. It cannot be approved with them."


class AnnounceProcedures(Routine):
    kind = "AnnounceProcedures"
    every = timedelta(seconds=30)
    runs_at_start = True


class CompareFix(TicketJob):
    kind = "CompareFix"

    @property
    def key(self) -> str:
        """They run one at a time, so that two customers' tickets do not each propose their fix."""
        return self.kind


@dataclass(frozen=True, slots=True)
class Procedures:
    memory: MemoryManager
    cards: Cards
    staff: Staff
    cases: Cases
    queue: Queue
    registry: Registry

    @feature.job(AnnounceProcedures)
    async def announce_flagged(self, job: AnnounceProcedures, lease: Lease) -> None:
        await self.announce()

    @hooks.learned
    async def after_learning(self, ticket_key: str) -> None:
        await self.announce()
        async with self.memory.database.write() as conn:
            if await conn.scalar(select(tickets.c.outcome).filter_by(key=ticket_key)) == _SOLVED:
                await self.queue.put(conn, CompareFix(ticket_key=ticket_key))

    @feature.job(CompareFix)
    async def compare(self, job: CompareFix, lease: Lease) -> None:
        """Proposes a fix that has also worked for another customer."""
        with suppress(InvalidInputError, NotFoundError):  # it cannot be shared, or it has gone
            customer, ticket = await self._ticket(job.ticket_key)
            if not (ticket.fix and (others := await self._solved_alike(customer, ticket))):
                return
            is_known = await self.memory.lessons.is_generalized([ticket.key, *others])
            if not (is_known or await self._alike(ticket, await self._playbook_fixes())):
                await self.memory.lessons.generalize(customer, ticket.id)
                await self.announce()

    @feature.button("use_for_all", staff=True)
    async def use_for_all(self, caller: Caller, ticket_key: str) -> None:
        customer, ticket = await self._ticket(ticket_key)
        if ticket.fix and ticket.outcome is not _SOLVED:  # staff's word is that it works
            await self.memory.for_customer(customer, STAFF_VIEW).tickets.keep_fix(ticket.id)
        procedure = await self.memory.lessons.generalize(customer, ticket.id, even_if_declined=True)
        await self.memory.playbook.mark_announced(procedure.id)
        await caller.tell(Card(CARD, procedure.id))

    async def announce(self) -> None:
        if self.staff.channel_id is None:
            return  # they wait in `/memory procedures`
        for procedure in await self.memory.playbook.due_for_review():
            name = f"procedure:{procedure.key}:{procedure.flag}:{procedure.track_record}"
            async with self.memory.database.write() as conn:
                if await first_time(conn, name, self.memory.clock()):  # another job may be here too
                    await self.cards.add(conn, Card(CARD, procedure.id))
            await self.memory.playbook.mark_announced(procedure.id)

    @feature.card(CARD)
    async def card(self, card: Card) -> Content | None:
        try:
            procedure = await self.memory.playbook.get(card.subject)
        except NotFoundError:
            gone = Content.of("This procedure is gone: its fix was changed, or has been erased.")
            return gone if card.places else None
        return _review(procedure, card.detail).showing(procedure.key)

    @feature.command(
        "memory procedures", "`{memory} procedures` lists the playbook.", staff=True, bare=True
    )
    async def show(self, caller: Caller, _: str) -> None:
        await caller.tell(_listing(await self.memory.playbook.list()))

    @feature.button("approve_procedure", staff=True)
    async def approve(self, caller: Caller, procedure_id: str) -> None:
        if (await self.memory.playbook.get(procedure_id)).status is ProcedureStatus.RETIRED:
            raise InvalidInputError("That procedure has been retired, so it was not approved.")
        await self._show(
            caller, await self.memory.playbook.approve(procedure_id, by=caller.person.id)
        )

    @feature.button("retire_procedure", staff=True)
    async def retire(self, caller: Caller, procedure_id: str) -> None:
        procedure = await self.memory.playbook.retire(procedure_id)
        await self._show(caller, procedure)
        await self._offer_to_mend(caller, procedure)

    @feature.button("edit_procedure", staff=True)
    async def edit(self, caller: Caller, procedure_id: str) -> None:
        procedure, click = await self.memory.playbook.get(procedure_id), caller.click
        card_ts = "" if click.response_url else click.message_ts or ""
        fields = {"Name": procedure.name, "Steps, one on each line": "\n".join(procedure.steps)}
        value = f"{card_ts} {procedure_id}"
        await caller.open_modal("Edit the procedure", "Save", "save_procedure", value, fields)

    @feature.button("save_procedure", staff=True)
    async def save(self, caller: Caller, value: str) -> None:
        """Saving does not approve: the card shows the new words, with its buttons."""
        card_ts, _, procedure_id = value.partition(" ")
        name, _, steps = caller.click.text.partition("\n\n")
        procedure = await self.memory.playbook.edit(
            procedure_id, name=name, steps=steps.splitlines()
        )
        if not card_ts:
            await caller.tell(Card(CARD, procedure.id))
        await self._offer_to_mend(caller, procedure)

    async def _show(self, caller: Caller, procedure: Procedure) -> None:
        by = mention(caller.person.id)
        async with caller.lease.finishing() as conn:
            await self.cards.redraw(conn, CARD, procedure.id, detail=by)
        await caller.update_copy(Card(CARD, procedure.id, detail=by))

    async def _offer_to_mend(self, caller: Caller, procedure: Procedure) -> None:
        offers = await self.registry.ask(hooks.corrected, ItemKind.PROCEDURE, [procedure.key], None)
        await caller.tell(*offers)

    async def _ticket(self, key: str) -> tuple[Customer, Ticket]:
        if (found := await self.cases.owner_of(key)) is None:
            raise NotFoundError(TICKET_GONE)
        customer, id = found
        return customer, await self.memory.for_customer(customer, STAFF_VIEW).tickets.get(id)

    async def _solved_alike(self, customer: Customer, ticket: Ticket) -> list[str]:
        """The keys of other customers' tickets with the same problem, and a like fix."""
        request = ticket_text.request(ticket)
        fixes = {}
        for hit in await self.memory.search(request, without=customer.id, outcome=_SOLVED):
            has_worked = hit.ticket.fix and hit.ticket.reusable and not hit.ticket.assumed
            if hit.ticket.strong and has_worked:
                _, other = await self._ticket(hit.ticket.key)
                if other.audience.circle is not Circle.ROOM:
                    fixes[other.key] = other.fix
        return await self._alike(ticket, fixes)

    async def _playbook_fixes(self) -> dict[str, Sequence[str]]:
        return {each.key: each.steps for each in await self.memory.playbook.list() if each.steps}

    async def _alike(self, ticket: Ticket, fixes: Mapping[str, Sequence[str]]) -> list[str]:
        """The keys of those that are like the ticket's fix."""
        texts = [" ".join(steps) for steps in fixes.values()]
        [scores] = await self.memory.likeness([" ".join(ticket.fix)], texts)
        return [key for key, score in zip(fixes, scores, strict=True) if score >= _SAME_FIX]


def _review(procedure: Procedure, by: str = "") -> Content:
    """`by` mentions whoever last decided on it in Slack."""
    name, who = excerpt(procedure.name, 150), by or "Staff"
    if procedure.status is ProcedureStatus.RETIRED:
        return Content.of(f"{who} retired *{name}*.")
    if procedure.status is ProcedureStatus.PROPOSED:
        lead = (
            "Approve this fix for *all customers*? I took out the names, hosts "
            "and ids that I could find; please check that none is left."
        )
    elif procedure.flag:
        lead = f"This procedure needs a review: {excerpt(procedure.flag, 300)}"
    else:
        is_general = procedure.status is ProcedureStatus.APPROVED
        lead = (
            f"{who} approved *{name}* for {'all customers' if is_general else 'its own customer'}."
        )
    return Content.of(lead, *_in_full(procedure))


def _listing(procedures: Sequence[Procedure]) -> Content:
    live = [each for each in procedures if each.status is not ProcedureStatus.RETIRED]
    if not live:
        return Content.of("The playbook is empty. `casekeep procedures import` loads runbooks.")
    waiting = [each for each in live if each.status is ProcedureStatus.PROPOSED or each.flag]
    shown = waiting[:MOST_IN_FULL]
    lines = [
        f"{excerpt(each.name, 100)} ({each.status}; {each.track_record})"
        for each in live
        if each not in shown
    ]
    return Content.of(
        f"{counted(len(live), 'procedure')}, with {len(waiting)} to review.",
        *(block for each in shown for block in _in_full(each)),
        *bullets("Procedures", lines),
    )


def _in_full(procedure: Procedure) -> list[Block]:
    steps = [f"{n}. {excerpt(step, 1000)}" for n, step in enumerate(procedure.steps, 1)]
    retire = button("Retire", "retire_procedure", procedure.id, "danger")
    label = "Approve" if procedure.status is ProcedureStatus.PROPOSED else "Keep"
    approve = button(label, "approve_procedure", procedure.id, "primary")
    edit = button("Edit", "edit_procedure", procedure.id)
    is_editable = procedure.status is not ProcedureStatus.LEARNED  # that one is a ticket's fix
    waits = procedure.status is ProcedureStatus.PROPOSED or procedure.flag
    return [
        section("\n".join([f"*{excerpt(procedure.name, 150)}*", *steps])),
        *bullets("Suggested for", [excerpt(each, 300) for each in procedure.triggers], 1200),
        context(f"`{excerpt(procedure.id, 100)}` · {procedure.track_record}"),
        *([context(_PLACEHOLDERS)] if procedure.placeholders else []),
        actions(approve if waits else None, edit if is_editable else None, retire),
    ]
