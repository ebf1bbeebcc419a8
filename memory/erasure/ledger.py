"""Records each erasure's request and tombstones. It holds nothing of what was erased.

Most tombstones include the customer's id, which changes when a channel is linked or an organization
gets its name. So a ticket also has an origin, a hash of the ticket alone, by which it is recognized
under another customer.
"""

import asyncio
import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.records import Message, Ticket, in_utc
from memory.records.results import Erasure
from memory.scope import CustomerWrite, Services
from memory.store.rows import AnyRow, select_in
from memory.store.tables import (
    applied_erasures,
    customers,
    erasures,
    messages,
    new_key,
    salts,
    scrubs,
    tickets,
    tombstones,
)
from memory.store.tombstones import FOREVER, Cutoffs, Tombstones, digest
from memory.text.masking import mask

_RETRACTION = "message"  # the scope of an edit or a deletion, which nobody had to ask for

_OPENING_LENGTH = 200


async def load_salts(services: Services) -> None:
    rows = await services.database.rows(select(salts).order_by(salts.c.value))
    services.salts[:] = [row.value for row in rows]


async def record(
    change: CustomerWrite, scope: str, requested_by: str, cutoffs: Cutoffs, request: str = ""
) -> str:
    """Writes an entry with its tombstones, and returns its key."""
    key, salt = new_key(), change.tombstones.salts[0]
    request_digest = digest(salt, change.customer.id, "request", request) if request else None
    await change.connection.execute(
        insert(erasures).values(
            key=key,
            customer_digest=digest(salt, change.customer.id),
            request_digest=request_digest,
            scope=scope,
            requested_by=mask(requested_by),
            requested_at=change.now,
        )
    )
    await add_tombstones(change, key, cutoffs)
    return key


async def record_retraction(change: CustomerWrite, cutoffs: Cutoffs) -> None:
    """Keeps the tombstones of an edit or a deletion that has been applied already."""
    if cutoffs:
        key = await record(change, _RETRACTION, "its author", cutoffs)
        await change.upsert(applied_erasures, _finished(key, change.now), "finished_at")


async def add_tombstones(change: CustomerWrite, erasure_key: str, cutoffs: Cutoffs) -> None:
    known_salts, id = change.tombstones.salts, change.customer.id
    fixed = {"erasure_key": erasure_key, "customer_digest": digest(known_salts[0], id)}
    rows = [
        {**fixed, "digest": digest(known_salts[0], id, *name), "cutoff": cutoff}
        for name, cutoff in cutoffs.items()
    ]
    if rows:
        await change.connection.execute(change.database.insert_new(tombstones), rows)
        await change.lessons_changed()  # which tells every process to read the tombstones again
        change.tombstones = await Tombstones.load(change.connection, known_salts, id)


async def mark_applied(
    change: CustomerWrite, keys: Iterable[str], counts: Mapping[str, int]
) -> None:
    rows = [{"erasure_key": key, "counts": dict(counts)} for key in keys]
    await change.connection.execute(change.database.insert_new(applied_erasures), rows)


async def mark_finished(services: Services, keys: Iterable[str]) -> None:
    statement = services.database.upsert(applied_erasures, "finished_at")
    async with services.database.write() as connection:
        await connection.execute(statement, [_finished(key, services.now()) for key in keys])


def _finished(key: str, now: datetime) -> dict[str, Any]:
    return {"erasure_key": key, "counts": {}, "finished_at": now}


async def rows(services: Services, *where: Any) -> list[AnyRow]:
    query = (
        select(erasures, applied_erasures.c.counts, applied_erasures.c.finished_at)
        .outerjoin_from(erasures, applied_erasures)
        .where(*where)
        .order_by(erasures.c.requested_at)
    )
    return await services.database.rows(query)


async def rows_of_request(services: Services, ids: Sequence[str], request: str) -> list[AnyRow]:
    known = [digest(salt, id, "request", request) for salt in services.salts for id in ids]
    return await rows(services, erasures.c.request_digest.in_(known))


async def entries(services: Services) -> list[Erasure]:
    return [entry_of(row) for row in await rows(services, erasures.c.scope != _RETRACTION)]


def entry_of(row: AnyRow) -> Erasure:
    return Erasure(row.key, row.scope, row.requested_by, row.requested_at, row.finished_at)


