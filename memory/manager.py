"""The two entry points: the manager that opens the store, and one customer's handle."""

import os
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from functools import partial
from pathlib import Path
from typing import Any, Self

from sqlalchemy import ColumnElement, ScalarSelect, Table, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from memory import limits
from memory.accounts import read_account
from memory.accounts.consolidation import consolidate
from memory.docs import Docs
from memory.entities import LONGEST_NAME, Graph
from memory.erasure import erase, finish_erasures, ledger, plan
from memory.errors import ErasedError
from memory.export import export, restorer
from memory.facts import Facts, load_claims, stated_by_staff
from memory.facts.reconcile import current_facts
from memory.issues import Issues
from memory.join import join
from memory.maintenance import Indexer, check_language, expire, maintain
from memory.notebook import Notebook
from memory.procedures import Playbook, Procedures
from memory.procedures.names import check_for_everyone
from memory.procedures.reviews import TeamLessons
from memory.promises import Promises, TeamPromises
from memory.recall import items, recall
from memory.recall.everyone import likeness, search_everyone
from memory.recall.shelves import OwnShelf
from memory.recall.visible import load_visible
from memory.records import Clock, Customer, Message, Ticket, in_utc, utc_now
from memory.records.accounts import Account
from memory.records.lessons import Entity, ProcedureStatus
from memory.records.results import (
    CustomerHit,
    CustomerOverview,
    Erasure,
    Intent,
    Item,
    Maintenance,
    Recall,
    Receipt,
    Stored,
)
from memory.scope import CustomerWrite, Scope, Services, customer_ids, find_customer, named_customer
from memory.search import Search
from memory.search.documents import TEAM
from memory.search.embedding import DEFAULT_MODEL, Embedder
from memory.search.index import Index, Progress
from memory.search.lance import LanceIndex
from memory.search.pgvector import PgIndex
from memory.store import Database
from memory.store.rows import record_of
from memory.store.tables import claims, customer_names, customers, procedures, tickets
from memory.store.tickets import Learning, shown_by, ticket_filter
from memory.store.tombstones import Tombstones
from memory.text.masking import mask
from memory.text.words import one_line
from memory.tickets import Tickets, sanitizer
from memory.tickets.proposals import Extractor
from memory.tickets.tool_log import ToolLog
from memory.visibility import EVERYTHING, View

INDEX_FOLDER = "index"


def _per_customer(value: ColumnElement[Any], table: Table, *where: Any) -> ScalarSelect[Any]:
    return select(value).where(table.c.customer_key == customers.c.key, *where).scalar_subquery()


_IS_LEARNED = procedures.c.status == ProcedureStatus.LEARNED
_OVERVIEWS = select(
    customers,
    _per_customer(func.count(), tickets).label("tickets"),
    _per_customer(func.count(), tickets, tickets.c.resolved_at.is_(None)).label("open"),
    _per_customer(func.count(), claims).label("claims"),
    _per_customer(func.count(), procedures, _IS_LEARNED).label("procedures"),
    _per_customer(func.max(tickets.c.updated_at), tickets).label("latest"),
).order_by(customers.c.id)


