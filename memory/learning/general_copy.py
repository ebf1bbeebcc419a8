"""Puts a general copy of a proven procedure before staff."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import insert, select, update

from memory.core.audience import Audience, Circle
from memory.core.records import Procedure, ProcedureStatus
from memory.rules.anonymizer import Details, error_codes
from memory.rules.triggers import general_trigger
from memory.scope.scope import CustomerWrite
from memory.store.changes import note_changes
from memory.store.columns import audience_of
from memory.store.key_queries import insert_all
from memory.store.lesson_rows import Outcome, load_outcomes, procedure_columns
from memory.store.tables import messages, outcomes, procedures, tickets
from memory.text.masking import BLANK
from memory.text.words import one_line

PROVEN = 2  # successes before a general copy is proposed


async def propose(change: CustomerWrite, procedure: Procedure) -> None:
    """Stores a general copy for staff to approve, once the procedure has worked often enough."""
    connection = change.connection
    origin = (
        await connection.execute(select(procedures).where(procedures.c.key == procedure.key))
    ).one()
    record = await _open_record(change, procedure.key)
    id = f"G-{procedure.id.removeprefix('P-')}"
    key = change.key("procedure", id)
    exists = await connection.scalar(select(procedures.c.key).where(procedures.c.key == key))
    if exists or _is_private(change, audience_of(origin)) or sum(o.worked for o in record) < PROVEN:
        return
    if (copy := await _copy(change, procedure, record)) is None:
        return
    await connection.execute(
        insert(procedures).values(
            customer_key=change.customer.key,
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


async def reword(change: CustomerWrite) -> None:
    """Names the customer's copies, and gives them triggers, from the requests as they are now.

    One that staff have reworded keeps its name, and may have outlived the procedure behind it.
    """
    origins = procedures.alias()
    query = select(*procedures.c["key", "copy_of", "reworded"], *origins.c["name", "steps"])
    query = query.outerjoin(origins, origins.c.key == procedures.c.copy_of)
    ours = (procedures.c.customer_key == change.customer.key) & procedures.c.copy_of.is_not(None)
    for row in (await change.connection.execute(query.where(ours))).all():
        origin = Procedure("", row.name or "", tuple(row.steps or ()))
        copy = await _copy(change, origin, await _open_record(change, row.copy_of))
        words: dict[str, object] = {"triggers": copy.triggers if copy else ()}
        if not row.reworded:
            words["name"] = copy.name if copy else BLANK
        await change.connection.execute(
            update(procedures).where(procedures.c.key == row.key).values(words)
        )
        await note_changes(change.connection, [row.key])


def _is_private(change: CustomerWrite, audience: Audience) -> bool:
    return change.customer.is_person and audience.circle is Circle.ROOM


async def _open_record(change: CustomerWrite, procedure_key: str) -> list[Outcome]:
    """Leaves out a person's DMs and private channels, which staff may not see."""
    return [
        each
        for each in await load_outcomes(change.connection, change.customer.key)
        if each.procedure_key == procedure_key and not _is_private(change, each.audience)
    ]


async def _copy(
    change: CustomerWrite, procedure: Procedure, record: Sequence[Outcome]
) -> Procedure | None:
    customer = change.customer
    people = select(messages.c.author, messages.c.author_name).join_from(messages, tickets)
    people = people.where(tickets.c.customer_key == customer.key).distinct()
    names = {name for row in await change.connection.execute(people) for name in row}
    requests = [each.request for each in record if each.request]
    details = Details({customer.id, customer.name}, names)
    return await asyncio.to_thread(general_copy, procedure, requests, details)


def general_copy(
    procedure: Procedure, requests: Sequence[str], details: Details
) -> Procedure | None:
    """The procedure without the customer's details, or None if some cannot be taken out."""
    details = replace(details, codes=error_codes("\n".join([*requests, *procedure.steps])))
    steps = tuple(map(details.taken_from, procedure.steps))
    fix = " ".join(steps)
    # With no model to name it, a procedure is called by its ticket's subject.
    if any(procedure.name[:50] in request for request in requests):
        name = general_trigger(procedure.name, fix, details) or one_line(fix, 80)
    else:
        name = details.taken_from(procedure.name)
        fix += f" {name}"
    if any(map(details.are_in, (name, *steps))):
        return None
    triggers = dict.fromkeys(general_trigger(request, fix, details) for request in requests)
    return Procedure("", name, steps, tuple(filter(None, triggers)), ProcedureStatus.PROPOSED)
