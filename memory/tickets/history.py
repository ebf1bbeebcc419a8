"""Merges whole tickets, from an import or a restore, into what is stored."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace

from memory.entities import record_mentions
from memory.erasure import edits
from memory.erasure.ledger import bare_origin, origin_of
from memory.erasure.removal import Removal, Targets
from memory.records import Closure, Message, Review, Scratchpad, Ticket, quoted_summary, ticket_text
from memory.records.quoted_summary import still_standing
from memory.records.results import Stored
from memory.scope import UPDATE_TICKET, CustomerWrite, Scope
from memory.store.rows import insert_all
from memory.store.tables import messages, tickets
from memory.store.tickets import Learning, load_tickets, message_columns, ticket_columns
from memory.store.tombstones import Gone


async def store(
    change: CustomerWrite,
    given: Sequence[Ticket],
    *,
    dry_run: bool = False,
    is_current: bool = False,
) -> list[Stored]:
    before = await load_tickets(change.connection, {change.key("ticket", t.id) for t in given})
    if not dry_run and (hidden := _turned_private(change, given, before)):
        # They go with all that was learned from them, and are then stored again as private.
        await Removal(change).erase(Targets(messages=hidden))
        before = await load_tickets(change.connection, before.keys())
    results, after = await asyncio.to_thread(_plan, change, given, before, is_current)
    if after and not dry_run:
        await change.create_customer()
        await _write(change, given, before, after)
    return results


async def mirror(scope: Scope, given: Sequence[Ticket]) -> list[Stored]:
    """Applies edits and deletions, then stores in a second transaction, under their tombstones."""
    async with scope.write() as change:
        keys = [change.key("ticket", ticket.id) for ticket in given]
        before = await load_tickets(change.connection, set(keys))
        retracted = [
            key in before and await edits.catch_up(change, before[key], ticket)
            for key, ticket in zip(keys, given, strict=True)
        ]
    async with scope.write() as change:
        results = await store(change, given, is_current=True)
        # A helpdesk's id and time are unique, and unlike the opening words they cannot be edited.
        if given:
            rows = [{"ticket": change.key("ticket", t.id), "origin": bare_origin(t)} for t in given]
            await change.connection.execute(UPDATE_TICKET, rows)
    return [Stored.IMPORTED if lost else r for lost, r in zip(retracted, results, strict=True)]


def _turned_private(
    change: CustomerWrite, given: Sequence[Ticket], before: Mapping[str, Ticket]
) -> set[str]:
    public = {m.key for ticket in before.values() for m in ticket.messages if not m.private}
    private = (change.key("message", t.id, m.id) for t in given for m in t.messages if m.private)
    return public.intersection(private)


def _plan(
    change: CustomerWrite, given: Sequence[Ticket], before: Mapping[str, Ticket], is_current: bool
) -> tuple[list[Stored], dict[str, Ticket]]:
    results = []
    after: dict[str, Ticket] = {}
    for ticket in given:
        if change.tombstones.covers_ticket(ticket):
            results.append(Stored.ERASED)
            continue
        key = change.key("ticket", ticket.id)
        stored = after.get(key) or before.get(key)
        merged = _merge(change, replace(ticket, key=key), stored, is_current)
        if merged != stored:
            after[key] = merged
        results.append(Stored.UNCHANGED if merged == stored else Stored.IMPORTED)
    return results, after


def _merge(
    change: CustomerWrite, ticket: Ticket, stored: Ticket | None, is_current: bool
) -> Ticket:
    """Adds and corrects, but never removes a message or changes who may see the ticket."""
    tombstones, at = change.tombstones, ticket.created_at
    # After an erasure or an edit here, the file is older than what we hold.
    outdated = tombstones.covers(Gone.VERSION, ticket.id, at=at)
    said = _merge_messages(change, ticket, stored, outdated)
    intact = [(m.id, m.text) for m in said] == [(m.id, m.text) for m in ticket.messages]
    if is_current and stored:
        # The subject may repeat words that were erased from the messages.
        subject = tombstones.heading_of(ticket)[0] if intact else stored.subject
        ticket = _overlay(replace(ticket, subject=subject), stored, has_new_messages=True)
    elif outdated and stored:
        ticket = stored
    elif tombstones and not intact and not stored:
        ticket = replace(ticket, subject="", resolution=None, summary=None, scratchpad=Scratchpad())
        ticket = replace(
            ticket, review=ticket.review and Review(ticket.review.verdict, (), ticket.review.at)
        )
    elif stored:
        ticket = _overlay(ticket, stored, has_new_messages=len(said) > len(stored.messages))
    ticket = ticket_text.with_subject(replace(ticket, messages=said))
    if not ticket.is_unread and ticket.summary and ticket.summary.kind:
        ticket = replace(ticket, kind=ticket.summary.kind)
    if not (ticket.resolved_at or ticket.closure):
        return ticket
    resolved_at = ticket.resolved_at or max([at, *(message.at for message in said)])
    ticket = replace(ticket, resolved_at=resolved_at, closure=ticket.closure or Closure.IMPORTED)
    if ticket.is_unread:  # whatever a file says, since an older release guessed at its fix
        return ticket.with_summary(quoted_summary.summarize(ticket))
    if ticket.summary and ticket.fix and ticket.closure is not Closure.ASSUMED:
        ticket = ticket.with_fix(ticket.fix, ticket.summary.fix_messages)  # it may give no result
    return ticket.as_reviewed()


def _overlay(ticket: Ticket, stored: Ticket, *, has_new_messages: bool) -> Ticket:
    """Lays the imported ticket over the stored one. What happened here since then is kept."""
    changed_here = stored.closure not in (None, Closure.IMPORTED) or stored.reopened_at is not None
    is_open = not (ticket.resolved_at or ticket.closure)
    state = stored if changed_here or (is_open and not has_new_messages) else ticket
    # What a model made of the ticket holds only while it stays open, or stays resolved.
    keeps_state = bool(state.resolved_at or state.closure) == bool(stored.resolved_at)
    summary = stored.summary if keeps_state else still_standing(stored)
    return replace(
        ticket,
        audience=stored.audience,
        staff_access=stored.staff_access,
        author=stored.author or ticket.author,
        url=ticket.url or stored.url,
        kind=ticket.kind or stored.kind,
        resolved_at=state.resolved_at,
        closure=state.closure,
        reopened_at=stored.reopened_at,
        review=stored.review or ticket.review,
        resolution=ticket.resolution or stored.resolution,
        summary=summary if ticket.is_unread and not stored.is_unread else ticket.summary or summary,
        scratchpad=stored.scratchpad if ticket.scratchpad == Scratchpad() else ticket.scratchpad,
    )


def _merge_messages(
    change: CustomerWrite, ticket: Ticket, stored: Ticket | None, outdated: bool
) -> tuple[Message, ...]:
    said = {message.id: message for message in stored.messages} if stored else {}
    for given in ticket.messages:
        if (message := change.tombstones.what_remains(ticket.id, given)) is None:
            continue
        if (known := said.get(message.id)) is None:
            said[message.id] = replace(message, key=change.key("message", ticket.id, message.id))
        elif not outdated and not message.draft:
            private = known.private or message.private
            said[message.id] = replace(known, text=message.text, role=message.role, private=private)
    return tuple(sorted(said.values(), key=lambda message: message.at))


async def _write(
    change: CustomerWrite,
    given: Sequence[Ticket],
    before: Mapping[str, Ticket],
    after: Mapping[str, Ticket],
) -> None:
    connection = change.connection
    fixed = {"customer_key": change.customer.key, "revision": change.version}
    as_given = {ticket.id: ticket for ticket in given}  # before tombstones took anything out
    fresh = await asyncio.to_thread(
        lambda: [
            {**ticket_columns(ticket), **fixed, "learning": Learning.PENDING}
            | {"origin": origin_of(as_given[ticket.id])}
            for key, ticket in after.items()
            if key not in before
        ]
    )
    await insert_all(connection, tickets, fresh)
    new_messages, sources = [], {}
    for key, ticket in after.items():
        known = {m.key: m for m in before[key].messages} if key in before else {}
        if key in before:
            await change.save(ticket, folded=None)
        for message in ticket.messages:
            if message.key not in known:
                new_messages.append(message_columns(message, key, change.next_position()))
                sources[message.key] = message.sources
            elif message != known[message.key]:
                values = {"text": message.text, "role": message.role, "private": message.private}
                await change.update(messages, messages.c.key == message.key, **values)
    await insert_all(connection, messages, new_messages)
    await change.citations.add(sources)
    if read := [each for each in after.values() if not each.is_unread or each.key in before]:
        await record_mentions(change, read)
        await change.lessons_changed()
    await change.unlearn(
        [key for key in after.keys() & before.keys() if after[key].messages != before[key].messages]
    )
