"""Turns a request to erase into tombstones, and finds whatever tombstones cover.

An erasure is written as tombstones and then swept. So a first attempt, a retry after a crash, a
restored backup and the final check all run the same code.
"""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, CompoundSelect, literal, select, union
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.erasure.removal import Targets, is_answer
from memory.errors import InvalidInputError, NotFoundError
from memory.facts import load_claims
from memory.facts.reconcile import normal_key
from memory.limits import batches
from memory.notebook import load_pages
from memory.promises import load_promises
from memory.records import Message, Ticket
from memory.records.lessons import Claim
from memory.records.results import Item, ItemKind
from memory.scope import CustomerWrite
from memory.store.notes import is_forgotten, load_notes
from memory.store.tables import claims, messages, notes, procedures, promises, tickets, tool_results
from memory.store.tickets import load_tickets
from memory.store.tombstones import (
    FOREVER,
    Cutoffs,
    Gone,
    Tombstones,
    just_after,
    mention_name,
    passage_names,
    promised_name,
)
from memory.text.masking import BLANK
from memory.text.words import words
from memory.visibility import View

_DISTINCTIVE = 4  # a shorter value, such as "yes", says nothing without its key

_MOST_NAMESAKES = 10


@dataclass(slots=True)
class ErasurePlan:
    """The tombstones for one request, and what its receipt should look for."""

    cutoffs: Cutoffs = field(default_factory=dict)
    keys: set[str] = field(default_factory=set)  # what answers may have cited
    phrases: set[str] = field(default_factory=set)  # how other tickets may mention it
    fix_remains_in: tuple[str, ...] = ()  # ids of the tickets that hold a procedure's fix


async def customer(change: CustomerWrite) -> ErasurePlan:
    planned = ErasurePlan(
        {(Gone.CUSTOMER,): change.now, (Gone.CUSTOMER_ROW, change.customer.key): FOREVER}
    )
    # The cut-off misses what is dated later by a clock that runs ahead of ours.
    await _tickets(change, tickets.c.updated_at >= change.now, planned)
    for claim in await load_claims(change.connection, change.customer.key):
        if claim.stated_at >= change.now:
            planned.cutoffs[Gone.CLAIM, claim.id] = FOREVER
    return planned


async def person(change: CustomerWrite, name: str, author: str) -> ErasurePlan:
    """Plans to erase all that one person wrote. `author` is the id that `name` stands for."""
    connection, ours = change.connection, change.owns(tickets)
    query = select(
        *messages.c["id", "author", "author_name", "at"], tickets.c.id.label("ticket_id")
    )
    said = (await connection.execute(query.join_from(messages, tickets).where(ours))).all()
    aliases = {name.casefold(), author.casefold()}
    theirs = [row for row in said if row.author.casefold() in aliases]

    planned = ErasurePlan(phrases={name, *(row.author_name for row in theirs if row.author_name)})
    for row in theirs:
        planned.cutoffs[Gone.MESSAGE, row.ticket_id, row.id] = FOREVER
    for row in await connection.execute(select(tickets).where(ours)):
        if row.author and row.author.casefold() in aliases:
            planned.cutoffs[Gone.TICKET, row.id] = max(change.now, just_after(row.updated_at))
            planned.keys.add(row.key)
    for claim in await load_claims(connection, change.customer.key):
        if claim.speaker.casefold() in aliases:
            planned.cutoffs[Gone.CLAIM, claim.id] = FOREVER
            planned.keys.add(claim.id)
    planned.cutoffs.update({(Gone.PERSON, alias): change.now for alias in aliases})
    newest = just_after(change.now, *(row.at for row in said))
    planned.cutoffs.update({mention_name(each): newest for each in {*aliases, *planned.phrases}})
    return planned


