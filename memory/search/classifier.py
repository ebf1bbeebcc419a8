"""Tells what a message is for, with no language model."""

import asyncio
import re
from collections.abc import Sequence

from memory.core.batches import batches
from memory.core.intent import Chances, Intent, Label
from memory.core.records import TicketKind
from memory.search.embedding import Embedder
from memory.search.regression import Regression, fitted

_CLAUSE_END = re.compile(r"[.,;!?]\s+|[\n。、！？，]")  # noqa: RUF001
_MOST_CHARACTERS = 400  # people lead with their point, and what follows is often a pasted log
_AT_ONCE = 4

# The least chance at which an intent is given. Silence can lose a request, so it needs more.
_SURE = 0.3
_SURE_OF_SILENCE = 0.75
_OBJECTION = 0.6  # the chance at which a last clause that asks for something prevents silence


class Classifier:
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._regression: Regression | None = None
        self._fitting = asyncio.Lock()

    async def chances(self, text: str) -> Chances:
        """How likely each label is. It is empty while the embedding model cannot be had."""
        if (model := await self._embedder.load()) is None:
            return Chances({})
        async with self._fitting:
            self._regression = self._regression or await asyncio.to_thread(fitted, model)
        found = await asyncio.to_thread(self._regression.predict, model, text[:_MOST_CHARACTERS])
        return Chances(dict(zip(Label, found.tolist(), strict=True)))

    async def kinds(self, requests: Sequence[str]) -> list[TicketKind | None]:
        """The likeliest kind of each, read a few at a time so that other work has threads."""
        found: list[Chances] = []
        for batch in batches(requests, _AT_ONCE):
            found += await asyncio.gather(*map(self.chances, batch))
        return [each.kind for each in found]

    async def intents(self, texts: Sequence[str]) -> list[Intent]:
        return [await self._intent(text) for text in texts]

    async def _intent(self, text: str) -> Intent:
        chances = await self.chances(text)
        intent = max(Intent, key=chances.of_intent)
        if not intent.asks_nothing:
            return intent if chances.of_intent(intent) >= _SURE else Intent.UNSURE
        is_sure = chances.of_pleasantry + chances.of(Label.BOILERPLATE) >= _SURE_OF_SILENCE
        if not is_sure or len(text) > _MOST_CHARACTERS:
            return Intent.UNSURE
        # Warm thanks can drown out the request that follows them, so that is read alone too.
        for end in _CLAUSE_END.finditer(text):
            rest = text[end.end() :]
            if len(rest.split()) > 1 and (await self.chances(rest)).of_request >= _OBJECTION:
                return Intent.UNSURE
        return intent
