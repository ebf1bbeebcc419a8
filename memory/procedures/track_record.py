"""Turns fixes into procedures, counts how each fares, and flags or retires it accordingly."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, delete, exists, func, insert, select, true, update

from memory.procedures.general_copy import PROVEN, propose
from memory.procedures.rows import (
    credited_with,
    load_procedures,
    procedure_columns,
    taught_by,
    update_procedure,
)
from memory.records import Summary, Ticket, TicketOutcome, ticket_text
from memory.records.lessons import Procedure, ProcedureStatus
from memory.scope import CustomerWrite, team_changed
from memory.store.rows import audience_of, delete_in, note_changes
from memory.store.tables import citations as cited
from memory.store.tables import flags, outcomes, procedures, tickets, tool_results
from memory.store.tickets import IS_COMPANY_TOOL
from memory.store.tombstones import Gone, just_after
from memory.text.words import keywords, one_line, words

NAME_LENGTH = 120

# Failures that retire a procedure, once they also outnumber its successes.
_RETIRE_AT = {ProcedureStatus.LEARNED: 2, ProcedureStatus.APPROVED: 3}

_TOOL_STEP = "Use these tools, in order:"
# What staff are told, for each reason to flag a procedure.
FLAGS = {
    "failed": "It failed for a customer.",
    "conflict": "It conflicts with what a customer has told us.",
}


async def record(
    change: CustomerWrite, ticket: Ticket, verdicts: Mapping[str, bool], fix_name: str = ""
) -> None:
    """Stores how each procedure fared. A reusable fix that is none of them becomes a new one."""
    connection, summary = change.connection, ticket.summary or Summary("")
    successes = (outcomes.c.ticket_key == ticket.key) & outcomes.c.worked
    existing = select(procedures.c.key, procedures.c.steps).where(procedures.c.key.in_(verdicts))
    steps = {row.key: row.steps for row in await connection.execute(existing)}
    failed = {key for key in steps if not verdicts[key]}
    worked = steps.keys() - failed
    if ticket.review:  # staff have settled what worked, so only what is credited already counts
        worked = set(await connection.scalars(credited_with(ticket.key)))
        failed -= worked
    is_advice = ticket.outcome is TicketOutcome.SOLVED and summary.reusable and summary.fix
    # A summary may give as the fix what it also says failed. That teaches nothing new.
    if is_advice and not worked and not any(is_fix(steps[key], summary.fix) for key in failed):
        worked = set(await _new_procedure(change, ticket, fix_name, summary.fix))
    await connection.execute(
        delete(outcomes).where(successes, outcomes.c.procedure_key.not_in(worked))
    )
    await _count_failure(change, ticket, failed, ticket.resolved_at)
    await _count_success(change, ticket, sorted(worked))
    # What an earlier summary of this ticket taught goes, unless it has a track record of its own.
    tries = select(func.count()).where(outcomes.c.procedure_key == procedures.c.key)
    await _delete_taught(change, ticket, tries.scalar_subquery() == 0, ~procedures.c.reworded)


async def withdraw(change: CustomerWrite, ticket: Ticket, *, keep_reworded: bool = False) -> None:
    """Takes back what a ticket taught. Others that relied on it are learned from again."""
    taught = select(outcomes.c.ticket_key).join_from(outcomes, procedures)
    others = taught.where(procedures.c.ticket_key == ticket.key, outcomes.c.worked)
    await change.unlearn(set(await change.connection.scalars(others)) - {ticket.key})
    await change.connection.execute(
        delete(outcomes).where(outcomes.c.ticket_key == ticket.key, outcomes.c.worked)
    )
    await _delete_taught(change, ticket, ~procedures.c.reworded if keep_reworded else true())


async def retire_unfounded(change: CustomerWrite) -> None:
    """Retires the procedures that solved only tickets of which nobody says that they were solved.

    An export from release 0.2.0 can hold such a procedure, which its classifier guessed.
    """
    credited = (outcomes.c.procedure_key == procedures.c.key) & outcomes.c.worked
    has_fix = tickets.c.summary[("fix", 0)].as_string().is_not(None)
    is_founded = has_fix | tickets.c.resolved_at.is_(None)
    await change.connection.execute(
        update(procedures)
        .where(procedures.c.customer_key == change.customer.key, exists().where(credited))
        .where(~exists().where(credited, tickets.c.key == outcomes.c.ticket_key, is_founded))
        .where(procedures.c.approved_by.is_(None))
        .values(status=ProcedureStatus.RETIRED, flag=None)
    )


async def _delete_taught(change: CustomerWrite, ticket: Ticket, *where: Any) -> None:
    taught = select(procedures.c.key).where(procedures.c.ticket_key == ticket.key, *where)
    keys = list(await change.connection.scalars(taught))
    await delete_in(change.connection, procedures.c.key, keys)
    # The old citations stay, since they tell which answers were given a fix that staff corrected.
    await change.citations.pass_on(keys, [ticket.key])
    await note_changes(change.connection, keys)


async def _new_procedure(
    change: CustomerWrite, ticket: Ticket, name: str, fix: Sequence[str]
) -> list[str]:
    id = f"P-{change.key('fix', ticket.id, *fix)[:10]}"
    key = change.key("procedure", id)
    if change.tombstones.covers(Gone.PROCEDURE, id, at=just_after(change.now)):
        return []
    settled_at = ticket.review.at if ticket.review else ticket.reopened_at or ticket.created_at
    if change.tombstones.covers(Gone.TAUGHT, ticket.id, at=settled_at):
        return []
    own = taught_by(change.customer.key)
    for row in await change.connection.execute(select(procedures).where(own)):
        is_same = tuple(row.steps) == tuple(fix) and ticket.audience.view.shows(audience_of(row))
        if row.key == key or (is_same and row.status == ProcedureStatus.LEARNED):
            return [row.key]
    name = name or ticket.subject
    steps = (*await _tool_steps(change, ticket), *fix)
    procedure = Procedure(
        id, one_line(name, NAME_LENGTH), steps, (), ProcedureStatus.LEARNED, key=key
    )
    await change.connection.execute(
        insert(procedures).values(
            customer_key=change.customer.key,
            ticket_key=ticket.key,
            **procedure_columns(procedure, change.now, ticket.audience),
        )
    )
    return [key]


async def _tool_steps(change: CustomerWrite, ticket: Ticket) -> list[str]:
    """A step that names the tools behind the fix. Their arguments suited only this ticket."""
    ours = select(cited.c.citer).where(cited.c.customer_key == change.customer.key)
    # A result that cites records is a lookup in memory, which is no part of a fix.
    is_not_lookup = tool_results.c.key.not_in(ours) | IS_COMPANY_TOOL
    query = select(tool_results.c.tool).where(
        tool_results.c.ticket_key == ticket.key,
        tool_results.c.at >= (ticket.reopened_at or ticket.created_at),
        tool_results.c.message_id.is_(None),
        tool_results.c.text != "",
        ~tool_results.c.failed,
        is_not_lookup,
    )
    tools = dict.fromkeys(await change.connection.scalars(query.order_by(tool_results.c.position)))
    return [f"{_TOOL_STEP} {', '.join(list(tools)[:8])}."] if tools else []


def usable_by(customer_key: str) -> ColumnElement[bool]:
    return taught_by(customer_key) | procedures.c.customer_key.is_(None)


async def _count_success(change: CustomerWrite, ticket: Ticket, keys: Collection[str]) -> None:
    """Credits the procedures with this ticket. It counts once, and never undoes a failure."""
    await _put_outcomes(change, ticket, keys, worked=True, at=ticket.resolved_at)
    for procedure in await load_procedures(change.connection, procedures.c.key.in_(keys)):
        if procedure.status is ProcedureStatus.LEARNED and procedure.worked >= PROVEN:
            await propose(change, procedure)


async def count_relapse(change: CustomerWrite, ticket: Ticket) -> None:
    """Counts a failure for the procedures behind the ticket's fix, since the problem is back."""
    used = set(await change.connection.scalars(credited_with(ticket.key)))
    if not used:  # it was reopened before it was learned from, or had only gone quiet
        since = ticket.reopened_at  # earlier answers gave a fix that has already failed
        answers = (m for m in ticket_text.public(ticket.messages) if since is None or m.at >= since)
        relied_on = procedures.c.key.in_({key for each in answers for key in each.relied_on})
        usable = select(procedures.c.key).where(relied_on, usable_by(change.customer.key))
        used = set(await change.connection.scalars(usable))
    await _count_failure(change, ticket, used, change.now)


