"""Finds and loads the local embedding model, once for each process and only when it is needed."""

import asyncio
import hashlib
import json
import os
import re
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeAlias

import numpy as np
import platformdirs
import structlog
from numpy.typing import NDArray

from memory.errors import InvalidInputError
from memory.limits import Cache

log = structlog.get_logger()

_SHORT_NAMES = {"multilingual": "ibm-granite/granite-embedding-97m-multilingual-r2"}
# The quantized weights are a quarter of the size, faster, and rank about as well.
_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER = ("tokenizer.json", "tokenizer_config.json")
_POOLING = "1_Pooling/config.json"

CALIBRATION_VERSION = 1  # raise it when the sentences change, and such indexes are rebuilt
_SENTENCES = Path(__file__).with_name("calibration.txt")
_FIRST_LOOK = 5  # sentences, which are enough to see that a model needs no correction
_MOST_UNRELATED = 0.25  # the highest mean cosine between them that is left as it is

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_MOST_TOKENS = 256  # what such models are trained on; more is slower and no better
_MOST_CHARACTERS = 4000
_ENGLISH_VOCABULARY = 64_000  # multilingual models have over 100,000 tokens
_PLAIN_WORD = re.compile(r"(?<!\S)[^\W\d_]{4,}(?=[.,!?:;]?(?:\s|$))")  # not a path or a code
_MOST_THREADS = 4
_TEXTS_PER_THREAD = 16
_MOST_RECENT = 2048  # vectors, which with their texts take at most 12 MB

Vectors: TypeAlias = NDArray[np.float32]

_loading = threading.Lock()


@dataclass(frozen=True, slots=True)
class ModelFiles:
    folder: Path
    weights: str

    def pools_first_token(self) -> bool:
        settings = self.folder / _POOLING
        return settings.exists() and bool(
            json.loads(settings.read_bytes()).get("pooling_mode_cls_token")
        )


def cache_folder() -> Path:
    return platformdirs.user_cache_path("casekeep") / "models"


def find_model(model: str) -> ModelFiles:
    """Finds the files, and downloads them if they are not cached. This call blocks."""
    name = _hub_name(model)
    files = _cached(name) or _download(name) if name else _files_in(Path(model).expanduser())
    if files is None:
        raise InvalidInputError(
            f"No ONNX weights were found for {name or model}. Name a Hugging Face model or a "
            f"folder that holds model.onnx, {' and '.join(_TOKENIZER)}."
        )
    return files


def needs_download(model: str) -> bool:
    name = _hub_name(model)
    return name is not None and _cached(name) is None


def _hub_name(model: str) -> str | None:
    """Returns the model's name on Hugging Face, or None if it is a folder."""
    folder = Path(model).expanduser()
    is_local = folder.is_dir() or folder.is_absolute() or model.startswith(".")
    return None if is_local else _SHORT_NAMES.get(model.lower(), model)


def _files_in(folder: Path) -> ModelFiles | None:
    if not all((folder / name).is_file() for name in _TOKENIZER):
        return None
    return next((ModelFiles(folder, name) for name in _WEIGHTS if (folder / name).is_file()), None)


def _cached(model: str) -> ModelFiles | None:
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(model, _TOKENIZER[0], cache_dir=cache_folder())
    return _files_in(Path(path).parent) if isinstance(path, str) else None


def _download(model: str) -> ModelFiles | None:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    small = [*_TOKENIZER, _POOLING, "config.json", "special_tokens_map.json"]
    for weights in _WEIGHTS:
        path = snapshot_download(model, cache_dir=cache_folder(), allow_patterns=[*small, weights])
        if files := _files_in(Path(path)):
            return files
    return None


def _shared_direction(encode: Callable[[Sequence[str]], Vectors]) -> Vectors | None:
    """Returns what to subtract from this model's vectors, or None if they need no correction.

    One set of thresholds must fit every model. The default gives unrelated texts a cosine near 0.1.
    Many others give them 0.7, because all their vectors share one direction, and without it their
    cosines are spread like the default's. It is the mean vector of `calibration.txt`'s sentences.
    """
    sentences = _SENTENCES.read_text(encoding="utf-8").splitlines()
    first = encode(sentences[:_FIRST_LOOK])
    if (first @ first.T)[np.triu_indices(_FIRST_LOOK, 1)].mean() <= _MOST_UNRELATED:
        return None
    return np.asarray(encode(sentences).mean(axis=0))


