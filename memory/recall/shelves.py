"""Reads what is on each shelf from the database, as the documents that search indexes."""

import asyncio
import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, lru_cache, partial
from operator import attrgetter

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.facts import load_claims
from memory.facts.reconcile import reconcile
from memory.limits import offload
from memory.procedures.rows import Learned, Outcome, load_learned, load_outcomes, taught_by
from memory.records.accounts import Note
from memory.records.issues import Issue, IssueKind, IssueState
from memory.records.lessons import Claim, Fact, ProcedureStatus, Section
from memory.scope import Services
from memory.search.documents import EVERYONE, STEP, TEAM, Document, Kind, Passage, ticket_document
from memory.store.notes import load_notes
from memory.store.rows import record_of, select_in
from memory.store.tables import (
    child_key,
    customers,
    flags,
    issues,
    mentions,
    procedures,
    sections,
    team,
    tickets,
)
from memory.store.tickets import load_tickets_with_revisions, shown_by
from memory.text.markdown import plain
from memory.visibility import STAFF_VIEW, Audience, View

_MOST_TRIGGERS = 20
_RECORD_BYTES = 2000  # for a claim, a procedure or an outcome, with all that is derived from it


@dataclass(frozen=True, slots=True)
class StoredSection:
    section: Section
    revision: int
    updated_at: datetime
    staff_only: bool

    def document(self) -> Document:
        section = self.section
        title = section.heading or section.document
        passages = tuple(Passage("", plain(each)) for each in section.text.split("\n\n"))
        return Document(section.key, self.revision, Kind.SECTION, title, self.updated_at, passages)


@dataclass(frozen=True)
class Lessons:
    """What a customer or the team has besides tickets, at one version, whoever may see it.

    It changes less often than tickets do, and is cached with its owner's shelf.
    """

    version: int = 0
    procedures: Mapping[str, Learned] = field(default_factory=dict)  # the team's are its playbook
    sections: Mapping[str, StoredSection] = field(default_factory=dict)
    issues: Mapping[str, Issue] = field(default_factory=dict)
    claims: Sequence[Claim] = ()
    outcomes: Sequence[Outcome] = ()
    objections: frozenset[str] = frozenset()  # keys of procedures that the model flagged
    notes: Sequence[Note] = ()
    has_entities: bool = False

    @cached_property
    def size(self) -> int:
        count = len(self.procedures) + len(self.sections) + len(self.claims) + len(self.outcomes)
        return _RECORD_BYTES * count + sum(len(s.section.text) for s in self.sections.values())

    @cached_property
    def revisions(self) -> Mapping[str, int]:
        found = {key: each.revision for key, each in self.sections.items()}
        return found | {key: each.revision for key, each in self._documents.items()}

    def document(self, key: str) -> Document:
        return self.sections[key].document() if key in self.sections else self._documents[key]

    def history(self, view: View) -> list[Fact]:
        """Every fact that follows from the claims that the view shows, by key and then by date."""
        # Reconciling is slow, so it is done again only for the keys that have a hidden claim.
        partly_hidden = {claim.key for claim in self.claims if not view.shows(claim.audience)}
        whole = [fact for fact in self._history if fact.key not in partly_hidden]
        shown = (c for c in self.claims if c.key in partly_hidden and view.shows(c.audience))
        return sorted(whole + reconcile(shown), key=attrgetter("key"))

    def readable_sections(self, view: View) -> Collection[str]:
        return self.sections if view.is_staff else self._public_sections

    @cached_property
    def public_issues(self) -> Mapping[str, Issue]:
        return {key: each for key, each in self.issues.items() if each.public_text}

    @cached_property
    def outages(self) -> Sequence[Issue]:
        """Those that customers may be told of, newest first."""
        found = (each for each in self.public_issues.values() if each.kind is IssueKind.OUTAGE)
        return sorted(found, key=attrgetter("opened_at"), reverse=True)

    @cached_property
    def _history(self) -> list[Fact]:
        return reconcile(self.claims)

    @cached_property
    def _public_sections(self) -> frozenset[str]:
        return frozenset(key for key, each in self.sections.items() if not each.staff_only)

    @cached_property
    def _documents(self) -> dict[str, Document]:
        approved = [
            _procedure(each)
            for each in self.procedures.values()
            if each.procedure.status is ProcedureStatus.APPROVED
        ]
        known, facts = map(_issue, self.issues.values()), map(_fact, self.claims)
        return {each.key: each for each in (*approved, *known, *facts, *_triggers(self))}


