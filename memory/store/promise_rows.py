"""Promises, to and from their rows."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.core.audience import StaffAccess, View
from memory.core.records import Customer, Promise
from memory.store.columns import AnyRow, audience_columns, audience_of
from memory.store.tables import customers, promises, tickets
from memory.store.types import child_key

_PLAIN = ("id", "text", "made_at", "owner", "due", "ours", "message_id", "done_at")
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

_IS_OPEN = promises.c.done_at.is_(None)
_OPEN = _PROMISES.where(promises.c.customer_key == bindparam("customer"), _IS_OPEN)


async def load_promises(connection: AsyncConnection, *where: Any) -> list[Promise]:
    """Soonest due first."""
    return [_promise_of(row) for row in await connection.execute(_PROMISES.where(*where))]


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
        return [_promise_of(r) for r in await connection.execute(_OPEN, {"customer": customer_key})]
    was_open = (promises.c.made_at < as_of) & (_IS_OPEN | (promises.c.done_at >= as_of))
    return await load_promises(connection, promises.c.customer_key == customer_key, was_open)


def _promise_of(row: AnyRow) -> Promise:
    names = (*_PLAIN, "ticket_id", "url", "customer")
    return Promise(
        **{name: getattr(row, name) for name in names},
        audience=audience_of(row),
        staff_access=StaffAccess(row.staff_access or StaffAccess.HIDDEN),
    )


def with_id(promise: Promise, customer: Customer) -> Promise:
    """The id follows from the content, so a promise that arrives twice is stored once."""
    origin = promise.ticket_id or promise.made_at.isoformat()
    digest = child_key(customer.id, origin, promise.text, str(promise.due or ""))
    return replace(promise, id=f"PR-{digest[:12]}", customer=customer.id)


def promise_columns(promise: Promise, customer_key: str) -> dict[str, Any]:
    return {
        **{name: getattr(promise, name) for name in _PLAIN},
        **audience_columns(promise.audience),
        "customer_key": customer_key,
        "ticket_key": promise.ticket_id and child_key(customer_key, "ticket", promise.ticket_id),
    }