class CustomerMemory:
    """The handle for one customer and one view. It filters every read and masks every write."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.tickets = Tickets(scope)
        self.tool_log = ToolLog(scope)
        self.facts = Facts(scope)
        self.promises = Promises(scope)
        self.procedures = Procedures(scope)
        self.notebook = Notebook(scope)

    @property
    def view(self) -> View:
        return self._scope.view

    def transaction(self) -> AbstractAsyncContextManager[CustomerWrite]:
        """One write transaction that holds this customer's lock. Pass it to writes as `tx=`."""
        return self._scope.write()

    async def mask(self, text: str) -> str:
        """Masks a text before a transaction begins, so that the write inside it is quicker."""
        return await sanitizer.premask(text, limits.TOOL_RESULT_LENGTH, "A text")

    async def recall(
        self,
        query: str = "",
        *,
        as_of: datetime | None = None,
        ticket: str | Ticket | None = None,
        limit: int = 3,
        kind: str | None = None,
        outcome: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        without: Collection[str] = (),
    ) -> Recall:
        """Returns what memory knows that bears on the query. With no query, returns only the brief.

        `ticket` is the one being answered, or its id. It is left out of the results, and its topic
        is added to the query. `kind`, `outcome`, `since` and `until` narrow the tickets before they
        are ranked, and with no query they list the newest. `without` holds the keys of tickets,
        procedures and doc sections to leave out, along with any other that gives the same steps.
        """
        wanted = ticket_filter(kind, outcome, since, until)
        as_of = as_of and in_utc(as_of)
        return await recall(self._scope, query, as_of, ticket, limit, wanted, without)

    async def account(self) -> Account:
        """The customer's page."""
        return await read_account(self._scope)

    async def consolidate(self, extractor: Extractor) -> bool:
        """Has a model write the page's notes, and tidy the facts. False if nothing was changed.

        It makes no call if the customer's memory is as the model last read it.
        """
        return await consolidate(self._scope, extractor)

    async def entities(self, name: str = "", *, without: Collection[str] = ()) -> list[Entity]:
        """The entity with this name or alias, or with no name the 50 that most tickets name.

        `without` holds the keys of tickets to leave out.
        """
        limits.check_length(name, LONGEST_NAME, "An entity's name")
        shown = [shown_by(self.view), tickets.c.key.not_in(without)]
        visible = await load_visible(self._scope)
        async with self._scope.services.database.read() as connection:
            graph = Graph(connection, visible.key, shown, visible.aliases)
            if not name.strip():
                return await graph.most_named()
            return [entity] if (entity := await graph.entity(name)) else []

    async def classify(self, texts: Sequence[str]) -> list[Intent]:
        """What each message is for. All are unsure while the embedding model cannot be had."""
        return await self._scope.services.search.classifier.intents(texts)

    async def find(self, words: str = "", limit: int = 20) -> list[Item]:
        """Lists the items that match the words, or that have them as an id. No words lists all."""
        return await items.find(self._scope, words, limit)

    async def describe(self, keys: Sequence[str]) -> list[Item]:
        """The records behind an answer's `sources`, less those that are gone or hidden."""
        return await items.describe(self._scope, keys)

    async def author_called(self, name: str) -> str:
        """Returns the id of the one person whom `erase` would take this name to mean."""
        async with self._scope.read() as (connection, key):
            return await plan.author_called(connection, key, name)

    async def has_erasures(self) -> bool:
        """Whether anything was erased under this id, even if the customer no longer exists."""
        services = self._scope.services
        async with services.database.read() as connection:
            return bool(await Tombstones.load(connection, services.salts, self._scope.customer_id))

    async def forecast(self, given: Sequence[Ticket | Mapping[str, Any]]) -> list[Stored]:
        """Returns what `tickets.store` or `restore` would report for each, and writes nothing."""
        return await restorer.forecast(self._scope, given)

    def export(self) -> AsyncIterator[dict[str, Any]]:
        return export(self._scope)

    async def restore(
        self, records: Sequence[Mapping[str, Any]], *, timezone: tzinfo = UTC
    ) -> list[Stored]:
        """Imports exported records, all or none. `timezone` is for times that name no zone."""
        return await restorer.restore(self._scope, records, timezone)


