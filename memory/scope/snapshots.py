"""What recall needs to know about a customer, kept in memory for as long as it is current.

Other processes write too, so a snapshot is brought up to date on every use. One statement
returns the tickets whose revision is newer than the snapshot, and usually there are none.
"""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.core.audience import Audience, StaffAccess, View
from memory.core.cache import Cache
from memory.core.records import Procedure, Promise, Section, SectionHit, Summary
from memory.rules.reconcile import Claim
from memory.search.documents import Match
from memory.search.term_lists import Archive
from memory.store.archive_rows import IS_ARCHIVED, load_archive
from memory.store.columns import AnyRow, audience_of, from_json
from memory.store.customer_filter import IS_CUSTOMER
from memory.store.key_queries import select_in
from memory.store.lesson_rows import Outcome, load_claims, load_outcomes, procedure_of
from memory.store.promise_rows import load_promises
from memory.store.tables import (
    customers,
    flags,
    mentions,
    procedures,
    promises,
    sections,
    team,
    tickets,
)

_MOST_RECORDS = 100_000  # over all cached customers; about 60 MB

_HEADER_COLUMNS = [
    c for c in tickets.c if c.name not in ("customer_key", "resolution", "scratchpad", "folded")
]
_CHANGES = (
    select(
        team.c.version.label("team"),
        customers.c.key.label("customer_key"),
        customers.c.lessons_version,
        *_HEADER_COLUMNS,
    )
    .outerjoin_from(team, customers, IS_CUSTOMER)
    .outerjoin(
        tickets,
        (tickets.c.customer_key == customers.c.key)
        & (tickets.c.revision > bindparam("since"))
        & ~IS_ARCHIVED,
    )
)
_TEAM_VERSION = select(team.c.version)


@dataclass(frozen=True, slots=True)
class TicketHeader:
    """A ticket without its messages."""

    key: str
    id: str
    subject: str
    url: str | None
    audience: Audience
    staff_access: StaffAccess
    created_at: datetime
    updated_at: datetime
    resolved_at: datetime | None
    significant: bool
    insight: str | None
    revision: int
    decisions: tuple[str, ...]
    preferences: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Learned:
    """A stored procedure, with its audience and its date."""

    procedure: Procedure
    audience: Audience
    created_at: datetime
    ticket_key: str | None = None  # the ticket that taught it


@dataclass(frozen=True, slots=True)
class Lessons:
    """A customer's facts, procedures and promises, which change less often than tickets."""

    version: int = 0
    claims: Sequence[Claim] = ()
    learned: Mapping[str, Learned] = field(default_factory=dict)
    outcomes: Sequence[Outcome] = ()
    objections: frozenset[str] = frozenset()  # keys of procedures that the model flagged
    promises: Sequence[Promise] = ()
    has_entities: bool = False
    memo: dict[Any, Any] = field(default_factory=dict)  # what has been derived from them


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A customer's ticket headers and lessons at one version, whoever may see them."""

    key: str = ""
    version: int = 0  # the highest revision of any ticket or lesson
    headers: Mapping[str, TicketHeader] = field(default_factory=dict)
    lessons: Lessons = field(default_factory=Lessons)
    archive: Archive = field(default_factory=Archive)  # the tickets that have no header here
    memo: dict[Any, Any] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return (
            10
            + len(self.archive) // 4
            + len(self.headers)
            + len(self.lessons.claims)
            + len(self.lessons.outcomes)
        )


@dataclass(frozen=True, slots=True)
class StoredSection:
    section: Section
    revision: int
    updated_at: datetime


@dataclass(frozen=True, slots=True)
class TeamSnapshot:
    """The playbook and the product docs at one version."""

    version: int = -1
    playbook: Mapping[str, Learned] = field(default_factory=dict)  # the approved procedures
    sections: Mapping[str, StoredSection] = field(default_factory=dict)
    public_sections: frozenset[str] = frozenset()

    def readable_sections(self, view: View) -> Collection[str]:
        return self.sections if view.is_staff else self.public_sections

    def hits(self, matches: Sequence[Match]) -> list[SectionHit]:
        return [SectionHit(self.sections[m.key].section, m.score, m.strong) for m in matches]


