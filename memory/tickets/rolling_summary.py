"""Folds the older part of a long thread into a rolling summary.

A whole block is folded at once and then nothing for a while. So the start of the prompt stays the
same from turn to turn, and the model provider's cache holds.
"""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass

import structlog

from memory.records import Message
from memory.records.ticket_text import substantial
from memory.text.masking import mask
from memory.text.words import clip, estimate_tokens, one_line
from memory.tickets.proposals import Extractor, RollingSummary
from memory.tickets.summarizer import transcript
from prompts.summary import rolling_summary_instructions

MOST_MESSAGES = 40
MOST_TOKENS = 12_000
_SUMMARY_LENGTH = 2_000
_MOST_IDENTIFIERS = 40
_CALL_LENGTH = 100_000
_CANDIDATE = re.compile(r"[A-Za-z0-9#/][\w./:@#=?&%+-]*[\w/]", re.ASCII)
_IDENTIFIER = re.compile(
    r"[A-Za-z]\S*\d|\d\S*[A-Z]|\d\.\d|\d{4}|#\d|[_@]|://|/\S+/|[a-z]\.[a-z]{2}"
)

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Fold:
    count: int = 0  # of messages, from the start
    last_key: str = ""
    summary: str = ""
    identifiers: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        exact = f"\nExact identifiers: {', '.join(self.identifiers)}" if self.identifiers else ""
        return self.summary + exact

    def fits(self, messages: Sequence[Message]) -> bool:
        """False once a message has arrived late, or gone, among those that were folded."""
        return 0 < self.count < len(messages) and messages[self.count - 1].key == self.last_key


def due(recent: Sequence[Message]) -> int:
    """How many of the unfolded messages to fold now: none, or enough to halve them."""
    costs = [estimate_tokens(message.text[:100_000]) for message in recent]
    if len(costs) <= MOST_MESSAGES and sum(costs) <= MOST_TOKENS:
        return 0
    count = max(0, len(costs) - MOST_MESSAGES // 2)
    while count < len(costs) - 1 and sum(costs[count:]) > MOST_TOKENS // 2:
        count += 1
    return count


async def extend(fold: Fold, block: Sequence[Message], extractor: Extractor | None) -> Fold:
    summary = await _by_model(fold.summary, block, extractor) if extractor else ""
    summary = summary or await asyncio.to_thread(_by_extraction, fold.summary, block)
    identifiers = await asyncio.to_thread(_identifiers, fold.identifiers, block)
    return Fold(fold.count + len(block), block[-1].key, summary, identifiers)


async def _by_model(summary: str, block: Sequence[Message], extractor: Extractor) -> str:
    text = "\n".join(transcript(block))
    instructions = await asyncio.to_thread(rolling_summary_instructions)
    try:
        for start in range(0, len(text), _CALL_LENGTH):
            given = f"Summary so far: {summary or 'none'}\n\n{text[start : start + _CALL_LENGTH]}"
            result = await extractor.extract(instructions, given, RollingSummary)
            summary = clip(mask(result.summary).strip(), _SUMMARY_LENGTH)
    except Exception as error:  # whatever the model's fault, someone is waiting for an answer
        log.warning("a long thread was folded by extraction", error=error)
        return ""
    return summary


def _by_extraction(summary: str, block: Sequence[Message]) -> str:
    lines = summary.splitlines()
    lines += [f"{message.role}: {one_line(message.text, 140)}" for message in substantial(block)]
    size = sum(map(len, lines))
    while size > _SUMMARY_LENGTH:
        size -= len(lines.pop(len(lines) // 4))
    return "\n".join(lines) or "Only small talk."


def _identifiers(known: Sequence[str], block: Sequence[Message]) -> tuple[str, ...]:
    """Past the limit, those shaped like error codes go last, then the earliest and the latest."""
    candidates = (word for m in block for word in _CANDIDATE.findall(m.text[:20_000]))
    fresh = (word for word in candidates if len(word) <= 120 and _IDENTIFIER.search(word))
    found = list(dict.fromkeys([*known, *fresh]))
    worth = {
        word: (not word.isupper(), min(place, len(found) - 1 - place))
        for place, word in enumerate(found)
    }
    kept = set(sorted(found, key=worth.__getitem__)[:_MOST_IDENTIFIERS])
    return tuple(word for word in found if word in kept)
