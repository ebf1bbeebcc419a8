"""Reads exported records back, except those that have been erased since."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import UTC, datetime, tzinfo
from typing import Any

from sqlalchemy import Table, insert, select

from memory import notebook
from memory.errors import InvalidInputError
from memory.export import lines
from memory.export.lines import Reference
from memory.facts import add_claims, load_claims, undo_unfounded_tidying
from memory.facts.reconcile import clean_fact, normal_key
from memory.procedures import clean_procedure, general_copy, track_record
from memory.procedures.rows import procedure_columns
from memory.procedures.track_record import usable_by
from memory.promises import load_promises, promise_columns, with_id
from memory.records import Ticket, ToolResult
from memory.records.accounts import Note
from memory.records.lessons import Claim, Page, Procedure, Promise
from memory.records.results import Stored
from memory.scope import CustomerWrite, Scope
from memory.store.notes import load_notes
from memory.store.tables import (
    claims,
    flags,
    outcomes,
    pages,
    procedures,
    promises,
    tickets,
    tool_results,
)
from memory.store.tickets import Learning
from memory.store.tombstones import Gone
from memory.text.masking import mask
from memory.tickets import history, sanitizer, tool_log

_LONG_AGO = datetime.min.replace(tzinfo=UTC)  # for a flag, which has no date


async def restore(
    scope: Scope, records: Sequence[Mapping[str, Any]], timezone: tzinfo
) -> list[Stored]:
    parsed = await asyncio.to_thread(lambda: [lines.parse_record(r, timezone) for r in records])
    async with scope.write() as change:
        return await _Restorer(change).run(parsed)


class _Restorer:
    def __init__(self, change: CustomerWrite, *, dry_run: bool = False) -> None:
        self._change = change
        self._connection = change.connection
        self._tombstones = change.tombstones
        self._dry_run = dry_run

    async def run(self, parsed: Sequence[lines.Line]) -> list[Stored]:
        given = {n: line for n, line in enumerate(parsed) if isinstance(line, lines.TicketLine)}
        results = dict(zip(given, await self._tickets(list(given.values())), strict=True))
        # In the order in which they depend on each other.
        steps: dict[type, Callable[[Any], Awaitable[Stored]]] = {
            lines.CustomerLine: self._customer,
            lines.FactLine: self._fact,
            lines.ProcedureLine: self._procedure,
            lines.OutcomeLine: self._outcome_or_flag,
            lines.FlagLine: self._outcome_or_flag,
            lines.PageLine: self._page,
            lines.PromiseLine: self._promise,
            lines.NoteLine: self._note,
        }
        for kind, step in steps.items():
            results |= {n: await step(line) for n, line in enumerate(parsed) if type(line) is kind}
        for n, line in given.items():
            for promise in line.promises() if results[n] is not Stored.ERASED else ():
                await self._promise(promise)
        has_lessons = any(results[n] is Stored.IMPORTED for n in results.keys() - given.keys())
        if has_lessons and not self._dry_run:
            await track_record.retire_unfounded(self._change)
            if self._tombstones:  # the file's copies and facts may rest on tickets that have gone
                await general_copy.reword(self._change)
                await undo_unfounded_tidying(self._change)
            await self._change.lessons_changed()
        return [results[n] for n in range(len(parsed))]

    async def _tickets(self, given: Sequence[lines.TicketLine]) -> list[Stored]:
        cleaned = await sanitizer.clean_tickets(lines.to_ticket(t, self._keys) for t in given)
        results = await history.store(self._change, cleaned, dry_run=self._dry_run)
        for n, line in enumerate(given):
            has_state = line.learning != Learning.PENDING
            if results[n] is Stored.IMPORTED and has_state and not self._dry_run:
                key = self._change.key("ticket", line.id)
                await self._change.update_ticket(key, learning=line.learning)
            if results[n] is not Stored.ERASED and await self._tool_log(line):
                results[n] = Stored.IMPORTED
        return results

    def _keys(self, references: Sequence[Reference]) -> tuple[str, ...]:
        return tuple(
            each if isinstance(each, str) else self._change.key(*each) for each in references
        )

    async def _is_stored(self, table: Table, *name: str) -> bool:
        query = select(table.c.key).where(table.c.key == self._change.key(*name))
        return await self._connection.scalar(query) is not None

    async def _lacks_ticket(self, ticket_id: str, at: datetime) -> bool:
        """Whether the ticket is missing. A dry run stores none, so there only erased ones are."""
        if await self._is_stored(tickets, "ticket", ticket_id):
            return False
        return not self._dry_run or self._tombstones.covers_within(ticket_id, at)

    def _is_stale(self, ticket_id: str | None, at: datetime) -> bool:
        """Whether the record was made from its ticket before an edit or an erasure there."""
        return self._tombstones.covers(Gone.VERSION, ticket_id or "", at=at)

    async def _tool_log(self, line: lines.TicketLine) -> bool:
        added = False
        for each in line.tool_log:
            result = lines.to_record(ToolResult, each, sources=self._keys(each.sources))
            erased = tool_log.is_erased(self._change, line.id, result)
            if not erased and not await self._is_stored(tool_results, "tool", line.id, result.id):
                if self._dry_run:
                    return True
                result = await asyncio.to_thread(sanitizer.clean_tool_result, result)
                await tool_log.put(self._change, line.id, result)
                added = True
        return added

    async def _customer(self, line: lines.CustomerLine) -> Stored:
        if self._tombstones.covers(Gone.CUSTOMER, at=line.created_at):
            return Stored.ERASED
        known = self._change.customer
        name = mask(line.name) if known.name == known.id else known.name
        is_person = known.is_person or line.is_person
        if self._change.exists and (name, is_person) == (known.name, known.is_person):
            return Stored.UNCHANGED
        if not self._dry_run:
            await self._change.create_customer()
            await self._change.update_customer(name=name, is_person=is_person)
        return Stored.IMPORTED

    async def _fact(self, line: lines.FactLine) -> Stored:
        key, value = clean_fact(line.key, line.value)
        claim = lines.to_record(
            Claim,
            line,
            key=key,
            value=value,
            stated_at=line.stated_at or line.since,
            speaker=mask(line.speaker),
            quote=mask(line.quote),
            ticket_id=line.ticket,
            message_id=line.message,
            merged_from=normal_key(mask(line.merged_from or "")) or None,
        )
        if self._tombstones.covers_claim(claim):
            return Stored.ERASED
        near = (claims.c.key == key) | (claims.c.id == claim.id)
        stored = await load_claims(self._connection, self._change.customer.key, near)
        if any(each.id == claim.id or each.identity == claim.identity for each in stored):
            return Stored.UNCHANGED
        if self._tombstones.refuses_claim(claim) or self._is_stale(line.ticket, claim.stated_at):
            return Stored.ERASED
        if self._dry_run:
            return Stored.IMPORTED
        if line.ticket and not await self._is_stored(tickets, "ticket", line.ticket):
            raise InvalidInputError(
                f"In a fact, field 'ticket': there is no ticket {line.ticket!r}. Put it first."
            )
        await add_claims(self._change, [claim])
        return Stored.IMPORTED

    async def _promise(self, line: lines.PromiseLine) -> Stored:
        change = self._change
        promise = with_id(
            lines.to_record(Promise, line, id="", text=mask(line.text)), change.customer
        )
        held = next(iter(await load_promises(self._connection, promises.c.id == promise.id)), None)
        if held and (held.done_at or not line.done_at):
            return Stored.UNCHANGED
        ticket_id, at = line.ticket_id, line.made_at
        if (not held and self._is_stale(ticket_id, at)) or self._tombstones.covers_promise(promise):
            return Stored.ERASED
        if ticket_id and await self._lacks_ticket(ticket_id, at):
            return Stored.ERASED
        if not self._dry_run:
            await change.create_customer()
            await change.upsert(promises, promise_columns(change, promise), "done_at")
        return Stored.IMPORTED

    async def _procedure(self, line: lines.ProcedureLine) -> Stored:
        change = self._change
        erased = self._tombstones.covers(Gone.PROCEDURE, line.id, at=line.created_at)
        if erased or await self._lacks_ticket(line.ticket, line.created_at):
            return Stored.ERASED
        if await self._is_stored(procedures, "procedure", line.id):
            return Stored.UNCHANGED
        if self._is_stale(line.ticket, line.created_at):
            return Stored.ERASED
        if self._dry_run:
            return Stored.IMPORTED
        key, flag = change.key("procedure", line.id), line.flag and mask(line.flag)
        procedure = lines.to_record(Procedure, line, key=key, flag=flag)
        columns = procedure_columns(clean_procedure(procedure), line.created_at, line.audience)
        await self._connection.execute(
            insert(procedures).values(
                columns
                | {"customer_key": change.customer.key, "announced": line.announced}
                | {"ticket_key": change.key("ticket", line.ticket)}
                | {"copy_of": line.copy_of and change.key("procedure", line.copy_of)}
            )
        )
        return Stored.IMPORTED

    async def _outcome_or_flag(self, line: lines.OutcomeLine | lines.FlagLine) -> Stored:
        change = self._change
        ours = usable_by(change.customer.key) | change.owns(procedures)
        query = select(procedures.c.key).where(procedures.c.id == line.procedure, ours)
        key = await self._connection.scalar(query)
        at = line.at if isinstance(line, lines.OutcomeLine) else _LONG_AGO
        orphaned = line.ticket and await self._lacks_ticket(line.ticket, at)
        if key is None or orphaned or not change.exists:
            is_gone = orphaned or self._tombstones.covers(Gone.PROCEDURE, line.procedure, at=at)
            return Stored.IMPORTED if self._dry_run and not is_gone else Stored.ERASED
        row: dict[str, Any] = {"procedure_key": key, "ticket_key": change.ticket_key(line.ticket)}
        if isinstance(line, lines.FlagLine):
            table, row = flags, row | {"customer_key": change.customer.key, "reason": line.reason}
        else:
            outdated = self._is_stale(line.ticket, line.at)
            request = mask(line.request) if line.request and not outdated else None
            table, row = outcomes, row | {"worked": line.worked, "at": line.at, "request": request}
        if self._dry_run:
            same = select(table).filter_by(**{c.name: row[c.name] for c in table.primary_key})
            is_held = (await self._connection.execute(same)).first()
            return Stored.UNCHANGED if is_held else Stored.IMPORTED
        added = (await self._connection.execute(change.database.insert_new(table), row)).rowcount
        return Stored.IMPORTED if added else Stored.UNCHANGED

    async def _page(self, line: lines.PageLine) -> Stored:
        name, at = (notebook.check_path(line.path), *line.audience.reach), line.updated_at
        if self._tombstones.covers(Gone.PAGE, *name, at=at) or any(
            self._tombstones.covers_within(ticket, at) for ticket in (None, *line.tickets)
        ):
            return Stored.ERASED
        key = self._change.key("page", *name)
        held = await self._connection.scalar(select(pages.c.updated_at).where(pages.c.key == key))
        if held and held >= at:
            return Stored.UNCHANGED
        if self._dry_run:
            return Stored.IMPORTED
        await self._change.create_customer()
        page = lines.to_record(Page, line, text=mask(line.text), key=key)
        await notebook.put(self._change, page, self._keys(line.sources))
        return Stored.IMPORTED

    async def _note(self, line: lines.NoteLine) -> Stored:
        """After an erasure or an edit it stays out, since it may draw on what went."""
        key = self._change.customer.key
        note = lines.to_record(
            Note, line, key=f"N-{self._change.key(line.text)[:12]}", text=mask(line.text)
        )
        if any(each.text == note.text for each in await load_notes(self._connection, key)):
            return Stored.UNCHANGED
        if self._tombstones or await self._lacks_ticket(line.tickets[0], line.at):
            return Stored.ERASED
        if not self._dry_run:
            cited = [self._change.key("ticket", id) for id in line.tickets]
            await self._change.notes.add({note: [*cited, *self._keys(line.sources)]})
        return Stored.IMPORTED


async def forecast(scope: Scope, given: Sequence[Ticket | Mapping[str, Any]]) -> list[Stored]:
    """Says what an import would do, by running the import's own code without writing."""
    tickets = await sanitizer.clean_tickets(each for each in given if isinstance(each, Ticket))
    records = await asyncio.to_thread(
        lambda: [lines.parse_record(each) for each in given if not isinstance(each, Ticket)]
    )
    async with Scope(scope.services, scope.customer_id).rehearse() as change:
        of_tickets = iter(await history.store(change, tickets, dry_run=True))
        of_records = iter(await _Restorer(change, dry_run=True).run(records))
    return [next(of_tickets if isinstance(each, Ticket) else of_records) for each in given]
