"""Makes memory match a helpdesk's tickets, which are read and stored as an import does it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, replace
from typing import Any

from bot.importing.json_records import JsonRecord
from bot.importing.read_results import FilePlace, ImportEntry, Owner, ReadResult, or_bad_record
from bot.importing.sync.source_run import HttpStatusError, SourceRun
from bot.importing.tickets.loader import Loader
from bot.importing.tickets.pipeline import index_customers
from bot.importing.tickets.reading import Helpdesk, ImportOptions, ReadContext, ScratchStore
from bot.importing.tickets.tally import Tally
from bot.store.sync_states import (
    Organization,
    SyncedTicket,
    SyncedTickets,
    customers_by_organization,
)
from bot.text.dates import DateParser
from memory import Ticket
from memory.text import BLANK

Probe = Callable[[], Awaitable[object]]  # a request that fails if the whole helpdesk does


@dataclass(frozen=True, slots=True)
class RemoteTicket:
    id: int  # the helpdesk's own, which never changes
    organization: str  # its id there, or "" for none
    value: dict[str, Any]  # as the importer reads it, with every comment


@asynccontextmanager
async def mirror_of(
    run: SourceRun, reader: Helpdesk, probe: Probe
) -> AsyncIterator["TicketMirror"]:
    with closing(ScratchStore()) as scratch:
        context = ReadContext(ImportOptions(), DateParser(), scratch)
        mirror = TicketMirror(run, reader, context, probe)
        yield mirror
    await mirror.finish()


class TicketMirror:
    """Every step can be repeated, so a sync that is killed only redoes its last page."""

    def __init__(
        self, run: SourceRun, reader: Helpdesk, context: ReadContext, probe: Probe
    ) -> None:
        self._run, self._memory, self._probe = run, run.memory, probe
        self._skipped: set[int] = set()
        self._reader, self._context = reader, context
        self.synced = SyncedTickets(run.memory.database, run.name)
        self._tally = Tally()
        self._stored: list[tuple[str, ImportEntry]] = []
        retention = run.settings.casekeep_retention_days
        self._loader = Loader(run.memory, self._tally, retention, mirrored=self._stored)

    def add_companions(self, listed_as: str, values: Iterable[dict[str, Any]]) -> None:
        """Gives the importer the records that tickets refer to, such as organizations."""
        for value in values:
            record = JsonRecord(FilePlace(self._reader.NAME), value, listed_as)
            self._reader.file(record, self._context)

    async def or_skip(
        self, id: int, reading: Awaitable[RemoteTicket | None]
    ) -> RemoteTicket | None:
        """None if the ticket has just been deleted, or if it alone cannot be read.

        The cursor's `skipped` keeps the second kind for the next sync.
        """
        try:
            return await reading
        except HttpStatusError as error:
            if error.status == 404:
                return None
            if error.status != 403 and error.status < 500:
                raise
            await self._probe()
            if id not in self._skipped:
                self._run.notes.append(
                    f"Ticket {id} could not be read (HTTP {error.status}). Each sync tries again."
                )
            self._skipped.add(id)
            await self._run.save_cursor(skipped=sorted({id, *self._run.cursor.get("skipped", ())}))
            return None

    async def retry_skipped(self, read: Callable[[int], Awaitable[RemoteTicket | None]]) -> None:
        if ids := self._run.cursor.get("skipped"):
            await self.store([await self.or_skip(id, read(id)) for id in ids])
            await self._run.save_cursor(skipped=sorted(self._skipped))

    async def store(self, read: Sequence[RemoteTicket | None]) -> None:
        tickets = [ticket for ticket in read if ticket]
        organizations = {ticket.id: ticket.organization for ticket in tickets}
        known = await self.synced.find(organizations)
        customers = await customers_by_organization(self._memory.database)
        results = await asyncio.to_thread(self._read, tickets)
        for index, entry in enumerate(results):
            if isinstance(entry, ImportEntry) and entry.ticket and (id := entry.place.number):
                which = Organization(self._reader.NAME.lower(), self._run.url, organizations[id])
                customer = customers.get(which)
                owner = Owner(customer) if customer else entry.owner
                owner = owner and replace(owner, organization=which)
                # A ticket keeps its first id, since its erasures are recorded under that.
                ticket = replace(entry.ticket, id=known[id].ticket_id) if id in known else None
                results[index] = replace(entry, owner=owner, ticket=ticket or entry.ticket)
                if ticket and known[id].customer != customer:
                    await self._take_from(known[id].customer, ticket)
        await self._loader.load(iter(results), self._show_progress)
        await self.synced.save(
            SyncedTicket(id, organizations[id], customer, entry.ticket.id)
            for customer, entry in self._stored
            if entry.ticket and (id := entry.place.number)
        )
        self._stored.clear()

    async def remove(self, customer: str, ticket_id: str) -> None:
        removed = await self._memory.for_customer(customer).tickets.remove(ticket_id)
        self._run.counts["removed"] += removed

    async def finish(self) -> None:
        tally, run = self._tally, self._run
        if tally.imported:
            await index_customers(self._memory, tally, run.progress)
        await self._memory.catch_up_index()  # removals, and what a killed sync left
        run.counts.update(
            imported=tally.imported,
            unchanged=tally.unchanged,
            removed=0,
            skipped=tally.skipped + len(self._skipped),
        )
        run.notes += tally.problems + [note for note in tally.notes if "import again" not in note]
        if tally.unmatched:
            run.notes.append(f"Tickets with no organization were skipped: {tally.unmatched:,}.")

    def _read(self, tickets: Sequence[RemoteTicket]) -> list[ReadResult]:
        results: list[ReadResult] = []
        for ticket in tickets:
            record = JsonRecord(FilePlace(self._reader.NAME, ticket.id, "ticket"), ticket.value)
            results += or_bad_record(record.place, self._reader.read(record, self._context))
        return results

    async def _take_from(self, customer: str, ticket: Ticket) -> None:
        """Removes a ticket that now belongs to another organization from its former customer.

        Erasures are recorded by customer. A ticket that lost words to one would get them back
        under its new customer, so it is erased whole instead.
        """
        tickets = self._memory.for_customer(customer).tickets
        await tickets.mirror([ticket])
        left = (await tickets.get(ticket.id)).messages
        if len(left) < len(ticket.messages) or any(BLANK in message.text for message in left):
            await self._memory.erase(customer, item=ticket.id, requested_by="sync")
        else:
            await tickets.remove(ticket.id)

    def _show_progress(self) -> None:
        self._run.progress(f"Storing {self._reader.NAME}", self._tally.seen, None)
