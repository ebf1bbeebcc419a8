"""One customer's memory, which is the only way to read or write their data."""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime, tzinfo
from typing import Any

from memory.core import limits
from memory.core.audience import View
from memory.core.clock import in_utc
from memory.core.entities import Entity
from memory.core.intent import Intent
from memory.core.records import Recall, Ticket
from memory.core.results import Item, Stored
from memory.entities import LONGEST_NAME, Graph
from memory.erasure import people
from memory.portable import dry_run, exporter, restorer
from memory.recall import items
from memory.recall.recall import recall
from memory.scope.scope import CustomerWrite, Scope
from memory.scope.tombstones import Tombstones
from memory.store.tables import tickets
from memory.store.ticket_rows import shown_by, ticket_filter
from memory.tiers import sanitizer
from memory.tiers.episodic import Tickets
from memory.tiers.notebook import Notebook
from memory.tiers.procedural import Procedures
from memory.tiers.promises import Promises
from memory.tiers.semantic import Facts
from memory.tiers.tool_log import ToolLog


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

    async def entities(self, name: str = "", *, without: Collection[str] = ()) -> list[Entity]:
        """The entity with this name or alias, or with no name the 50 that most tickets name.

        `without` holds the keys of tickets to leave out.
        """
        limits.check_length(name, LONGEST_NAME, "An entity's name")
        shown = [shown_by(self.view), tickets.c.key.not_in(without)]
        async with self._scope.services.database.read() as connection:
            graph = Graph(connection, await self._scope.key(connection), shown)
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
        async with self._scope.services.database.read() as connection:
            return await people.author_called(connection, await self._scope.key(connection), name)

    async def has_erasures(self) -> bool:
        """Whether anything was erased under this id, even if the customer no longer exists."""
        services = self._scope.services
        async with services.database.read() as connection:
            return bool(await Tombstones.load(connection, services.salts, self._scope.customer_id))

    async def forecast(self, given: Sequence[Ticket | Mapping[str, Any]]) -> list[Stored]:
        """Returns what `tickets.store` or `restore` would report for each, and writes nothing."""
        return await dry_run.forecast(self._scope, given)

    def export(self) -> AsyncIterator[dict[str, Any]]:
        return exporter.export(self._scope)

    async def restore(
        self, records: Sequence[Mapping[str, Any]], *, timezone: tzinfo = UTC
    ) -> list[Stored]:
        """Imports exported records, all or none. `timezone` is for times that name no zone."""
        return await restorer.restore(self._scope, records, timezone)
