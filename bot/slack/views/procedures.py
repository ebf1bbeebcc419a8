"""The playbook, as staff review it."""

from collections.abc import Sequence

from bot.slack.blocks import (
    ActionId,
    Block,
    Content,
    actions,
    bullets,
    button,
    context,
    excerpt,
    section,
)
from memory import Procedure, ProcedureStatus
from memory.text import counted

MOST_IN_FULL = 2
_PLACEHOLDERS = "*Edit* the words in angle brackets. Any that are left are put in general terms."


def review(procedure: Procedure) -> Content:
    if procedure.status is ProcedureStatus.PROPOSED:
        lead = (
            "This fix keeps working. Approve it for *all customers*? I took out the names, hosts "
            "and ids that I could find; please check that none is left."
        )
    else:
        lead = f"This procedure needs a review: {excerpt(procedure.flag or '', 300)}"
    return Content.of(lead, *_in_full(procedure))


def listing(procedures: Sequence[Procedure]) -> Content:
    live = [each for each in procedures if each.status is not ProcedureStatus.RETIRED]
    if not live:
        return Content.of("The playbook is empty. `casekeep procedures import` loads runbooks.")
    waiting = [each for each in live if each.status is ProcedureStatus.PROPOSED or each.flag]
    shown = waiting[:MOST_IN_FULL]
    lines = [
        f"{excerpt(each.name, 100)} ({each.status}; {each.track_record})"
        for each in live
        if each not in shown
    ]
    return Content.of(
        f"{counted(len(live), 'procedure')}, with {len(waiting)} to review.",
        *(block for each in shown for block in _in_full(each)),
        *bullets("Procedures", lines),
    )


def _in_full(procedure: Procedure) -> list[Block]:
    steps = [f"{n}. {excerpt(step, 1000)}" for n, step in enumerate(procedure.steps, 1)]
    retire = button("Retire", ActionId.RETIRE_PROCEDURE, procedure.id, "danger")
    label = "Approve" if procedure.status is ProcedureStatus.PROPOSED else "Keep"
    approve = button(label, ActionId.APPROVE_PROCEDURE, procedure.id, "primary")
    edit = button("Edit", ActionId.EDIT_PROCEDURE, procedure.id)
    is_editable = procedure.status is not ProcedureStatus.LEARNED  # that one is a ticket's fix
    return [
        section("\n".join([f"*{excerpt(procedure.name, 150)}*", *steps])),
        *bullets("Suggested for", [excerpt(each, 300) for each in procedure.triggers], 1200),
        context(f"`{excerpt(procedure.id, 100)}` · {procedure.track_record}"),
        *([context(_PLACEHOLDERS)] if procedure.placeholders else []),
        actions(approve, *[edit] * is_editable, retire),
    ]
