"""The notes of a customer's page, to and from their rows."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.records.accounts import Note
from memory.store import citations
from memory.store.rows import columns_of, delete_in, insert_all, note_changes, record_of, select_in
from memory.store.tables import customers, notes
from memory.store.tombstones import Gone, Tombstones


async def load_notes(connection: AsyncConnection, customer_key: str) -> list[Note]:
    query = select(notes).filter_by(customer_key=customer_key)
    rows = await connection.execute(
        query.order_by(notes.c.position, notes.c.at.desc(), notes.c.key)
    )
    return [record_of(Note, row) for row in rows]


async def add_notes(
    connection: AsyncConnection, customer_key: str, sources: Mapping[Note, Sequence[str]]
) -> None:
    """`sources` gives each note the keys of all that it draws on."""
    rows = [
        columns_of(note, notes, customer_key=customer_key, position=position)
        for position, note in enumerate(sources)
    ]
    await insert_all(connection, notes, rows)
    await citations.cite(connection, customer_key, {n.key: keys for n, keys in sources.items()})


async def delete_notes(
    connection: AsyncConnection, customer_key: str, keys: Collection[str]
) -> set[str]:
    """Returns the keys that were those of notes."""
    rows = await select_in(connection, select(notes.c.key), notes.c.key, keys)
    if found := {row.key for row in rows}:
        # An answer that was given a note must still be blanked with what that note drew on.
        for key, sources in (await citations.sources_of(connection, found)).items():
            citers = await citations.citers_of(connection, customer_key, [key])
            await citations.cite(connection, customer_key, dict.fromkeys(citers, sources))
        await delete_in(connection, notes.c.key, found)
        await citations.drop_by(connection, customer_key, found)
        await note_changes(connection, found)
    return found


async def delete_notes_citing(
    connection: AsyncConnection, customer_key: str, sources: Collection[str]
) -> None:
    """The page is then written again, even if the model would read the same as before."""
    citers = await citations.citers_of(connection, customer_key, sources)
    if await delete_notes(connection, customer_key, citers):
        await connection.execute(
            update(customers).filter_by(key=customer_key).values(consolidated=None)
        )


def is_forgotten(note: Note, tombstones: Tombstones) -> bool:
    """A model words a note differently each time, so a forgotten one is known by its tickets."""
    return all(tombstones.covers(Gone.INSIGHT, id, at=note.at) for id in note.tickets)