async def item(change: CustomerWrite, found: Item) -> ErasurePlan:
    planned = ErasurePlan(keys={found.key})
    if found.kind is ItemKind.FACT:
        await _facts(change, {found.id}, planned)
    elif found.kind is ItemKind.PROCEDURE:
        planned.cutoffs[Gone.PROCEDURE, found.id] = FOREVER
        # The ticket's next summary would give the same fix in other words, and so under a new id.
        learned = (procedures.c.key == found.key) & procedures.c.copy_of.is_(None)
        source = select(tickets.c.id).join_from(procedures, tickets).where(learned)
        for ticket_id in await change.connection.scalars(source):
            planned.cutoffs[Gone.TAUGHT, ticket_id] = just_after(change.now)
        holders = await load_tickets(change.connection, found.tickets)
        planned.fix_remains_in = tuple(sorted(each.id for each in holders.values() if each.fix))
    elif found.kind is ItemKind.PROMISE:
        planned.cutoffs[Gone.PROMISE, found.id] = just_after(change.now, found.at)
        for promise in await load_promises(change.connection, promises.c.id == found.id):
            if promise.message_id:
                planned.cutoffs[promised_name(promise)] = just_after(promise.made_at)
    elif found.kind is ItemKind.PAGE:
        for page in await load_pages(change.connection, change.customer.key):
            if page.key == found.key:
                name = (Gone.PAGE, page.path, *page.audience.reach)
                planned.cutoffs[name] = just_after(page.updated_at)
    elif found.kind is ItemKind.NOTE:
        cited = await change.connection.scalar(select(notes.c.tickets).filter_by(key=found.key))
        cutoff = just_after(change.now, found.at)
        planned.cutoffs.update({(Gone.INSIGHT, id): cutoff for id in cited or ()})
    else:
        await _tickets(change, tickets.c.key == found.key, planned)
    return planned


async def fact_key(change: CustomerWrite, key: str, view: View) -> ErasurePlan:
    """Every value of a fact key, past and present, that the view shows."""
    named = claims.c.key == normal_key(key)
    stored = await load_claims(change.connection, change.customer.key, named)
    if not (ids := {claim.id for claim in stored if view.shows(claim.audience)}):
        raise NotFoundError(f"There is no fact about {key[:80]!r} here. Recall lists the facts.")
    planned = ErasurePlan()
    await _facts(change, ids, planned)
    return planned


async def _tickets(change: CustomerWrite, which: ColumnElement[bool], planned: ErasurePlan) -> None:
    query = select(*tickets.c["id", "updated_at"]).where(change.owns(tickets), which)
    for row in await change.connection.execute(query):
        planned.cutoffs[Gone.TICKET, row.id] = max(change.now, just_after(row.updated_at))


async def _facts(change: CustomerWrite, ids: set[str], planned: ErasurePlan) -> None:
    """Plans to erase every claim that says the same, and the passage that each one quotes."""
    stored = await load_claims(change.connection, change.customer.key)
    statements = {claim.statement for claim in stored if claim.id in ids}
    for claim in (each for each in stored if each.statement in statements):
        planned.keys.add(claim.id)
        planned.cutoffs[Gone.CLAIM, claim.id] = FOREVER  # a backup may have it under another key
        if claim.value == BLANK:
            continue
        cutoff = max(change.now, just_after(claim.stated_at))
        planned.cutoffs[Gone.STATEMENT, *claim.statement] = cutoff
        if claim.replaces:
            earlier = planned.cutoffs.get((Gone.FACT_KEY, claim.key), claim.stated_at)
            planned.cutoffs[Gone.FACT_KEY, claim.key] = max(earlier, just_after(claim.stated_at))
        if len("".join(words(claim.value)).encode()) >= _DISTINCTIVE:
            planned.phrases.add(claim.value)
            planned.cutoffs[Gone.VALUE, *words(claim.value)] = cutoff
        ticket = await change.find_ticket(claim.ticket_id or "")
        if ticket and (message := ticket.message(claim.message_id)):
            planned.cutoffs.update(dict.fromkeys(_passage(ticket.id, message, claim), FOREVER))


def _passage(ticket_id: str, message: Message, claim: Claim) -> list[tuple[str, ...]]:
    """Names what to blank in the message. With no passage that says the fact, it is all of it."""
    names = passage_names(ticket_id, message, claim.value)
    if claim.quote == BLANK:
        return names
    names += passage_names(ticket_id, message, claim.quote)
    return names or [(Gone.TEXT, ticket_id, message.id)]


