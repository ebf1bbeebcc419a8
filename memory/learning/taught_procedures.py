"""Turns a ticket's fix into a procedure, or into one more outcome of a known procedure."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import delete, exists, func, insert, select, true, update

from memory.core.records import Procedure, ProcedureStatus, Summary, Ticket, TicketOutcome
from memory.learning import track_record
from memory.learning.attribution import TOOL_STEP, is_fix
from memory.scope.scope import CustomerWrite
from memory.scope.tombstones import Gone, just_after
from memory.store import citations
from memory.store.changes import note_changes
from memory.store.columns import audience_of
from memory.store.key_queries import delete_in
from memory.store.lesson_rows import procedure_columns, taught_by
from memory.store.tables import citations as cited
from memory.store.tables import outcomes, procedures, tickets, tool_results
from memory.store.ticket_rows import IS_COMPANY_TOOL
from memory.text.words import one_line

NAME_LENGTH = 120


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
        worked = set(await connection.scalars(select(outcomes.c.procedure_key).where(successes)))
        failed -= worked
    is_advice = ticket.outcome is TicketOutcome.SOLVED and summary.reusable and summary.fix
    # A summary may give as the fix what it also says failed. That teaches nothing new.
    if is_advice and not worked and not any(is_fix(steps[key], summary.fix) for key in failed):
        worked = set(await _new_procedure(change, ticket, fix_name, summary.fix))
    await connection.execute(
        delete(outcomes).where(successes, outcomes.c.procedure_key.not_in(worked))
    )
    await track_record.count_failure(change, ticket, failed)
    await track_record.count_success(change, ticket, sorted(worked))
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
    await citations.redirect(change.connection, change.customer.key, keys, [ticket.key])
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
    return [f"{TOOL_STEP} {', '.join(list(tools)[:8])}."] if tools else []
