"""Instructions for the two summaries that memory asks a model for."""

from collections.abc import Sequence

from prompts.template import fill


def summary_instructions(known_keys: Sequence[str]) -> str:
    return fill("summary", known_keys=known_keys)


def rolling_summary_instructions() -> str:
    return fill("rolling_summary")