async def author_called(connection: AsyncConnection, customer_key: str, name: str) -> str:
    """Returns an author's id, given that id or a display name that only one author has."""
    ours = tickets.c.customer_key == customer_key
    query: CompoundSelect[Any] = union(
        select(*messages.c["author", "author_name"]).join_from(messages, tickets).where(ours),
        select(tickets.c.author, literal("")).where(ours, tickets.c.author.is_not(None)),
        select(claims.c.speaker, literal("")).where(claims.c.customer_key == customer_key),
    )
    rows = (await connection.execute(query)).all()
    if any(row.author == name for row in rows):
        return name
    found = {
        row.author.casefold(): str(row.author)
        for row in rows
        if name.casefold() in (row.author.casefold(), row.author_name.casefold())
    }
    if not found:
        raise NotFoundError(
            f"Nothing here was written by {name[:80]!r}. Give their Slack user id, or the author "
            "as an export shows it."
        )
    if len(found) > 1:
        ids = ", ".join(sorted(found.values())[:_MOST_NAMESAKES])
        raise InvalidInputError(
            f"{len(found)} people here are called {name[:80]!r}. Name one by id: {ids}."
        )
    return found.popitem()[1]


async def covered(change: CustomerWrite) -> Targets:
    connection, customer_key = change.connection, change.customer.key
    tombstones = change.tombstones.own()
    ours, targets = change.owns(tickets), Targets()
    for keys in batches(list(await connection.scalars(select(tickets.c.key).where(ours)))):
        loaded = await load_tickets(connection, keys)
        await asyncio.to_thread(_in_tickets, tombstones, loaded.values(), targets)

    query = select(*tool_results.c["key", "id", "at"], tickets.c.id.label("ticket_id"))
    for row in await connection.execute(query.join_from(tool_results, tickets).where(ours)):
        if tombstones.covers(Gone.TOOL_RESULT, row.ticket_id, row.id, at=row.at):
            targets.tool_results.add(row.key)
        elif tombstones.covers(Gone.SECRET, row.ticket_id, at=row.at):  # in a restored backup
            whole = select(*tool_results.c["arguments", "text"]).filter_by(key=row.key)
            text = "\n".join((await connection.execute(whole)).one())
            left = await asyncio.to_thread(tombstones.without_secrets, row.ticket_id, text, row.at)
            if left != text:
                targets.tool_results.add(row.key)
    stated = await load_claims(connection, customer_key)
    targets.claims = await asyncio.to_thread(
        lambda: {c.id for c in stated if tombstones.covers_claim(c)}
    )
    for row in await connection.execute(select(procedures).where(change.owns(procedures))):
        if tombstones.covers(Gone.PROCEDURE, row.id, at=row.created_at):
            targets.procedures.add(row.key)
    for page in await load_pages(connection, customer_key):
        if tombstones.covers(Gone.PAGE, page.path, *page.audience.reach, at=page.updated_at):
            targets.pages.add(page.key)
    noted = await load_notes(connection, customer_key)
    targets.notes = {each.key for each in noted if is_forgotten(each, tombstones)}
    promised = await load_promises(connection, change.owns(promises))
    targets.promises = await asyncio.to_thread(
        lambda: {each.id for each in promised if tombstones.covers_promise(each)}
    )
    return targets


def _in_tickets(tombstones: Tombstones, found: Iterable[Ticket], targets: Targets) -> None:
    for ticket in found:
        if tombstones.covers_ticket(ticket):
            targets.tickets.add(ticket.key)
            continue
        if tombstones.heading_of(ticket) != (ticket.subject, ticket.resolution):
            targets.redacted.add(ticket.key)
        for message in ticket.messages:
            remains = tombstones.what_remains(ticket.id, message)
            if remains is None or (message.draft and remains != message):
                targets.messages.add(message.key)
            elif remains.text == message.text:
                continue
            elif remains.text == BLANK and is_answer(message):
                targets.answers.add(message.key)
            else:
                targets.redacted.add(ticket.key)
