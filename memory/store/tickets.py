"""Tickets, messages and tool results, to and from their rows."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from enum import StrEnum
from operator import attrgetter, eq, ge, le
from typing import Any

from sqlalchemy import (
    ColumnElement,
    CompoundSelect,
    FromClause,
    Select,
    String,
    bindparam,
    cast,
    null,
    or_,
    select,
    union_all,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.errors import InvalidInputError
from memory.limits import offload
from memory.records import (
    Message,
    Scratchpad,
    Ticket,
    TicketKind,
    TicketOutcome,
    ToolResult,
    in_utc,
)
from memory.records.ticket_text import is_significant
from memory.search.documents import ticket_terms
from memory.store.citations import sources_column, sources_in
from memory.store.rows import AnyRow, among_keys, columns_of, record_of, select_for, to_json
from memory.store.tables import messages, tickets, tool_results
from memory.visibility import Circle, StaffAccess, View

Conditions = Sequence[ColumnElement[bool]]  # on the tickets table

_SMALL = 200  # rows that are quicker to convert than to hand to a thread


def _in_one_statement(*parts: Select[*tuple[Any, ...]]) -> CompoundSelect[Any]:
    """Selects the rows of all the parts. A column that a part lacks is NULL in its rows."""
    types = {column.name: column.type for part in parts for column in part.selected_columns}
    blanks = {name: cast(null(), type_).label(name) for name, type_ in types.items()}
    return union_all(
        *(
            part.with_only_columns(*(blanks | dict(part.selected_columns.items())).values())
            for part in parts
        )
    )


MESSAGES = select(messages, sources_column(messages.c.key))
TOOL_RESULTS = select(tool_results, sources_column(tool_results.c.key)).order_by(
    tool_results.c.position
)

# Another system's tool is named `server__tool`. Any other result is a file or a lookup in memory.
IS_COMPANY_TOOL = tool_results.c.tool.contains("__", autoescape=True)
_TICKETS = select(tickets).where(among_keys(tickets.c.key))
_WHOLE_TICKETS = _in_one_statement(_TICKETS, MESSAGES.where(among_keys(messages.c.ticket_key)))
_WHOLE_TICKET = _in_one_statement(
    select(tickets).where(tickets.c.key == bindparam("ticket")),
    MESSAGES.where(messages.c.ticket_key == bindparam("ticket")),
)


class Learning(StrEnum):
    """Whether a ticket's facts and fix have been learned."""

    PENDING = "pending"
    DONE = "done"
    STALE = "stale"  # it was learned from, but what was learned no longer holds


async def ticket_rows(connection: AsyncConnection, keys: Collection[str]) -> list[AnyRow]:
    return await select_for(connection, _TICKETS, keys)


async def load_tickets(connection: AsyncConnection, keys: Collection[str]) -> dict[str, Ticket]:
    """Returns these tickets by key, with all their messages, notes and drafts."""
    return {each.key: each for each, _ in await load_tickets_with_revisions(connection, keys)}


async def load_tickets_with_revisions(
    connection: AsyncConnection, keys: Collection[str]
) -> list[tuple[Ticket, int]]:
    """Both come from one statement, so old text is never paired with a new revision."""
    rows = await select_for(connection, _WHOLE_TICKETS, keys)
    found = _assemble(rows) if len(rows) < _SMALL else await asyncio.to_thread(_assemble, rows)
    return [(found[row.key], row.revision) for row in rows if not row.ticket_key]


async def load_ticket(connection: AsyncConnection, key: str) -> Ticket | None:
    return (await load_ticket_and_fold(connection, key))[0]


async def load_ticket_and_fold(connection: AsyncConnection, key: str) -> tuple[Ticket | None, Any]:
    """The whole ticket and the JSON of its rolling summary, from one statement."""
    rows = (await connection.execute(_WHOLE_TICKET, {"ticket": key})).all()
    return _assemble(rows).get(key), next((row.folded for row in rows if row.folded), None)


