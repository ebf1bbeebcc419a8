"""Procedural memory: the fixes that one customer's tickets taught."""

from sqlalchemy import select

from memory.errors import NotFoundError
from memory.learning import track_record
from memory.learning.track_record import Reason
from memory.recalling.outlook import look
from memory.records import Procedure
from memory.scope import Scope
from memory.store.tables import procedures


class Procedures:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    async def list(self) -> list[Procedure]:
        return [each.procedure for each in (await look(self._scope)).learned.values()]

    async def flag(self, procedure_key: str, reason_kind: str, ticket_id: str) -> None:
        """Withholds a procedure from this customer until staff have reviewed it.

        `reason_kind` is "failed" or "conflict". Staff see a fixed phrase, never a customer's words.
        """
        reason = Reason.FAILED if reason_kind == Reason.FAILED else Reason.CONFLICT
        async with self._scope.write() as change:
            ticket = await change.ticket(ticket_id)
            query = select(procedures.c.key).where(
                procedures.c.key == procedure_key, track_record.usable_by(change.customer.key)
            )
            if not await change.connection.scalar(query):
                raise NotFoundError("There is no such procedure here. Use one from the recall.")
            await track_record.flag(change, procedure_key, reason, ticket.key)
