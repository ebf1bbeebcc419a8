"""The index in PostgreSQL, which replicas share. Ranking is the same as on local disk."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Protocol

import numpy as np
from sqlalchemy import Connection, func, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from memory.search.embedding import Vectors
from memory.search.index import PARTITION_FROM, PARTITIONS, PROBES, Column, Listing, Row, check_name

VECTOR_TABLE = "search_vectors"


class Connections(Protocol):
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
    def __init__(self, database: Connections) -> None:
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

    async def read(self, shelf: str, stamp: str, by: Column, among: Collection[str]) -> list[Row]:
        query = text(
            "SELECT key, revision, digest, vector_send(embedding) FROM search_vectors "
            f"WHERE shelf = :shelf AND stamp = :stamp AND {by} = ANY(:among)"
        )
        values = {"shelf": shelf, "stamp": stamp, "among": list(among)}
        async with self._database.read() as connection:
            rows = await connection.execute(query, values)
        return [Row(key, revision, digest, _unpacked(each)) for key, revision, digest, each in rows]

    async def nearest(
        self, shelf: str, stamp: str, vector: Vectors, limit: int, among: Collection[str] | None
    ) -> list[str]:
        # The planner uses the shelf's partial index only if the query repeats its definition.
        rows, column = _indexed(shelf, len(vector))
        keys = list(among or ())
        if among is not None:
            rows, column = f"{rows} AND key = ANY(:keys)", "embedding"
        query = text(
            f"SELECT key FROM search_vectors WHERE {rows} AND stamp = :stamp "
            f"ORDER BY {column} <#> CAST(CAST(:vector AS real[]) AS vector) LIMIT :limit"
        )
        values = {"stamp": stamp, "vector": vector.tolist(), "limit": limit, "keys": keys}
        async with self._database.read() as connection:
            await connection.exec_driver_sql(f"SET ivfflat.probes = {PROBES}")
            return list(await connection.scalars(query, values))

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
        digest = hashlib.blake2b(shelf.encode(), digest_size=12).hexdigest()
        self._index_name = f"{VECTOR_TABLE}_{digest}"

    async def put(self, stamp: str, rows: Sequence[Row]) -> None:
        # All of a shelf's rows have the same stamp, so one of them speaks for the rest.
        any_stamp = text("SELECT stamp FROM search_vectors WHERE shelf = :shelf LIMIT 1")
        if await self._connection.scalar(any_stamp, {"shelf": self._shelf}) != stamp:
            await self.drop()
        await self.remove({row.key for row in rows})
        insert = text(
            "INSERT INTO search_vectors (shelf, key, digest, revision, stamp, embedding) VALUES "
            "(:shelf, :key, :digest, :revision, :stamp, CAST(CAST(:vector AS real[]) AS vector))"
        )
        ours = {"shelf": self._shelf, "stamp": stamp}
        values = [row._asdict() | ours | {"vector": row.vector.tolist()} for row in rows]
        await self._connection.execute(insert, values)

    async def remove(self, keys: Collection[str]) -> None:
        await self._delete("key = ANY(:keys)", keys=list(keys))

    async def keep_only(self, revisions: Mapping[str, int]) -> None:
        await self._delete(
            "NOT EXISTS (SELECT FROM unnest(CAST(:keys AS text[]), CAST(:revisions AS bigint[])) "
            "AS kept (key, revision) WHERE kept.key = held.key AND kept.revision = held.revision)",
            keys=list(revisions),
            revisions=list(revisions.values()),
        )

    async def partition(self) -> None:
        if await self._connection.scalar(select(func.to_regclass(self._index_name).is_not(None))):
            return
        size = text(
            "SELECT count(*), max(vector_dims(embedding)) FROM search_vectors WHERE shelf = :shelf"
        )
        count, dimensions = (await self._connection.execute(size, {"shelf": self._shelf})).one()
        if count >= PARTITION_FROM:
            rows, column = _indexed(self._shelf, dimensions)
            await self._connection.exec_driver_sql("SET LOCAL maintenance_work_mem = '256MB'")
            await self._connection.exec_driver_sql(
                f"CREATE INDEX {self._index_name} ON search_vectors USING ivfflat "
                f"({column} vector_ip_ops) WITH (lists = {PARTITIONS}) WHERE {rows}"
            )

    async def drop(self) -> None:
        await self._connection.exec_driver_sql(f"DROP INDEX IF EXISTS {self._index_name}")
        await self._delete("true")

    async def _delete(self, condition: str, **values: object) -> None:
        statement = text(f"DELETE FROM search_vectors AS held WHERE shelf = :shelf AND {condition}")
        await self._connection.execute(statement, {"shelf": self._shelf, **values})


def _unpacked(vector: bytes) -> Vectors:
    """pgvector's binary form has four bytes of header, and then the floats."""
    return np.frombuffer(vector, ">f4", offset=4).astype(np.float32)


def _indexed(shelf: str, dimensions: int) -> tuple[str, str]:
    """The condition and the expression of a shelf's approximate index, as SQL."""
    return f"shelf = '{check_name(shelf)}'", f"(CAST(embedding AS vector({dimensions})))"
