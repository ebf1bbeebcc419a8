"""Binds a customer and a view to the shared services, and opens that customer's transactions."""

from collections.abc import AsyncIterator, Collection, Hashable, Iterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime
from difflib import get_close_matches
from itertools import count
from typing import Any

from sqlalchemy import ColumnElement, Table, bindparam, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from memory import limits
from memory.errors import InvalidInputError, NotFoundError, StaleError
from memory.limits import Cache, batches, folded
from memory.records import Clock, Customer, Ticket, in_utc
from memory.search import Search
from memory.search.index import Index
from memory.store import Database
from memory.store.citations import Citations
from memory.store.notes import Notes
from memory.store.rows import (
    IS_CUSTOMER,
    AnyRow,
    columns_of,
    note_changes,
    record_of,
    which_customer,
)
from memory.store.tables import (
    child_key,
    customer_names,
    customers,
    new_key,
    promises,
    team,
    tickets,
)
from memory.store.tickets import Learning, load_ticket, ticket_columns_off_loop
from memory.store.tombstones import Tombstones
from memory.visibility import EVERYTHING, StaffAccess, View

_MOST_TOMBSTONES = 100_000  # cached over all customers, which is about 20 MB

_LOCK = (
    update(customers)
    .where(IS_CUSTOMER)
    .values(version=customers.c.version + 1)
    .returning(customers)
)
UPDATE_TICKET = update(tickets).where(tickets.c.key == bindparam("ticket"))

_FIND = select(customers).where(IS_CUSTOMER)
_KEY = select(customers.c.key).where(IS_CUSTOMER)


@dataclass(frozen=True, slots=True)
class Services:
    """The database, index and caches that all customers share."""

    database: Database
    index: Index
    search: Search
    clock: Clock
    salts: list[str] = field(default_factory=list)
    tombstones: Cache[Hashable, Tombstones] = field(
        default_factory=lambda: Cache(_MOST_TOMBSTONES, lambda held: 10 + len(held))
    )

    def now(self) -> datetime:
        return in_utc(self.clock())


@dataclass(slots=True)
class CustomerWrite:
    """A transaction that holds one customer's lock.

    `version` numbers the transaction. A ticket or lesson that it changes is stamped with that
    number, and caches compare those stamps, so taking the lock alone leaves them current.
    """

    database: Database
    connection: AsyncConnection
    customer: Customer
    version: int
    now: datetime
    tombstones: Tombstones
    exists: bool
    _positions: Iterator[int] = field(default_factory=count)

    @property
    def citations(self) -> Citations:
        return Citations(self.connection, self.customer.key)

    @property
    def notes(self) -> Notes:
        return Notes(self.connection, self.customer.key)

    def key(self, *name: str) -> str:
        return child_key(self.customer.key, *name)

    def ticket_key(self, ticket_id: str | None) -> str | None:
        return ticket_id and self.key("ticket", ticket_id)

    def owns(self, table: Table) -> ColumnElement[bool]:
        return table.c.customer_key == self.customer.key

    def next_position(self) -> int:
        """A number that orders messages and tool results by when they were stored."""
        return self.version * 1_000_000 + next(self._positions)

    async def create_customer(self) -> None:
        """Inserts the customer's row if it is missing.

        Callers do this only when they have something to store, so that a refused write does not
        create an erased customer again.
        """
        if not self.exists:
            versions = {"version": self.version, "lessons_version": self.version}
            row = columns_of(self.customer, customers, created_at=self.now, **versions)
            await self.connection.execute(insert(customers), row)
            id, key = self.customer.id, self.customer.key
            name = {"id": id, "folded": folded(id), "customer_key": key}
            await self.connection.execute(insert(customer_names), name)
            self.exists = True

    async def update(self, table: Table, /, *where: ColumnElement[bool], **columns: Any) -> bool:
        """Sets these columns. False if no row matched."""
        result = await self.connection.execute(update(table).where(*where).values(columns))
        return bool(result.rowcount)

    async def upsert(self, table: Table, row: Mapping[str, Any], *replaced: str) -> None:
        await self.connection.execute(self.database.upsert(table, *replaced), row)

    async def find_ticket(self, ticket_id: str) -> Ticket | None:
        return await load_ticket(self.connection, self.key("ticket", ticket_id))

    async def ticket(self, ticket_id: str) -> Ticket:
        if ticket := await self.find_ticket(ticket_id):
            return ticket
        raise no_ticket(ticket_id)

    async def save(self, ticket: Ticket, **columns: Any) -> None:
        """Writes the ticket's own row, without its messages, and gives it a new revision."""
        await self.update_ticket(**await ticket_columns_off_loop(ticket), **columns)

    async def update_ticket(self, key: str, **columns: Any) -> bool:
        """Sets these columns and the revision. False if the ticket is gone."""
        values = {"ticket": key, "revision": self.version, **columns}
        return bool((await self.connection.execute(UPDATE_TICKET, values)).rowcount)

    async def unlearn(self, ticket_keys: Collection[str]) -> None:
        """Marks these tickets to be learned from again, if they have been already."""
        for batch in batches(ticket_keys):
            learned = tickets.c.key.in_(batch) & (tickets.c.learning == Learning.DONE)
            await self.update(tickets, learned, learning=Learning.STALE)

    async def update_customer(self, **columns: Any) -> None:
        await self.update(customers, customers.c.key == self.customer.key, **columns)

    async def make_handles_stale(self) -> None:
        """Refuses further writes from work that began before now, as an erasure does."""
        await self.update_customer(generation=self.customer.generation + 1)

    async def lessons_changed(self) -> None:
        """Tells every process to reload the customer's facts, procedures and tombstones."""
        await self.update_customer(lessons_version=self.version)