@dataclass(frozen=True, slots=True)
class OwnShelf:
    """A customer's tickets, facts and procedure triggers, or the team's playbook and docs."""

    services: Services
    shelf: str  # the customer's key, or `TEAM`

    async def lessons(self, version: int | None = None) -> Lessons:
        """Pass the owner's version of them if you have just read it."""
        if version is None:
            theirs = select(customers.c.lessons_version).where(customers.c.key == self.shelf)
            async with self.services.database.read() as connection:
                version = await connection.scalar(
                    select(team.c.version) if self.shelf == TEAM else theirs
                )
        if version is None:  # there is no such customer
            return Lessons()
        return await self.services.search.records(self.shelf, version, partial(self._load, version))

    async def revisions(self, keys: Collection[str] | None = None) -> Mapping[str, int]:
        # With the customer in the query, SQLite would scan all their tickets to find a few keys.
        ours = [tickets.c.customer_key == self.shelf] if keys is None else []
        found = await _ticket_revisions(self.services, keys, *ours)
        return found | _chosen((await self.lessons()).revisions, keys)

    async def documents(self, keys: Sequence[str]) -> Sequence[Document]:
        found = await _ticket_documents(self.services, keys, owner=self.shelf)
        if len(found) < len(keys):
            lessons = await self.lessons()
            found += map(lessons.document, _chosen(lessons.revisions, keys))
        return found

    async def _load(self, version: int) -> Lessons:
        async with self.services.database.read() as connection:
            if self.shelf == TEAM:
                lessons = await _team_lessons(connection, version)
            else:
                lessons = await _customer_lessons(connection, self.shelf, version)
        await asyncio.to_thread(lambda: lessons.revisions)  # it hashes every fact and procedure
        return lessons


@dataclass(frozen=True, slots=True)
class EveryoneShelf:
    """Every customer's tickets that staff may read. Only the staff's search reads this shelf.

    Its vectors are copies. One look in one table is far quicker than a look in each customer's.
    """

    services: Services
    shelf: str = EVERYONE

    async def revisions(self, keys: Collection[str] | None = None) -> Mapping[str, int]:
        return await _ticket_revisions(self.services, keys, shown_by(STAFF_VIEW))

    async def documents(self, keys: Sequence[str]) -> Sequence[Document]:
        return await _ticket_documents(self.services, keys)

    async def owners(self, keys: Sequence[str]) -> Mapping[str, Sequence[str]]:
        query, found = select(*tickets.c["customer_key", "key"]), defaultdict(list)
        async with self.services.database.read() as connection:
            for owner, key in await select_in(connection, query, tickets.c.key, keys):
                found[owner].append(key)
        return found


def triggers_key(procedure_key: str, audience: Audience) -> str:
    """Names the document of a procedure's triggers. Each audience has its own."""
    return f"{procedure_key}-{_digest(audience.reach)}"


@lru_cache(maxsize=1024)
def _digest(reach: tuple[str, str]) -> str:
    return child_key(*reach)[:12]


def procedure_key(document_key: str) -> str:
    return document_key.partition("-")[0]


async def _customer_lessons(connection: AsyncConnection, key: str, version: int) -> Lessons:
    objections = select(flags.c.procedure_key).where(
        flags.c.customer_key == key, flags.c.ticket_key.is_not(None)
    )
    has_entities = select(exists().where(mentions.c.customer_key == key))
    return Lessons(
        version,
        await load_learned(connection, taught_by(key)),
        claims=await load_claims(connection, key),
        outcomes=await load_outcomes(connection, key),
        notes=await load_notes(connection, key),
        objections=frozenset(await connection.scalars(objections)),
        has_entities=bool(await connection.scalar(has_entities)),
    )


