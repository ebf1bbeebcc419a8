"""The index in PostgreSQL, which replicas share. Ranking is the same as on local disk."""

import asyncio
import struct
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Protocol

import numpy as np
from sqlalchemy import Connection, text
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.search.embedding import Vectors
from memory.search.index import Embedded, Listing

TABLE = "search_vectors"
_HEADER = struct.Struct(">HH")  # pgvector's binary form: dimensions, a spare field, then floats


class Database(Protocol):
    def read(self) -> AbstractAsyncContextManager[AsyncConnection]: ...

    def write(self) -> AbstractAsyncContextManager[AsyncConnection]: ...


def create(connection: Connection) -> None:
    """Makes the table. For a migration, which passes `op.get_bind()`."""
    connection.execute(text("CREATE EXTENSION IF NOT EXISTS vector"))
    connection.execute(
        text(
            "CREATE TABLE IF NOT EXISTS search_vectors ("
            "shelf text NOT NULL, key text NOT NULL, digest text NOT NULL, "
            "revision bigint NOT NULL, stamp text NOT NULL, embedding vector NOT NULL, "
            "PRIMARY KEY (shelf, key, digest))"
        )
    )


class PgIndex:
    def __init__(self, database: Database) -> None:
        self._database = database
        # A writer holds one connection while it checks the source on another. Many at once
        # would take the whole pool and wait for each other.
        self._writers = asyncio.Semaphore(2)

    async def warm_up(self) -> None:
        pass

    async def shelves(self) -> set[str]:
        async with self._database.read() as connection:
            return set(await connection.scalars(text("SELECT DISTINCT shelf FROM search_vectors")))

    async def listing(self, shelf: str) -> Listing:
        query = text("SELECT DISTINCT key, revision, stamp FROM search_vectors WHERE shelf=:shelf")
        async with self._database.read() as connection:
            rows = (await connection.execute(query, {"shelf": shelf})).all()
        return Listing(rows[0].stamp if rows else None, {row.key: row.revision for row in rows})

    async def read(self, shelf: str, stamp: str, keys: Collection[str]) -> Mapping[str, Embedded]:
        query = text(
            "SELECT key, revision, digest, vector_send(embedding) FROM search_vectors "
            "WHERE shelf = :shelf AND stamp = :stamp AND key = ANY(:keys)"
        )
        async with self._database.read() as connection:
            rows = await connection.execute(
                query, {"shelf": shelf, "stamp": stamp, "keys": list(keys)}
            )
        found: dict[tuple[str, int], dict[str, Vectors]] = {}
        for key, revision, digest, packed in rows:
            vector = np.frombuffer(packed, ">f4", offset=_HEADER.size).astype(np.float32)
            found.setdefault((key, revision), {})[digest] = vector
        return {key: Embedded(key, revision, held) for (key, revision), held in found.items()}

    @asynccontextmanager
    async def writing(self, shelf: str) -> AsyncIterator["_Writer"]:
        lock = text("SELECT pg_advisory_xact_lock(hashtext('search_vectors'), hashtext(:shelf))")
        async with self._writers, self._database.write() as connection:
            await connection.execute(lock, {"shelf": shelf})
            yield _Writer(connection, shelf)


class _Writer:
    def __init__(self, connection: AsyncConnection, shelf: str) -> None:
        self._connection = connection
        self._shelf = shelf

    async def put(self, stamp: str, documents: Sequence[Embedded]) -> None:
        # All of a shelf's rows have the same stamp, so one of them speaks for the rest.
        any_stamp = text("SELECT stamp FROM search_vectors WHERE shelf = :shelf LIMIT 1")
        if await self._connection.scalar(any_stamp, {"shelf": self._shelf}) != stamp:
            await self.drop()
        await self.remove([document.key for document in documents])
        insert = text(
            "INSERT INTO search_vectors (shelf, key, digest, revision, stamp, embedding) VALUES "
            "(:shelf, :key, :digest, :revision, :stamp, CAST(CAST(:vector AS real[]) AS vector))"
        )
        rows = [
            {
                "shelf": self._shelf,
                "key": document.key,
                "digest": digest,
                "revision": document.revision,
                "stamp": stamp,
                "vector": vector.tolist(),
            }
            for document in documents
            for digest, vector in document.vectors.items()
        ]
        await self._connection.execute(insert, rows)

    async def remove(self, keys: Collection[str]) -> None:
        await self._connection.execute(
            text("DELETE FROM search_vectors WHERE shelf = :shelf AND key = ANY(:keys)"),
            {"shelf": self._shelf, "keys": list(keys)},
        )

    async def keep_only(self, revisions: Mapping[str, int]) -> None:
        await self._connection.execute(
            text(
                "DELETE FROM search_vectors AS held WHERE shelf = :shelf AND NOT EXISTS ("
                "SELECT FROM unnest(CAST(:keys AS text[]), CAST(:revisions AS bigint[])) "
                "AS kept (key, revision) WHERE kept.key = held.key "
                "AND kept.revision = held.revision)"
            ),
            {"shelf": self._shelf, "keys": list(revisions), "revisions": list(revisions.values())},
        )

    async def drop(self) -> None:
        await self._connection.execute(
            text("DELETE FROM search_vectors WHERE shelf = :shelf"), {"shelf": self._shelf}
        )