@dataclass(frozen=True, slots=True)
class Scope:
    """A customer and a view. Each part of a customer's memory reads and writes through one."""

    services: Services
    customer: str | Customer  # an id, or a record that makes writes fail after an erasure
    view: View = EVERYTHING

    @property
    def customer_id(self) -> str:
        return self.customer if isinstance(self.customer, str) else self.customer.id

    @property
    def which_customer(self) -> dict[str, str | None]:
        """The parameters with which `IS_CUSTOMER` selects this customer's row."""
        if isinstance(self.customer, str):
            return which_customer(id=self.customer)
        return which_customer(key=self.customer.key)

    async def key(self, connection: AsyncConnection) -> str:
        """Returns the customer's key. An unknown customer's is empty, and so matches no record."""
        if isinstance(self.customer, Customer):
            return self.customer.key
        return await connection.scalar(_KEY, self.which_customer) or ""

    @asynccontextmanager
    async def read(self) -> AsyncIterator[tuple[AsyncConnection, str]]:
        """Gives a connection, and the customer's key."""
        async with self.services.database.read() as connection:
            yield connection, await self.key(connection)

    @asynccontextmanager
    async def write(self, tx: CustomerWrite | None = None) -> AsyncIterator[CustomerWrite]:
        """Joins the caller's transaction if there is one, and otherwise runs its own."""
        if tx is None:
            async with self.services.database.write() as connection:
                yield await self._lock(connection)
        elif not await self._is_holder(tx):
            raise InvalidInputError(
                "That transaction is another customer's. Use this handle's own."
            )
        else:
            self._check_current(tx.customer)
            yield tx

    @asynccontextmanager
    async def rehearse(self) -> AsyncIterator[CustomerWrite]:
        """Gives what a write would begin with, but takes no lock. Use it only to read."""
        async with self.services.database.read() as connection:
            row = (await connection.execute(_FIND, self.which_customer)).first()
            yield await self._begin(connection, row)

    async def _is_holder(self, tx: CustomerWrite) -> bool:
        if tx.customer.id == self.customer_id:
            return True
        if key := await self.key(tx.connection):
            return key == tx.customer.key
        return folded(tx.customer.id) == folded(self.customer_id)

    async def _lock(self, connection: AsyncConnection) -> CustomerWrite:
        services, id = self.services, self.customer_id
        row = (await connection.execute(_LOCK, self.which_customer)).first()
        if row is None and isinstance(self.customer, str) and services.database.is_postgres:
            # With no row to lock, two replicas could each create the customer.
            await connection.execute(select(func.pg_advisory_xact_lock(func.hashtext(folded(id)))))
            row = (await connection.execute(_LOCK, self.which_customer)).first()
        return await self._begin(connection, row)

    async def _begin(self, connection: AsyncConnection, row: AnyRow | None) -> CustomerWrite:
        """`row` is the customer's, if they exist."""
        services, id = self.services, self.customer_id
        customer = record_of(Customer, row) if row else Customer(id, new_key(), id, False, 0)
        self._check_current(customer)
        # The cache saves a statement. Whatever adds a tombstone also changes this stamp.
        stamp = (row.key, row.generation, row.lessons_version, *services.salts) if row else None
        if (tombstones := services.tombstones.get(stamp)) is None:
            tombstones = await Tombstones.load(connection, services.salts, customer.id)
            if stamp:
                services.tombstones[stamp] = tombstones
        version, now = row.version if row else 1, services.now()
        return CustomerWrite(
            services.database, connection, customer, version, now, tombstones, row is not None
        )

    def _check_current(self, stored: Customer) -> None:
        ours = stored if isinstance(self.customer, str) else self.customer
        if (ours.key, ours.generation) != (stored.key, stored.generation):
            raise StaleError(
                "Something of this customer's was erased after this work began, so nothing was "
                "stored. Start it again."
            )