async def _count_failure(
    change: CustomerWrite, ticket: Ticket, used: Collection[str], at: datetime | None
) -> None:
    if not used:
        return
    connection, these = change.connection, procedures.c.key.in_(used)
    await _put_outcomes(change, ticket, used, worked=False, at=at)
    if await connection.scalar(select(exists().where(these, procedures.c.customer_key.is_(None)))):
        await team_changed(connection)
    for procedure in await load_procedures(connection, these, procedures.c.status.in_(_RETIRE_AT)):
        await flag(change, procedure.key, "failed")
        if procedure.failed >= _RETIRE_AT[procedure.status] and procedure.failed > procedure.worked:
            why = "It was retired, because it fails more often than it works."
            await update_procedure(
                connection, procedure.key, status=ProcedureStatus.RETIRED, flag=why, announced=False
            )


async def flag(change: CustomerWrite, key: str, reason: str, ticket_key: str | None = None) -> None:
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
        await update_procedure(change.connection, key, flag=FLAGS[reason], announced=False)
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


def is_fix(steps: Sequence[str], fix: Sequence[str]) -> bool:
    """Whether a procedure's steps are this fix, but for small words and the tools they name."""
    known, new = advice_in(steps), " ".join(fix)
    if not new or keywords(known) != keywords(new):
        return False
    first, second = set(words(known)), set(words(new))
    return not (first < second or second < first)  # a word that is merely added may be "not"


def advice_in(steps: Sequence[str]) -> str:
    return " ".join(step for step in steps if not step.startswith(_TOOL_STEP))
