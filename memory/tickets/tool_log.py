"""Keeps the whole result of every tool call and shared file. A model sees only a part."""

import asyncio
import builtins
from dataclasses import replace
from functools import partial

from sqlalchemy import Executable, bindparam, select

from memory.erasure import edits
from memory.errors import ErasedError
from memory.records import ToolResult
from memory.scope import CustomerWrite, Scope, no_ticket
from memory.store.rows import audience_of, columns_of
from memory.store.tables import child_key, tickets, tool_results
from memory.store.tickets import TOOL_RESULTS, tool_result_of
from memory.store.tombstones import Gone
from memory.tickets import sanitizer

_WITH_AUDIENCE = TOOL_RESULTS.add_columns(*tickets.c["circle", "room", "staff_access"]).join_from(
    tool_results, tickets
)
_ONE = _WITH_AUDIENCE.where(tool_results.c.key == bindparam("key"))
_OF_TICKET = _WITH_AUDIENCE.where(tickets.c.key == bindparam("key"))
_TICKET = select(tickets.c.key).where(tickets.c.key == bindparam("key"))


class ToolLog:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    async def add(
        self, ticket_id: str, result: ToolResult, *, tx: CustomerWrite | None = None
    ) -> ToolResult:
        """Stores the result, in place of any earlier one with the same id."""
        result = await sanitizer.prepare_tool_result(result)
        async with self._scope.write(tx) as change:
            if is_erased(change, ticket_id, result):
                raise ErasedError("That result was erased, so it is not stored again.")
            key = change.key("ticket", ticket_id)
            if not await change.connection.scalar(_TICKET, {"key": key}):
                raise no_ticket(ticket_id)
            return await put(change, ticket_id, result)

    async def delete(self, ticket_id: str, id: str, *, tx: CustomerWrite | None = None) -> None:
        """Erases a result and what cites it. Work that may have read it can store nothing more."""
        async with self._scope.write(tx) as change:
            await edits.delete_result(change, change.key("tool", ticket_id, id))
            await change.make_handles_stale()

    async def get(self, ticket_id: str, id: str) -> ToolResult | None:
        return next(iter(await self._select(_ONE, "tool", ticket_id, id)), None)

    async def list(self, ticket_id: str) -> list[ToolResult]:
        """The ticket's results, in the order in which they were first added."""
        return await self._select(_OF_TICKET, "ticket", ticket_id)

    async def _select(self, query: Executable, *name: str) -> builtins.list[ToolResult]:
        async with self._scope.read() as (connection, customer_key):
            key = child_key(customer_key, *name)
            rows = await connection.execute(query, {"key": key})
        shows = self._scope.view.shows
        return [tool_result_of(row) for row in rows if shows(audience_of(row), row.staff_access)]


def is_erased(change: CustomerWrite, ticket_id: str, result: ToolResult) -> bool:
    tombstones, at = change.tombstones, result.at
    return (
        tombstones.covers_within(ticket_id, at)
        or tombstones.covers(Gone.TOOL_RESULT, ticket_id, result.id, at=at)
        or tombstones.covers(Gone.MESSAGE, ticket_id, result.message_id or "", at=at)
    )


async def put(change: CustomerWrite, ticket_id: str, result: ToolResult) -> ToolResult:
    if change.tombstones.covers(Gone.SECRET, ticket_id, at=result.at):
        hide = partial(change.tombstones.without_secrets, ticket_id, at=result.at)
        text = await asyncio.to_thread(hide, result.text)
        result = replace(result, arguments=hide(result.arguments), text=text)
    result = replace(result, key=change.key("tool", ticket_id, result.id))
    place = {"ticket_key": change.key("ticket", ticket_id), "position": change.next_position()}
    replaced = ("tool", "arguments", "text", "at", "failed", "message_id")
    await change.upsert(tool_results, columns_of(result, tool_results, **place), *replaced)
    await change.citations.add({result.key: result.sources})
    return result
