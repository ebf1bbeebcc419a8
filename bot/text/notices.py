"""The fixed words that a customer reads, in the language that they write in."""

import asyncio
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock

_SURE = 0.5  # below this probability the notices stay in English
_SAMPLE = 600  # characters; what follows is often a pasted log
_loading = Lock()


@dataclass(frozen=True, slots=True)
class Notices:
    """One table of notices.toml."""

    handed_off: str
    could_not_answer: str
    nothing_to_quote: str
    shared_conversation: str
    shared_request: str
    rating: str
    greeting: str
    offer_person: str
    cannot_read_files: str
    quoting_ticket: str
    quoting_related: str
    quoting_ending: str
    unconfirmed: str
    quoting_procedure: str
    quoting_docs: str
    quoting_issue: str
    sources: str
    resolved: str
    get_person: str
    why: str
    helpful: str
    not_helpful: str


async def notices_for(text: str) -> Notices:
    """English for a language that has no table, and for a text too short to tell."""
    return await asyncio.to_thread(_notices_for, text[:_SAMPLE])


def _notices_for(text: str) -> Notices:
    with _loading:
        tables, identify = _load()
    language, probability = identify(text)
    return tables[language if language in tables and probability > _SURE else "en"]


@cache
def _load() -> tuple[dict[str, Notices], Callable[[str], tuple[str, float]]]:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    written = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    return {language: Notices(**table) for language, table in written.items()}, identifier.classify
