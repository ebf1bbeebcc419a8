"""Promises, to and from their rows."""

from dataclasses import replace
from typing import Any

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.core.audience import StaffAccess
from memory.core.records import Customer, Promise
from memory.store.columns import audience_columns, audience_of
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


async def load_promises(connection: AsyncConnection, *where: Any) -> list[Promise]:
    """Soonest due first."""
    names = (*_PLAIN, "ticket_id", "url", "customer")
    return [
        Promise(
            **{name: getattr(row, name) for name in names},
            audience=audience_of(row),
            staff_access=StaffAccess(row.staff_access or 0),
        )
        for row in await connection.execute(_PROMISES.where(*where))
    ]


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
