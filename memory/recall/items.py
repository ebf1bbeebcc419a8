"""Lists, finds and describes what is remembered, one line for each thing."""

import asyncio
from collections.abc import Mapping, Sequence

from sqlalchemy import exists, func, select

from memory.notebook import load_pages
from memory.procedures.rows import Learned
from memory.recall import candidates
from memory.recall.shelves import StoredSection
from memory.recall.visible import VisibleMemory, load_visible
from memory.records.accounts import Note
from memory.records.lessons import Fact, Page, Promise
from memory.records.results import Item, ItemKind
from memory.scope import Scope
from memory.search.documents import Kind
from memory.store.rows import AnyRow, select_in
from memory.store.tables import messages, tickets, tool_results
from memory.store.tickets import shown_by
from memory.text.masking import mask
from memory.text.words import keywords, one_line

_LENGTH = 300


async def find(scope: Scope, words: str, limit: int) -> list[Item]:
    visible = await load_visible(scope)
    everything = await all_items(visible)
    words = mask(words[:1000]).strip()
    if not words or not everything:
        return everything[:limit]
    if exact := [item for item in everything if words in (item.id, item.key)]:
        return exact[:limit]

    mentioning = await tickets_mentioning(visible, words)
    query = await scope.services.search.query(words, visible.now)
    most_ranked = min(limit, 10)
    ours = await candidates.of_customer(visible, query, most_ranked)

    def chosen() -> list[Item]:
        """Literal matches come first: ranking drops repeats, and an erasure needs all of them."""
        wanted = keywords(words)
        keys = [
            item.key
            for item in everything
            if item.key in mentioning or (wanted and wanted <= keywords(item.text))
        ]
        keys += [match.key for match in ours.ranked(query, visible.view, most_ranked)]
        facts = ours.shelf.ranked(Kind.FACT, query, {fact.id for fact in visible.history}, 5)
        keys += [match.key for match in facts if match.strong]
        by_key = {item.key: item for item in everything}
        return [by_key[key] for key in dict.fromkeys(keys) if key in by_key][:limit]

    return await asyncio.to_thread(chosen)


async def describe(scope: Scope, keys: Sequence[str]) -> list[Item]:
    """Describes the records with these keys. The kinds that answers cite most come first."""
    if not keys:
        return []
    visible = await load_visible(scope)
    known = {key: item for key in keys if (item := _lesson(visible, key))}
    rows = await visible.tickets([key for key in keys if key not in known])
    known |= {key: _ticket(row) for key, row in rows.items()}
    if rest := [key for key in keys if key not in known]:
        others = await _promises_and_pages(visible) + await _tool_results(visible, rest)
        known |= {item.key: item for item in others}
    return [known[key] for key in dict.fromkeys(keys) if key in known]


def _lesson(visible: VisibleMemory, key: str) -> Item | None:
    if learned := visible.known(key):
        return _procedure(learned, visible)
    if issue := visible.team.public_issues.get(key):
        text = one_line(issue.public_text, _LENGTH)
        return Item(issue.id, key, ItemKind.ISSUE, text, issue.opened_at)
    if key in visible.team.readable_sections(visible.view):
        return _section(visible.team.sections[key])
    if note := next((each for each in visible.notes if each.key == key), None):
        return _note(note)
    if fact := next((fact for fact in visible.history if fact.id == key), None):
        return _fact(fact)
    # A fact is named after its earliest claim, which an import may since have changed.
    for claim in visible.lessons.claims:
        if claim.id == key and visible.view.shows(claim.audience):
            text = one_line(f"{claim.key}: {claim.value}", _LENGTH)
            return Item(key, key, ItemKind.FACT, text, claim.since, claim.url)
    return None


async def _tool_results(visible: VisibleMemory, keys: Sequence[str]) -> list[Item]:
    start = func.substr(tool_results.c.text, 1, _LENGTH).label("start")
    query = select(*tool_results.c["key", "id", "ticket_key", "tool", "arguments", "at"], start)
    async with visible.services.database.read() as connection:
        rows = await select_in(connection, query, tool_results.c.key, keys)
    shown = await visible.tickets({row.ticket_key for row in rows})
    return [_tool_result(row) for row in rows if row.ticket_key in shown]


