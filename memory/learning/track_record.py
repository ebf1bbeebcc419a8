"""Counts how procedures fare, and flags or retires them accordingly."""

from collections.abc import Collection
from datetime import datetime
from enum import StrEnum

from sqlalchemy import ColumnElement, select, update

from memory.core.records import Procedure, ProcedureStatus, Ticket
from memory.learning.general_copy import PROVEN, propose
from memory.rules import ticket_text
from memory.scope.scope import CustomerWrite, team_changed
from memory.store.lesson_rows import load_procedures, taught_by
from memory.store.tables import flags, outcomes, procedures

# Failures that retire a procedure, once they also outnumber its successes.
_RETIRE_AT = {ProcedureStatus.LEARNED: 2, ProcedureStatus.APPROVED: 3}


class FlagReason(StrEnum):
    FAILED = "failed"
    CONFLICT = "conflict"


_FLAGS = {
    FlagReason.FAILED: "It failed for a customer.",
    FlagReason.CONFLICT: "It conflicts with what a customer has told us.",
}


def usable_by(customer_key: str) -> ColumnElement[bool]:
    return taught_by(customer_key) | procedures.c.customer_key.is_(None)


def _cited_by(ticket: Ticket) -> set[str]:
    """The keys of the records that the answers since the last failed fix relied on."""
    since = ticket.reopened_at
    answers = (m for m in ticket_text.public(ticket.messages) if since is None or m.at >= since)
    return {source for answer in answers for source in answer.sources}


async def count_success(change: CustomerWrite, ticket: Ticket, keys: Collection[str]) -> None:
    """Credits the procedures with this ticket. It counts once, and never undoes a failure."""
    await _put_outcomes(change, ticket, keys, worked=True, at=ticket.resolved_at)
    for procedure in await load_procedures(change.connection, procedures.c.key.in_(keys)):
        if procedure.status is ProcedureStatus.LEARNED and procedure.worked >= PROVEN:
            await propose(change, procedure)


async def count_relapse(change: CustomerWrite, ticket: Ticket) -> None:
    """Counts a failure for the procedures behind the ticket's fix, since the problem is back."""
    credited = select(outcomes.c.procedure_key).where(
        outcomes.c.ticket_key == ticket.key, outcomes.c.worked
    )
    used = set(await change.connection.scalars(credited))
    if not used:  # it was reopened before it was learned from, or had only gone quiet
        cited = select(procedures.c.key).where(
            procedures.c.key.in_(_cited_by(ticket)), usable_by(change.customer.key)
        )
        used = set(await change.connection.scalars(cited))
    await count_failure(change, ticket, used, at=change.now)


async def count_failure(
    change: CustomerWrite, ticket: Ticket, used: Collection[str], at: datetime | None = None
) -> None:
    if not used:
        return
    await _put_outcomes(change, ticket, used, worked=False, at=at or ticket.resolved_at)
    playbook = procedures.c.key.in_(used) & procedures.c.customer_key.is_(None)
    if await change.connection.scalar(select(procedures.c.key).where(playbook)):
        await team_changed(change.connection)
    for procedure in await load_procedures(change.connection, procedures.c.key.in_(used)):
        await _flag_or_retire(change, procedure)


async def flag(
    change: CustomerWrite, key: str, reason: FlagReason, ticket_key: str | None = None
) -> None:
    """Flags a procedure for review. Staff hear of each reason once for each customer."""
    statement = change.database.insert(flags).values(
        procedure_key=key, customer_key=change.customer.key, reason=reason, ticket_key=ticket_key
    )
    if ticket_key:
        statement = statement.on_conflict_do_update(
            index_elements=flags.primary_key.columns,
            set_={"ticket_key": ticket_key},
            where=flags.c.ticket_key.is_(None),
        )
    else:
        statement = statement.on_conflict_do_nothing()
    if (await change.connection.execute(statement)).rowcount:
        await _set(change, key, flag=_FLAGS[reason], announced=False)
    await change.lessons_changed()


async def _put_outcomes(
    change: CustomerWrite,
    ticket: Ticket,
    keys: Collection[str],
    *,
    worked: bool,
    at: datetime | None,
) -> None:
    row = {"worked": worked, "at": at, "request": ticket_text.request(ticket) if worked else None}
    upsert = change.database.insert(outcomes).on_conflict_do_update(
        index_elements=outcomes.primary_key.columns,
        set_=row,
        where=outcomes.c.worked if worked else None,
    )
    for key in keys:
        await change.connection.execute(
            upsert.values(procedure_key=key, ticket_key=ticket.key, **row)
        )


async def _flag_or_retire(change: CustomerWrite, procedure: Procedure) -> None:
    if procedure.status not in _RETIRE_AT:
        return
    await flag(change, procedure.key, FlagReason.FAILED)
    if procedure.failed >= _RETIRE_AT[procedure.status] and procedure.failed > procedure.worked:
        why = "It was retired, because it fails more often than it works."
        await _set(change, procedure.key, status=ProcedureStatus.RETIRED, flag=why, announced=False)


async def _set(change: CustomerWrite, key: str, **values: object) -> None:
    await change.connection.execute(
        update(procedures).where(procedures.c.key == key).values(values)
    )
