"""Takes deleted text out of the files, where SQLite and LanceDB would both leave it."""

from sqlalchemy import insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.core.errors import StoreError
from memory.recall.shelves import CustomerShelf, EveryoneShelf
from memory.scope.scope import Services
from memory.search.documents import Source
from memory.store.key_queries import delete_in
from memory.store.tables import scrubs
from memory.store.types import new_key


async def request_scrub(connection: AsyncConnection, customer_key: str | None = None) -> None:
    """Has the next scrub clear the database's files, and this customer's index if one is named.

    Call it in the transaction that deletes, so that no crash can lose the request.
    """
    key = new_key()
    await connection.execute(insert(scrubs).values(key=key, shelf=customer_key or key))


async def is_due(services: Services) -> bool:
    async with services.database.read() as connection:
        return await connection.scalar(select(scrubs.c.key).limit(1)) is not None


async def scrub(services: Services) -> bool:
    """Rewrites the indexes and the database file, if any request waits. False if none did."""
    async with services.database.read() as connection:
        due = (await connection.execute(select(scrubs))).all()
    if not due:
        return False
    shelves = {row.shelf for row in due if row.shelf != row.key}  # the rest name no customer
    for shelf in shelves:
        await _purge(services, CustomerShelf(services, shelf))
    if shelves:
        await _purge(services, EveryoneShelf(services))
    if not await services.database.vacuum():
        raise StoreError(
            "The data is deleted, but another program is reading the database, so its log could "
            "not be cleared. Close that program and run `casekeep maintain` to finish."
        )
    async with services.database.write() as connection:
        await delete_in(connection, scrubs.c.key, [row.key for row in due])
    return True


async def _purge(services: Services, source: Source) -> None:
    """Rewrites a shelf's index, and checks that nothing outdated is left in it."""
    before = await services.index.listing(source.shelf)
    current = await source.revisions()
    outdated = {each for each in before.revisions.items() if current.get(each[0]) != each[1]}
    await services.search.purge(source)
    after = await services.index.listing(source.shelf)
    if after.damaged or outdated & after.revisions.items():
        raise StoreError(
            "The data is deleted, but the search index still holds some of it. Run "
            "`casekeep reindex` and then `casekeep maintain` to finish."
        )