async def _team_lessons(connection: AsyncConnection, version: int) -> Lessons:
    playbook = await load_learned(connection, procedures.c.status == ProcedureStatus.APPROVED)
    rows = await connection.execute(select(sections))
    docs = {}
    for row in rows:
        section = record_of(Section, row, text=row.correction or row.text)
        docs[row.key] = record_of(StoredSection, row, section=section)
    rows = await connection.execute(select(issues).where(issues.c.state != IssueState.DISMISSED))
    known = (record_of(Issue, row) for row in rows)
    current = {e.key: e for e in known if e.state is IssueState.OPEN or e.public_text}
    return Lessons(version, playbook, docs, current)


def _chosen(revisions: Mapping[str, int], keys: Collection[str] | None) -> dict[str, int]:
    wanted = revisions if keys is None else keys
    return {key: revisions[key] for key in wanted if key in revisions}


async def _ticket_revisions(
    services: Services, keys: Collection[str] | None, *where: ColumnElement[bool]
) -> dict[str, int]:
    query = select(*tickets.c["key", "revision"]).where(tickets.c.significant, *where)
    async with services.database.read() as connection:
        if keys is None:  # in the order of their owners, so that a batch is copied from few shelves
            rows = list(await connection.execute(query.order_by(tickets.c.customer_key)))
        else:
            rows = await select_in(connection, query, tickets.c.key, keys)
    return {row.key: row.revision for row in rows}


async def _ticket_documents(
    services: Services, keys: Collection[str], owner: str | None = None
) -> list[Document]:
    async with services.database.read() as connection:
        found = await load_tickets_with_revisions(connection, keys)
    if owner:  # an imported fact has any id that its file gives it, even the key of a ticket
        found = [
            (t, revision) for t, revision in found if t.key == child_key(owner, "ticket", t.id)
        ]
    length = sum(len(message.text) for ticket, _ in found for message in ticket.messages)
    return await offload(lambda: [ticket_document(*each) for each in found], length)


def _procedure(learned: Learned) -> Document:
    procedure = learned.procedure
    passages = [Passage("", trigger) for trigger in procedure.triggers]
    passages += [Passage(STEP, step) for step in procedure.steps]
    return _document(procedure.key, Kind.PROCEDURE, procedure.name, learned.created_at, passages)


def _issue(issue: Issue) -> Document:
    """The title helps to find an issue. No text of a match is shown, so it stays staff's."""
    passages = [Passage("", text) for text in (issue.wording, issue.news) if text]
    return _document(issue.key, Kind.ISSUE, issue.title, issue.opened_at, passages)


def _fact(claim: Claim) -> Document:
    return _document(claim.id, Kind.FACT, f"{claim.key}: {claim.value}", claim.since, ())


def _triggers(lessons: Lessons) -> list[Document]:
    requests: dict[str, dict[str, datetime]] = {}
    for outcome in lessons.outcomes:
        if outcome.request:
            key = triggers_key(outcome.procedure_key, outcome.audience)
            requests.setdefault(key, {})[outcome.request] = outcome.at
    documents = []
    for key, asked in requests.items():
        learned = lessons.procedures.get(procedure_key(key))
        passages = [Passage("", request) for request in list(asked)[-_MOST_TRIGGERS:]]
        name = learned.procedure.name if learned else passages[0].text
        documents.append(_document(key, Kind.PROCEDURE, name, max(asked.values()), passages))
    return documents


def _document(
    key: str, kind: Kind, title: str, at: datetime, passages: Iterable[Passage]
) -> Document:
    """Makes a document whose revision is a hash of its content."""
    document = Document(key, 0, kind, title, at, tuple(passages))
    digest = hashlib.blake2b(repr(document).encode(), digest_size=7).digest()
    return replace(document, revision=int.from_bytes(digest))
