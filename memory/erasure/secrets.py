"""Masks the secrets that a summary has named, in its ticket and wherever that was copied.

Unlike an erasure it removes no record. Its tombstones mask the same words when they come again.
"""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Table, select

from memory.entities import record_mentions
from memory.erasure.ledger import record_retraction, request_scrub
from memory.records import Ticket
from memory.scope import CustomerWrite
from memory.store.rows import note_changes, values_in
from memory.store.tables import (
    claims,
    messages,
    outcomes,
    pages,
    procedures,
    promises,
    tickets,
    tool_results,
)
from memory.store.tickets import load_tickets
from memory.store.tombstones import FOREVER, Cutoffs, Gone, just_after, run_names
from memory.text.words import words

_PROSE = {
    messages: ("text",),
    tool_results: ("arguments", "text"),
    claims: ("value", "quote"),
    promises: ("text",),
    procedures: ("name", "steps", "triggers"),
    outcomes: ("request",),
    tickets: ("subject", "resolution", "summary", "scratchpad", "folded", "review"),
    pages: ("text",),
}
# The fields in those columns' JSON that hold a state, a time or ids, and nobody's words.
_NOT_PROSE = {"kind", "result", "replaced_result", "verdict", "at"}
_NOT_PROSE |= {"message_id", "messages", "fix_messages"}


async def mask_secrets(change: CustomerWrite, source: Ticket, secrets: Sequence[str]) -> None:
    connection = change.connection
    for ticket in (await load_tickets(connection, await _with_copies(change, source))).values():
        names = (n for each in secrets for n in run_names((Gone.SECRET, ticket.id), words(each)))
        cutoffs: Cutoffs = dict.fromkeys(names, FOREVER)
        if ticket.key == source.key:
            cutoffs[Gone.VERSION, ticket.id] = just_after(change.now, ticket.created_at)
        await record_retraction(change, cutoffs)
        hide = partial(change.tombstones.without_secrets, ticket.id, at=ticket.created_at)
        for table in _PROSE.keys() - {tickets, pages}:
            await _rewrite(change, table, table.c.ticket_key == ticket.key, hide)
        await _rewrite(change, tickets, tickets.c.key == ticket.key, hide)
        if ticket.key == source.key:
            await _rewrite(change, pages, change.owns(pages), hide)
        masked = await change.ticket(ticket.id)
        await change.save(masked)  # which has it indexed again
        await record_mentions(change, [masked])
        await note_changes(connection, [ticket.key])
    await change.notes.withdraw_citing([source.key])
    await request_scrub(connection, change.customer.key)


async def _with_copies(change: CustomerWrite, ticket: Ticket) -> set[str]:
    """The keys of the ticket, and of those whose answers, lookups or notes drew on it."""
    connection, drawn_on = change.connection, [ticket.key]
    for column in (claims.c.id, promises.c.id, procedures.c.key):
        drawn_on += await connection.scalars(select(column).filter_by(ticket_key=ticket.key))
    citers = await change.citations.citers_of(drawn_on)
    keys = {ticket.key, *citers}
    for table in (messages, tool_results):
        keys |= await values_in(connection, select(table.c.ticket_key), table.c.key, citers)
    return keys


async def _rewrite(
    change: CustomerWrite, table: Table, which: ColumnElement[bool], hide: Callable[[str], str]
) -> None:
    for row in (await change.connection.execute(select(table).where(which))).mappings().all():
        old = {name: row[name] for name in _PROSE[table]}
        if (new := await asyncio.to_thread(_hidden, old, hide)) != old:
            key = {column: row[column.name] for column in table.primary_key}
            await change.update(table, *(column == value for column, value in key.items()), **new)
            await note_changes(change.connection, key.values())


def _hidden(value: Any, hide: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {k: v if k in _NOT_PROSE else _hidden(v, hide) for k, v in value.items()}
    if isinstance(value, list):
        return [_hidden(each, hide) for each in value]
    return hide(value) if isinstance(value, str) else value
