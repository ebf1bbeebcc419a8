"""A customer's snapshot as one view sees it. Nothing hidden is ranked or reconciled."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar

from memory.core.audience import View
from memory.core.records import Fact, Procedure, ProcedureStatus, Promise
from memory.rules.reconcile import reconcile, true_at
from memory.scope.scope import Scope
from memory.scope.search_sources import triggers_key
from memory.scope.snapshots import Learned, Snapshot, TeamSnapshot, TicketHeader, archived_headers
from memory.store.lesson_rows import Outcome

T = TypeVar("T")
_MOST_MEMOS = 64


@dataclass(frozen=True, slots=True)
class VisibleMemory:
    snapshot: Snapshot
    team: TeamSnapshot
    view: View
    now: datetime
    as_of: datetime | None = None

    @property
    def headers(self) -> Mapping[str, TicketHeader]:
        """The visible tickets, newest first."""
        return self.cached("headers", self._headers)

    @property
    def searchable(self) -> frozenset[str]:
        return self.cached(
            "searchable", lambda: frozenset(k for k, h in self.headers.items() if h.significant)
        )

    @property
    def history(self) -> list[Fact]:
        claims = self.snapshot.lessons.claims
        return _memo(
            self.snapshot.lessons.memo,
            ("history", self.view),
            lambda: reconcile(claim for claim in claims if self.view.shows(claim.audience)),
        )

    @property
    def facts(self) -> list[Fact]:
        """The visible facts that are true now, or were at `as_of`."""
        return true_at(self.history, self._moment)

    @property
    def promises(self) -> list[Promise]:
        """Open and done, as they stood at this moment, soonest due first."""
        return [
            each
            if each.done_at is None or self._is_past(each.done_at)
            else replace(each, done_at=None)
            for each in self.snapshot.lessons.promises
            if self.view.shows(each.audience, each.staff_access) and self._is_past(each.made_at)
        ]

    @property
    def outcomes(self) -> Mapping[str, list[Outcome]]:
        """The visible outcomes of each procedure, oldest first."""
        return self._cached_with_lessons("outcomes", self._outcomes)

    @property
    def learned(self) -> Mapping[str, Learned]:
        """The customer's own procedures, with the triggers and track record that this view sees."""
        return self._cached_with_lessons("learned", self._learned)

    @property
    def trigger_keys(self) -> frozenset[str]:
        return self._cached_with_lessons(
            "triggers",
            lambda: frozenset(
                triggers_key(key, outcome.audience)
                for key, outcomes in self.outcomes.items()
                for outcome in outcomes
                if outcome.request and self.procedure(key)
            ),
            self.team.version,
        )

    def procedure(self, key: str) -> Procedure | None:
        """Returns the customer's or the playbook's procedure, unless it is hidden or retired."""
        found = self.learned.get(key) or self.team.playbook.get(key)
        usable = found and found.procedure.status is not ProcedureStatus.RETIRED
        return found.procedure if found and usable else None

    def withholds(self, key: str) -> bool:
        """It failed for this customer last time, or the model found that a fact rules it out."""
        failed_last = key in self.outcomes and not self.outcomes[key][-1].worked
        return failed_last or key in self.snapshot.lessons.objections

    def cached(self, name: object, derive: Callable[[], T]) -> T:
        """Derives something once for this snapshot and view."""
        return _memo(self.snapshot.memo, (name, self.view, self.as_of), derive)

    def _cached_with_lessons(self, name: str, derive: Callable[[], T], *also: object) -> T:
        return _memo(self.snapshot.lessons.memo, (name, self.view, self.as_of, *also), derive)

    @property
    def _moment(self) -> datetime:
        """The time at which facts are judged. It allows for a speaker's clock that runs ahead."""
        claims = self.snapshot.lessons.claims
        return self.as_of or (max(self.now, claims[-1].stated_at) if claims else self.now)

    def _is_past(self, moment: datetime) -> bool:
        return self.as_of is None or moment < self.as_of

    def _headers(self) -> dict[str, TicketHeader]:
        shown = [
            header
            for header in self.snapshot.headers.values()
            if self.view.shows(header.audience, header.staff_access)
            and self._is_past(header.created_at)
        ]
        shown.sort(key=lambda header: (header.created_at, header.id), reverse=True)
        return {
            header.key: header
            if self._is_past(header.resolved_at or header.updated_at)
            else replace(header, resolved_at=None, decisions=(), preferences=())
            for header in shown
        }

    def _outcomes(self) -> dict[str, list[Outcome]]:
        found: dict[str, list[Outcome]] = {}
        for outcome in self.snapshot.lessons.outcomes:
            if self.view.shows(outcome.audience) and self._is_past(outcome.at):
                found.setdefault(outcome.procedure_key, []).append(outcome)
        return found

    def _learned(self) -> dict[str, Learned]:
        found = {}
        for key, learned in self.snapshot.lessons.learned.items():
            outcomes = self.outcomes.get(key, [])
            if self.view.shows(learned.audience) and (
                outcomes or self._is_past(learned.created_at)
            ):
                failures = [outcome.at for outcome in outcomes if not outcome.worked]
                procedure = replace(
                    learned.procedure,
                    triggers=tuple(dict.fromkeys(o.request for o in outcomes if o.request)),
                    worked=len(outcomes) - len(failures),
                    failed=len(failures),
                    last_failed=max(failures, default=None),
                )
                found[key] = replace(learned, procedure=procedure)
        return found


async def with_archived(
    scope: Scope, visible: VisibleMemory, keys: Collection[str] | None = None
) -> VisibleMemory:
    """The same, with the headers of these archived tickets too, or of all of them."""
    snapshot = visible.snapshot
    if not snapshot.archive:
        return visible
    async with scope.services.database.read() as connection:
        headers = await archived_headers(connection, snapshot, keys)
    if keys is not None:  # a few of an insight's tickets would only make its count waver
        headers = {key: replace(header, insight=None) for key, header in headers.items()}
    return replace(
        visible, snapshot=replace(snapshot, headers={**headers, **snapshot.headers}, memo={})
    )


async def load_everything_visible(scope: Scope) -> VisibleMemory:
    """With every archived ticket, for work that must miss none, such as an export or an erasure."""
    return await with_archived(scope, await load_visible(scope))


async def load_visible(scope: Scope, as_of: datetime | None = None) -> VisibleMemory:
    services = scope.services
    async with services.database.read() as connection:
        snapshot, team = await services.snapshots.get(connection, scope.which_customer)
    return VisibleMemory(snapshot, team, scope.view, as_of or services.now(), as_of)


def _memo(memo: dict[Any, Any], key: object, derive: Callable[[], T]) -> T:
    value: T | None = memo.get(key)
    if value is None:
        if len(memo) >= _MOST_MEMOS:  # each `as_of` adds some
            memo.clear()
        value = memo[key] = derive()
    return value
