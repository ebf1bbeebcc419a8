"""Notes the groups of a customer's tickets that look alike. It needs no language model."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import select

from memory.recall.shelves import OwnShelf
from memory.recall.visible import load_visible
from memory.records.accounts import Note, NoteKind
from memory.scope import Scope
from memory.search.shelf import Shelf
from memory.store.rows import AnyRow, audience_of
from memory.store.tables import child_key, tickets
from memory.store.tombstones import Gone, Tombstones
from memory.text.words import one_line

FEWEST_ALIKE = 3
_MOST_COMPARED = 1500  # of a customer's newest tickets; every one is compared with every other


async def note_alike_tickets(scope: Scope, dry_run: bool) -> int:
    """Counts the groups that are new or have changed."""
    services, visible = scope.services, await load_visible(scope)
    query = select(*tickets.c["key", "id", "subject", "created_at", "circle", "room"])
    query = query.filter_by(customer_key=visible.key, significant=True)
    query = query.order_by(tickets.c.created_at.desc()).limit(_MOST_COMPARED)
    async with services.database.read() as connection:
        rows = (await connection.execute(query)).all()
        tombstones = await Tombstones.load(connection, services.salts, scope.customer_id)
    if len(rows) < FEWEST_ALIKE:
        return 0
    loader = await services.search.loader(OwnShelf(services, visible.key))
    entries = await loader.entries([row.key for row in rows])
    found = await asyncio.to_thread(lambda: _notes(rows, Shelf(entries), tombstones))
    stored = {each for each in visible.lessons.notes if each.kind is NoteKind.ALIKE}
    new = {note: keys for note, keys in found.items() if note not in stored}
    if stored != found.keys() and not dry_run:
        async with scope.write() as change:
            now = {row.key: row.subject for row in await change.connection.execute(query)}
            if any(now.get(row.key, row.subject) != row.subject for row in rows):
                return 0  # a subject was edited meanwhile, so the next run starts afresh
            outdated = [each.key for each in stored - found.keys()]
            await change.notes.delete(outdated)
            await change.notes.add(new)
            await change.lessons_changed()
    return len(new)


def _notes(rows: Sequence[AnyRow], shelf: Shelf, tombstones: Tombstones) -> dict[Note, list[str]]:
    by_key, by_audience = {row.key: row for row in rows}, defaultdict(set)
    for row in rows:
        if not tombstones.covers(Gone.INSIGHT, row.id, at=row.created_at):
            by_audience[audience_of(row).reach].add(row.key)
    found = {}
    for group in (group for keys in by_audience.values() for group in shelf.groups(keys)):
        if len(group) >= FEWEST_ALIKE:
            newest, ids = by_key[group[0]], tuple(by_key[key].id for key in group)
            text = f"{len(group)} tickets look alike: {one_line(newest.subject, 160)}"
            key = f"I-{child_key(group[-1], 'insight')[:10]}"
            note = Note(key, NoteKind.ALIKE, text, newest.created_at, audience_of(newest), ids)
            found[note] = group
    return found
