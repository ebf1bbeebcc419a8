"""The prompt that reads engineers' messages for promises made and kept."""

from collections.abc import Sequence
from datetime import datetime

from prompts.template import fill


def promise_instructions() -> str:
    return fill("promises")


def promise_input(
    messages: Sequence[tuple[str, datetime, str, bool]], promises: Sequence[str]
) -> str:
    """Each message is its speaker's role, its time, its text, and whether it is to be judged."""
    return fill("promises_input", messages=messages, promises=promises)