async def request_scrub(connection: AsyncConnection, customer_key: str | None = None) -> None:
    """Has the next scrub clear the database's files, and this customer's index if one is named.

    Call it in the transaction that deletes, so that no crash can lose the request.
    """
    key = new_key()
    await connection.execute(insert(scrubs).values(key=key, shelf=customer_key or key))


@dataclass(frozen=True, slots=True)
class TicketLocation:
    holders: frozenset[str]  # the ids of the customers that have the ticket
    erased: bool  # from any customer


def origin_of(ticket: Ticket) -> str:
    """Hashes a ticket's id, its time and, unless that time has microseconds, its opening words.

    Helpdesks all count from 1 and some exports give only the day, so id and time may not be unique.
    The words can be edited, so they are used only where needed.
    """
    if ticket.created_at.microsecond:
        return bare_origin(ticket)
    opening = ticket.messages[0].text if ticket.messages else ticket.subject
    return _hashed(ticket, " ".join(mask(opening).split())[:_OPENING_LENGTH])


def bare_origin(ticket: Ticket) -> str:
    """Hashes only the id and the time, which are unique for a live or a synced ticket."""
    return _hashed(ticket, "")


async def add_origin_tombstones(
    change: CustomerWrite,
    erasure_key: str,
    ticket_keys: Collection[str],
    message_keys: Collection[str] = (),
) -> None:
    """Adds a tombstone for each origin, keyed by itself so that it needs no customer's id."""
    connection, columns = change.connection, messages.c["id", "author", "at"]
    found = await select_in(connection, select(tickets.c.origin), tickets.c.key, ticket_keys)
    said = await select_in(connection, select(*columns), messages.c.ticket_key, ticket_keys)
    said += await select_in(connection, select(*columns), messages.c.key, message_keys)

    def hashed() -> list[str]:
        origins = [row.origin for row in found] + [_message_origin(*row) for row in said]
        return [digest(change.tombstones.salts[0], origin) for origin in origins if origin]

    digests = await asyncio.to_thread(hashed)
    fixed = {"erasure_key": erasure_key, "cutoff": FOREVER}
    if rows := [{**fixed, "digest": each, "customer_digest": each} for each in digests]:
        await connection.execute(change.database.insert_new(tombstones), rows)


async def locate(services: Services, given: Sequence[Ticket]) -> list[TicketLocation]:
    def names() -> tuple[list[set[str]], dict[str, str]]:
        origins = [{origin_of(ticket), bare_origin(ticket)} for ticket in given]
        return origins, {digest(s, o): o for each in origins for o in each for s in services.salts}

    origins, by_digest = await asyncio.to_thread(names)
    owners = select(tickets.c.origin, customers.c.id).join_from(tickets, customers)
    async with services.database.read() as connection:
        held = await select_in(connection, owners, tickets.c.origin, set(by_digest.values()))
    holders = defaultdict(set)
    for row in held:
        holders[row.origin].add(row.id)
    erased = await _with_tombstones(services, by_digest)
    return [
        TicketLocation(frozenset(id for o in each for id in holders[o]), bool(each & erased))
        for each in origins
    ]


async def erased_among(services: Services, given: Sequence[Message]) -> set[str]:
    """Returns the ids of the messages that were erased, alone or with their ticket."""
    ids = {
        digest(salt, _message_origin(each.id, each.author, each.at)): each.id
        for each in given
        for salt in services.salts
    }
    return await _with_tombstones(services, ids)


async def _with_tombstones(services: Services, by_digest: Mapping[str, str]) -> set[str]:
    """Returns the values whose digest has a tombstone."""
    if not by_digest:  # as for every new top-level post
        return set()
    async with services.database.read() as connection:
        query = select(tombstones.c.digest)
        found = await select_in(connection, query, tombstones.c.customer_digest, by_digest)
    return {by_digest[row.digest] for row in found}


def _message_origin(id: str, author: str, at: datetime) -> str:
    """Unique for a message from a chat or a helpdesk, but not for one from a spreadsheet."""
    return json.dumps([id, author, in_utc(at).isoformat()])


def _hashed(ticket: Ticket, opening: str) -> str:
    text = json.dumps([ticket.id, in_utc(ticket.created_at).isoformat(), opening])
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
