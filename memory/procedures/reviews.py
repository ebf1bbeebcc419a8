"""What staff decide about a ticket's fix. An edit or a rejection applies wherever it is given."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

from sqlalchemy import ColumnElement, select, update

from memory.errors import InvalidInputError, NotFoundError
from memory.procedures import track_record
from memory.procedures.general_copy import propose
from memory.procedures.names import without_names
from memory.procedures.rows import IS_GENERAL, credited_with, load_procedures
from memory.records import Customer, Message, Review, Ticket, Verdict, ticket_text
from memory.records.lessons import Claim, Procedure, ProcedureStatus
from memory.records.quoted_summary import as_step, summarize
from memory.scope import CustomerWrite, Scope, Services, no_ticket
from memory.store.rows import note_changes, record_of, select_in, to_json
from memory.store.tables import claims, customers, outcomes, procedures, tickets
from memory.store.tickets import load_tickets, shown_by
from memory.text.words import holds_any
from memory.visibility import STAFF_VIEW, Circle


async def review(
    scope: Scope,
    ticket_id: str,
    verdict: Verdict,
    steps: Sequence[str] = (),
    message_id: str | None = None,
) -> Ticket:
    """With `message_id`, the fix that is kept is that reply."""
    async with scope.write() as change:
        ticket = await _resolved_ticket(scope, change, ticket_id)
        fix, sources = tuple(steps), tuple[str, ...]()
        if message_id is not None:
            fix, sources = (as_step(_staff_reply(ticket, message_id)),), (message_id,)
        elif verdict is Verdict.KEPT and ticket.summary:
            fix, sources = ticket.fix, ticket.summary.fix_messages
        if verdict is not Verdict.REJECTED and not fix:
            raise InvalidInputError("A fix needs at least one step. Write one, or reject the fix.")
        others = [] if verdict is Verdict.KEPT else await _with_the_same_fix(change, ticket)
        if fix:  # staff's words must not reach readers who cannot see the ticket that they edit
            others = [each for each in others if each.audience.view.shows(ticket.audience)]
        decided = Review(verdict, fix, change.now, sources)
        before = [ticket, *others]
        return await _save(change, before, [_reviewed(each, decided) for each in before])


async def undo(scope: Scope, ticket_id: str) -> Ticket:
    """Gives back its own fix to this ticket, and to the others that its review applied to."""
    async with scope.write() as change:
        ticket = await _resolved_ticket(scope, change, ticket_id)
        if ticket.review is None:
            raise InvalidInputError("Nobody has reviewed that fix, so there is nothing to undo.")
        at = to_json(ticket.review.at)
        others = await _others(change, ticket, tickets.c.review["at"].as_string() == at)
        before = [ticket, *(each for each in others if each.fix == ticket.fix)]
        return await _save(change, before, [_unreviewed(each) for each in before])


async def reject_repeats(change: CustomerWrite, ticket: Ticket, lost: set[str]) -> None:
    """A reply has lost these words, so tickets whose fix only repeated them have none any more."""
    repeats = [
        each
        for each in await _with_the_same_fix(change, ticket)
        if each.review is None and holds_any(each.fix, lost) and not ticket_text.staff_replies(each)
    ]
    if repeats:
        rejected = Review(Verdict.REJECTED, (), change.now)
        await _save(change, repeats, [_reviewed(each, rejected) for each in repeats])


async def _resolved_ticket(scope: Scope, change: CustomerWrite, ticket_id: str) -> Ticket:
    ticket = await change.ticket(ticket_id)
    if not scope.view.shows(ticket.audience, ticket.staff_access):
        raise no_ticket(ticket_id)
    if ticket.resolved_at is None or ticket.summary is None:
        raise InvalidInputError("That ticket is open. Its fix can be reviewed once it is resolved.")
    return ticket


def _staff_reply(ticket: Ticket, message_id: str) -> Message:
    if (message := ticket.message(message_id)) in ticket_text.staff_replies(ticket) and message:
        return message
    raise NotFoundError("That is no reply by staff in this ticket, or it has been deleted.")


def _reviewed(ticket: Ticket, review: Review) -> Ticket:
    if earlier := ticket.review:
        review = replace(_with_own_fix(review, earlier), earlier=replace(earlier, earlier=None))
    else:
        review = review.over(ticket.summary)
    return replace(ticket, review=review).as_reviewed()


def _unreviewed(ticket: Ticket) -> Ticket:
    review, ticket = ticket.review, replace(ticket, review=None)
    assert review and ticket.summary
    if review.earlier:
        return replace(ticket, review=_with_own_fix(review.earlier, review)).as_reviewed()
    if ticket.is_unread:
        return ticket.with_summary(summarize(ticket))
    own = replace(ticket.summary, fix=review.replaced, result=review.replaced_result)
    return replace(ticket, summary=replace(own, fix_messages=()))


def _with_own_fix(review: Review, source: Review) -> Review:
    """`review`, with the summary's own fix as `source` remembers it."""
    return replace(review, replaced=source.replaced, replaced_result=source.replaced_result)


async def _with_the_same_fix(change: CustomerWrite, ticket: Ticket) -> list[Ticket]:
    """The tickets that give these very steps, or that one of its procedures solved too."""
    if not ticket.fix:
        return []
    its_procedures = outcomes.c.procedure_key.in_(credited_with(ticket.key))
    solved = select(outcomes.c.ticket_key).where(outcomes.c.worked, its_procedures)
    linked = set(await change.connection.scalars(solved))
    starts_alike = tickets.c.summary[("fix", 0)].as_string() == ticket.fix[0]
    return [
        each
        for each in await _others(change, ticket, starts_alike | tickets.c.key.in_(linked))
        if each.fix == ticket.fix or each.key in linked
    ]


