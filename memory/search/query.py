"""A question, read once and then used for every ranking."""

from dataclasses import dataclass
from datetime import datetime

from memory.search.embedding import Vectors
from memory.search.periods import Period, asks_for_latest, find_period
from memory.search.terms import codes, terms

_LONGEST = 4000  # characters; past this, a question is a pasted log


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    now: datetime
    terms: tuple[str, ...]
    codes: frozenset[tuple[str, str]]
    period: Period | None
    latest: bool  # it asks about "last time"
    vector: Vectors | None = None  # None when search is by keyword only

    @classmethod
    def parse(cls, text: str, now: datetime) -> "Query":
        if len(text) > _LONGEST:  # people ask either before the log or after it
            text = f"{text[: _LONGEST // 2]}\n{text[-_LONGEST // 2 :]}"
        text = text.strip()
        return cls(
            text,
            now,
            tuple(terms(text)),
            codes(text),
            find_period(text, now),
            asks_for_latest(text),
        )
