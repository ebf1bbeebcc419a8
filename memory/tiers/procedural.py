"""Procedural memory: the fixes that one customer's tickets taught."""

from collections import defaultdict
from typing import Literal

from sqlalchemy import select

from memory.core.errors import InvalidInputError, NotFoundError
from memory.core.records import Procedure
from memory.learning import track_record
from memory.learning.track_record import FlagReason
from memory.scope.scope import Scope
from memory.store.lesson_rows import load_learned, load_outcomes, taught_by, with_outcomes
from memory.store.tables import procedures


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
        if reason not in tuple(FlagReason):
            raise InvalidInputError("A procedure is flagged as 'failed' or as a 'conflict'.")
        async with self._scope.write() as change:
            ticket = await change.ticket(ticket_id)
            query = select(procedures.c.key).where(
                procedures.c.key == procedure_key, track_record.usable_by(change.customer.key)
            )
            if not await change.connection.scalar(query):
                raise NotFoundError("There is no such procedure here. Use one from the recall.")
            await track_record.flag(change, procedure_key, FlagReason(reason), ticket.key)
