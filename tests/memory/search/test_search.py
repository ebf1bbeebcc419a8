"""The index and the cache, on LanceDB and on PostgreSQL."""

import asyncio
from dataclasses import replace

import lancedb
import numpy as np
import pytest

from memory.search import Search, lance, pgvector, shelf
from memory.search.embedding import Embedder, unit
from memory.search.index import Row, embed_missing
from memory.search.lance import LanceIndex
from memory.search.pgvector import PgIndex, create
from memory.store import Database
from tests.support.shelves import NOW, Documents, keys, support_history, whole_shelf


@pytest.fixture
async def index(database_url, folder, tmp_path):
    if database_url is None:
        yield LanceIndex(folder)
        return
    async with Database.open(tmp_path, database_url) as database:
        async with database.write() as connection:
            await connection.run_sync(create)
        yield PgIndex(database)


@pytest.fixture
def search(index):
    return Search(index, Embedder())


@pytest.fixture
async def embedded(monkeypatch):
    """Every text that the model is given from here on."""
    model, texts = await Embedder().load(), []
    embed = model.embed

    async def record(batch):
        texts.extend(batch)
        return await embed(batch)

    monkeypatch.setattr(model, "embed", record)
    return texts


async def held(index, shelf="acme"):
    return set((await index.listing(shelf)).revisions)


async def test_a_restart_embeds_nothing_again_and_ranks_the_same(index, search, ask, embedded):
    source = support_history()
    before = await ask(search, source, "you billed us double")
    embedded.clear()
    restarted = Search(index, Embedder())
    await restarted.sync(source)
    assert await ask(restarted, source, "you billed us double") == before
    assert embedded == ["you billed us double"]


async def test_sync_follows_the_source_and_reports_progress(index, search):
    source, progress = support_history(), []
    await search.sync(source)
    source.remove("login")
    source.put("export", "Changed").put("new", "Added")
    assert len(await search.check(source)) == 2
    await search.sync(source, lambda *step: progress.append(step))
    assert (await index.listing("acme")).revisions == await source.revisions()
    assert progress == [(2, 2)]
    assert await search.check(source) == []


async def test_a_growing_ticket_embeds_only_its_new_part(search, embedded):
    messages = [f"Message {number}. " + "It is still broken. " * 15 for number in range(8)]
    source = Documents().put("t", "Broken", *messages)
    await search.sync(source)
    embedded.clear()
    await search.sync(source.put("t", "Broken", *messages, "Fixed it. " * 20))
    assert len(embedded) == 1


async def test_a_cached_shelf_reads_only_what_changed(search, ask):
    source = support_history()
    assert await whole_shelf(search, source) is await whole_shelf(search, source)
    source.reads.clear()
    source.put("font", "PDF has the wrong font").remove("billing")
    assert keys(await ask(search, source, "wrong font")) == ["font"]
    assert "billing" not in keys(await ask(search, source, "charged twice", among={"billing"}))
    assert source.reads == [["font"]]


async def test_what_a_search_embedded_reaches_the_index_without_being_embedded_again(
    index, search, embedded
):
    source = support_history()
    await whole_shelf(search, source)
    await whole_shelf(search, source.put("font", "PDF has the wrong font", "It is Times."))
    embedded.clear()
    await whole_shelf(search, source.put("font", "PDF has the wrong font", "It is Arial."))
    await search.sync(source)
    assert (await index.listing("acme")).revisions == await source.revisions()
    assert len(embedded) == 1


async def test_the_cache_is_bounded(index):
    search = Search(index, Embedder(), cache_bytes=60_000)
    sources = [support_history(1, f"customer-{number}") for number in range(6)]
    shelves = [await whole_shelf(search, source) for source in sources]
    assert await whole_shelf(search, sources[-1]) is shelves[-1]
    assert await whole_shelf(search, sources[0]) is not shelves[0]


