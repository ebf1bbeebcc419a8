"""The prompt that asks which of several customers' reports share a fault."""

from collections.abc import Sequence
from typing import TypeVar

from pydantic import BaseModel

from prompts.template import fill

T = TypeVar("T")

_LONGEST_REPORT = 400  # characters; people lead with the symptom, and a log follows


# The request holds several customers' words, so the reply has no room for any.
class OutageReading(BaseModel):
    outages: list[list[int]]

    def groups(self, reports: Sequence[T]) -> list[list[T]]:
        """The reports that it names. A reply with a number that it was not given names none."""
        numbered = dict(enumerate(reports, 1))
        if any(number not in numbered for group in self.outages for number in group):
            return []
        return [[numbered[number] for number in sorted({*group})] for group in self.outages]


def outage_instructions() -> str:
    return fill("outages")


def outage_input(reports: Sequence[str]) -> str:
    """Each report takes one line, so that none can pass for another."""
    lines = (" ".join(text.split())[:_LONGEST_REPORT] for text in reports)
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))
