"""Procedures and their outcomes, to and from their rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.records.lessons import Procedure
from memory.store.rows import columns_of, record_of, select_in
from memory.store.tables import outcomes, procedures, tickets
from memory.visibility import Audience

IS_GENERAL = procedures.c.customer_key.is_(None) | procedures.c.copy_of.is_not(None)


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a procedure fared on one ticket."""

    procedure_key: str
    ticket_key: str
    ticket_id: str
    worked: bool
    at: datetime
    audience: Audience
    request: str | None = None


@dataclass(frozen=True, slots=True)
class Learned:
    """A stored procedure, with its audience and its date."""

    procedure: Procedure
    audience: Audience
    created_at: datetime
    ticket_key: str | None = None  # the ticket that taught it


async def load_outcomes(connection: AsyncConnection, customer_key: str) -> list[Outcome]:
    """Returns how each procedure fared on the customer's tickets, oldest first."""
    rows = await connection.execute(
        select(outcomes, tickets.c.id.label("ticket_id"), *tickets.c["circle", "room"])
        .join_from(outcomes, tickets)
        .where(tickets.c.customer_key == customer_key)
        .order_by(outcomes.c.at, outcomes.c.worked.desc(), tickets.c.id, outcomes.c.procedure_key)
    )
    return [record_of(Outcome, row) for row in rows]


def procedure_columns(procedure: Procedure, at: datetime, audience: Audience) -> dict[str, Any]:
    place = {"circle": audience.circle.value, "room": audience.room}
    return columns_of(procedure, procedures, announced=False, created_at=at, **place)


async def load_procedures(connection: AsyncConnection, *where: Any) -> list[Procedure]:
    """Returns the matching procedures, with their track records over all customers."""
    rows = await connection.execute(select(procedures).where(*where).order_by(procedures.c.id))
    return await with_track_records(connection, [record_of(Procedure, row) for row in rows])


async def with_track_records(
    connection: AsyncConnection, found: Sequence[Procedure], before: datetime | None = None
) -> list[Procedure]:
    query = select(
        outcomes.c.procedure_key,
        func.count().filter(outcomes.c.worked),
        func.count().filter(~outcomes.c.worked),
        func.max(outcomes.c.at).filter(~outcomes.c.worked),
    ).group_by(outcomes.c.procedure_key)
    if before:
        query = query.where(outcomes.c.at < before)
    rows = await select_in(connection, query, outcomes.c.procedure_key, [p.key for p in found])
    records = {
        key: {"worked": worked, "failed": failed, "last_failed": last}
        for key, worked, failed, last in rows
    }
    return [replace(procedure, **records.get(procedure.key, {})) for procedure in found]


async def load_learned(
    connection: AsyncConnection, which: ColumnElement[bool]
) -> dict[str, Learned]:
    rows = await connection.execute(select(procedures).where(which).order_by(procedures.c.id))
    return {row.key: record_of(Learned, row, procedure=record_of(Procedure, row)) for row in rows}


async def update_procedure(connection: AsyncConnection, key: str, **values: object) -> None:
    await connection.execute(update(procedures).where(procedures.c.key == key).values(values))


def credited_with(ticket_key: str) -> Select[str]:
    """Selects the keys of the procedures that worked on this ticket."""
    return select(outcomes.c.procedure_key).filter_by(ticket_key=ticket_key, worked=True)


def taught_by(customer_key: str) -> ColumnElement[bool]:
    """Selects a customer's own procedures, without the general copies that wait for staff."""
    return (procedures.c.customer_key == customer_key) & procedures.c.copy_of.is_(None)


def with_outcomes(procedure: Procedure, tries: Sequence[Outcome]) -> Procedure:
    """A customer's own procedure, with the triggers and the track record that these tries give."""
    failures = [outcome.at for outcome in tries if not outcome.worked]
    return replace(
        procedure,
        triggers=tuple(dict.fromkeys(each.request for each in tries if each.request)),
        worked=len(tries) - len(failures),
        failed=len(failures),
        last_failed=max(failures, default=None),
    )
