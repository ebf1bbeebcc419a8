"""Pages that the model keeps about a customer.

Each audience has its own page at a path. A DM that edits a channel's page gets a copy, so a write
neither leaks into another audience nor reveals that a hidden page exists.
"""

import asyncio
import re
from collections.abc import Sequence

from sqlalchemy import delete, select
from sqlalchemy.ext.asyncio import AsyncConnection

from memory import limits
from memory.errors import InvalidInputError, NotFoundError
from memory.records.lessons import Page
from memory.scope import CustomerWrite, Scope
from memory.store.citations import sources_of
from memory.store.rows import columns_of, record_of
from memory.store.tables import pages
from memory.text.masking import mask

_PATH = re.compile(r"/?\w[\w .-]*(/\w[\w .-]*)*")


class Notebook:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    async def pages(self) -> list[Page]:
        """Returns a page for each path: this room's own if it has one, and otherwise the newest."""
        view = self._scope.view
        async with self._scope.read() as (connection, customer_key):
            held = await load_pages(connection, customer_key)
        shown = [page for page in held if view.shows(page.audience)]
        shown.sort(key=lambda page: (page.audience.reach[1] == view.room, page.updated_at))
        return sorted({page.path: page for page in shown}.values(), key=lambda page: page.path)

    async def read(self, path: str) -> Page | None:
        check_path(path)
        return next((page for page in await self.pages() if page.path == path), None)

    async def write(
        self, path: str, text: str, *, ticket_id: str, sources: Sequence[str] = ()
    ) -> Page:
        check_path(path)
        limits.check_length(text, limits.PAGE_LENGTH, "A page")
        text = await asyncio.to_thread(mask, text)
        async with self._scope.write() as change:
            ticket = await change.ticket(ticket_id)
            key = change.key("page", path, *ticket.audience.reach)
            held = await load_pages(change.connection, change.customer.key)
            old = next((page for page in held if page.key == key), None)
            beside = sum(page.audience.reach == ticket.audience.reach for page in held)
            if old is None and beside >= limits.PAGES:
                raise InvalidInputError(
                    f"The notebook is full at {limits.PAGES} pages. Merge or delete some first."
                )
            copied = [p.key for p in held if p.path == path and self._scope.view.shows(p.audience)]
            writers = tuple(dict.fromkeys([*(old.tickets if old else ()), ticket_id]))
            page = Page(path, text, ticket.audience, change.now, writers, key)
            await put(change, page, [*copied, *sources])
        return page

    async def delete(self, path: str, *, ticket_id: str) -> None:
        check_path(path)
        async with self._scope.write() as change:
            connection = change.connection
            key = change.key("page", path, *(await change.ticket(ticket_id)).audience.reach)
            if not (await connection.execute(delete(pages).where(pages.c.key == key))).rowcount:
                raise NotFoundError(f"There is no page {path!r} that was written from here.")
            sources = (await sources_of(connection, [key]))[key]
            await change.citations.redirect([key], sources)


def check_path(path: str) -> str:
    if (
        len(path) > limits.ID_LENGTH
        or ".." in path
        or not _PATH.fullmatch(path)
        or mask(path) != path
    ):
        raise InvalidInputError(
            f"{mask(path[:80])!r} is no page path. Use names of letters, digits, '.', '-' and '_', "
            f"joined by '/', in at most {limits.ID_LENGTH} characters."
        )
    return path


async def put(change: CustomerWrite, page: Page, sources: Sequence[str]) -> None:
    row = columns_of(page, pages, customer_key=change.customer.key)
    await change.upsert(pages, row, "text", "updated_at", "tickets")
    cited = [*(change.key("ticket", each) for each in page.tickets), *sources]
    await change.citations.add({page.key: [key for key in cited if key != page.key]})


async def load_pages(connection: AsyncConnection, customer_key: str) -> list[Page]:
    query = select(pages).where(pages.c.customer_key == customer_key)
    rows = await connection.execute(query.order_by(*pages.c["path", "circle", "room"]))
    return [record_of(Page, row) for row in rows]