async def team_changed(connection: AsyncConnection) -> int:
    """Takes the team's lock and returns its new version. Take any customer's lock first."""
    bump = update(team).values(version=team.c.version + 1).returning(team.c.version)
    return int((await connection.execute(bump)).scalar_one())


def no_ticket(ticket_id: str) -> NotFoundError:
    return NotFoundError(f"There is no ticket {ticket_id[:80]!r} here. Search to find its id.")


async def set_staff_access(
    connection: AsyncConnection, ticket_key: str, access: StaffAccess
) -> None:
    """Sets what staff may see of a ticket, in the caller's transaction."""
    differs = (tickets.c.key == ticket_key) & (tickets.c.staff_access != access)
    if customer_key := await connection.scalar(select(tickets.c.customer_key).where(differs)):
        customer = (await connection.execute(_LOCK, which_customer(key=customer_key))).one()
        values = {"staff_access": access, "revision": customer.version}
        await connection.execute(update(tickets).where(differs).values(values))
        promised = select(promises.c.id).where(promises.c.ticket_key == ticket_key)
        await note_changes(connection, [ticket_key, *await connection.scalars(promised)])


async def find_customer(
    services: Services, *, key: str | None = None, id: str | None = None
) -> Customer | None:
    rows = await services.database.rows(_FIND, which_customer(key=key, id=id))
    return record_of(Customer, rows[0]) if rows else None


async def named_customer(services: Services, id: str) -> Customer:
    """Returns the customer with this id, or raises an error that suggests similar ones."""
    if limits.is_id(id) and (known := await find_customer(services, id=id)):
        return known
    rows = await services.database.rows(select(customers.c.id, customers.c.name))
    by_name = {name.casefold(): row.id for row in rows for name in (row.name, row.id)}
    near = dict.fromkeys(by_name[n] for n in get_close_matches(id[:200].casefold(), by_name))
    hint = (
        f"Did you mean {' or '.join(map(repr, near))}?" if near else "Check the list of customers."
    )
    raise NotFoundError(f"There is no customer {id[:80]!r}. {hint}")


async def customer_ids(services: Services) -> list[str]:
    return [row.id for row in await services.database.rows(select(customers.c.id))]
