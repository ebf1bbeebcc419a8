"""Promises: what we or a customer said would be done. Each stays in the brief until it is."""

import builtins
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from sqlalchemy import ColumnElement, bindparam, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from memory import limits
from memory.errors import ErasedError, InvalidInputError, NotFoundError
from memory.records import Closure, Customer, grounding
from memory.records.lessons import Promise
from memory.scope import CustomerWrite, Scope, Services
from memory.store.rows import columns_of, note_changes, record_of
from memory.store.tables import child_key, customers, promises, tickets
from memory.store.tickets import shown_by
from memory.text.masking import mask
from memory.visibility import STAFF_VIEW, Audience, StaffAccess, View

_STAFF_MAY_SEE = promises.c.circle.in_(STAFF_VIEW.circles) | shown_by(STAFF_VIEW)
_STAFF_MADE = promises.c.ours & (tickets.c.staff_access != StaffAccess.HIDDEN)

_PROMISES = (
    select(
        promises,
        tickets.c.id.label("ticket_id"),
        tickets.c.url,
        tickets.c.staff_access,
        customers.c.id.label("customer"),
    )
    .join(customers, customers.c.key == promises.c.customer_key)
    .outerjoin(tickets, tickets.c.key == promises.c.ticket_key)
    .order_by(promises.c.due.nulls_last(), promises.c.made_at, promises.c.id)
)

_OLD_AFTER = timedelta(days=30)
_IS_OPEN = promises.c.done_at.is_(None)
_OPEN = _PROMISES.where(promises.c.customer_key == bindparam("customer"), _IS_OPEN)


class Promises:
    """One customer's promises."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    async def add(
        self,
        text: str,
        *,
        due: date | None = None,
        owner: str | None = None,
        audience: Audience = Audience(),  # noqa: B008 (frozen)
        ticket_id: str | None = None,
        message_id: str | None = None,
        quote: str = "",
    ) -> Promise:
        """Records a promise, or returns it if it is recorded already.

        A ticket decides the audience. A message must hold `quote`, and its author is the owner.
        """
        text = " ".join(mask(limits.check_length(text, limits.PROMISE_LENGTH, "A promise")).split())
        if not text:
            raise InvalidInputError("A promise needs a text, such as 'Send the credit note'.")
        owner = owner and mask(limits.check_id(owner, "A promise's owner"))
        async with self._scope.write() as change:
            promise = Promise("", text, change.now, owner, due, audience=audience)
            if ticket_id is not None:
                ticket = await change.ticket(ticket_id)
                promise = replace(promise, audience=ticket.audience, ticket_id=ticket_id)
                if message_id is not None:
                    context = "\n".join(each.text for each in ticket.messages)
                    cited = ticket.message(message_id)
                    source = grounding.check(cited, quote or text, text, context=context)
                    promise = Promise.made_in(ticket, source, text, due)
            return await _store(change, with_id(promise, change.customer))

    async def list(self, *, done: bool = False) -> builtins.list[Promise]:
        """The open ones, soonest due first. With `done`, the others too."""
        async with self._scope.read() as (connection, customer_key):
            found = await visible_promises(connection, customer_key, self._scope.view)
        return [each for each in found if done or each.done_at is None]

    async def done(
        self,
        id: str,
        *,
        ticket_id: str | None = None,
        message_id: str | None = None,
        quote: str = "",
    ) -> Promise:
        """Closes a promise. With a ticket, a person's later message there must hold `quote`."""
        limits.check_id(id, "A promise's id")
        async with self._scope.write() as change:
            found = await load_promises(
                change.connection, change.owns(promises), promises.c.id == id
            )
            if not found or not self._scope.view.shows(found[0].audience, found[0].staff_access):
                raise _no_promise(id)
            if ticket_id is not None:
                cited = (await change.ticket(ticket_id)).message(message_id)
                if not found[0].could_be_kept_by(grounding.check(cited, quote)):
                    raise InvalidInputError("Cite a message that came after the promise was made.")
            await close_promises(change, [id])
            return replace(found[0], done_at=found[0].done_at or change.now)


