"""Counts how procedures fare, and flags, retires or proposes them accordingly."""

import asyncio
from collections.abc import Collection
from dataclasses import replace
from enum import StrEnum
from typing import Any

from sqlalchemy import insert, select, update

from memory.audience import EVERYTHING, Audience, Circle
from memory.learning import evidence
from memory.learning.generalizing import generalize, is_general
from memory.recalling.outlook import look
from memory.records import Procedure, ProcedureStatus, Ticket
from memory.scope import Change, Scope, team_changed
from memory.store.batches import insert_all
from memory.store.columns import audience_of
from memory.store.lesson_rows import load_outcomes, load_procedures, procedure_columns
from memory.store.tables import flags, messages, outcomes, procedures, tickets

PROVEN = 2  # successes before a general copy is proposed
# Failures that retire a procedure, once they also outnumber its successes.
_RETIRE_AT = {ProcedureStatus.LEARNED: 2, ProcedureStatus.APPROVED: 3}


class Reason(StrEnum):
    FAILED = "failed"
    CONFLICT = "conflict"


_FLAGS = {
    Reason.FAILED: "It failed for a customer.",
    Reason.CONFLICT: "It conflicts with what a customer has told us.",
}


def usable_by(customer_key: str) -> Any:
    own = (procedures.c.customer_key == customer_key) & procedures.c.copy_of.is_(None)
    return own | procedures.c.customer_key.is_(None)


def cited_by(ticket: Ticket) -> set[str]:
    """What the answers since the last failed fix drew on."""
    since = ticket.reopened_at
    answers = (m for m in evidence.public(ticket.messages) if since is None or m.at >= since)
    return {source for answer in answers for source in answer.sources}


async def count_success(change: Change, ticket: Ticket, keys: Collection[str]) -> None:
    """One row for each procedure and ticket, so a repeat counts once and a failure stands."""
    row = {"worked": True, "at": ticket.resolved_at, "request": evidence.request(ticket)}
    for key in keys:
        statement = change.database.insert(outcomes).values(
            procedure_key=key, ticket_key=ticket.key, **row
        )
        await change.connection.execute(
            statement.on_conflict_do_update(
                index_elements=outcomes.primary_key.columns, set_=row, where=outcomes.c.worked
            )
        )
    for procedure in await load_procedures(change.connection, procedures.c.key.in_(keys)):
        if procedure.status is ProcedureStatus.LEARNED and procedure.worked >= PROVEN:
            await _propose(change, procedure)


async def count_failure(change: Change, ticket: Ticket) -> None:
    credited = select(outcomes.c.procedure_key).where(
        outcomes.c.ticket_key == ticket.key, outcomes.c.worked
    )
    used = set(await change.connection.scalars(credited))
    if not used:  # it was reopened before it was learned from, or had only gone quiet
        cited = select(procedures.c.key).where(
            procedures.c.key.in_(cited_by(ticket)), usable_by(change.customer.key)
        )
        used = set(await change.connection.scalars(cited))
    row = {"worked": False, "at": change.now, "request": None}
    for key in used:
        statement = change.database.insert(outcomes).values(
            procedure_key=key, ticket_key=ticket.key, **row
        )
        await change.connection.execute(
            statement.on_conflict_do_update(index_elements=outcomes.primary_key.columns, set_=row)
        )
    playbook = procedures.c.key.in_(used) & procedures.c.customer_key.is_(None)
    if await change.connection.scalar(select(procedures.c.key).where(playbook)):
        await team_changed(change.connection)
    for procedure in await load_procedures(change.connection, procedures.c.key.in_(used)):
        await _judge(change, procedure)


async def flag(change: Change, key: str, reason: Reason, ticket_key: str | None = None) -> None:
    """Staff hear of each reason once for each customer."""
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


async def flag_conflicts(scope: Scope, *, dry_run: bool = False) -> int:
    """Flags what recall withholds because of a fact, since recall itself never writes."""
    outlook = await look(replace(scope, view=EVERYTHING))
    keys = [*outlook.learned, *outlook.team.playbook]
    found = await asyncio.to_thread(
        lambda: {key for key in keys if outlook.procedure(key) and outlook.conflicts(key)}
    )
    if not found:
        return 0
    known = select(flags.c.procedure_key).where(
        flags.c.customer_key == outlook.snapshot.key, flags.c.reason == Reason.CONFLICT
    )
    async with scope.services.database.read() as connection:
        found -= set(await connection.scalars(known))
    if found and not dry_run:
        async with scope.write() as change:
            still = select(procedures.c.key).where(procedures.c.key.in_(found))
            for key in sorted(await change.connection.scalars(still)) if change.exists else ():
                await flag(change, key, Reason.CONFLICT)
    return len(found)


async def _judge(change: Change, procedure: Procedure) -> None:
    if procedure.status not in _RETIRE_AT:
        return
    await flag(change, procedure.key, Reason.FAILED)
    if procedure.failed >= _RETIRE_AT[procedure.status] and procedure.failed > procedure.worked:
        why = "It was retired, because it fails more often than it works."
        await _set(change, procedure.key, status=ProcedureStatus.RETIRED, flag=why, announced=False)


async def _set(change: Change, key: str, **values: object) -> None:
    await change.connection.execute(
        update(procedures).where(procedures.c.key == key).values(values)
    )


async def _propose(change: Change, procedure: Procedure) -> None:
    """A person's DMs and private rooms are theirs, so nothing from there is put before staff."""
    connection, customer = change.connection, change.customer

    def is_private(audience: Audience) -> bool:
        return customer.is_person and audience.circle is Circle.ROOM

    origin = (
        await connection.execute(select(procedures).where(procedures.c.key == procedure.key))
    ).one()
    record = [
        outcome
        for outcome in await load_outcomes(connection, customer.key)
        if outcome.procedure_key == procedure.key and not is_private(outcome.audience)
    ]
    id = f"G-{procedure.id.removeprefix('P-')}"
    key = change.key("procedure", id)
    exists = await connection.scalar(select(procedures.c.key).where(procedures.c.key == key))
    if exists or is_private(audience_of(origin)) or sum(o.worked for o in record) < PROVEN:
        return

    people = select(messages.c.author, messages.c.author_name).join_from(messages, tickets)
    rows = await connection.execute(people.where(tickets.c.customer_key == customer.key).distinct())
    names = {customer.id, customer.name, *(name for row in rows for name in row)}
    requests = [outcome.request for outcome in record if outcome.request]
    copy = await asyncio.to_thread(_general_copy, procedure, requests, names)
    if copy is None:
        return
    await connection.execute(
        insert(procedures).values(
            customer_key=customer.key,
            ticket_key=origin.ticket_key,
            copy_of=procedure.key,
            **procedure_columns(replace(copy, id=id, key=key), change.now, Audience(Circle.STAFF)),
        )
    )
    await insert_all(
        connection,
        outcomes,
        [
            {"procedure_key": key, "ticket_key": o.ticket_key, "worked": o.worked, "at": o.at}
            for o in record
        ],
    )


def _general_copy(procedure: Procedure, requests: list[str], names: set[str]) -> Procedure | None:
    name, *steps = (generalize(text, names) for text in (procedure.name, *procedure.steps))
    if not all(is_general(text, names) for text in (name, *steps)):
        return None
    triggers = dict.fromkeys(generalize(request, names) for request in requests)
    kept = tuple(trigger for trigger in triggers if is_general(trigger, names))
    return Procedure("", name, tuple(steps), kept, ProcedureStatus.PROPOSED)
