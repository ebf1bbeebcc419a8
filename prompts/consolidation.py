"""The prompt that writes a customer's page, and tidies their facts."""

from collections.abc import Sequence

from prompts.template import fill


def consolidation_instructions(most_notes: int, longest_note: int) -> str:
    return fill("consolidation", most_notes=most_notes, longest_note=longest_note)


def consolidation_input(tickets: Sequence[str], facts: Sequence[str], names: Sequence[str]) -> str:
    return fill("consolidation_input", tickets=tickets, facts=facts, names=names)
