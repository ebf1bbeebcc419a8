"""The prompts that turn staff's edits into rules, and their answers into an article."""

from collections.abc import Sequence

from prompts.template import fill


def house_rules(rules: Sequence[str]) -> str:
    return fill("house_rules", rules=rules)


def rule_instructions(most_rules: int, longest_rule: int) -> str:
    return fill("rule_proposals", most_rules=most_rules, longest_rule=longest_rule)


def rule_input(edits: Sequence[tuple[int, str, str]], known: Sequence[str]) -> str:
    """Each edit is the number of its ticket, the draft, and what was sent."""
    return fill("rule_proposals_input", edits=edits, known=known)


def article_instructions() -> str:
    return fill("article")


def article_input(tickets: Sequence[tuple[str, Sequence[str]]]) -> str:
    """Each ticket is a question, and the engineers' answers to it."""
    return fill("article_input", tickets=tickets)
