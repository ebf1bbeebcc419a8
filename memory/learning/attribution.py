"""Works out which known procedures worked in a resolved ticket, and which failed."""

from collections.abc import Mapping, Sequence
from heapq import nlargest

from memory.core.records import Closure, Procedure, Role, Summary, Ticket, TicketOutcome
from memory.recall.visible_memory import VisibleMemory
from memory.rules import ticket_text
from memory.store.lesson_rows import Learned
from memory.text.terms import overlap
from memory.text.words import keywords, words

TOOL_STEP = "Use these tools, in order:"
_MOST_SHOWN = 6
_PASSED_ON = 0.8  # the share of a procedure's keywords in a text that passes it on


def candidates(visible: VisibleMemory, ticket: Ticket) -> list[Procedure]:
    """The procedures to ask a model about: those that the bot cited, then the closest by word.

    What this ticket itself taught is left out, so that a new summary can replace it.
    """
    said = keywords(" ".join(each.text[:4000] for each in ticket_text.public(ticket.messages)))
    offered = _offered(visible, ticket)
    others = [each.procedure for each in _known(visible).values() if each.ticket_key != ticket.key]
    worth = {p.key: (p.key in offered, overlap(said, keywords(_advice(p.steps)))) for p in others}
    return nlargest(_MOST_SHOWN, others, key=lambda procedure: worth[procedure.key])


def attribute(
    visible: VisibleMemory, ticket: Ticket, verdicts: Mapping[str, bool]
) -> dict[str, bool]:
    """Whether each procedure that was tried worked, by key, given the ticket's new summary.

    A model's `verdicts` stand. The rest are found by comparing the steps with the summary's.
    """
    summary = ticket.summary or Summary("")
    offered = _offered(visible, ticket)
    fix = " ".join(summary.fix)
    known = _known(visible).items()
    worked = {key for key, each in known if is_fix(each.procedure.steps, summary.fix)}
    worked |= {key for key, steps in offered.items() if _passes_on(fix, steps)}
    if ticket.outcome is not TicketOutcome.SOLVED:
        worked = set()
        verdicts = {key: False for key, verdict in verdicts.items() if not verdict}
    if not fix and ticket.outcome is not TicketOutcome.UNSOLVED:
        worked |= _confirmed_by_button(ticket, offered)
    failed = {
        key
        for key, steps in offered.items()
        if any(_passes_on(attempt, steps) for attempt in summary.failed_attempts)
    }
    return {**dict.fromkeys(worked, True), **dict.fromkeys(failed, False), **verdicts}


def is_fix(steps: Sequence[str], fix: Sequence[str]) -> bool:
    """Whether a procedure's steps are this fix, but for small words and the tools they name."""
    known, new = _advice(steps), " ".join(fix)
    if not new or keywords(known) != keywords(new):
        return False
    first, second = set(words(known)), set(words(new))
    return not (first < second or second < first)  # a word that is merely added may be "not"


def _known(visible: VisibleMemory) -> dict[str, Learned]:
    return {**visible.team.procedures, **visible.learned}


def _offered(visible: VisibleMemory, ticket: Ticket) -> dict[str, str]:
    """The steps of each procedure that an answer in this ticket cites, by key."""
    cited = (key for each in ticket_text.public(ticket.messages) for key in each.sources)
    return {key: _advice(found.steps) for key in cited if (found := visible.procedure(key))}


def _confirmed_by_button(ticket: Ticket, offered: Mapping[str, str]) -> set[str]:
    """The customer closed the ticket, and our last word had been to pass on these procedures."""
    since = ticket.reopened_at or ticket.created_at
    said = [m for m in ticket_text.public(ticket.messages) if m.at >= since]
    last = next((m for m in reversed(said) if m.sources or m.role is Role.AGENT), None)
    if last is None or ticket.closure is not Closure.CONFIRMED:
        return set()
    return {key for key in offered.keys() & last.sources if _passes_on(last.text, offered[key])}


def _passes_on(text: str, steps: str) -> bool:
    wanted = keywords(steps)
    return bool(wanted) and len(wanted & keywords(text[:20_000])) >= _PASSED_ON * len(wanted)


def _advice(steps: Sequence[str]) -> str:
    return " ".join(step for step in steps if not step.startswith(TOOL_STEP))
