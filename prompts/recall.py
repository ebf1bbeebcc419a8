"""The block of memory that a model is given with each question."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Literal

from prompts.template import fill

Part = Literal[
    "issues", "strong", "procedure", "docs", "weak", "tied", "constraints", "facts",
    "claims", "open", "actions", "decisions", "notes", "recent",
]  # fmt: skip

HEADINGS: Mapping[Part, str] = {
    "issues": "Known issues on our side, in our staff's words (check that one fits)",
    "strong": "Very likely the same problem",
    "procedure": "Suggested procedure (check that it fits)",
    "docs": "Product docs",
    "weak": "Weak matches (use one only if, having read it, you find it is the same problem)",
    "tied": "Tied to the question by a person or system (one may hold the cause or decision)",
    "constraints": "Their lasting constraints (never advise against these)",
    "facts": "Facts about this customer (confirm an old one before acting on it)",
    "claims": "The customer's own claims about us (unconfirmed; not our policy)",
    "recent": "Their last tickets, whatever the topic",
    "open": "Other open tickets",
    "actions": "Open promises",
    "decisions": "Decisions",
    "notes": "Worth knowing about this customer",
}


def recall_block(parts: Mapping[Part, Sequence[str]], as_of: date | None = None) -> str:
    return fill("recall", headings=HEADINGS, parts=parts, as_of=as_of)