async def _promises_and_pages(visible: VisibleMemory) -> list[Item]:
    async with visible.services.database.read() as connection:
        pages = await load_pages(connection, visible.key)
    shown = (page for page in pages if visible.view.shows(page.audience))
    return [*map(_promise, await visible.promises()), *map(_page, shown)]


async def all_items(visible: VisibleMemory) -> list[Item]:
    """Everything of the customer's that the view shows, newest first."""
    items = await asyncio.to_thread(_tickets_and_lessons, visible, await visible.tickets())
    items += await _promises_and_pages(visible)
    return sorted(items, key=lambda item: item.at, reverse=True)


async def tickets_mentioning(visible: VisibleMemory, phrase: str) -> set[str]:
    """Returns the keys of the visible tickets that contain the phrase, or whose files do."""
    query = (
        select(tickets.c.key)
        .outerjoin_from(tickets, messages)
        .where(tickets.c.customer_key == visible.key, shown_by(visible.view))
        .distinct()
    )
    in_file = exists().where(
        tool_results.c.ticket_key == messages.c.ticket_key,
        tool_results.c.message_id == messages.c.id,
        tool_results.c.text.icontains(phrase, autoescape=True),
    )
    said = messages.c.text.icontains(phrase, autoescape=True) | in_file
    if not visible.view.is_staff:
        said &= ~messages.c.private & ~messages.c.draft
    for column in (tickets.c.subject, tickets.c.resolution):
        said |= column.icontains(phrase, autoescape=True)
    async with visible.services.database.read() as connection:
        return set(await connection.scalars(query.where(said)))


def _tickets_and_lessons(visible: VisibleMemory, rows: Mapping[str, AnyRow]) -> list[Item]:
    items = [*map(_ticket, rows.values()), *map(_fact, visible.history)]
    items += (_procedure(each, visible) for each in visible.learned.values())
    return [*items, *map(_note, visible.notes)]


def _ticket(row: AnyRow) -> Item:
    subject = one_line(row.subject, _LENGTH)
    return Item(row.id, row.key, ItemKind.TICKET, subject, row.created_at, row.url)


def _page(page: Page) -> Item:
    text = one_line(f"{page.path}: {page.text}", _LENGTH)
    return Item(page.path, page.key, ItemKind.PAGE, text, page.updated_at)


def _note(note: Note) -> Item:
    return Item(note.key, note.key, ItemKind.NOTE, one_line(note.text, _LENGTH), note.at)


def _fact(fact: Fact) -> Item:
    text = one_line(f"{fact.key}: {fact.value}", _LENGTH)
    text += " (their claim)" if fact.is_claim else ""
    text += " (staff only)" if fact.staff_only else ""
    text += f" (until {fact.valid_to:%Y-%m-%d})" if fact.valid_to else ""
    return Item(fact.id, fact.id, ItemKind.FACT, text, fact.valid_from, fact.url)


def _promise(promise: Promise) -> Item:
    text = one_line(promise.sentence, _LENGTH) + (" (done)" if promise.done_at else "")
    return Item(promise.id, promise.id, ItemKind.PROMISE, text, promise.made_at, promise.url)


def _procedure(learned: Learned, visible: VisibleMemory) -> Item:
    procedure = learned.procedure
    text = one_line(f"{procedure.name.rstrip('.')}: {' '.join(procedure.steps)}", _LENGTH)
    key, at, solved = procedure.key, learned.created_at, visible.solved_by(procedure.key)
    return Item(procedure.id, key, ItemKind.PROCEDURE, text, at, None, solved, procedure.name)


def _section(stored: StoredSection) -> Item:
    section = stored.section
    text = one_line(f"{section.document}, {section.heading}".rstrip(", "), _LENGTH)
    at, url = stored.updated_at, section.url
    return Item(section.document, section.key, ItemKind.DOC, text, at, url, title=section.title)


def _tool_result(row: AnyRow) -> Item:
    text = one_line(f"{row.tool} {one_line(row.arguments, 120)}: {row.start}", _LENGTH)
    return Item(row.id, row.key, ItemKind.TOOL, text, row.at)
