"""The notes of a customer's page, to and from their rows."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.records.accounts import Note
from memory.store.citations import Citations, sources_of
from memory.store.rows import (
    columns_of,
    delete_in,
    insert_all,
    note_changes,
    record_of,
    values_in,
)
from memory.store.tables import citations, customers, notes
from memory.store.tombstones import Gone, Tombstones


async def load_notes(connection: AsyncConnection, customer_key: str) -> list[Note]:
    query = select(notes).filter_by(customer_key=customer_key)
    rows = await connection.execute(
        query.order_by(notes.c.position, notes.c.at.desc(), notes.c.key)
    )
    return [record_of(Note, row) for row in rows]


def is_forgotten(note: Note, tombstones: Tombstones) -> bool:
    """A model words a note differently each time, so a forgotten one is known by its tickets."""
    return all(tombstones.covers(Gone.INSIGHT, id, at=note.at) for id in note.tickets)


class Notes:
    """One customer's notes, inside a transaction."""

    def __init__(self, connection: AsyncConnection, customer_key: str) -> None:
        self._connection = connection
        self._customer_key = customer_key
        self._citations = Citations(connection, customer_key)

    async def add(self, sources: Mapping[Note, Sequence[str]]) -> None:
        """`sources` gives each note the keys of all that it draws on."""
        rows = [
            columns_of(note, notes, customer_key=self._customer_key, position=position)
            for position, note in enumerate(sources)
        ]
        await insert_all(self._connection, notes, rows)
        await self._citations.add({note.key: keys for note, keys in sources.items()})

    async def delete(self, keys: Collection[str]) -> set[str]:
        """Returns the keys that were those of notes."""
        found = await values_in(self._connection, select(notes.c.key), notes.c.key, keys)
        # An answer that was given a note must still be blanked with what that note drew on.
        for key, sources in (await sources_of(self._connection, found)).items():
            await self._citations.pass_on([key], sources)
        await delete_in(self._connection, notes.c.key, found)
        await delete_in(self._connection, citations.c.citer, found)
        await note_changes(self._connection, found)
        return found

    async def withdraw(self, keys: Collection[str]) -> set[str]:
        """Deletes them, and has the page written again even if the model would read the same."""
        if found := await self.delete(keys):
            ours = update(customers).filter_by(key=self._customer_key)
            await self._connection.execute(ours.values(consolidated=None))
        return found

    async def withdraw_citing(self, sources: Collection[str]) -> set[str]:
        return await self.withdraw(await self._citations.citers_of(sources))