class Model:
    """A loaded model. Its `fingerprint` follows the weights, wherever they were loaded from."""

    def __init__(self, files: ModelFiles) -> None:
        from fastembed.common.model_description import (
            DenseModelDescription,
            ModelSource,
            PoolingType,
        )
        from fastembed.text.custom_text_embedding import CustomTextEmbedding

        with (files.folder / files.weights).open("rb") as weights:
            self.fingerprint = hashlib.file_digest(weights, "sha256").hexdigest()[:16]
        self._recent: Cache[str, Vectors] = Cache(_MOST_RECENT)
        name = f"casekeep/{self.fingerprint}-{files.weights}"
        description = DenseModelDescription(
            model=name,
            sources=ModelSource(hf=name),
            model_file=files.weights,
            description="",
            license="",
            size_in_GB=0,
            dim=0,
        )
        pooling = PoolingType.CLS if files.pools_first_token() else PoolingType.MEAN
        CustomTextEmbedding.add_model(description, pooling, normalization=True)
        # One thread a call: the runtime's own pool spins, and starves a busy machine.
        self._encoder = CustomTextEmbedding(
            name, cache_dir=str(files.folder), specific_model_path=str(files.folder), threads=1
        )
        tokenizer = self._encoder.tokenizer
        self._multilingual = bool(tokenizer and tokenizer.get_vocab_size() > _ENGLISH_VOCABULARY)
        if tokenizer and tokenizer.truncation:
            tokenizer.enable_truncation(min(_MOST_TOKENS, tokenizer.truncation["max_length"]))
        # This runs the model, so one that cannot run fails here and not in a search.
        self._offset = _shared_direction(self._encode)
        if self._offset is not None:  # vectors that were stored without it are made again
            self.fingerprint += f"-{CALIBRATION_VERSION}"

    def reads(self, text: str) -> bool:
        """To an English model all Chinese texts look alike, so its vectors would only mislead."""
        letters = [letter for letter in text[:_MOST_CHARACTERS] if letter.isalpha()]
        foreign = sum(
            letter >= "\u0370" and not "\u1e00" <= letter <= "\u1eff" for letter in letters
        )
        return self._multilingual or foreign * 3 <= len(letters)

    def is_foreign(self, text: str) -> bool:
        """Whether the model is English and the text is not, by how many of its words it knows."""
        tokenizer = self._encoder.tokenizer
        if self._multilingual or tokenizer is None:
            return False
        words = [word.lower() for word in _PLAIN_WORD.findall(text) if word[1:].islower()]
        known = sum(tokenizer.token_to_id(word) is not None for word in words)
        return not self.reads(text) or (len(words) >= 3 and 2 * known <= len(words))

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """One unit vector for each of one or more texts. Recent texts are not embedded again.

        A message is read by the classifier, then asked as a query, and then indexed as a title.
        """
        found = {text: self.recent(text) for text in texts}
        if missing := [text for text, vector in found.items() if vector is None]:
            for text, vector in zip(missing, await self.embed_afresh(missing), strict=True):
                found[text] = self._recent[text[:_MOST_CHARACTERS]] = vector.copy()
        return np.array([found[text] for text in texts])

    def recent(self, text: str) -> Vectors | None:
        """The text's vector, if it has just been embedded."""
        return self._recent.get(text[:_MOST_CHARACTERS])

    async def embed_afresh(self, texts: Sequence[str]) -> Vectors:
        threads = min(_MOST_THREADS, os.cpu_count() or 1)
        size = max(_TEXTS_PER_THREAD, -(-len(texts) // threads))
        shares = (texts[start : start + size] for start in range(0, len(texts), size))
        vectors = np.concatenate(
            await asyncio.gather(*(asyncio.to_thread(self._encode, share) for share in shares))
        )
        return vectors if self._offset is None else unit(vectors - self._offset)

    def token_vectors(self, text: str) -> Vectors:
        """One vector for each token of a text, before they are pooled. It blocks."""
        output = self._encoder.onnx_embed([text.encode(errors="replace").decode()]).model_output
        return np.atleast_2d(output[0]).astype(np.float32)

    def _encode(self, texts: Sequence[str]) -> Vectors:
        readable = [text[:_MOST_CHARACTERS].encode(errors="replace").decode() for text in texts]
        # One at a time: in a batch, a quantized model lets each text shift the others' vectors.
        return np.array(list(self._encoder.embed(readable, batch_size=1)), dtype=np.float32)


_model = cache(Model)


class Embedder:
    """Gives the model, named as on Hugging Face or as a folder, or None while it cannot be had."""

    def __init__(self, model: str = DEFAULT_MODEL, *, retry_seconds: float = 300) -> None:
        self.model = model
        self.problem: str | None = None  # why the model could not be had
        self._loaded: Model | None = None
        self._retry_seconds = retry_seconds
        self._retry_at = 0.0
        self._first_try = asyncio.Lock()

    async def load(self) -> Model | None:
        """Only the first try is waited for, so a dead network does not slow every search."""
        if self._loaded is None:
            async with self._first_try:
                if self._loaded is None and self.problem is None:
                    await asyncio.to_thread(self._try)
                elif self._loaded is None and time.monotonic() >= self._retry_at:
                    self._retry_at = float("inf")
                    threading.Thread(target=self._try, name="embedder", daemon=True).start()
        return self._loaded

    def _try(self) -> None:
        try:
            files = find_model(self.model)
            with _loading:
                self._loaded = _model(files)
        except Exception as error:  # the hub, the disk and the runtime each have their own kinds
            if self.problem is None:
                log.warning("no embedding model, so searching by keyword", error=error)
            self.problem = str(error).partition("\n")[0] or type(error).__name__
            self._retry_at = time.monotonic() + self._retry_seconds
        else:
            if self.problem is not None:
                log.info("the embedding model is back")
            self.problem = None


def unit(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-9), dtype=np.float32)
