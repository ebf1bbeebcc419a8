"""The list of customers."""

from dataclasses import replace
from datetime import datetime
from difflib import get_close_matches
from typing import Any

from sqlalchemy import func, select

from memory.core import limits
from memory.core.clock import in_utc
from memory.core.errors import ErasedError, NotFoundError
from memory.core.records import Customer, ProcedureStatus
from memory.core.results import CustomerOverview
from memory.rules.reconcile import present, reconcile, true_at
from memory.scope.scope import Scope, Services
from memory.store.columns import customer_of
from memory.store.customer_filter import IS_CUSTOMER, which_customer
from memory.store.lesson_rows import load_claims
from memory.store.tables import claims, customers, procedures, tickets
from memory.text.masking import mask
from memory.text.words import one_line

_FIND = select(customers).where(IS_CUSTOMER)
_NEWEST = select(func.max(tickets.c.revision)).where(tickets.c.customer_key == customers.c.key)
_VERSIONS = select(customers, _NEWEST.scalar_subquery().label("newest"))


async def find(
    services: Services, *, key: str | None = None, id: str | None = None
) -> Customer | None:
    async with services.database.read() as connection:
        row = (await connection.execute(_FIND, which_customer(key=key, id=id))).first()
    return customer_of(row) if row else None


async def add(
    services: Services, id: str, name: str | None, is_person: bool, seen_at: datetime | None
) -> Customer:
    if known := await find(services, id=limits.check_id(id, "A customer's id")):
        return known
    async with Scope(services, id).write() as change:
        if not change.exists:
            if seen_at and change.tombstones.covers_within(None, in_utc(seen_at)):
                raise ErasedError("That customer has been erased since, so they are not added.")
            name = one_line(mask(name or ""), limits.ID_LENGTH) or id
            change.customer = replace(change.customer, name=name, is_person=is_person)
            await change.create_customer()
        return change.customer


async def named(services: Services, id: str) -> Customer:
    """Returns the customer with this id, or raises an error that suggests similar ones."""
    if limits.is_id(id) and (known := await find(services, id=id)):
        return known
    async with services.database.read() as connection:
        rows = (await connection.execute(select(customers.c.id, customers.c.name))).all()
    by_name = {name.casefold(): row.id for row in rows for name in (row.name, row.id)}
    near = dict.fromkeys(by_name[n] for n in get_close_matches(id[:200].casefold(), by_name))
    hint = (
        f"Did you mean {' or '.join(map(repr, near))}?" if near else "Check the list of customers."
    )
    raise NotFoundError(f"There is no customer {id[:80]!r}. {hint}")


async def ids(services: Services) -> list[str]:
    async with services.database.read() as connection:
        return list(await connection.scalars(select(customers.c.id)))


async def versions(services: Services) -> dict[Customer, int]:
    """Every customer, with a number that rises whenever anything on their shelf changes."""
    async with services.database.read() as connection:
        rows = await connection.execute(_VERSIONS)
    return {customer_of(row): max(row.lessons_version, row.newest or 0) for row in rows}


async def overviews(services: Services) -> list[CustomerOverview]:
    def count(table: Any, *where: Any) -> Any:
        ours = table.c.customer_key == customers.c.key
        return select(func.count()).select_from(table).where(ours, *where).scalar_subquery()

    latest = select(func.max(tickets.c.updated_at)).where(tickets.c.customer_key == customers.c.key)
    query = select(
        customers,
        count(tickets).label("tickets"),
        count(tickets, tickets.c.resolved_at.is_(None)).label("open"),
        count(claims).label("claims"),
        count(procedures, procedures.c.status == ProcedureStatus.LEARNED).label("procedures"),
        latest.scalar_subquery().label("latest"),
    ).order_by(customers.c.id)
    found = []
    async with services.database.read() as connection:
        for row in (await connection.execute(query)).all():
            stated = await load_claims(connection, row.key) if row.claims else []
            moments = [claim.stated_at for claim in stated]
            facts = len(true_at(reconcile(stated), present(stated, services.now())))
            last = max(filter(None, [row.latest, *moments]), default=None)
            found.append(
                CustomerOverview(
                    customer_of(row), row.tickets, row.open, facts, row.procedures, last
                )
            )
    return found
