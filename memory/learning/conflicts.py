"""Finds a step that does what a customer has asked us not to do."""

import re
from collections.abc import Iterable, Sequence

from memory.records import Fact
from memory.wording import keywords

_REFUSAL = re.compile(
    r"\b(?:no|not|never|without|avoids?|stop|cannot|\w+n['\u2019]t)\b([^,.;:()]*)", re.IGNORECASE
)
_FILLER = "send use using want like contact longer allow allowed ever anymore receive get via"


def refusals(fact: Fact) -> list[set[str]]:
    """The words of each thing that the fact rules out. A bare "no" rules out its key."""
    if fact.is_claim:
        return []
    return [
        words
        for rest in _REFUSAL.findall(fact.value)
        if (words := keywords(rest) - keywords(_FILLER) or keywords(fact.key) - keywords(_FILLER))
    ]


def conflicts(steps: Sequence[str], ruled_out: Iterable[set[str]]) -> bool:
    done = [keywords(_REFUSAL.sub("", step)) for step in steps]
    return any(words <= step for words in ruled_out for step in done)
