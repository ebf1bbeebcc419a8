"""What the model that answers is told."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from prompts.template import fill


def system_prompt(instructions: str, company: str) -> str:
    """The same for every customer and every day, so that it is always cached."""
    return fill("answer", instructions=instructions.strip(), company=company)


def ticket_state(
    *,
    now: datetime,
    mode: str,
    staff_on_duty: bool | None,
    ticket_id: str,
    is_resolved: bool,
    is_with_staff: bool,
    may_answer: bool,
    movable: Sequence[str],
    nearby: Sequence[str],
    earlier: str,
) -> str:
    """Working memory beyond the messages. It goes beside the recall, in a tool result."""
    return fill(
        "ticket_state",
        today=f"{now:%A %Y-%m-%d, %H:%M} ({now.tzinfo})",
        mode=mode,
        staff_on_duty=staff_on_duty,
        ticket_id=ticket_id,
        is_resolved=is_resolved,
        is_with_staff=is_with_staff,
        may_answer=may_answer,
        movable=movable,
        nearby=nearby,
        earlier=earlier,
    )


def own_notes(notes: Mapping[str, str], results: Sequence[str], notebook: str) -> str:
    """What the model itself wrote earlier: its scratchpad, its calls and its notebook's index."""
    return fill("own_notes", notes=notes, results=results, notebook=notebook)


def private_question_prompt() -> str:
    return fill("private_question")
