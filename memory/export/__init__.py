"""Exports all that a view shows of one customer. Each record follows those it refers to."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.export import lines
from memory.export.lines import Line, Reference, to_line
from memory.limits import batches
from memory.notebook import load_pages
from memory.recall.visible import VisibleMemory, load_visible
from memory.records import ticket_text
from memory.records.accounts import NoteKind
from memory.scope import Scope
from memory.store.citations import sources_of
from memory.store.rows import AnyRow, audience_of
from memory.store.tables import customers, flags, procedures, tickets, tool_results
from memory.store.tickets import load_tickets, load_tool_results

_BATCH = 100


async def export(scope: Scope) -> AsyncIterator[dict[str, Any]]:
    """Yields the records. It holds no connection between them, so the caller may be slow."""
    visible = await load_visible(scope)
    shown = await visible.tickets()
    database = scope.services.database
    async with database.read() as connection:
        customer = (await connection.execute(select(customers).filter_by(key=visible.key))).first()
        if customer is None:
            return
        names = await _names(connection, visible, shown)

    def references(keys: Sequence[str]) -> list[Reference]:
        return [names.get(key, key) for key in keys]

    if customer.is_person or customer.name != customer.id:
        about = lines.CustomerLine.model_validate(customer, from_attributes=True)
        yield lines.dump(about, customer.id)
    for keys in batches(list(shown)[::-1], _BATCH):
        async with database.read() as connection:
            batch = await _tickets(connection, visible, keys, references, customer.is_person)
        for ticket in batch:
            yield lines.dump(ticket, customer.id)
    async with database.read() as connection:
        rest = await asyncio.to_thread(_facts, visible)
        rest += await _procedures(connection, visible, shown)
        rest += await _pages(connection, visible, references)
        rest += await _notes(connection, visible, references)
    rest += [to_line(lines.PromiseLine, each) for each in await visible.promises()]
    for line in rest:
        yield lines.dump(line, customer.id)


async def _names(
    connection: AsyncConnection, visible: VisibleMemory, shown: Mapping[str, AnyRow]
) -> dict[str, list[str]]:
    """Maps each citable key to its name, which stays valid in another store."""
    key = visible.key
    names = {ticket.key: ["ticket", ticket.id] for ticket in shown.values()}
    names |= {key: ["procedure", each.procedure.id] for key, each in visible.learned.items()}
    for page in await load_pages(connection, key):
        if visible.view.shows(page.audience):
            names[page.key] = ["page", page.path, *page.audience.reach]
    query = select(*tool_results.c["key", "id", "ticket_key"]).join_from(tool_results, tickets)
    for row in await connection.execute(query.where(tickets.c.customer_key == key)):
        if ticket := shown.get(row.ticket_key):
            names[row.key] = ["tool", ticket.id, row.id]
    return names


async def _tickets(
    connection: AsyncConnection,
    visible: VisibleMemory,
    keys: list[str],
    references: lines.References,
    is_person: bool,
) -> list[Line]:
    loaded = await load_tickets(connection, keys)
    query = select(*tickets.c["key", "learning"]).where(tickets.c.key.in_(keys))
    state = {row.key: row for row in await connection.execute(query)}
    used_tools = select(tool_results.c.ticket_key).where(tool_results.c.ticket_key.in_(keys))
    logs = {
        key: await load_tool_results(connection, key)
        for key in await connection.scalars(used_tools.distinct())
    }
    found: list[Line] = []
    for key in (key for key in keys if key in loaded and key in state):
        ticket = ticket_text.seen_by(loaded[key], visible.view)
        said = [
            to_line(
                lines.MessageLine,
                m,
                ts=m.at,
                sources=references(m.sources),
                cited=m.cited and references(m.cited),
            )
            for m in ticket.messages
        ]
        log = [to_line(lines.ToolLine, r, sources=references(r.sources)) for r in logs.get(key, ())]
        status = "resolved" if ticket.resolved_at else "open"
        # An account's open ticket may be readable only while a draft waits, which no export has.
        shared = ticket.shared and (is_person or ticket.resolved_at is not None)
        others = {"shared": shared, "status": status, **state[key]._asdict()}
        found.append(to_line(lines.TicketLine, ticket, messages=said, tool_log=log, **others))
    return found


def _facts(visible: VisibleMemory) -> list[Line]:
    return [
        to_line(lines.FactLine, claim, ticket=claim.ticket_id, message=claim.message_id)
        for claim in visible.lessons.claims
        if visible.view.shows(claim.audience)
    ]


async def _procedures(
    connection: AsyncConnection, visible: VisibleMemory, shown: Mapping[str, AnyRow]
) -> list[Line]:
    key = visible.key
    query = select(procedures).where(
        (procedures.c.customer_key == key) | procedures.c.customer_key.is_(None)
    )
    rows = (await connection.execute(query.order_by(procedures.c.id))).all()
    ids = {row.key: row.id for row in rows if visible.view.shows(audience_of(row))}
    found: list[Line] = [
        lines.ProcedureLine.model_validate(
            row._asdict()
            | {"ticket": shown[row.ticket_key].id, "copy_of": ids.get(row.copy_of)}
            | {"audience": audience_of(row)}
        )
        for row in rows
        if row.key in ids and row.ticket_key in shown
    ]
    outcomes = [
        to_line(lines.OutcomeLine, o, procedure=ids[o.procedure_key], ticket=o.ticket_id)
        for o in visible.lessons.outcomes
        if o.procedure_key in ids and o.ticket_key in shown
    ]
    found += sorted(outcomes, key=lambda line: (line.procedure, line.ticket))
    raised = [
        lines.FlagLine(
            procedure=ids[row.procedure_key],
            reason=row.reason,
            ticket=row.ticket_key and shown[row.ticket_key].id,
        )
        for row in await connection.execute(select(flags).where(flags.c.customer_key == key))
        if row.procedure_key in ids and (row.ticket_key is None or row.ticket_key in shown)
    ]
    return found + sorted(raised, key=lambda line: (line.procedure, line.reason))


async def _pages(
    connection: AsyncConnection, visible: VisibleMemory, references: lines.References
) -> list[Line]:
    held = await load_pages(connection, visible.key)
    sources = await sources_of(connection, [page.key for page in held])
    return [
        to_line(lines.PageLine, page, sources=references(sources[page.key]))
        for page in held
        if visible.view.shows(page.audience)
    ]


async def _notes(
    connection: AsyncConnection, visible: VisibleMemory, references: lines.References
) -> list[Line]:
    """Those that a model wrote. Maintenance finds the tickets that look alike in any store."""
    shown = [each for each in visible.lessons.notes if visible.view.shows(each.audience)]
    written = [each for each in shown if each.kind is not NoteKind.ALIKE]
    sources = await sources_of(connection, [each.key for each in written])
    return [to_line(lines.NoteLine, e, sources=references(sources[e.key])) for e in written]