class Snapshots:
    """The cache of snapshots. The least recently used customers leave it first."""

    def __init__(self) -> None:
        self._by_key: Cache[str, Snapshot] = Cache(_MOST_RECORDS, lambda snapshot: snapshot.size)
        self._keys: Cache[str, str] = Cache(_MOST_RECORDS // 10)  # by id, as last seen
        self._team = TeamSnapshot()

    async def get(
        self, connection: AsyncConnection, which_customer: Mapping[str, str | None]
    ) -> tuple[Snapshot, TeamSnapshot]:
        """The current snapshots. That of an unknown customer is empty."""
        id = which_customer["by_id"]
        earlier = (
            self.cached(which_customer["by_key"] or self._keys.get(id or "", "")) or Snapshot()
        )
        since = earlier.version if earlier.key else -1
        rows = (await connection.execute(_CHANGES, {**which_customer, "since": since})).all()
        key = rows[0].customer_key
        if earlier.key not in ("", key):  # they were erased, and the id may be a new customer's
            self.forget(earlier.key)
            return await self.get(connection, which_customer)
        team_snapshot = await self._team_at(connection, rows[0].team)
        if key is None:
            return Snapshot(), team_snapshot
        if id:
            self._keys[id] = key
        snapshot = await _refresh(connection, earlier, rows)
        if snapshot.version > (self.cached(key) or Snapshot()).version:
            self._by_key[key] = snapshot
        return snapshot, team_snapshot

    def cached(self, key: str) -> Snapshot | None:
        """The snapshot from the last `get`, unless it has been evicted."""
        return self._by_key.get(key)

    async def team(self, connection: AsyncConnection) -> TeamSnapshot:
        return await self._team_at(
            connection, (await connection.execute(_TEAM_VERSION)).scalar_one()
        )

    @property
    def cached_team(self) -> TeamSnapshot:
        return self._team

    def forget(self, key: str) -> None:
        self._by_key.pop(key, None)

    async def _team_at(self, connection: AsyncConnection, version: int) -> TeamSnapshot:
        if self._team.version < version:
            playbook = await _procedures(connection, procedures.c.status == "approved")
            rows = (await connection.execute(select(sections))).all()
            public = frozenset(row.key for row in rows if not row.staff_only)
            if self._team.version < version:  # another task may have loaded a later one meanwhile
                self._team = TeamSnapshot(
                    version, playbook, {r.key: _section(r) for r in rows}, public
                )
        return self._team


async def _refresh(
    connection: AsyncConnection, earlier: Snapshot, rows: Sequence[AnyRow]
) -> Snapshot:
    key, lessons_version = rows[0].customer_key, rows[0].lessons_version
    changed = await _headers([row for row in rows if row.key])
    if not changed and earlier.key and earlier.lessons.version == lessons_version:
        return earlier
    headers, lessons = {**earlier.headers, **changed}, earlier.lessons
    archive = earlier.archive
    if lessons.version != lessons_version:
        lessons = await _lessons(connection, key, lessons_version)
        # Whatever deletes or archives a ticket also changes the lessons' version.
        archive, remaining = await load_archive(connection, key)
        headers = {each: header for each, header in headers.items() if each in remaining}
    revisions = (header.revision for header in changed.values())
    return Snapshot(
        key, max(earlier.version, lessons_version, *revisions), headers, lessons, archive
    )


async def archived_headers(
    connection: AsyncConnection, snapshot: Snapshot, keys: Collection[str] | None = None
) -> dict[str, TicketHeader]:
    """Reads the headers of these archived tickets, or of all. They are never cached."""
    if keys is None:
        query = select(*_HEADER_COLUMNS).where(tickets.c.customer_key == snapshot.key, IS_ARCHIVED)
        return await _headers((await connection.execute(query)).all())
    # With the customer in the query, SQLite would scan all their tickets to find these few.
    query = select(*_HEADER_COLUMNS, tickets.c.customer_key)
    rows = await select_in(connection, query, tickets.c.key, keys)
    return await _headers([row for row in rows if row.customer_key == snapshot.key])


async def _lessons(connection: AsyncConnection, key: str, version: int) -> Lessons:
    objections = select(flags.c.procedure_key).where(
        flags.c.customer_key == key, flags.c.ticket_key.is_not(None)
    )
    own = (procedures.c.customer_key == key) & procedures.c.copy_of.is_(None)
    return Lessons(
        version,
        await load_claims(connection, key),
        await _procedures(connection, own),
        await load_outcomes(connection, key),
        frozenset(await connection.scalars(objections)),
        await load_promises(connection, promises.c.customer_key == key),
        bool(await connection.scalar(select(exists().where(mentions.c.customer_key == key)))),
    )


def _section(row: AnyRow) -> StoredSection:
    section = Section(row.document, row.heading, row.text, row.url, row.key)
    return StoredSection(section, row.revision, row.updated_at)


async def _procedures(connection: AsyncConnection, which: Any) -> dict[str, Learned]:
    rows = await connection.execute(select(procedures).where(which).order_by(procedures.c.id))
    return {
        row.key: Learned(
            procedure_of(row).without_placeholders(),
            audience_of(row),
            row.created_at,
            row.ticket_key,
        )
        for row in rows
    }


async def _headers(rows: Sequence[AnyRow]) -> dict[str, TicketHeader]:
    headers: dict[str, TicketHeader] = {}
    for start in range(0, len(rows), 250):
        if start:
            await asyncio.sleep(0)  # a big customer's first load must not hold up the loop
        headers.update({row.key: _header(row) for row in rows[start : start + 250]})
    return headers


def _header(row: AnyRow) -> TicketHeader:
    summary = from_json(Summary, row.summary) if row.summary else Summary("")
    return TicketHeader(
        row.key, row.id, row.subject, row.url, audience_of(row), row.staff_access, row.created_at,
        row.updated_at, row.resolved_at, row.significant, row.insight, row.revision,
        summary.decisions, summary.preferences,
    )  # fmt: skip