class MemoryManager:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._indexer = Indexer(services)
        self.database = services.database
        self.clock = services.clock
        self.playbook = Playbook(
            services, index=partial(services.search.sync, OwnShelf(services, TEAM))
        )
        self.promises = TeamPromises(services)
        self.lessons = TeamLessons(services)
        self.docs = Docs(services)
        self.issues = Issues(services)

    @classmethod
    @asynccontextmanager
    async def open(
        cls,
        folder: str | os.PathLike[str],
        *,
        database_url: str | None = None,
        embedding_model: str = DEFAULT_MODEL,
        clock: Clock = utc_now,
    ) -> AsyncIterator[Self]:
        """Creates the store on first use. With `database_url`, the folder is not touched."""
        async with Database.open(Path(folder), database_url) as database:
            index: Index = (
                PgIndex(database) if database_url else LanceIndex(Path(folder, INDEX_FOLDER))
            )
            search = Search(index, Embedder(embedding_model))
            services = Services(database, index, search, clock)
            await ledger.load_salts(services)
            yield cls(services)

    async def add_customer(
        self,
        id: str,
        *,
        name: str | None = None,
        is_person: bool = False,
        seen_at: datetime | None = None,
    ) -> Customer:
        """Returns the new customer, or the one that already has this id.

        Raises `ErasedError` if they were erased after `seen_at`, so that a late event cannot create
        them again.
        """
        if known := await self.find_customer(limits.check_id(id, "A customer's id")):
            return known
        async with Scope(self._services, id).write() as change:
            if not change.exists:
                if seen_at and change.tombstones.covers_within(None, in_utc(seen_at)):
                    raise ErasedError("That customer has been erased since, so they are not added.")
                name = one_line(mask(name or ""), limits.ID_LENGTH) or id
                change.customer = replace(change.customer, name=name, is_person=is_person)
                await change.create_customer()
            return change.customer

    async def customer(self, id: str) -> Customer:
        return await named_customer(self._services, id)

    async def customer_by_key(self, key: str) -> Customer | None:
        return await find_customer(self._services, key=key)

    async def find_customer(self, id: str) -> Customer | None:
        """The customer that this id leads to, however it is spelt."""
        return await find_customer(self._services, id=id) if limits.is_id(id) else None

    async def twins(self) -> list[tuple[str, str]]:
        """The pairs of ids, older first, that an earlier release took for two customers."""
        names = select(customer_names.c.folded, customers.c.id).join_from(customer_names, customers)
        rows = await self.database.rows(names.order_by(customers.c.created_at, customers.c.id))
        oldest: dict[str, str] = {}
        pairs = [(oldest.setdefault(row.folded, row.id), row.id) for row in rows]
        return [(older, newer) for older, newer in dict.fromkeys(pairs) if older != newer]

    def join(
        self, source: Customer, target: Customer, tables: Sequence[Table]
    ) -> AbstractAsyncContextManager[AsyncConnection]:
        """Gives all that `source` has in these tables to `target`. It commits after the block."""
        return join(self._services, source, target, tables)

    async def customer_ids(self) -> list[str]:
        return await customer_ids(self._services)

    async def customers(self) -> list[CustomerOverview]:
        found = []
        async with self.database.read() as connection:
            for row in (await connection.execute(_OVERVIEWS)).all():
                stated = await load_claims(connection, row.key) if row.claims else []
                facts = len(current_facts(stated, self._services.now()))
                last = max(filter(None, [row.latest, *(c.stated_at for c in stated)]), default=None)
                counts = row.tickets, row.open, facts, row.procedures
                found.append(CustomerOverview(record_of(Customer, row), *counts, last))
        return found

    def for_customer(self, customer: str | Customer, view: View = EVERYTHING) -> CustomerMemory:
        """Returns a customer's handle. Given an id, its first write creates the customer.

        Given a record, any write after an erasure raises `StaleError`. Use that for slow work.
        """
        if isinstance(customer, str):
            limits.check_id(customer, "A customer's id")
        return CustomerMemory(Scope(self._services, customer, view))

    async def search(
        self,
        query: str = "",
        *,
        customer: str | None = None,
        without: str | None = None,
        limit: int = 10,
        kind: str | None = None,
        outcome: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> list[CustomerHit]:
        """Searches every customer under the staff view, best first. Show the result to staff alone.

        `customer` is the only id to search, and `without` is one to leave out. With no query, it
        lists the newest tickets. The last four arguments narrow the tickets before they are ranked.
        """
        wanted = ticket_filter(kind, outcome, since, until)
        return await search_everyone(self._services, query, customer, without, limit, wanted)

    async def check_for_everyone(self, text: str) -> None:
        """Raises `InvalidInputError` if the text names any customer, or one of their people."""
        async with self.database.read() as connection:
            await check_for_everyone(connection, text)

    async def stated_by_staff(self, key: str) -> dict[str, str]:
        """What staff last said that this fact is, by the key of each customer who has one."""
        async with self.database.read() as connection:
            return await stated_by_staff(connection, key, self._services.now())

    async def erase(
        self,
        customer_id: str,
        *,
        item: str | None = None,
        person: str | None = None,
        fact_key: str | None = None,
        requested_by: str,
        view: View = EVERYTHING,
        request: str | None = None,
    ) -> Receipt:
        """Erases an item, a person, every value of a fact key, or else the whole customer.

        It returns once the data is gone. Calls with the same `request` are one erasure, so a job
        may safely be retried.
        """
        scope = Scope(self._services, limits.check_id(customer_id, "A customer's id"), view)
        return await erase(scope, item, person, fact_key, requested_by, request)

    async def finish_erasures(self) -> int:
        """Completes the erasures that a crash cut short or a restore undid, and counts them."""
        return await finish_erasures(self._services)

    async def locate(self, tickets: Sequence[Ticket]) -> list[ledger.TicketLocation]:
        """Says, for each ticket, which customers have it already and whether it was erased."""
        return await ledger.locate(self._services, tickets)

    async def erased_among(self, messages: Sequence[Message]) -> set[str]:
        """Returns the ids of the messages that were erased, so that no other ticket takes them."""
        return await ledger.erased_among(self._services, messages)

    async def ledger(self) -> list[Erasure]:
        return await ledger.entries(self._services)

    async def maintain(
        self, *, retention_days: int | None = None, dry_run: bool = False
    ) -> Maintenance:
        return await maintain(self._services, self._indexer, retention_days, dry_run)

    async def expire(self, retention_days: int) -> int:
        """Removes the tickets that are past the retention period, and counts them."""
        return await expire(self._services, retention_days)

    async def reindex(self, progress: Progress | None = None) -> None:
        """Throws the index away and builds it again."""
        await self._indexer.rebuild(progress)

    async def catch_up_index(self) -> None:
        """Embeds whatever has changed. It costs two reads when nothing has."""
        await self._indexer.catch_up()

    async def check_index(self) -> list[str]:
        """Describes each fault of the index in a sentence. `reindex` repairs all of them."""
        return await self._indexer.check()

    async def check_language(self) -> tuple[str, str] | None:
        """A problem and its fix, if the embedding model cannot read much of the history."""
        return await check_language(self._services)

    async def classify(self, texts: Sequence[str]) -> list[Intent]:
        """What each message is for. All are unsure while the embedding model cannot be had."""
        return await self._services.search.classifier.intents(texts)

    async def likeness(self, texts: Sequence[str], others: Sequence[str]) -> list[list[float]]:
        """For each text, how alike it is to each of `others`: 0 if unrelated, over 1 if equal."""
        return await likeness(self._services, texts, others)

    async def warm_up(self) -> bool:
        """Loads the embedding model. False means that search is by keyword for now."""
        return await self._services.search.warm_up()

    async def unlearned(self) -> list[tuple[Customer, str]]:
        """Resolved tickets that changed after they were learned from, by customer and id."""
        query = (
            select(customers, tickets.c.id.label("ticket_id"))
            .join_from(customers, tickets)
            .where(tickets.c.learning == Learning.STALE, tickets.c.resolved_at.is_not(None))
            .order_by(tickets.c.resolved_at)
        )
        return [
            (record_of(Customer, row), row.ticket_id) for row in await self.database.rows(query)
        ]
