import asyncio
import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from blockbuster import blockbuster_ctx

from memory import InvalidInputError, StoreError
from memory.search import Search
from memory.search.embedding import Embedder
from memory.search.index import Row
from memory.search.lance import LanceIndex, LanceTable
from tests.support.shelves import keys, support_history, whole_shelf

HOLD_THE_LOCK = """
import asyncio, pathlib, sys
from memory.search.lance import LanceIndex

async def main():
    async with LanceIndex(pathlib.Path(sys.argv[1])).writing("acme"):
        print("held", flush=True)
        sys.stdin.read()

asyncio.run(main())
"""


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def empty_files(pattern):
    return lambda table: [path.write_bytes(b"") for path in table.glob(pattern)]


@pytest.mark.parametrize(
    "damage", [shutil.rmtree, empty_files("_versions/*.manifest"), empty_files("data/*")]
)
@pytest.mark.parametrize("mend", [whole_shelf, Search.sync])
async def test_a_lost_or_damaged_table_is_rebuilt(search, folder, ask, damage, mend):
    source = support_history(4)
    await search.sync(source)
    damage(folder / "acme.lance")
    restarted = Search(LanceIndex(folder), Embedder())
    assert await restarted.check(source) != []
    await mend(restarted, source)
    assert await restarted.check(source) == []
    assert keys(await ask(restarted, source, "you billed us double"))[0] == "billing"


async def test_an_index_that_cannot_be_written_fails_a_sync_but_no_search(search, folder, ask):
    folder.write_text("a file is in the way")
    source = support_history()
    assert keys(await ask(search, source, "you billed us double"))[0] == "billing"
    with pytest.raises(StoreError, match="permissions"):
        await search.sync(source)


async def test_purge_leaves_no_byte_of_a_removed_document(search, folder):
    source = support_history().put("canary-key", "Zanzibar marmalade")
    await search.sync(source)
    index = LanceIndex(folder)
    (row,) = await index.read("acme", (await index.listing("acme")).stamp, "key", ["canary-key"])
    vector = row.vector.tobytes()
    assert vector in on_disk(folder)
    assert b"Zanzibar" not in on_disk(folder)

    source.remove("canary-key")
    await search.sync(source)
    await search.purge(source)
    assert vector not in on_disk(folder)
    assert b"canary-key" not in on_disk(folder)

    source.erase()
    await search.purge(source)
    assert [path for path in folder.rglob("*") if path.suffix != ".lock"] == []


async def test_appends_are_compacted_and_files_are_private(folder):
    index = LanceIndex(folder)
    for number in range(40):
        async with index.writing("acme") as writer:
            await writer.put("m", [Row(str(number), 1, "d", np.ones(4, dtype=np.float32))])
    assert len((await index.listing("acme")).revisions) == 40
    assert len(list(folder.glob("acme.lance/data/*"))) < 25
    assert {path.stat().st_mode & 0o077 for path in (folder, *folder.rglob("*"))} == {0}


async def test_a_purge_waits_for_another_process_and_outlives_it(search, folder):
    other = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", HOLD_THE_LOCK, folder),
        cwd=Path(__file__).parents[3],
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    assert await other.stdout.readline() == b"held\n"
    purge = asyncio.create_task(search.purge(support_history()))
    done, _ = await asyncio.wait([purge], timeout=0.3)
    other.kill()
    await other.wait()
    await purge
    assert not done


async def test_a_cancelled_write_keeps_the_lock_until_it_ends(search, monkeypatch):
    source, put = support_history(1), LanceTable.put
    writing, go_on = threading.Event(), threading.Event()

    def slow_put(*arguments):
        writing.set()
        go_on.wait()
        put(*arguments)

    monkeypatch.setattr(LanceTable, "put", slow_put)
    sync = asyncio.create_task(search.sync(source))
    await asyncio.to_thread(writing.wait)
    sync.cancel()
    source.erase()
    purge = asyncio.create_task(search.purge(source))
    done, _ = await asyncio.wait([purge], timeout=0.3)
    go_on.set()
    await asyncio.wait([sync, purge])
    assert not done
    assert await search.shelves() == set()


async def test_a_shelf_name_cannot_leave_the_folder(search):
    with pytest.raises(InvalidInputError):
        await search.drop("../elsewhere")


async def test_nothing_blocks_the_event_loop(either_search, ask):
    source = support_history()
    with blockbuster_ctx("memory"):
        await either_search.sync(source)
        assert await ask(either_search, source, "CSV export")
        await either_search.purge(source)