async def _others(
    change: CustomerWrite, ticket: Ticket, condition: ColumnElement[bool]
) -> list[Ticket]:
    query = select(tickets.c.key).where(
        tickets.c.customer_key == change.customer.key,
        tickets.c.key != ticket.key,
        tickets.c.resolved_at.is_not(None),
        condition,
    )
    keys = list(await change.connection.scalars(query))
    return list((await load_tickets(change.connection, keys)).values())


async def _save(change: CustomerWrite, before: Sequence[Ticket], after: Sequence[Ticket]) -> Ticket:
    """Saves the tickets, and brings their procedures into line. Returns the first."""
    for old, new in zip(before, after, strict=True):
        if new.fix != old.fix or not new.fix:
            await track_record.withdraw(change, old)
        if old.fix and new.fix != old.fix:
            await change.notes.withdraw_citing([old.key])
    for ticket in sorted(after, key=attrgetter("created_at")):
        await change.save(ticket, unreviewed_since=None if ticket.review else change.now)
        await track_record.record(change, ticket, {})
    await change.lessons_changed()
    await note_changes(change.connection, [each.key for each in after])
    return after[0]


class TeamLessons:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._database = services.database

    async def generalize(
        self, customer: Customer, ticket_id: str, *, even_if_declined: bool = False
    ) -> Procedure:
        """Proposes a ticket's fix for all customers at once.

        Returns the general copy, or the playbook's procedure if that is what solved the ticket.
        """
        scope = Scope(self._services, customer, STAFF_VIEW)
        async with scope.write() as change:
            connection, ticket = change.connection, await _resolved_ticket(scope, change, ticket_id)
            if ticket.audience.circle is Circle.ROOM:
                raise InvalidInputError("A fix from a DM or a private channel stays there.")
            worked = credited_with(ticket.key)
            found = await load_procedures(connection, procedures.c.key.in_(worked))
            own = [each for each in found if each.status is ProcedureStatus.LEARNED]
            if general := [each for each in found if each.status is ProcedureStatus.APPROVED]:
                return general[0]
            if not own:
                raise InvalidInputError("That ticket has no fix in use, so there is none to share.")
            if (key := await propose(change, own[0], proven=1)) is None:
                raise InvalidInputError(
                    "I could not take the customer's details out of that fix. Edit it to leave "
                    "them out, and try again."
                )
            this = procedures.c.key == key
            if even_if_declined:
                unpublished = update(procedures).where(this, procedures.c.copy_of.is_not(None))
                await connection.execute(unpublished.values(status=ProcedureStatus.PROPOSED))
                await note_changes(connection, [key])
            return (await load_procedures(connection, this))[0]

    async def is_generalized(self, ticket_keys: Sequence[str]) -> bool:
        """Whether one of these tickets counts toward a general procedure, even a declined one."""
        query = select(outcomes.c.ticket_key).join(procedures).where(IS_GENERAL, outcomes.c.worked)
        async with self._database.read() as connection:
            return bool(await select_in(connection, query, outcomes.c.ticket_key, ticket_keys))

    async def corrected_with(self, customer_key: str, keys: Sequence[str]) -> set[str]:
        """The records that a correction of these tickets or facts has also corrected.

        A review applies to each ticket with the same fix. A fact goes by the id of the earliest
        claim that a reader may see, so an answer may cite any claim that says the same.
        """
        reviewed_at = tickets.c.review["at"].as_string()
        moments = select(reviewed_at).where(tickets.c.key.in_(keys)).correlate(None)
        reviewed = select(tickets.c.key).where(reviewed_at.in_(moments))
        facts = (
            select(claims.c.key).filter_by(customer_key=customer_key).where(claims.c.id.in_(keys))
        )
        stated = select(claims).where(claims.c.key.in_(facts.correlate(None)))
        async with self._database.read() as connection:
            found = set(await connection.scalars(reviewed.filter_by(customer_key=customer_key)))
            rows = await connection.execute(stated.filter_by(customer_key=customer_key))
        said = {row.id: record_of(Claim, row).statement for row in rows}
        wrong = {said[id] for id in keys if id in said}
        return found | {id for id, statement in said.items() if statement in wrong}

    async def without_names(self, text: str) -> str:
        """The text with a placeholder for each name that `check_for_everyone` would refuse."""
        async with self._database.read() as connection:
            return await without_names(connection, text)

    async def unreviewed(self, limit: int = 50) -> list[tuple[Customer, Ticket]]:
        """Tickets that staff may see, most recently learned first.

        Each has a fix, or else replies by staff of which one can be kept as its fix.
        """
        query = (
            select(customers, tickets.c.key.label("ticket_key"))
            .join_from(customers, tickets)
            .where(tickets.c.unreviewed_since.is_not(None), shown_by(STAFF_VIEW))
            .order_by(tickets.c.unreviewed_since.desc())
            .limit(limit)
        )
        async with self._database.read() as connection:
            rows = (await connection.execute(query)).all()
            found = await load_tickets(connection, [row.ticket_key for row in rows])
        return [
            (record_of(Customer, row), ticket)
            for row in rows
            if (ticket := found.get(row.ticket_key))
            and (ticket.fix or ticket_text.staff_replies(ticket))
        ]
