"""Tells what a message is for, and whether a claim is about us, with no language model."""

import asyncio
import hashlib
import re
import tomllib
import zlib
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Self
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from memory.limits import batches
from memory.records import TicketKind
from memory.records.results import Intent
from memory.search.embedding import Embedder, Model, Vectors, cache_folder

_EXAMPLES = Path(__file__).with_name("examples.toml")
_TOKEN = re.compile(r"\w+|[^\w\s]")
_BUCKETS = 2**16
_THREADS = 4
_EPOCHS = 8
_STEP = 0.9
_SPELLING_WEIGHT = 1.5  # beside the embedding, which says more of the topic than of the purpose

_CLAUSE_END = re.compile(r"[.,;!?]\s+|[\n。、！？，]")  # noqa: RUF001
_MOST_CHARACTERS = 400  # people lead with their point, and what follows is often a pasted log
_AT_ONCE = 4

# The least chance at which an intent is given. Silence can lose a request, so it needs more.
_SURE = 0.3
_SURE_OF_SILENCE = 0.75
_OBJECTION = 0.6  # the chance at which a last clause that asks for something prevents silence

_POLICY_EXAMPLES = Path(__file__).with_name("policy_examples.toml")
_CLEARLY = 0.1  # how much closer to a claim about us a statement must be to overrule a model


class Label(StrEnum):
    """The classifier's finer classes. Its file of examples says what each means."""

    THANKS = auto()
    WORKED = auto()
    FAILED = auto()
    RELAPSE = auto()
    PERSON = auto()
    ADVICE = auto()
    QUESTION_BACK = auto()
    BOILERPLATE = auto()
    DETAIL = auto()
    PROBLEM = auto()
    QUESTION = auto()
    REQUEST = auto()
    BILLING = auto()
    ACCESS = auto()


_KINDS = (Label.PROBLEM, Label.QUESTION, Label.REQUEST, Label.BILLING, Label.ACCESS)
_OTHER = (Label.DETAIL, *_KINDS)  # each of the rest is an intent of the same name
_SILENT = (Label.THANKS, Label.WORKED, Label.BOILERPLATE)
_REQUESTS = (Label.FAILED, Label.RELAPSE, Label.PERSON, Label.QUESTION_BACK, *_KINDS)


@dataclass(frozen=True, slots=True)
class Regression:
    """A logistic regression on a text's embedding and its runs of words and letters.

    It is fitted to `examples.toml` once for each embedding model, and kept beside the model cache.
    """

    centre: Vectors  # the examples' average meaning; each model's vectors crowd around their own
    weights: Vectors  # a row for each feature, and a column for each label

    @classmethod
    def fit(cls, model: Model, labelled: Mapping[str, Label]) -> Self:
        """By stochastic gradient descent, with a step that shrinks to nothing."""
        with ThreadPoolExecutor(_THREADS) as pool:
            meanings = np.array(list(pool.map(partial(_meaning, model), labelled)))
        centre = meanings.mean(axis=0)
        rows = [_features(*each) for each in zip(labelled, meanings - centre, strict=True)]
        targets = np.array([[label is each for each in Label] for label in labelled.values()])
        weights = np.zeros((_BUCKETS + centre.size, len(Label)), np.float32)
        order = np.random.default_rng(0).permutation(_EPOCHS * len(rows)) % len(rows)
        for row, step in zip(order, np.linspace(_STEP, 0, len(order)).tolist(), strict=True):
            places, values = rows[row]
            used = weights[places]
            error = _softmax(values @ used) - targets[row]
            weights[places] = used - np.outer(values, step * error)
        return cls(centre, weights)

    def predict(self, model: Model, text: str) -> Vectors:
        places, values = _features(text, _meaning(model, text) - self.centre)
        return _softmax(values @ self.weights[places])


@cache
def fitted(model: Model) -> Regression:
    """The regression for this model, from the cache or else fitted now. It blocks."""
    recipe = hashlib.sha256(_EXAMPLES.read_bytes() + Path(__file__).read_bytes()).hexdigest()[:16]
    path = cache_folder().with_name("classifiers") / f"{model.fingerprint}-{recipe}.npy"
    with suppress(OSError, ValueError, EOFError), path.open("rb") as file:
        return Regression(centre=np.load(file), weights=np.load(file))
    regression = Regression.fit(model, examples())
    with suppress(OSError):  # with a read-only cache, each process fits its own
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(uuid4().hex)
        with draft.open("wb") as file:
            np.save(file, regression.centre)
            np.save(file, regression.weights)
        draft.replace(path)
    return regression


def examples() -> dict[str, Label]:
    sections = tomllib.loads(_EXAMPLES.read_text(encoding="utf-8"))
    return {text: label for label in Label for text in sections[label].splitlines()}


