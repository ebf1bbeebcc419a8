"""A customer's memory as one view sees it at one moment. Nothing hidden is ranked or reconciled."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import islice
from operator import attrgetter

from sqlalchemy import exists, select

from memory.facts.reconcile import present, true_at
from memory.procedures.rows import Learned, Outcome
from memory.promises import visible_promises
from memory.recall.shelves import Lessons, OwnShelf, triggers_key
from memory.records.accounts import Note, NoteKind
from memory.records.lessons import Fact, Procedure, ProcedureStatus, Promise
from memory.scope import Scope, Services
from memory.search.documents import TEAM
from memory.store.rows import IS_CUSTOMER, AnyRow, select_in
from memory.store.tables import customers, promises, team, tickets
from memory.store.tickets import shown_by
from memory.visibility import View

_MOST_ALIKE = 3
_HAS_OPEN_PROMISES = exists().where(
    promises.c.customer_key == customers.c.key, promises.c.done_at.is_(None)
)
_VERSIONS = select(
    team.c.version, *customers.c["key", "lessons_version"], _HAS_OPEN_PROMISES.label("is_owed")
).outerjoin_from(team, customers, IS_CUSTOMER)
_HEADERS = select(*tickets.c["key", "id", "subject", "url", "created_at", "customer_key"])


@dataclass(frozen=True)
class VisibleMemory:
    services: Services
    key: str  # the customer's; empty if they do not exist
    lessons: Lessons
    team: Lessons
    view: View
    now: datetime
    as_of: datetime | None
    has_open_promises: bool  # if not, the brief saves a statement

    async def tickets(self, keys: Collection[str] | None = None) -> dict[str, AnyRow]:
        """The subjects and dates of these visible tickets, or of all, newest first."""
        query = _HEADERS.where(shown_by(self.view))
        async with self.services.database.read() as connection:
            if keys is None:
                rows = list(await connection.execute(query.filter_by(customer_key=self.key)))
            else:  # with the customer in the query, SQLite would scan all their tickets
                rows = await select_in(connection, query, tickets.c.key, keys)
        rows.sort(key=attrgetter("created_at", "id"), reverse=True)
        return {row.key: row for row in rows if row.customer_key == self.key}

    async def promises(self) -> list[Promise]:
        async with self.services.database.read() as connection:
            return await visible_promises(connection, self.key, self.view)

    @cached_property
    def history(self) -> list[Fact]:
        return self.lessons.history(self.view)

    @cached_property
    def facts(self) -> list[Fact]:
        """The visible facts that are true now, or were at `as_of`."""
        return true_at(self.history, self.as_of or present(self.lessons.claims, self.now))

    @cached_property
    def outcomes(self) -> Mapping[str, list[Outcome]]:
        """The visible outcomes of each procedure, oldest first."""
        found: dict[str, list[Outcome]] = {}
        for outcome in self.lessons.outcomes:
            if self.view.shows(outcome.audience) and self.is_past(outcome.at):
                found.setdefault(outcome.procedure_key, []).append(outcome)
        return found

    @cached_property
    def learned(self) -> Mapping[str, Learned]:
        """The customer's own procedures that this view shows."""
        return {
            key: each
            for key, each in self.lessons.procedures.items()
            if self.view.shows(each.audience)
            and (key in self.outcomes or self.is_past(each.created_at))
        }

    @cached_property
    def notes(self) -> list[Note]:
        """The lines of their page. What a model has written makes mere likeness redundant."""
        shown = [each for each in self._shown_notes if each.kind is not NoteKind.ALIAS]
        written = [each for each in shown if each.kind is not NoteKind.ALIKE]
        covered = {id for each in written if each.kind is NoteKind.PROBLEM for id in each.tickets}
        alike = (e for e in shown if e.kind is NoteKind.ALIKE and covered.isdisjoint(e.tickets))
        return [*written, *islice(alike, _MOST_ALIKE)]

    @property
    def aliases(self) -> list[list[str]]:
        """Each group of names that mean one entity."""
        return [each.text.splitlines() for each in self._shown_notes if each.kind is NoteKind.ALIAS]

    @property
    def _shown_notes(self) -> list[Note]:
        """A note sums up tickets of any date, so a recall of the past has none."""
        return [e for e in self.lessons.notes if self.view.shows(e.audience) and not self.as_of]

    @property
    def trigger_keys(self) -> frozenset[str]:
        return frozenset(
            triggers_key(key, outcome.audience)
            for key, outcomes in self.outcomes.items()
            if self.procedure(key)
            for outcome in outcomes
            if outcome.request
        )

    def known(self, key: str) -> Learned | None:
        return self.learned.get(key) or self.team.procedures.get(key)

    def offered(self, key: str) -> Procedure | None:
        """The procedure, unless it failed for them last time or a fact of theirs rules it out."""
        failed_last = key in self.outcomes and not self.outcomes[key][-1].worked
        return None if failed_last or key in self.lessons.objections else self.procedure(key)

    def solved_by(self, key: str) -> tuple[str, ...]:
        """The keys of the tickets on which the procedure worked."""
        return tuple(each.ticket_key for each in self.outcomes.get(key, ()) if each.worked)

    def procedure(self, key: str) -> Procedure | None:
        """Returns the customer's or the playbook's procedure, unless it is hidden or retired."""
        found = self.known(key)
        usable = found and found.procedure.status is not ProcedureStatus.RETIRED
        return found.procedure if found and usable else None

    def is_past(self, moment: datetime) -> bool:
        return self.as_of is None or moment < self.as_of


async def load_visible(scope: Scope, as_of: datetime | None = None) -> VisibleMemory:
    """Other processes write too, so the versions of what is cached are read every time."""
    services = scope.services
    async with services.database.read() as connection:
        row = (await connection.execute(_VERSIONS, scope.which_customer)).one()
    ours = await OwnShelf(services, row.key).lessons(row.lessons_version) if row.key else None
    return VisibleMemory(
        services,
        row.key or "",
        ours or Lessons(),
        await OwnShelf(services, TEAM).lessons(row.version),
        scope.view,
        as_of or services.now(),
        as_of,
        row.is_owed,
    )
