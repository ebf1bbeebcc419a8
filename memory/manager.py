"""Opens the store, and hands out each customer's memory."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Self

from sqlalchemy import select

from memory.core import limits
from memory.core.audience import EVERYTHING, View
from memory.core.clock import Clock, utc_now
from memory.core.intent import Intent
from memory.core.records import Customer, Message, Ticket
from memory.core.results import CustomerHit, CustomerOverview, Erasure, Maintenance, Receipt
from memory.cross_customer.likeness import likeness
from memory.cross_customer.staff_search import search_everyone
from memory.customer import CustomerMemory
from memory.erasure import eraser, ledger, origins
from memory.recall.shelves import TeamShelf
from memory.scope import directory
from memory.scope.scope import Scope, Services
from memory.search.embedding import DEFAULT_MODEL, Embedder
from memory.search.engine import Search
from memory.search.index import Index
from memory.search.index_sync import Progress
from memory.search.lance import LanceIndex
from memory.search.pgvector import PgIndex
from memory.store.columns import customer_of
from memory.store.database import Database
from memory.store.tables import customers, tickets
from memory.store.ticket_rows import Learning, ticket_filter
from memory.tiers.docs import Docs
from memory.tiers.playbook import Playbook
from memory.tiers.promises import TeamPromises
from memory.tiers.reviews import TeamLessons
from memory.upkeep import language_check, maintenance
from memory.upkeep.indexer import Indexer

INDEX_FOLDER = "index"


class MemoryManager:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._indexer = Indexer(services)
        self.database = services.database
        self.clock = services.clock
        self.playbook = Playbook(services, index=partial(services.search.sync, TeamShelf(services)))
        self.promises = TeamPromises(services)
        self.lessons = TeamLessons(services)
        self.docs = Docs(services)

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
        return await directory.add(self._services, id, name, is_person, seen_at)

    async def customer(self, id: str) -> Customer:
        return await directory.named(self._services, id)

    async def customer_by_key(self, key: str) -> Customer | None:
        return await directory.find(self._services, key=key)

    async def customer_ids(self) -> list[str]:
        return await directory.ids(self._services)

    async def customers(self) -> list[CustomerOverview]:
        return await directory.overviews(self._services)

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
        return await eraser.erase(scope, item, person, fact_key, requested_by, request)

    async def finish_erasures(self) -> int:
        """Completes the erasures that a crash cut short or a restore undid, and counts them."""
        return await eraser.finish(self._services)

    async def locate(self, tickets: Sequence[Ticket]) -> list[origins.TicketLocation]:
        """Says, for each ticket, which customers have it already and whether it was erased."""
        return await origins.locate(self._services, tickets)

    async def erased_among(self, messages: Sequence[Message]) -> set[str]:
        """Returns the ids of the messages that were erased, so that no other ticket takes them."""
        return await origins.erased_among(self._services, messages)

    async def ledger(self) -> list[Erasure]:
        return await ledger.entries(self._services)

    async def maintain(
        self, *, retention_days: int | None = None, dry_run: bool = False
    ) -> Maintenance:
        return await maintenance.maintain(self._services, self._indexer, retention_days, dry_run)

    async def expire(self, retention_days: int) -> int:
        """Removes the tickets that are past the retention period, and counts them."""
        return await maintenance.expire(self._services, retention_days)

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
        return await language_check.check_language(self._services)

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
        async with self.database.read() as connection:
            return [(customer_of(row), row.ticket_id) for row in await connection.execute(query)]
