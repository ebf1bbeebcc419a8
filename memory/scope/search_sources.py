"""Turns a customer's records, and the team's, into the documents that search indexes."""

import asyncio
import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import bindparam, select

from memory.core.audience import Audience
from memory.core.offload import offload
from memory.core.records import Role, Ticket
from memory.rules import quoted_summary
from memory.rules.ticket_text import is_bare
from memory.scope.scope import Services
from memory.scope.snapshots import Learned, Lessons, Snapshot, StoredSection
from memory.search.documents import STEP, Document, Kind, Passage
from memory.store.customer_filter import which_customer
from memory.store.tables import tickets
from memory.store.ticket_rows import load_tickets_with_revisions
from memory.store.types import child_key
from memory.text.mail import own_words

TEAM = "team"
_MOST_TRIGGERS = 20
_REVISIONS = select(*tickets.c["key", "revision"]).where(
    tickets.c.customer_key == bindparam("customer"), tickets.c.significant
)


def triggers_key(procedure_key: str, audience: Audience) -> str:
    """Names the document of a procedure's triggers. Each audience has its own."""
    return f"{procedure_key}-{child_key(*audience.reach)[:12]}"


def procedure_key(document_key: str) -> str:
    return document_key.partition("-")[0]


@dataclass(frozen=True, slots=True)
class CustomerShelf:
    """A customer's tickets, facts and procedure triggers, as a search source."""

    services: Services
    shelf: str  # the customer's key

    async def version(self) -> int | None:
        snapshot = await self._refresh()
        return snapshot.version if snapshot.key else None

    async def revisions(self, *, archived: bool = True) -> Mapping[str, int]:
        snapshot = await self._snapshot()
        lessons = await _lesson_documents(snapshot.lessons)
        if archived and snapshot.archive:
            async with self.services.database.read() as connection:
                found = dict((await connection.execute(_REVISIONS, {"customer": self.shelf})).all())
        else:
            found = {key: h.revision for key, h in snapshot.headers.items() if h.significant}
        return found | {key: document.revision for key, document in lessons.items()}

    async def documents(self, keys: Sequence[str]) -> Sequence[Document]:
        lessons = await _lesson_documents((await self._snapshot()).lessons)
        found = await ticket_documents(self.services, [key for key in keys if key not in lessons])
        return found + [lessons[key] for key in keys if key in lessons]

    async def _snapshot(self) -> Snapshot:
        return self.services.snapshots.cached(self.shelf) or await self._refresh()

    async def _refresh(self) -> Snapshot:
        async with self.services.database.read() as connection:
            return (await self.services.snapshots.get(connection, which_customer(key=self.shelf)))[
                0
            ]


@dataclass(frozen=True, slots=True)
class TeamShelf:
    """The playbook and the product docs, as a search source."""

    services: Services
    shelf: str = TEAM

    async def version(self) -> int | None:
        async with self.services.database.read() as connection:
            return (await self.services.snapshots.team(connection)).version

    async def revisions(self, *, archived: bool = True) -> Mapping[str, int]:
        team = self.services.snapshots.cached_team
        playbook = {key: _procedure(each).revision for key, each in team.playbook.items()}
        return {key: each.revision for key, each in team.sections.items()} | playbook

    async def documents(self, keys: Sequence[str]) -> Sequence[Document]:
        team = self.services.snapshots.cached_team
        procedures = [_procedure(team.playbook[key]) for key in keys if key in team.playbook]
        return procedures + [_section(team.sections[key]) for key in keys if key in team.sections]


async def ticket_documents(services: Services, keys: Collection[str]) -> list[Document]:
    async with services.database.read() as connection:
        found = await load_tickets_with_revisions(connection, keys)
    length = sum(len(message.text) for ticket, _ in found for message in ticket.messages)
    return await offload(lambda: [_ticket(*each) for each in found], length)


def _section(stored: StoredSection) -> Document:
    section = stored.section
    title = section.heading or section.document
    paragraphs = tuple(Passage("", paragraph) for paragraph in section.text.split("\n\n"))
    return Document(
        section.key, stored.revision, Kind.SECTION, title, stored.updated_at, paragraphs
    )


def _ticket(ticket: Ticket, revision: int) -> Document:
    """Leaves out the bot's own messages, so that its mistakes are never recalled as knowledge."""
    passages = [
        Passage(message.author_name or message.author, own_words(message.text), message.private)
        for message in ticket.messages
        if message.role is not Role.BOT and not (message.draft or is_bare(message.text))
    ]
    if ticket.resolution and not quoted_summary.verdict(ticket):
        passages.append(Passage("", ticket.resolution))
    if (summary := ticket.summary) and not summary.extractive:
        lines = (summary.text, *summary.fix, *summary.decisions, ", ".join(summary.topics))
        passages += [Passage("", line) for line in lines if line]
    return Document(
        ticket.key,
        revision,
        Kind.TICKET,
        ticket.subject,
        ticket.created_at,
        tuple(passages),
        is_open=ticket.resolved_at is None,
        has_fix=bool(ticket.fix),
    )


def _procedure(learned: Learned) -> Document:
    procedure = learned.procedure
    passages = [Passage("", trigger) for trigger in procedure.triggers]
    passages += [Passage(STEP, step) for step in procedure.steps]
    return _document(procedure.key, Kind.PROCEDURE, procedure.name, learned.created_at, passages)


async def _lesson_documents(lessons: Lessons) -> dict[str, Document]:
    if "documents" not in lessons.memo:
        lessons.memo["documents"] = await asyncio.to_thread(
            lambda: {each.key: each for each in (*_facts(lessons), *_triggers(lessons))}
        )
    documents: dict[str, Document] = lessons.memo["documents"]
    return documents


def _facts(lessons: Lessons) -> list[Document]:
    return [
        _document(claim.id, Kind.FACT, f"{claim.key}: {claim.value}", claim.since, ())
        for claim in lessons.claims
    ]


def _triggers(lessons: Lessons) -> list[Document]:
    requests: dict[str, dict[str, datetime]] = {}
    for outcome in lessons.outcomes:
        if outcome.request:
            key = triggers_key(outcome.procedure_key, outcome.audience)
            requests.setdefault(key, {})[outcome.request] = outcome.at
    documents = []
    for key, asked in requests.items():
        learned = lessons.learned.get(procedure_key(key))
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
