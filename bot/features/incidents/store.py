"""Incidents and their reports. A report is only a ticket's key, and goes with that ticket."""

from collections.abc import Iterable
from dataclasses import fields, replace
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import (
    Column,
    ColumnElement,
    Row,
    String,
    Table,
    exists,
    func,
    insert,
    literal,
    select,
    update,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation.thread import State
from bot.conversation.threads import UNRESOLVED
from bot.features.incidents.rules import FaultReport, Incident, IncidentState
from bot.store.tables import metadata, owned_by, required, threads
from memory import Role, StaffAccess
from memory.sql import UtcDateTime, customers, messages, new_key, tickets

_MOST_NEW = 200  # reports that are compared with each other at once
_GREETING = 20  # characters; a shorter message is a ticket's question only if none is longer

# Its texts are staff's own, written for every affected customer. It holds nothing about any one.
incidents = Table(
    "incidents",
    metadata,
    required("key", primary_key=True),
    required("state", index=True),
    required("opened_at", UtcDateTime),
    required("wording"),
    required("last_update"),
    Column("changed_by", String),
    required("drawn"),
)

incident_reports = Table(
    "incident_reports",
    metadata,
    owned_by("ticket_key", tickets, primary_key=True),
    owned_by("incident_key", incidents),
)

_DECLARED = select(exists().where(incidents.c.state == IncidentState.DECLARED))

_IS_OPEN = incidents.c.state.in_([state for state in IncidentState if state.is_open])
_FIELDS = [field.name for field in fields(Incident) if field.name in incidents.c]
_QUESTION = (
    select(messages.c.text)
    .where(messages.c.ticket_key == tickets.c.key, messages.c.role == Role.CUSTOMER)
    .order_by(~messages.c.text.like("_" * _GREETING + "%"), messages.c.at)
    .limit(1)
    .scalar_subquery()
)
_REPORTS = (
    select(
        threads.c.ticket_key,
        customers.c.id,
        _QUESTION.label("question"),
        tickets.c.created_at,
        customers.c.name,
        tickets.c.url,
        threads.c.state,
        tickets.c.staff_access,
        incident_reports.c.incident_key,
    )
    .join_from(threads, tickets, tickets.c.key == threads.c.ticket_key)
    .join(customers, customers.c.key == threads.c.customer_key)
    .outerjoin(incident_reports, incident_reports.c.ticket_key == threads.c.ticket_key)
)


async def get(conn: AsyncConnection, key: str) -> Incident | None:
    return next(iter(await _where(conn, incidents.c.key == key)), None)


async def still_open(conn: AsyncConnection, most_reports: int | None = None) -> list[Incident]:
    """Oldest first. With `most_reports`, each has only its first few."""
    return await _where(conn, _IS_OPEN, most_reports)


class Tally(NamedTuple):
    reports: int = 0
    resolved: int = 0
    newest: datetime | None = None


async def tallies(conn: AsyncConnection) -> dict[str, Tally]:
    """For each open incident that has reports, by its key."""
    counts = func.count(), func.count(tickets.c.resolved_at), func.max(tickets.c.created_at)
    query = select(incidents.c.key, *counts).join_from(incidents, incident_reports).join(tickets)
    rows = await conn.execute(query.where(_IS_OPEN).group_by(incidents.c.key))
    return {row.key: Tally._make(row[1:]) for row in rows}


async def any_declared(conn: AsyncConnection) -> bool:
    return bool(await conn.scalar(_DECLARED))


async def was_told_about(conn: AsyncConnection, ticket_key: str) -> bool:
    """Whether a ticket belongs to an incident that staff have written to customers about."""
    query = select(incidents.c.key).join(incident_reports)
    query = query.where(
        incident_reports.c.ticket_key == ticket_key,
        incidents.c.wording + incidents.c.last_update != "",
    )
    return await conn.scalar(query) is not None


async def new_reports(conn: AsyncConnection, since: datetime) -> list[FaultReport]:
    """Open tickets that staff may see and that belong to no incident, oldest first."""
    query = (
        _REPORTS.where(UNRESOLVED, tickets.c.staff_access >= StaffAccess.LISTED)
        .where(tickets.c.created_at >= since, tickets.c.significant)
        .where(incident_reports.c.incident_key.is_(None))
        .order_by(tickets.c.created_at.desc())
        .limit(_MOST_NEW)
    )
    return [_report(row) for row in reversed((await conn.execute(query)).all()) if row.question]


async def add(conn: AsyncConnection, now: datetime) -> str:
    key, blank = new_key(), {"wording": "", "last_update": "", "drawn": ""}
    await conn.execute(
        insert(incidents).values(key=key, state=IncidentState.SUSPECTED, opened_at=now, **blank)
    )
    return key


async def add_reports(conn: AsyncConnection, key: str, ticket_keys: Iterable[str]) -> None:
    """A ticket that has been erased meanwhile, or already has an incident, is left out."""
    is_taken = exists().where(incident_reports.c.ticket_key == tickets.c.key)
    free = select(tickets.c.key, literal(key)).where(tickets.c.key.in_([*ticket_keys]), ~is_taken)
    await conn.execute(insert(incident_reports).from_select(["ticket_key", "incident_key"], free))


async def change(conn: AsyncConnection, key: str, **values: Any) -> None:
    await conn.execute(update(incidents).where(incidents.c.key == key).values(values))


async def change_if_same_state(conn: AsyncConnection, incident: Incident, **values: Any) -> bool:
    """False, with nothing changed, if its state has changed since it was read."""
    this = (incidents.c.key == incident.key) & (incidents.c.state == incident.state)
    return (await conn.execute(update(incidents).where(this).values(values))).rowcount == 1


async def _where(
    conn: AsyncConnection, condition: ColumnElement[bool], most_reports: int | None = None
) -> list[Incident]:
    query = select(*incidents.c[*_FIELDS]).where(condition).order_by(incidents.c.opened_at)
    found = []
    for row in (await conn.execute(query)).all():
        first = select(tickets.c.key).join(incident_reports).filter_by(incident_key=row.key)
        first = first.order_by(tickets.c.created_at).limit(most_reports).correlate(None)
        theirs = _REPORTS.where(threads.c.ticket_key.in_(first)).order_by(tickets.c.created_at)
        reports = tuple(map(_report, await conn.execute(theirs)))
        found.append(replace(Incident(*row), state=IncidentState(row.state), reports=reports))
    return found


def _report(row: Row[*tuple[Any, ...]]) -> FaultReport:
    return FaultReport(
        ticket_key=row.ticket_key,
        customer_id=row.id,
        text=row.question or "",
        at=row.created_at,
        customer_name=row.name,
        url=row.url,
        resolved=row.state == State.RESOLVED,
        is_private=row.staff_access != StaffAccess.READABLE,
    )
