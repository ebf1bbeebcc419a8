"""A large doc set is usable at once, and no text of it is embedded twice."""

import asyncio
from collections import Counter

import pytest

from bot.importing.docs import library
from memory import MemoryManager
from memory.search import index, shelf
from memory.search.embedding import Embedder

PAGES = 12
SHARED = "# Support\n\nWrite to the desk if none of this helps."


@pytest.fixture
def guide(tmp_path, monkeypatch):
    """Its pages all end alike, and they take several batches."""
    monkeypatch.setattr(index, "_BATCH", 3)
    folder = tmp_path / "guide"
    (folder / "parts").mkdir(parents=True)
    for n in range(PAGES):
        text = f"# Part {n}\n\nFit the *bolt* [KX-{n}00](bolts.md).\n\n{SHARED}"
        (folder / "parts" / f"{n}.md").write_text(text)
    return folder


@pytest.fixture
async def embedded(monkeypatch):
    """How often the model is run on each text. It remembers none, as in a new process."""
    model, texts = await Embedder().load(), Counter()

    async def record(batch):
        texts.update(batch)
        return await model.embed_afresh(batch)

    monkeypatch.setattr(model, "embed", record)
    return texts


class StoppedError(Exception):
    pass


def stop_at(sections):
    def progress(done, total):
        if done >= sections:
            raise StoppedError

    return progress


async def add(manager, folder, progress=None, staff_only=None):
    await library.add(manager, library.read_docs(folder), staff_only, progress)


async def test_text_that_pages_share_is_embedded_once_and_markup_never(manager, guide, embedded):
    await add(manager, guide)
    assert embedded["Support"] == embedded["Part 7\nFit the bolt KX-700."] == 1
    assert embedded.total() == 2 * PAGES + 2
    assert await manager.check_index() == []


async def test_adding_again_embeds_only_the_text_that_is_new(manager, guide, embedded):
    await add(manager, guide)
    embedded.clear()
    await add(manager, guide)
    (guide / "parts/3.md").rename(guide / "parts/moved.md")
    page = guide / "parts/7.md"
    page.write_text(page.read_text().replace("Fit", "Oil"))
    await add(manager, guide)
    await add(manager, guide / "parts", staff_only=True)
    assert embedded == {"Part 7\nOil the bolt KX-700.": 1}
    assert await manager.check_index() == []


async def test_a_stopped_add_goes_on_where_it_was(manager, guide, embedded):
    with pytest.raises(StoppedError):
        await add(manager, guide, stop_at(9))
    steps = []
    await add(manager, guide, lambda *step: steps.append(step))
    assert steps == [(done, 15) for done in range(3, 16, 3)]
    assert set(embedded.values()) == {1}
    assert await manager.check_index() == []


async def test_a_running_bot_finds_pages_by_keyword_and_embeds_few_of_them(
    manager, guide, embedded, data, database_url, monkeypatch
):
    monkeypatch.setattr(shelf, "_INLINE_PIECES", 2)
    monkeypatch.setattr(shelf, "_CATCH_UP_PIECES", 0)
    monkeypatch.setattr("memory.search._RELOAD_SECONDS", 0)
    async with MemoryManager.open(data, database_url=database_url) as bot:
        customer = bot.for_customer("acme")
        assert (await customer.recall("KX-700")).docs == ()
        await manager.docs.store(str(guide), library.read_docs(guide).documents)
        for n in range(PAGES):
            assert (await customer.recall(f"KX-{n}00")).docs[0].section.heading == f"Part {n}"
        assert len([text for text in embedded if not text.startswith("KX")]) == 2

        await add(manager, guide)
        assert {count for text, count in embedded.items() if not text.startswith("KX")} == {1}
        assert (await customer.recall("contact customer service")).docs[
            0
        ].section.heading == "Support"


async def test_neither_an_answer_nor_a_correction_waits_for_the_bots_own_indexing(
    manager, guide, monkeypatch
):
    monkeypatch.setattr(shelf, "_INLINE_PIECES", 0)
    started, go_on = asyncio.Event(), asyncio.Event()

    async def held_up(*_):
        started.set()
        await go_on.wait()

    monkeypatch.setattr(index, "embed_missing", held_up)
    await manager.docs.store("guide", library.read_docs(guide).documents)
    indexing = asyncio.create_task(manager.catch_up_index())
    await started.wait()
    async with asyncio.timeout(30):
        (hit,) = await manager.docs.search("KX-700", limit=1)
        await manager.docs.correct(hit.section.key, "Fit the rivet ZQ-9.")
        assert "rivet" in (await manager.for_customer("acme").recall("ZQ-9")).text
    indexing.cancel()
    await asyncio.wait([indexing])