def _meaning(model: Model, text: str) -> Vectors:
    """The mean of the tokens says the topic. How the two ends differ from it says the tone."""
    tokens = model.token_vectors(text)
    mean = tokens.mean(axis=0)
    return np.array([mean, tokens[0] - mean, tokens[-1] - mean])


def _features(text: str, meaning: Vectors) -> tuple[NDArray[np.intp], Vectors]:
    """The rows of the weights that a text uses, and its value for each."""
    tokens = ["", *_TOKEN.findall(text.casefold()), ""]
    line = " ".join(tokens)
    words = _hashed("|".join(pair) for pair in [*zip(tokens), *pairwise(tokens)])
    letters = _hashed(line[at : at + size] for size in (2, 3, 4) for at in range(len(line)))
    places = np.concatenate([words, letters, _BUCKETS + np.arange(meaning.size)])
    parts = [np.ones(len(words)), np.ones(len(letters)), meaning[0], meaning[1:].ravel()]
    values = [part / (np.linalg.norm(part) or 1) for part in parts]
    values[:2] = [_SPELLING_WEIGHT * each for each in values[:2]]
    return places, np.concatenate(values, dtype=np.float32)


def _hashed(runs: Iterable[str]) -> list[int]:
    return list({zlib.crc32(run.encode(errors="replace")) % _BUCKETS for run in runs})


def _softmax(scores: Vectors) -> Vectors:
    odds: Vectors = np.exp(scores - scores.max())
    return odds / np.float32(odds.sum())


class Classifier:
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._regression: Regression | None = None
        self._fitting = asyncio.Lock()

    async def chances(self, text: str) -> dict[Label, float]:
        """How likely each label is. It is empty while the embedding model cannot be had."""
        if (model := await self._embedder.load()) is None:
            return {}
        async with self._fitting:
            self._regression = self._regression or await asyncio.to_thread(fitted, model)
        found = await asyncio.to_thread(self._regression.predict, model, text[:_MOST_CHARACTERS])
        return dict(zip(Label, found.tolist(), strict=True))

    async def kinds(self, requests: Sequence[str]) -> list[TicketKind | None]:
        """The likeliest kind of each, read a few at a time so that other work has threads."""
        found: list[TicketKind | None] = []
        for batch in batches(requests, _AT_ONCE):
            found += await asyncio.gather(*map(self._kind, batch))
        return found

    async def intents(self, texts: Sequence[str]) -> list[Intent]:
        return [await self._intent(text) for text in texts]

    async def _kind(self, request: str) -> TicketKind | None:
        if not (chances := await self.chances(request)):
            return None
        chances[Label.PROBLEM] += chances[Label.FAILED] + chances[Label.RELAPSE]
        return TicketKind(max(_KINDS, key=chances.__getitem__))

    async def _intent(self, text: str) -> Intent:
        if not (chances := await self.chances(text)):
            return Intent.UNSURE
        by_intent = {Intent(label): chances[label] for label in Label if label not in _OTHER}
        by_intent[Intent.OTHER] = _total(chances, _OTHER)
        intent = max(by_intent, key=by_intent.__getitem__)
        if not intent.asks_nothing:
            return intent if by_intent[intent] >= _SURE else Intent.UNSURE
        if _total(chances, _SILENT) < _SURE_OF_SILENCE or len(text) > _MOST_CHARACTERS:
            return Intent.UNSURE
        # Warm thanks can drown out the request that follows them, so that is read alone too.
        for end in _CLAUSE_END.finditer(text):
            rest = text[end.end() :]
            if len(rest.split()) > 1 and _total(await self.chances(rest), _REQUESTS) >= _OBJECTION:
                return Intent.UNSURE
        return intent


def _total(chances: Mapping[Label, float], labels: Iterable[Label]) -> float:
    return sum(chances[label] for label in labels)


class PolicyDetector:
    """Tells a customer's claim about our prices or policy from a fact about the customer.

    A model is asked to mark such claims. This covers `/memory remember`, which no model reads, and
    a model that the customer has talked round. It compares a statement with examples of each kind.
    """

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._examples: dict[str, Vectors] = {}

    async def about_us(self, statements: Sequence[str], *, judged: bool) -> list[bool]:
        """Whether each "key: value" is about us. In doubt it is, unless a model has `judged` it."""
        model = await self._embedder.load() if statements else None
        if model is None:
            return [not judged] * len(statements)
        if not self._examples:
            kinds = tomllib.loads(await asyncio.to_thread(_POLICY_EXAMPLES.read_text, "utf-8"))
            self._examples = {k: await model.embed(v.splitlines()) for k, v in kinds.items()}
        vectors = await model.embed(statements)
        us, them = ((vectors @ self._examples[kind].T).max(axis=1) for kind in ("us", "them"))
        return [bool(lead > (_CLEARLY if judged else 0)) for lead in us - them]