class TeamPromises:
    """Every customer's promises that staff may see, which leaves out those of private tickets.

    With `private`, ours in a private ticket that is listed for staff are there too, without
    their words, so that their owners can be reminded.
    """

    def __init__(self, services: Services) -> None:
        self._services = services

    async def list(
        self,
        *,
        due_by: date | None = None,
        ours: bool | None = None,
        since: date | None = None,
        private: bool = False,
    ) -> builtins.list[Promise]:
        """The open ones, soonest due first.

        `since` leaves out those that were due before it or, having no date, made before it.
        """
        where: builtins.list[ColumnElement[bool]] = [_IS_OPEN]
        where += [promises.c.due <= due_by] if due_by else []
        if since:
            is_new = promises.c.made_at >= datetime.combine(since, time(), UTC)
            where.append((promises.c.due >= since) | (promises.c.due.is_(None) & is_new))
        where += [] if ours is None else [promises.c.ours == ours]
        return await self._load(private, *where)

    async def get(self, id: str, *, private: bool = False) -> Promise:
        limits.check_id(id, "A promise's id")
        if not (found := await self._load(private, promises.c.id == id)):
            raise _no_promise(id)
        return found[0]

    async def done(self, id: str, *, private: bool = False) -> Promise:
        customer_id = (await self.get(id, private=private)).customer
        await Promises(Scope(self._services, customer_id)).done(id)
        return await self.get(id, private=private)

    async def old_imported(self) -> builtins.list[Promise]:
        """The open ones from imported tickets that are a month past their date, or as old."""
        cutoff = self._services.now() - _OLD_AFTER
        is_old = (promises.c.due < cutoff.date()) | (
            promises.c.due.is_(None) & (promises.c.made_at < cutoff)
        )
        predates_customer = promises.c.made_at < customers.c.created_at
        is_imported = (tickets.c.closure == Closure.IMPORTED) | (
            tickets.c.key.is_not(None) & predates_customer
        )
        return await self._load(False, _IS_OPEN, is_old, is_imported)

    async def close(self, given: Sequence[Promise]) -> None:
        for customer_id in {each.customer for each in given}:
            async with Scope(self._services, customer_id).write() as change:
                await close_promises(change, [e.id for e in given if e.customer == customer_id])

    async def hand_over(self, ids: Collection[str], owner: str) -> None:
        async with self._services.database.write() as connection:
            await connection.execute(
                update(promises).where(promises.c.id.in_(ids)).values(owner=owner)
            )
            await note_changes(connection, ids)

    async def _load(self, private: bool, *where: ColumnElement[bool]) -> builtins.list[Promise]:
        visible = _STAFF_MAY_SEE | _STAFF_MADE if private else _STAFF_MAY_SEE
        async with self._services.database.read() as connection:
            return [_for_staff(each) for each in await load_promises(connection, visible, *where)]


def _for_staff(promise: Promise) -> Promise:
    if STAFF_VIEW.shows(promise.audience, promise.staff_access):
        return promise
    return replace(promise, text="Something promised in a private channel")


async def _store(change: CustomerWrite, promise: Promise) -> Promise:
    alike = await load_promises(
        change.connection, change.owns(promises), promises.c.text == promise.text
    )
    for other in alike:
        if promise == replace(other, id=promise.id, made_at=promise.made_at):
            return other
    if change.tombstones.refuses_promise(promise):
        raise ErasedError("That promise was forgotten on request, so it is not kept.")
    await add_promises(change, [promise])
    return (await load_promises(change.connection, promises.c.id == promise.id))[0]


def _no_promise(id: str) -> NotFoundError:
    return NotFoundError(f"There is no promise {id!r}. List the open ones to see their ids.")


async def add_promises(change: CustomerWrite, given: Iterable[Promise]) -> None:
    """Stores those that are neither erased nor stored already."""
    named = (with_id(each, change.customer) for each in given)
    welcome = (each for each in named if not change.tombstones.refuses_promise(each))
    if rows := [promise_columns(change, each) for each in welcome]:
        await change.create_customer()
        await change.connection.execute(change.database.insert_new(promises), rows)


async def close_promises(change: CustomerWrite, ids: Collection[str]) -> None:
    if ids:
        await change.update(promises, promises.c.id.in_(ids), _IS_OPEN, done_at=change.now)
        await note_changes(change.connection, ids)


async def load_promises(connection: AsyncConnection, *where: Any) -> list[Promise]:
    """Soonest due first."""
    return [record_of(Promise, row) for row in await connection.execute(_PROMISES.where(*where))]


async def visible_promises(
    connection: AsyncConnection, customer_key: str, view: View
) -> list[Promise]:
    """Open and done, soonest due first."""
    found = await load_promises(connection, promises.c.customer_key == customer_key)
    return [each for each in found if view.shows(each.audience, each.staff_access)]


async def open_promises(
    connection: AsyncConnection, customer_key: str, as_of: datetime | None
) -> list[Promise]:
    """The customer's promises that are open now, or that were at `as_of`."""
    if as_of is None:
        rows = await connection.execute(_OPEN, {"customer": customer_key})
        return [record_of(Promise, row) for row in rows]
    was_open = (promises.c.made_at < as_of) & (_IS_OPEN | (promises.c.done_at >= as_of))
    return await load_promises(connection, promises.c.customer_key == customer_key, was_open)


def with_id(promise: Promise, customer: Customer) -> Promise:
    """The id follows from the content, so a promise that arrives twice is stored once."""
    origin = promise.ticket_id or promise.made_at.isoformat()
    digest = child_key(customer.id, origin, promise.text, str(promise.due or ""))
    return replace(promise, id=f"PR-{digest[:12]}", customer=customer.id)


def promise_columns(change: CustomerWrite, promise: Promise) -> dict[str, Any]:
    ticket_key = change.ticket_key(promise.ticket_id)
    return columns_of(promise, promises, customer_key=change.customer.key, ticket_key=ticket_key)
