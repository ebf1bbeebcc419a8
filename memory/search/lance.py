"""The index on local disk: a LanceDB table for each shelf, so erasing one is deleting a folder."""

import asyncio
import shutil
import sys
import zlib
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import structlog
from filelock import FileLock, Timeout

from memory.errors import StoreError
from memory.search.embedding import Vectors
from memory.search.index import PARTITION_FROM, PARTITIONS, PROBES, Column, Listing, Row, check_name

log = structlog.get_logger()

SUFFIX = ".lance"
SCRATCH = ".next"
_READ_ROWS = 512  # small, because LanceDB decodes several batches ahead
_MOST_VERSIONS = 48  # every write adds a version and a fragment, and each slows a read
_MOST_SEGMENTS = 8  # each tidying adds one to an index, and every search loads them all
_BATCH_ROWS = 4096  # also the size of a finished fragment, so compacting never rewrites them all
_LOCKS = 16  # shelves share lock files, so that an erased shelf leaves none named after it
_POLL_SECONDS = 0.02

T = TypeVar("T")


class LanceTable:
    """One shelf's table, with a row for each vector. Everything here blocks."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder = folder
        self._name = name
        self._path = folder / (name + SUFFIX)
        self._scratch = folder / (name + SCRATCH + SUFFIX)

    def listing(self) -> Listing:
        if not self._path.exists():
            return Listing()
        table = self._open()
        revisions: dict[str, int] = {}
        for batch in _batches(table.search().select(["key", "revision"])):
            revisions.update(zip(*_columns(batch, "key", "revision"), strict=True))
        return Listing(_stamp(table), revisions)

    def read(self, stamp: str, by: Column, among: Collection[str]) -> list[Row]:
        if not among or (table := self._open_if(stamp)) is None:
            return []
        rows: list[Row] = []
        for batch in _batches(table.search().where(_among(among, by)), _READ_ROWS):
            vectors = batch["vector"].flatten().to_numpy().reshape(len(batch), -1)
            rows += map(Row, *_columns(batch, "key", "revision", "digest"), vectors)
        return rows

    def nearest(
        self, stamp: str, vector: Vectors, limit: int, among: Collection[str] | None
    ) -> list[str]:
        if (among is not None and not among) or (table := self._open_if(stamp)) is None:
            return []
        query = table.search(vector).select(["key", "_distance"]).nprobes(PROBES).limit(limit)
        if among is not None:
            query = query.where(_among(among), prefilter=True).bypass_vector_index()
        return list(query.to_arrow()["key"].to_pylist())

    def partition(self) -> None:
        """Rows that are added later are scanned, until `_tidy` adds them to both indexes."""
        from lancedb.index import BTree, IvfSq

        if not self._path.exists() or (table := self._open()).count_rows() < PARTITION_FROM:
            return
        configs = {"key": BTree(), "vector": IvfSq(num_partitions=PARTITIONS, sample_rate=64)}
        indexed = {index.columns[0] for index in table.list_indices()}
        for column in configs.keys() - indexed:
            table.create_index(column, config=configs[column])
            _make_private(self._path)

    def put(self, stamp: str, rows: Sequence[Row]) -> None:
        data = _arrow_table(stamp, rows)
        if (table := self._open_if(stamp)) is not None:
            table.delete(_among({row.key for row in rows}))
            table.add(data)
            self._tidy(table)
        else:
            self.drop()
            self._connect().create_table(self._name, data)
            _make_private(self._path)

    def remove(self, keys: Collection[str]) -> None:
        if keys and self._path.exists():
            table = self._open()
            table.delete(_among(keys))
            self._tidy(table)

    def keep_only(self, revisions: Mapping[str, int]) -> None:
        """Writes a new table, because deleting and compacting can leave the old bytes behind."""
        _delete_path(self._scratch)
        if not self._path.exists():
            return
        table = self._open()
        fresh = self._connect().create_table(self._name + SCRATCH, schema=table.schema)
        for batch in _batches(table.search()):
            held = zip(*_columns(batch, "key", "revision"), strict=True)
            kept = batch.filter([revisions.get(key) == revision for key, revision in held])
            if len(kept):
                fresh.add(kept)
        _make_private(self._scratch)
        _delete_path(self._path)
        self._scratch.rename(self._path)

    def drop(self) -> None:
        _delete_path(self._scratch)
        _delete_path(self._path)

    def _connect(self) -> Any:
        import lancedb

        # Never kept: a connection remembers files that another process may since have replaced.
        return lancedb.connect(self._folder)

    def _open(self) -> Any:
        return self._connect().open_table(self._name)

    def _open_if(self, stamp: str) -> Any:
        """The table, or None if there is none with this stamp."""
        table = self._open() if self._path.exists() else None
        return table if table is not None and _stamp(table) == stamp else None

    def _tidy(self, table: Any) -> None:
        if len(list((self._path / "_versions").iterdir())) > _MOST_VERSIONS:
            # Deleting unverified files is safe only because no one else may write just now.
            # A reader whose version goes tries again under the lock.
            table.optimize(
                cleanup_older_than=timedelta(milliseconds=1),
                delete_unverified=True,
                compaction_options={"target_rows_per_fragment": _BATCH_ROWS},
            )
            for index in table.list_indices():
                if table.index_stats(index.name).num_indices > _MOST_SEGMENTS:
                    table.drop_index(index.name)
                    self.partition()
        _make_private(self._path)


def _arrow_table(stamp: str, rows: Sequence[Row]) -> Any:
    import pyarrow as pa

    keys, revisions, digests, vectors = zip(*rows, strict=True)
    packed = pa.FixedSizeListArray.from_arrays(np.concatenate(vectors), len(vectors[0]))
    columns = {"key": keys, "revision": revisions, "digest": digests, "vector": packed}
    return pa.table(columns, metadata={"stamp": stamp})


def _columns(batch: Any, *names: str) -> list[list[Any]]:
    return [batch[name].to_pylist() for name in names]


def _stamp(table: Any) -> str:
    return str((table.schema.metadata or {}).get(b"stamp", b"").decode())


def _among(values: Collection[str], column: Column = "key") -> Any:
    from lancedb.expr import col

    return col(column).isin(list(values))


def _batches(query: Any, rows: int = _BATCH_ROWS) -> Iterator[Any]:
    return (batch for batch in query.limit(None).to_batches(rows) if len(batch))


def _make_private(folder: Path) -> None:
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o700 if path.is_dir() else 0o600)


def _delete_path(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


class LanceIndex:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def warm_up(self) -> None:
        if "lancedb" not in sys.modules:  # every scrape of the metrics comes through here
            await asyncio.to_thread(import_module, "lancedb")

    async def shelves(self) -> set[str]:
        paths = await asyncio.to_thread(lambda: list(self._folder.glob("*" + SUFFIX)))
        return {path.stem.removesuffix(SCRATCH) for path in paths}

    async def listing(self, shelf: str) -> Listing:
        try:
            return await self._read(shelf, self._table(shelf).listing)
        except _DamagedError:
            return Listing(damaged=True)

    async def read(self, shelf: str, stamp: str, by: Column, among: Collection[str]) -> list[Row]:
        try:
            return await self._read(shelf, partial(self._table(shelf).read, stamp, by, among))
        except _DamagedError:
            async with self.writing(shelf) as writer:
                await writer.drop()
            return []

    async def nearest(
        self, shelf: str, stamp: str, vector: Vectors, limit: int, among: Collection[str] | None
    ) -> list[str]:
        table = self._table(shelf)
        return await self._read(shelf, partial(table.nearest, stamp, vector, limit, among))

    @asynccontextmanager
    async def writing(self, shelf: str) -> AsyncIterator["_Writer"]:
        path = self._folder / f"{zlib.crc32(shelf.encode()) % _LOCKS}.lock"
        lock = await asyncio.to_thread(FileLock, path, mode=0o600, thread_local=False)
        try:
            while not await _write(partial(_try_lock, lock, self._folder)):  # noqa: ASYNC110
                await asyncio.sleep(_POLL_SECONDS)
            yield _Writer(self._table(shelf))
        finally:
            await _write(lock.release)

    async def _read(self, shelf: str, read: Callable[[], T]) -> T:
        try:
            return await asyncio.to_thread(read)
        except Exception:
            # A writer may have swapped the files meanwhile. With writers held off, it is damage.
            async with self.writing(shelf):
                try:
                    return await asyncio.to_thread(read)
                except Exception as error:
                    log.warning("an index table is damaged", shelf=shelf, error=error)
                    raise _DamagedError from error

    def _table(self, shelf: str) -> LanceTable:
        return LanceTable(self._folder, check_name(shelf))


class _DamagedError(Exception):
    pass


class _Writer:
    def __init__(self, table: LanceTable) -> None:
        self._table = table

    async def put(self, stamp: str, rows: Sequence[Row]) -> None:
        try:
            await _write(partial(self._table.put, stamp, rows))
        except StoreError:
            try:
                await _write(self._table.listing)
            except StoreError:
                await self.drop()
                await _write(partial(self._table.put, stamp, rows))
            else:
                raise  # the table is sound, and a full disk is no reason to lose it

    async def remove(self, keys: Collection[str]) -> None:
        await _write(partial(self._table.remove, keys))

    async def keep_only(self, revisions: Mapping[str, int]) -> None:
        try:
            await _write(partial(self._table.keep_only, revisions))
        except StoreError as error:
            log.warning("an index table could not be rewritten, so it is dropped", error=error)
            await self.drop()

    async def drop(self) -> None:
        await _write(self._table.drop)

    async def partition(self) -> None:
        await _write(self._table.partition)


def _try_lock(lock: FileLock, folder: Path) -> bool:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True


async def _write(work: Callable[[], T]) -> T:
    """Runs a write in a thread, and waits for it even if cancelled, so the lock outlasts it."""
    running = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(running)
    except Exception as error:  # LanceDB reports a disk's faults under several built-in types
        raise StoreError(
            f"The search index cannot be written: {error}. Check the disk's free space and the "
            "permissions of the data folder."
        ) from error
    finally:
        if not running.done():
            await asyncio.wait([running])
