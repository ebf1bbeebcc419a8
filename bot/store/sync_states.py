"""Where each sync source has got to, and which ticket or customer each of its records is.

No credential is stored.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Table, delete, func, literal, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.store.tables import metadata, owned_by, required, sync_states
from bot.store.tables import synced_tickets as synced
from memory import Circle, IssueState
from memory.sql import Database, UtcDateTime, customers, issues, tickets

organizations = Table(
    "organizations",
    metadata,
    required("helpdesk", primary_key=True),
    required("site", primary_key=True),
    required("id", primary_key=True),
    owned_by("customer_key", customers),
)


@dataclass(frozen=True, slots=True)
class Organization:
    """A company in a helpdesk. Its name can change, or pass to another, and its id cannot."""

    helpdesk: str  # in lower case
    site: str  # the helpdesk's address, where it is known
    id: str


async def customers_by_organization(database: Database) -> dict[Organization, str]:
    columns = organizations.c["helpdesk", "site", "id"]
    query = select(customers.c.id, *columns).join_from(organizations, customers)
    async with database.read() as conn:
        return {Organization(*rest): id for id, *rest in await conn.execute(query)}


async def save_organization(database: Database, which: Organization, customer_id: str) -> None:
    """Does nothing if the customer does not exist, as when all their tickets were erased."""
    async with database.write() as conn:
        if key := await conn.scalar(select(customers.c.key).filter_by(id=customer_id)):
            row = {**asdict(which), "customer_key": key}
            await conn.execute(database.insert_new(organizations), row)


@dataclass(frozen=True, slots=True)
class SyncState:
    name: str
    cursor: dict[str, Any] = field(default_factory=dict)
    finished_at: datetime | None = None  # whether it succeeded or not
    succeeded_at: datetime | None = None
    failing_since: datetime | None = None
    error: str | None = None
    staff_told: bool = False  # of this run of failures


async def load_all(database: Database) -> dict[str, SyncState]:
    async with database.read() as conn:
        rows = await conn.execute(select(sync_states).order_by(sync_states.c.name))
    return {row.name: SyncState(**row._asdict()) for row in rows}


async def open_issue_urls(database: Database) -> list[str]:
    query = select(issues.c.url).where(issues.c.state == IssueState.OPEN, issues.c.url.is_not(None))
    async with database.read() as conn:
        return list(await conn.scalars(query.order_by(issues.c.url)))


async def save(database: Database, name: str, **columns: Any) -> None:
    async with database.write() as conn:
        await conn.execute(database.insert_new(sync_states), asdict(SyncState(name)))
        await conn.execute(update(sync_states).filter_by(name=name).values(columns))


async def record_result(database: Database, name: str, now: datetime, error: str | None) -> None:
    since = func.coalesce(sync_states.c.failing_since, literal(now, UtcDateTime))
    success = {"succeeded_at": now, "failing_since": None, "staff_told": False}
    columns = {"failing_since": since} if error else success
    await save(database, name, finished_at=now, error=error, **columns)


async def mark_staff_told(conn: AsyncConnection, name: str) -> None:
    await conn.execute(update(sync_states).filter_by(name=name).values(staff_told=True))


async def remove(database: Database, name: str) -> None:
    async with database.write() as conn:
        await conn.execute(delete(sync_states).where(sync_states.c.name == name))


_IDS_AT_ONCE = 1000
_JOINED = synced.join(tickets).join(customers)


@dataclass(frozen=True, slots=True)
class SyncedTicket:
    remote_id: int
    organization: str
    customer: str
    ticket_id: str


@dataclass(frozen=True, slots=True)
class UnsyncedTicket:
    customer: str
    id: str
    url: str | None
    is_internal: bool


class SyncedTickets:
    def __init__(self, database: Database, source: str) -> None:
        self._database = database
        self._source = source
        self._is_ours = synced.c.source == source

    async def find(self, remote_ids: Collection[int]) -> dict[int, SyncedTicket]:
        columns = synced.c.remote_id, synced.c.organization, customers.c.id, tickets.c.id
        query, ids = select(*columns).select_from(_JOINED).where(self._is_ours), list(remote_ids)
        found = {}
        async with self._database.read() as conn:
            for first in range(0, len(ids), _IDS_AT_ONCE):
                among = synced.c.remote_id.in_(ids[first : first + _IDS_AT_ONCE])
                for row in await conn.execute(query.where(among)):
                    found[row.remote_id] = SyncedTicket(*row)
        return found

    async def remote_ids(self) -> set[int]:
        async with self._database.read() as conn:
            return set(await conn.scalars(select(synced.c.remote_id).where(self._is_ours)))

    async def ticket_ids(self) -> set[str]:
        query = select(tickets.c.id).select_from(_JOINED).where(self._is_ours)
        async with self._database.read() as conn:
            return set(await conn.scalars(query))

    async def others(self) -> list[UnsyncedTicket]:
        """The stored tickets that no sync follows."""
        query = (
            select(customers.c.id, tickets.c.id, tickets.c.url, tickets.c.circle == Circle.STAFF)
            .join_from(tickets, customers)
            .where(tickets.c.key.not_in(select(synced.c.ticket_key)))
        )
        async with self._database.read() as conn:
            return [UnsyncedTicket(*row) for row in await conn.execute(query)]

    async def copies_of(self, created: Mapping[int, datetime]) -> set[tuple[str, str]]:
        """The customer and id of every stored copy of these tickets, whether synced or imported."""
        if not created:
            return set()
        query = select(customers.c.id, *tickets.c["id", "created_at"]).join_from(tickets, customers)
        async with self._database.read() as conn:
            rows = await conn.execute(query.where(tickets.c.id.in_(map(str, created))))
        imported = {(customer, id) for customer, id, at in rows if at == created[int(id)]}
        return imported | {(t.customer, t.ticket_id) for t in (await self.find(created)).values()}

    async def save(self, saved: Iterable[SyncedTicket]) -> None:
        by_customer: dict[str, dict[str, SyncedTicket]] = {}
        for each in saved:
            by_customer.setdefault(each.customer, {})[each.ticket_id] = each
        keys = select(tickets.c.id, tickets.c.key).join_from(tickets, customers)
        async with self._database.write() as conn:
            for customer, theirs in by_customer.items():
                query = keys.where(customers.c.id == customer, tickets.c.id.in_(theirs))
                if rows := [
                    {
                        "source": self._source,
                        "remote_id": theirs[id].remote_id,
                        "organization": theirs[id].organization,
                        "ticket_key": key,
                    }
                    for id, key in await conn.execute(query)
                ]:
                    await conn.execute(self._database.insert_new(synced), rows)