async def test_two_shelves_that_outgrow_the_cache_do_not_evict_each_other(index):
    search = Search(index, Embedder(), cache_bytes=1)
    sources = [support_history(1, name) for name in ("acme", "team")]
    shelves = [await whole_shelf(search, source) for source in sources]
    assert await whole_shelf(search, sources[0]) is shelves[0]


async def test_a_backlog_is_found_by_keyword_until_sync_embeds_it(search, ask, monkeypatch):
    monkeypatch.setattr(shelf, "_INLINE_PIECES", 2)
    source = support_history().put("font", "PDF has the wrong font", "Times.", days_ago=0)
    assert keys(await ask(search, source, "charged twice"))[0] == "billing"
    assert "billing" not in keys(await ask(search, source, "you billed us double"))
    await search.sync(source)
    assert keys(await ask(search, source, "you billed us double"))[0] == "billing"


async def test_an_index_from_another_model_is_rebuilt(index, search, ask):
    source = support_history()
    async with index.writing("acme") as writer:
        vector = np.ones(8, dtype=np.float32)
        await writer.put(
            "another", [Row(k, d.revision, "", vector) for k, d in source.held.items()]
        )
    assert "another embedding model" in (await search.check(source))[0]
    assert keys(await ask(search, source, "you billed us double"))[0] == "billing"
    assert await search.check(source) == []


async def test_purge_keeps_the_rest_without_embedding_it_again(index, search, embedded):
    source, neighbour = support_history(), support_history(shelf="acme-eu")
    await search.sync(source)
    await search.sync(neighbour)
    embedded.clear()
    source.remove("login")
    source.put("billing", "Edited")
    await search.purge(source)
    assert await held(index) == {"export", "webhook", "sync"}
    assert embedded == []

    source.erase()
    await search.purge(source)
    assert (await whole_shelf(search, source)).entries == {}
    assert await search.shelves() == {"acme-eu"}
    assert await search.check(neighbour) == []
    await search.drop("acme-eu")
    assert await search.shelves() == set()


@pytest.mark.parametrize("work", [Search.sync, whole_shelf])
@pytest.mark.parametrize("whole", [True, False])
async def test_work_in_flight_never_writes_back_what_was_purged(
    index, search, monkeypatch, work, whole
):
    source, embed = support_history(), embed_missing

    async def erase_meanwhile(model, cuts):
        await embed(model, cuts)
        source.erase() if whole else source.remove("login")
        await Search(index, Embedder()).purge(source)  # as another process would

    for module in ("index", "shelf"):
        monkeypatch.setattr(f"memory.search.{module}.embed_missing", erase_meanwhile)
    await work(search, source)
    assert await held(index) == set(source.held)
    assert await search.shelves() == (set() if whole else {"acme"})


async def test_many_shelves_are_written_at_once(index, search):
    sources = [support_history(1, f"customer-{number % 10}") for number in range(20)]
    await asyncio.gather(*(search.sync(source) for source in sources))
    assert [await held(index, source.shelf) for source in sources] == [{"export"}] * 20


async def test_awkward_keys_stay_text(index, search):
    source = Documents().put("x' OR '1'='1", "Quotes").put('a\\"b', "More").put("plain", "Plain")
    await search.sync(source)
    source.remove("x' OR '1'='1")
    await search.sync(source)
    assert await held(index) == {'a\\"b', "plain"}


async def test_a_long_log_is_embedded_at_its_ends_and_found_by_any_word(search, ask, embedded):
    lines = [f"12:00:{n % 60:02} worker {n} finished its batch without trouble" for n in range(800)]
    lines[400] = "12:00:40 QUOTA-7731 refused the upload"
    source = support_history().put("log", "Uploads stall", "\n".join(lines))
    await search.sync(source)
    assert len([text for text in embedded if text.startswith("Uploads stall")]) == 12
    (match, *_) = await ask(search, source, "QUOTA-7731")
    assert "QUOTA-7731" in match.excerpt


