"""Procedural memory: the fixes that a customer's tickets taught, and the team's playbook."""

import asyncio
import builtins
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, Literal

from sqlalchemy import ColumnElement, delete, insert, select, true, update
from sqlalchemy.ext.asyncio import AsyncConnection

from memory import limits
from memory.errors import InvalidInputError, NotFoundError
from memory.procedures import track_record
from memory.procedures.names import NamesCustomerError, check_for_everyone
from memory.procedures.rows import (
    IS_GENERAL,
    load_learned,
    load_outcomes,
    load_procedures,
    procedure_columns,
    taught_by,
    update_procedure,
    with_outcomes,
)
from memory.records.lessons import Procedure, ProcedureStatus
from memory.records.results import Stored
from memory.scope import Scope, Services, team_changed
from memory.search.documents import TEAM
from memory.store.rows import AnyRow, note_changes, record_of
from memory.store.tables import child_key, customers, flags, procedures
from memory.text.masking import mask
from memory.text.words import one_line
from memory.visibility import Audience, Circle

_STAFF_MAY_SEE = procedures.c.circle != Circle.ROOM


class Procedures:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    async def list(self) -> list[Procedure]:
        """Each has the triggers and the track record that the view shows."""
        async with self._scope.services.database.read() as connection:
            key = await self._scope.key(connection)
            learned = await load_learned(connection, taught_by(key))
            stored = await load_outcomes(connection, key)
        view, tries = self._scope.view, defaultdict(list)
        for outcome in stored:
            if view.shows(outcome.audience):
                tries[outcome.procedure_key].append(outcome)
        shown = (each.procedure for each in learned.values() if view.shows(each.audience))
        return [with_outcomes(procedure, tries[procedure.key]) for procedure in shown]

    async def flag(
        self, procedure_key: str, reason: Literal["failed", "conflict"], ticket_id: str
    ) -> None:
        """Withholds a procedure from this customer until staff have reviewed it.

        Staff see a fixed phrase for the reason, never a customer's words.
        """
        if reason not in track_record.FLAGS:
            raise InvalidInputError("A procedure is flagged as 'failed' or as a 'conflict'.")
        async with self._scope.write() as change:
            ticket = await change.ticket(ticket_id)
            query = select(procedures.c.key).where(
                procedures.c.key == procedure_key, track_record.usable_by(change.customer.key)
            )
            if not await change.connection.scalar(query):
                raise NotFoundError("There is no such procedure here. Use one from the recall.")
            await track_record.flag(change, procedure_key, reason, ticket.key)


class Playbook:
    def __init__(self, services: Services, index: Callable[[], Awaitable[None]]) -> None:
        self._index = index
        self._services = services
        self._database = services.database

    async def add(self, given: Sequence[Procedure]) -> builtins.list[Stored]:
        """Adds approved procedures. One with a known id is updated, and keeps its track record."""
        cleaned = await asyncio.to_thread(lambda: [clean_procedure(each) for each in given])
        async with self._database.write() as connection:
            await team_changed(connection)
            stored = await load_procedures(connection, procedures.c.customer_key.is_(None))
            known = {procedure.id: procedure for procedure in stored}
            new = [e for e in cleaned if _wording(e) != _wording(known.get(e.id))]
            await _check_publishable(
                connection, *(e for e in new if e.status is not ProcedureStatus.RETIRED)
            )
            results = [await self._put(connection, each, known) for each in cleaned]
        await self._index()
        return results

    async def list(self, status: ProcedureStatus | None = None) -> builtins.list[Procedure]:
        """Lists the team's procedures. Customers' own are listed only with the status `LEARNED`."""
        where = [] if status is ProcedureStatus.LEARNED else [IS_GENERAL]
        return await self._shown(*where, procedures.c.status == status if status else true())

    async def get(self, id: str) -> Procedure:
        async with self._database.read() as connection:
            row = await _find(connection, id)
            return (await load_procedures(connection, procedures.c.key == row.key))[0]

    async def edit(
        self, id: str, *, name: str | None = None, steps: Sequence[str] | None = None
    ) -> Procedure:
        """Rewords a general copy or a playbook procedure. Its status and track record stay."""
        values: dict[str, Any] = {}
        if name is not None:
            values["name"] = one_line(mask(name), 200)
        if steps is not None:
            values["steps"] = list(clean_steps(steps))
        if not values or not all(values.values()):
            raise InvalidInputError("Give a new name, or at least one step.")
        async with self._database.write() as connection:
            row = await _lock(connection, id)
            if row.customer_key and not row.copy_of:
                raise InvalidInputError(
                    "That procedure is one customer's. Edit the fix of the ticket that taught it."
                )
            if row.status == ProcedureStatus.APPROVED:
                await _check_publishable(connection, replace(record_of(Procedure, row), **values))
            await update_procedure(connection, row.key, reworded=True, **values)
        return await self.get(id)

    async def approve(self, id: str, *, by: str) -> Procedure:
        """Publishes a general copy, or clears a flag. A customer's own procedure stays theirs."""
        async with self._database.write() as connection:
            row = await _lock(connection, id)
            values: dict[str, object] = {"flag": None, "approved_by": by, "announced": True}
            if row.customer_key and not row.copy_of:
                values["status"] = ProcedureStatus.LEARNED
            else:
                await _check_publishable(connection, record_of(Procedure, row))
                values |= {"status": ProcedureStatus.APPROVED, "circle": Circle.CUSTOMER}
                values |= {"customer_key": None, "ticket_key": None, "copy_of": None}
            await update_procedure(connection, row.key, **values)
            objections = (flags.c.procedure_key == row.key) & flags.c.ticket_key.is_not(None)
            await connection.execute(delete(flags).where(objections))
        return await self.get(id)

    async def retire(self, id: str) -> Procedure:
        """Stops suggesting a procedure, or turns down a proposed one."""
        async with self._database.write() as connection:
            row = await _lock(connection, id)
            await update_procedure(connection, row.key, status=ProcedureStatus.RETIRED, flag=None)
        return await self.get(id)

    async def due_for_review(self) -> builtins.list[Procedure]:
        """The proposed and flagged procedures that staff have not been told of yet."""
        waiting = (procedures.c.status == ProcedureStatus.PROPOSED) | procedures.c.flag.is_not(None)
        return await self._shown(waiting, ~procedures.c.announced)

    async def mark_announced(self, id: str) -> None:
        async with self._database.write() as connection:
            await connection.execute(
                update(procedures).where(procedures.c.id == id).values(announced=True)
            )

    async def _shown(self, *where: ColumnElement[bool]) -> builtins.list[Procedure]:
        async with self._database.read() as connection:
            return await load_procedures(connection, _STAFF_MAY_SEE, *where)

    async def _put(
        self, connection: AsyncConnection, procedure: Procedure, known: dict[str, Procedure]
    ) -> Stored:
        old = known.get(procedure.id)
        content = {name: getattr(procedure, name) for name in ("name", "steps", "triggers")}
        if old and old == replace(old, **content):
            return Stored.UNCHANGED
        retired = procedure.status is ProcedureStatus.RETIRED
        new = known[procedure.id] = Procedure(
            procedure.id,
            status=procedure.status if retired else ProcedureStatus.APPROVED,
            key=old.key if old else child_key(TEAM, "procedure", procedure.id),
            **content,
        )
        columns = procedure_columns(new, self._services.now(), Audience())
        statement = (
            update(procedures).where(procedures.c.key == new.key) if old else insert(procedures)
        )
        await connection.execute(statement.values(columns))
        return Stored.IMPORTED


