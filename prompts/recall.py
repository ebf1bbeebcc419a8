"""The block of memory that a model is given with each question."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Literal

from prompts.template import fill

Part = Literal[
    "issues", "strong", "procedure", "docs", "weak", "tied", "constraints", "facts",
    "claims", "open", "actions", "decisions", "notes", "recent",
]  # fmt: skip


def recall_block(parts: Mapping[Part, Sequence[str]], as_of: date | None = None) -> str:
    return fill("recall", parts=parts, as_of=as_of)