async def load_tool_results(connection: AsyncConnection, ticket_key: str) -> list[ToolResult]:
    query = TOOL_RESULTS.where(tool_results.c.ticket_key == ticket_key)
    return [tool_result_of(row) for row in await connection.execute(query)]


def tool_result_of(row: AnyRow) -> ToolResult:
    return record_of(ToolResult, row, sources=sources_in(row))


def message_of(row: AnyRow) -> Message:
    return record_of(Message, row, sources=sources_in(row))


def ticket_columns(ticket: Ticket) -> dict[str, Any]:
    """Returns the columns that derive from a ticket, which must hold all its messages."""
    moments = [
        ticket.created_at,
        ticket.resolved_at,
        *(m.at for m in ticket.messages if not m.draft),
    ]
    ticket = ticket.as_reviewed()
    summary = ticket.summary
    is_private = ticket.audience.circle is Circle.ROOM
    return columns_of(
        ticket,
        tickets,
        staff_access=ticket.staff_access if is_private else StaffAccess.READABLE,
        updated_at=max(moment for moment in moments if moment),
        summary=to_json(summary),
        review=to_json(ticket.review),
        scratchpad=None if ticket.scratchpad == Scratchpad() else to_json(ticket.scratchpad),
        significant=is_significant(ticket),
        kind=(summary and summary.kind) or ticket.kind,
        outcome=ticket.outcome,
        has_remarks=bool(summary and (summary.decisions or summary.preferences)),
        terms=ticket_terms(ticket),
    )


async def ticket_columns_off_loop(ticket: Ticket) -> dict[str, Any]:
    length = sum(len(message.text) for message in ticket.messages)
    return await offload(lambda: ticket_columns(ticket), length)


def shown_by(view: View, ticket: FromClause = tickets) -> ColumnElement[bool]:
    """`View.shows`, as a condition on the table of tickets or an alias of it.

    A statement that is built once can be given another room as the parameter `reader_room`.
    """
    shown = [ticket.c.circle == circle.value for circle in sorted(view.circles)]
    shown.append(ticket.c.room == bindparam("reader_room", view.room, type_=String))
    if view.is_staff:
        shown.append(ticket.c.staff_access == StaffAccess.READABLE)
    return or_(*shown)


def ticket_filter(
    kind: str | None, outcome: str | None, since: datetime | None, until: datetime | None
) -> Conditions:
    """Narrows a search by kind, outcome and date of opening. Both dates are included."""
    if since and until and in_utc(since) > in_utc(until):
        raise InvalidInputError("The period ends before it begins. Swap since and until.")
    tests = (
        (eq, tickets.c.kind, _member(TicketKind, "kind", kind)),
        (eq, tickets.c.outcome, _member(TicketOutcome, "outcome", outcome)),
        (ge, tickets.c.created_at, since),
        (le, tickets.c.created_at, until),
    )
    return [compare(column, value) for compare, column, value in tests if value]


def _member(choices: type[StrEnum], noun: str, name: str | None) -> StrEnum | None:
    try:
        return choices(name.strip().lower()) if name else None
    except ValueError:
        raise InvalidInputError(
            f"There is no {noun} {str(name)[:40]!r}. Use one of {', '.join(choices)}."
        ) from None


def message_columns(message: Message, ticket_key: str, position: int) -> dict[str, Any]:
    return columns_of(message, messages, ticket_key=ticket_key, position=position, edited_at=None)


def _assemble(rows: Sequence[AnyRow]) -> dict[str, Ticket]:
    said: Mapping[str, list[Message]] = defaultdict(list)
    for row in sorted((row for row in rows if row.ticket_key), key=attrgetter("at", "position")):
        said[row.ticket_key].append(message_of(row))
    return {
        row.key: record_of(Ticket, row, messages=said[row.key])
        for row in rows
        if not row.ticket_key
    }
