"""Product docs, split by heading and shared by all customers."""

import asyncio
import builtins
from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from sqlalchemy import delete, func, select, update

from memory import limits
from memory.errors import InvalidInputError, NotFoundError
from memory.procedures.names import check_for_everyone
from memory.recall.shelves import OwnShelf
from memory.records.lessons import Section
from memory.records.results import DocChanges, DocOverview, SectionHit
from memory.scope import Services, team_changed
from memory.search.documents import TEAM, Kind
from memory.search.index import Progress
from memory.store.rows import delete_in, insert_all, note_changes, select_in
from memory.store.tables import child_key, sections
from memory.text.masking import MASK, mask
from memory.visibility import EVERYTHING, View

_CONTENT = ("key", "origin", "document", "position", "heading", "text", "url", "staff_only")
_GONE = "That section is no longer in the docs."


class Docs:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._database = services.database
        self._shelf = OwnShelf(services, TEAM)

    async def replace(
        self, origin: str, documents: Mapping[str, Sequence[Section]], *, staff_only: bool = False
    ) -> DocChanges:
        """Makes these the only documents from `origin`, such as a folder, and indexes them."""
        changes = await self.store(origin, documents, staff_only=staff_only)
        await self.index()
        return changes

    async def index(self, progress: Progress | None = None) -> None:
        """Embeds the sections that have no vectors yet. If it is stopped, its work is kept."""
        await self._services.search.sync(self._shelf, progress)

    async def store(
        self, origin: str, documents: Mapping[str, Sequence[Section]], *, staff_only: bool = False
    ) -> DocChanges:
        """Like `replace`, but the documents are found only by keyword until they are indexed."""
        origin = mask(origin)
        new = await asyncio.to_thread(
            lambda: {
                mask(name): _rows(origin, mask(name), parts, staff_only)
                for name, parts in documents.items()
                if parts
            }
        )
        async with self._database.write() as connection:
            stamp = {"revision": await team_changed(connection), "updated_at": self._services.now()}
            old: dict[str, list[dict[str, Any]]] = {}
            query = select(*sections.c[_CONTENT]).where(sections.c.origin == origin)
            for row in await connection.execute(query.order_by(sections.c.position)):
                old.setdefault(row.document, []).append(row._asdict())
            stale = [name for name in old if old[name] != new.get(name)]
            fresh = [name for name in new if new[name] != old.get(name)]
            # If only its audience has changed, a document keeps its corrections.
            same = [name for name in stale if _words(old[name]) == _words(new.get(name, []))]
            query = select(*sections.c["key", "correction"]).where(sections.c.origin == origin)
            found = await select_in(connection, query, sections.c.document, same)
            kept = {row.key: row.correction for row in found}
            await delete_in(connection, sections.c.document, stale, sections.c.origin == origin)
            rows = (row | stamp for name in fresh for row in new[name])
            await insert_all(
                connection, sections, [row | {"correction": kept.get(row["key"])} for row in rows]
            )
        added, removed = len(new.keys() - old.keys()), len(old.keys() - new.keys())
        return DocChanges(added, len(fresh) - added, len(new) - len(fresh), removed)

    async def list(self) -> builtins.list[DocOverview]:
        each = sections.c.document, sections.c.origin, sections.c.staff_only
        query = select(*each, func.count(), func.max(sections.c.updated_at)).group_by(*each)
        async with self._database.read() as connection:
            rows = await connection.execute(query.order_by(*each))
        return [
            DocOverview(name, origin, count, staff, at) for name, origin, staff, count, at in rows
        ]

    async def sections(self, origin: str) -> dict[str, builtins.list[Section]]:
        """The documents from `origin`, as `replace` takes them."""
        query = select(*sections.c["document", "heading", "text", "url"])
        query = query.where(sections.c.origin == origin).order_by(sections.c.position)
        documents: dict[str, list[Section]] = {}
        async with self._database.read() as connection:
            for row in await connection.execute(query):
                documents.setdefault(row.document, []).append(Section(*row))
        return documents

    async def wording(self, key: str) -> tuple[str, str | None]:
        """A section's own text, and staff's correction of it if there is one."""
        query = select(*sections.c["text", "correction"]).where(sections.c.key == key)
        async with self._database.read() as connection:
            if (row := (await connection.execute(query)).first()) is None:
                raise NotFoundError(_GONE)
        return row.text, row.correction

    async def correct(self, key: str, text: str | None) -> None:
        """The text stands in for a section until its document changes. None takes that back."""
        if text is not None:
            text = limits.check_length(text.strip(), limits.FIX_LENGTH, "A correction")
            if not text:
                raise InvalidInputError("The correction was empty. Write what is right.")
            if MASK in await asyncio.to_thread(mask, text):
                raise InvalidInputError("That text seems to hold a secret. Reword it.")
            async with self._database.read() as connection:
                await check_for_everyone(connection, text)
        async with self._database.write() as connection:
            values = {"correction": text, "revision": await team_changed(connection)}
            change = update(sections).where(sections.c.key == key).values(values)
            if not (await connection.execute(change)).rowcount:
                raise NotFoundError(_GONE)
            await note_changes(connection, [key])

    async def remove(self, name: str) -> int:
        """Removes a document, or all from one origin, and says how many went."""
        known = await self.list()
        going = [doc for doc in known if name in (doc.name, doc.origin)]
        if not going:
            near = get_close_matches(name, [doc.name for doc in known])
            hint = f"Did you mean {' or '.join(map(repr, near))}?" if near else "List them first."
            raise NotFoundError(f"There is no document {name!r}. {hint}")
        async with self._database.write() as connection:
            await team_changed(connection)
            named = (sections.c.document == name) | (sections.c.origin == name)
            await connection.execute(delete(sections).where(named))
        await self.index()
        return len(going)

    async def search(
        self, query: str, view: View = EVERYTHING, limit: int = 5
    ) -> builtins.list[SectionHit]:
        team = await self._shelf.lessons()
        among = team.readable_sections(view)
        if not among or not query.strip():
            return []
        search = self._services.search
        asked = await search.query(query, self._services.now())
        shelf = await search.shelf(self._shelf, team.revisions)
        matches = await asyncio.to_thread(shelf.ranked, Kind.SECTION, asked, among, limit)
        return [SectionHit(team.sections[m.key].section, m.score, m.strong) for m in matches]


def _words(rows: Sequence[dict[str, Any]]) -> list[tuple[str, str]]:
    return [(row["heading"], row["text"]) for row in rows]


def _rows(
    origin: str, name: str, parts: Sequence[Section], staff_only: bool
) -> list[dict[str, Any]]:
    """Makes a document's rows. Keys come from headings, so citations survive other edits."""
    seen: Counter[str] = Counter()
    rows = []
    for position, part in enumerate(parts):
        heading = mask(part.heading)
        seen[heading] += 1
        key = child_key(TEAM, "section", origin, name, heading, str(seen[heading]))
        url = part.url and mask(part.url)
        values = (key, origin, name, position, heading, mask(part.text), url, staff_only)
        rows.append(dict(zip(_CONTENT, values, strict=True)))
    return rows