async def test_a_new_ticket_borrows_its_querys_vector_until_it_is_resolved(search, ask, embedded):
    source, question = support_history(), "The PDF comes out in the wrong font"
    before = await whole_shelf(search, source)
    others = await source.revisions()
    source.put("font", question, question)
    source.held["font"] = replace(source.held["font"], is_open=True)
    embedded.clear()
    assert await search.shelf(source, others, skip="font") is before
    await search.query(question, NOW)
    assert keys(await ask(search, source, "bad typeface in documents"))[0] == "font"
    assert embedded == [question, "bad typeface in documents"]
    assert not (await whole_shelf(search, source)).vectors(["font"])
    assert (await whole_shelf(search, source.put("font", question, question))).vectors(["font"])


async def test_after_a_change_of_model_searches_embed_little_and_sync_does_the_rest(
    index, search, ask, embedded, monkeypatch
):
    monkeypatch.setattr(shelf, "_INLINE_PIECES", 4)
    monkeypatch.setattr(shelf, "_CATCH_UP_PIECES", 2)
    source = support_history()
    async with index.writing("acme") as writer:
        await writer.put("another", [Row("login", 2, "old", np.ones(8, np.float32))])
    await whole_shelf(search, source)
    await whole_shelf(search, source.put("font", "PDF has the wrong font", "Times.", days_ago=0))
    assert len(embedded) == 4 + 2
    assert keys(await ask(search, source, "Salesforce rate limit"))[0] == "sync"
    await search.sync(source)
    assert (await whole_shelf(search, source)).embedded
    assert await search.check(source) == []


@pytest.mark.parametrize("has_shrunk", [False, True])
def test_a_shelf_that_keeps_changing_does_not_pile_up_segments(tmp_path, monkeypatch, has_shrunk):
    limits = {"PARTITION_FROM": 500, "PARTITIONS": 4, "_MOST_VERSIONS": 1, "_MOST_SEGMENTS": 2}
    for name, value in limits.items():
        monkeypatch.setattr(lance, name, value)
    vectors = unit(np.random.default_rng(0).standard_normal((610, 32)))
    rows = [Row(f"k{n}", 1, "piece", vector) for n, vector in enumerate(vectors)]
    shelf = lance.LanceTable(tmp_path, "everyone")
    shelf.put("stamp", rows[:600])
    shelf.partition()
    if has_shrunk:
        shelf.remove([row.key for row in rows[:598]])
    for row in rows[600:]:
        shelf.put("stamp", [row])
        assert shelf.nearest("stamp", row.vector, 1, None) == [row.key]

    table = lancedb.connect(tmp_path).open_table("everyone")
    segments = [table.index_stats(each.name).num_indices for each in table.list_indices()]
    assert all(count <= 2 for count in segments)
    assert has_shrunk or len(segments) == 2


async def test_a_large_shelf_gets_an_approximate_index_that_follows_it(index, monkeypatch):
    for module in (lance, pgvector):
        monkeypatch.setattr(module, "PARTITION_FROM", 500)
        monkeypatch.setattr(module, "PARTITIONS", 4)
    vectors = unit(np.random.default_rng(0).standard_normal((601, 32)))
    documents = [Row(f"k{n}", 1, "piece", vector) for n, vector in enumerate(vectors)]
    for batch in (documents[:600], documents[600:]):
        async with index.writing("acme") as writer:
            await writer.put("stamp", batch)
            await writer.partition()

    for n in (7, 600):
        assert (await index.nearest("acme", "stamp", vectors[n], 5, None))[0] == f"k{n}"
    assert await index.nearest("acme", "stamp", vectors[7], 5, ["k9"]) == ["k9"]
    assert await index.nearest("acme", "stamp", vectors[7], 5, []) == []
    assert await index.nearest("acme", "another", vectors[7], 5, None) == []
    async with index.writing("acme") as writer:
        await writer.put("wider", [Row("k", 1, "piece", np.ones(64, np.float32))])
    assert await index.nearest("acme", "wider", np.ones(64, np.float32), 5, None) == ["k"]
