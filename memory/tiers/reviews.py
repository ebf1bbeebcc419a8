"""The fixes that were learned and that staff have not looked at yet, across customers."""

from sqlalchemy import select

from memory.core.audience import STAFF_VIEW
from memory.core.records import Customer, Ticket
from memory.rules import ticket_text
from memory.scope.scope import Services
from memory.store.columns import customer_of
from memory.store.tables import customers, tickets
from memory.store.ticket_rows import load_tickets, shown_by


class TeamLessons:
    def __init__(self, services: Services) -> None:
        self._database = services.database

    async def unreviewed(self, limit: int = 50) -> list[tuple[Customer, Ticket]]:
        """Tickets that staff may see, most recently learned first.

        Each has a fix, or else replies by staff of which one can be kept as its fix.
        """
        query = (
            select(customers, tickets.c.key.label("ticket_key"))
            .join_from(customers, tickets)
            .where(tickets.c.unreviewed_since.is_not(None), shown_by(STAFF_VIEW))
            .order_by(tickets.c.unreviewed_since.desc())
            .limit(limit)
        )
        async with self._database.read() as connection:
            rows = (await connection.execute(query)).all()
            found = await load_tickets(connection, [row.ticket_key for row in rows])
        return [
            (customer_of(row), ticket)
            for row in rows
            if (ticket := found.get(row.ticket_key))
            and (ticket.fix or ticket_text.staff_replies(ticket))
        ]
