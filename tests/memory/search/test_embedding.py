import asyncio
import shutil
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
from structlog.testing import capture_logs

from memory.search import Search, embedding
from memory.search.embedding import DEFAULT_MODEL, Embedder, Model, find_model, unit
from memory.search.lance import LanceIndex
from tests.support.shelves import keys, support_history


async def test_a_text_has_the_same_vector_in_any_company():
    model = await Embedder().load()
    alone = await model.embed(["export times out"])
    together = await model.embed([*(f"other text {n} " * n for n in range(20)), "export times out"])
    assert np.array_equal(alone[0], together[-1])
    assert np.allclose(np.linalg.norm(together, axis=1), 1, atol=1e-5)


async def test_a_cached_model_needs_no_network_and_is_loaded_once(monkeypatch):
    model = await Embedder().load()
    monkeypatch.setattr(huggingface_hub, "snapshot_download", None)
    assert await Embedder().load() is model


async def test_search_is_by_keyword_until_the_model_turns_up(folder, tmp_path, ask):
    embedder = Embedder(str(tmp_path / "model"), retry_seconds=0)
    search, source = Search(LanceIndex(folder), embedder), support_history()
    with capture_logs() as logs:
        await search.sync(source)
        for _ in range(3):
            assert keys(await ask(search, source, "charged twice")) == ["billing"]
    assert search.keyword_only
    assert "model.onnx" in embedder.problem
    assert len(logs) == 1

    shutil.copytree(find_model(DEFAULT_MODEL).folder, tmp_path / "arriving")
    (tmp_path / "arriving").rename(tmp_path / "model")
    while not await search.warm_up():
        await asyncio.sleep(0.02)
    await search.sync(source)
    assert not search.keyword_only
    assert keys(await ask(search, source, "you billed us double"))[0] == "billing"
    # The same weights under another name need no new index.
    assert await Search(LanceIndex(folder), Embedder()).check(source) == []


async def test_a_model_whose_vectors_all_look_alike_is_put_on_the_default_scale(monkeypatch):
    plain, texts = await Embedder().load(), ["export times out", "exports hang", "charged twice"]
    encode, shared = Model._encode, np.full(384, 2 / 384**0.5, np.float32)
    monkeypatch.setattr(Model, "_encode", lambda self, some: unit(encode(self, some) + shared))
    skewed = Model(find_model(DEFAULT_MODEL))
    raw, vectors = skewed._encode(texts), await skewed.embed(texts)
    monkeypatch.undo()

    expected = await plain.embed(texts)
    assert np.array_equal(expected, plain._encode(texts))  # so stored vectors stay valid
    assert (raw @ raw.T).min() > 0.7
    assert np.allclose(vectors @ vectors.T, expected @ expected.T, atol=0.1)
    assert skewed.fingerprint != plain.fingerprint


def test_multilingual_names_the_recommended_model(monkeypatch, tmp_path):
    folder, asked = find_model(DEFAULT_MODEL).folder, []
    monkeypatch.setattr(embedding, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(
        huggingface_hub, "snapshot_download", lambda name, **_: asked.append(name) or folder
    )
    assert embedding.needs_download("multilingual")
    assert find_model("multilingual").folder == folder
    assert asked == ["ibm-granite/granite-embedding-97m-multilingual-r2"]


async def test_damaged_weights_mean_keyword_search(tmp_path):
    files = find_model(DEFAULT_MODEL)
    shutil.copytree(files.folder, tmp_path / "model")
    (tmp_path / "model" / files.weights).write_bytes(b"not a model")
    embedder = Embedder(str(tmp_path / "model"))
    assert await embedder.load() is None
    assert embedder.problem


def test_importing_search_loads_no_heavy_library():
    code = (
        "import sys, memory.search, memory.search.lance;"
        "sys.exit(bool({'lancedb', 'fastembed', 'pyarrow'} & set(sys.modules)))"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[3]).returncode == 0
    )
