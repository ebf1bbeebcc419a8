"""Stores what was read, in batches so short that a running bot is never kept waiting."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import chain

from bot.importing.read_results import (
    BadRecord,
    ImportEntry,
    ImportNote,
    Omission,
    Owner,
    ReadResult,
)
from bot.importing.tickets.matcher import CustomerMatcher
from bot.importing.tickets.tally import Tally
from bot.store.account_names import near_ids
from bot.store.accounts import join_command
from memory import (
    Closure,
    CustomerMemory,
    InvalidInputError,
    MemoryManager,
    NotFoundError,
    Role,
    Stored,
    Ticket,
)
from memory.text import ID_LENGTH, mask

_BATCH_RESULTS = 500
_BATCH_CHARACTERS = 1_000_000


class Loader:
    def __init__(
        self,
        memory: MemoryManager,
        tally: Tally,
        retention_days: int | None,
        *,
        mirrored: list[tuple[str, ImportEntry]] | None = None,
    ) -> None:
        """With `mirrored`, tickets are whole and current, and each is listed with its customer."""
        self._mirrored = mirrored
        self._memory = memory
        self._tally = tally
        self._expiry = memory.clock() - timedelta(retention_days) if retention_days else None
        self._owners = CustomerMatcher(memory, dry_run=tally.dry_run)

    async def load(self, items: Iterator[ReadResult], progress: Callable[[], None]) -> None:
        await self._owners.load()
        while batch := await asyncio.to_thread(_next_batch, items):
            groups: dict[tuple[Owner, bool], list[ImportEntry]] = defaultdict(list)
            for item in batch:
                match item:
                    case BadRecord():
                        self._tally.add_problem(str(item))
                    case ImportNote(text):
                        self._tally.add_note(text)
                    case Omission():
                        self._tally.omitted[item] += 1
                    case ImportEntry(owner=Owner() as owner):
                        groups[owner, item.record is None].append(item)
                    case ImportEntry():
                        self._tally.add_unmatched(item)
            await self._owners.recognize(list(chain.from_iterable(groups.values())))
            for (owner, _), entries in groups.items():
                await self._load_group(owner, entries)
            progress()

    async def _load_group(self, owner: Owner, entries: Sequence[ImportEntry]) -> None:
        try:
            await self._put(owner, entries)
        except InvalidInputError as error:
            if len(entries) == 1:
                self._tally.add_problem(f"{entries[0].place}: {error}")
                return
            for entry in entries:  # a batch is all or nothing, so the bad one is found this way
                await self._load_group(owner, [entry])

    async def _put(self, owner: Owner, entries: Sequence[ImportEntry]) -> None:
        id = await self._owners.id_of(owner)
        customer = self._memory.for_customer(id)
        kept, omitted = await self._without_foreign(id, entries)
        pairs = []
        for entry in kept:
            entry, stored = await self._with_stored_version(id, entry)
            # The bot's own record of a thread is fuller than an export's.
            was_seen_live = entry.from_slack and stored and stored.closure is not Closure.IMPORTED
            if entry.record is None and stored is None and self._has_expired(entry.ticket):
                omitted.append(Omission.EXPIRED)
            elif not was_seen_live:
                pairs.append((entry, stored))
        results = await self._store(customer, [entry for entry, _ in pairs])
        self._tally.omitted.update(omitted)
        self._tally.unchanged += len(entries) - len(omitted) - len(pairs)
        for (entry, stored), result in zip(pairs, results, strict=True):
            self._count(id, entry.ticket, stored, result)
            if self._mirrored is not None:
                self._mirrored.append((id, entry))
        await self._owners.save(owner)
        # The name is stored only once a ticket is, so that an erased customer's never returns.
        is_new = id not in self._owners.known and id not in self._tally.new_customers
        if is_new and Stored.IMPORTED in results:
            self._tally.new_customers.add(id)
            for near in near_ids(id, self._owners.unclaimed())[:1] if not owner.channel else ():
                self._tally.add_note(
                    f"{id} is new. If it is the same as {near}, run `{join_command(id, near)}`."
                )
            if owner.name and not self._tally.dry_run:
                about = {"type": "customer", "name": owner.name[:ID_LENGTH]}
                await customer.restore([{**about, "created_at": self._memory.clock()}])

    async def _without_foreign(
        self, id: str, entries: Sequence[ImportEntry]
    ) -> tuple[list[ImportEntry], list[Omission]]:
        """Leaves out what an earlier import gave to another customer, erased since or not.

        Native records are taken at their word, because they name their customer themselves.
        """
        tickets = [entry.ticket for entry in entries if entry.ticket and entry.record is None]
        if not tickets:
            return list(entries), []
        found = await self._memory.locate([*tickets, *map(_with_dated_id, tickets)])
        kept, omitted = [], []
        for entry, plain, dated in zip(entries, found, found[len(tickets) :], strict=False):
            holders = plain.holders | dated.holders
            erased = plain.erased or dated.erased
            if entry.ticket and not holders and not erased and self._mirrored is not None:
                # It may be back from deletion, under a customer whose erasures do not cover it.
                erased = bool(await self._memory.erased_among(entry.ticket.messages[1:]))
            if not erased and holders <= {id}:
                kept.append(entry)
            elif id in holders:
                continue  # it was moved here, and the file may hold what was erased before that
            elif erased:
                omitted.append(Omission.ERASED)
            else:
                omitted.append(Omission.ELSEWHERE)
                self._tally.add_note(_stored_elsewhere(id, min(holders)))
        return kept, omitted

    async def _with_stored_version(
        self, id: str, entry: ImportEntry
    ) -> tuple[ImportEntry, Ticket | None]:
        ticket, is_native = entry.ticket, entry.record is not None
        if not ticket or id not in self._owners.known or (is_native and not self._tally.dry_run):
            return entry, None
        stored = await self._stored(id, ticket.id)
        if is_native or entry.from_slack or not stored or stored.created_at == ticket.created_at:
            return entry, stored
        if await asyncio.to_thread(_only_share_an_id, ticket, stored):
            ticket = _with_dated_id(ticket)
            return replace(entry, ticket=ticket), await self._stored(id, ticket.id)
        return entry, stored

    async def _store(
        self, customer: CustomerMemory, entries: Sequence[ImportEntry]
    ) -> list[Stored]:
        records = [entry.record for entry in entries if entry.record is not None]
        tickets = [entry.ticket for entry in entries if entry.ticket]
        if not entries:
            return []
        if self._tally.dry_run:
            return await customer.forecast(records or tickets)
        if self._mirrored is not None:
            return await customer.tickets.mirror(tickets)
        return await (customer.restore(records) if records else customer.tickets.store(tickets))

    async def _stored(self, id: str, ticket_id: str) -> Ticket | None:
        try:
            return await self._memory.for_customer(id).tickets.get(ticket_id)
        except NotFoundError:
            return None

    def _count(self, id: str, ticket: Ticket | None, stored: Ticket | None, result: Stored) -> None:
        tally = self._tally
        if result is Stored.ERASED:
            tally.omitted[Omission.ERASED] += 1
            return
        if result is Stored.UNCHANGED:
            tally.unchanged += 1
        else:
            tally.imported += 1
            if ticket is None:
                tally.other_records += 1
        if ticket is None:
            tally.customers.setdefault(id, 0)
            return
        tally.customers[id] += 1
        if not (ticket.resolution or any(m.role is Role.AGENT for m in ticket.messages)):
            tally.without_replies += 1
        if ticket.closure is None:
            tally.open += 1
        if self._has_expired(ticket):  # a native record, which may come with an open promise
            tally.older_than_retention += 1
        else:
            tally.backlog.add(id, ticket, stored if result is Stored.UNCHANGED else None)

    def _has_expired(self, ticket: Ticket | None) -> bool:
        if not (self._expiry and ticket and ticket.closure):
            return False
        times = ticket.created_at, ticket.resolved_at, *(each.at for each in ticket.messages)
        return max(filter(None, times)) < self._expiry


def _stored_elsewhere(id: str, holder: str) -> str:
    return (
        f"Tickets meant for {id} are already stored under {holder}, and stay there: erasing {id} "
        f"does not reach them. If the two are one customer, run `{join_command(holder, id)}`."
    )


def _next_batch(items: Iterator[ReadResult]) -> list[ReadResult]:
    batch, size = [], 0
    for item in items:
        batch.append(item)
        if isinstance(item, ImportEntry) and item.ticket:
            size += sum(len(message.text) for message in item.ticket.messages)
        if len(batch) == _BATCH_RESULTS or size > _BATCH_CHARACTERS:
            break
    return batch


def _only_share_an_id(given: Ticket, stored: Ticket) -> bool:
    """Whether they only share an id, as tickets of two helpdesks that count from 1 do."""
    if mask(given.subject) == stored.subject:
        return False
    said = {message.text for message in stored.messages}
    return not any(mask(message.text) in said for message in given.messages[:1])


def _with_dated_id(ticket: Ticket) -> Ticket:
    return replace(ticket, id=f"{ticket.id}-{ticket.created_at:%Y%m%d}")