async def _find(connection: AsyncConnection, id: str) -> AnyRow:
    query = select(procedures).where(procedures.c.id == limits.check_id(id, "A procedure's id"))
    query = query.where(_STAFF_MAY_SEE).order_by(procedures.c.customer_key.is_not(None))
    if row := (await connection.execute(query)).first():
        return row
    near = get_close_matches(
        id, list(await connection.scalars(select(procedures.c.id).where(IS_GENERAL)))
    )
    hint = f"Did you mean {' or '.join(map(repr, near))}?" if near else "List them to see the ids."
    raise NotFoundError(f"There is no procedure {id!r}. {hint}")


async def _lock(connection: AsyncConnection, id: str) -> AnyRow:
    """Finds a procedure for writing, and raises the version of every cached shelf that holds it."""
    row = await _find(connection, id)
    objectors = select(flags.c.customer_key).where(flags.c.procedure_key == row.key)
    version = customers.c.version + 1
    await connection.execute(
        update(customers)
        .where((customers.c.key == row.customer_key) | customers.c.key.in_(objectors))
        .values(version=version, lessons_version=version)
    )
    await team_changed(connection)
    await note_changes(connection, [row.key])
    return await _find(connection, id)


def _wording(procedure: Procedure | None) -> str:
    return "\n".join([procedure.name, *procedure.steps]) if procedure else ""


async def _check_publishable(connection: AsyncConnection, *general: Procedure) -> None:
    for procedure in (each for each in general if each.placeholders):
        raise InvalidInputError(
            f"{procedure.id} still has {' and '.join(procedure.placeholders)} in it, which "
            "customers would read. Edit it to say that in plain words."
        )
    try:
        await check_for_everyone(connection, *map(_wording, general))
    except NamesCustomerError as error:
        holder = next((each for each in general if error.name in _wording(each)), general[0])
        raise InvalidInputError(f"{holder.id}: {error}") from None


def clean_procedure(procedure: Procedure) -> Procedure:
    limits.check_id(procedure.id, "A procedure's id")
    if not procedure.name.strip():
        raise InvalidInputError(f"Procedure {procedure.id!r} needs a name.")
    return replace(
        procedure,
        name=mask(procedure.name),
        steps=tuple(map(mask, procedure.steps)),
        triggers=tuple(map(mask, procedure.triggers)),
    )


def clean_steps(steps: Sequence[str]) -> tuple[str, ...]:
    """The steps that staff typed, masked and without blank ones. A string is one step a line."""
    lines = steps.splitlines() if isinstance(steps, str) else steps
    limits.check_length("".join(lines), limits.FIX_LENGTH, "A fix")
    return tuple(mask(line).strip() for line in lines if line.strip())
