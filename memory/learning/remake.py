"""Makes again what a machine made from a ticket, after some of its messages changed or went.

What staff wrote or kept stays, unless it is the very words that were erased.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from sqlalchemy import update

from memory.core.records import Closure, Message, Review, Scratchpad, Ticket, Verdict
from memory.entities import record_mentions
from memory.learning import general_copy, taught_procedures
from memory.rules import quoted_summary, ticket_text
from memory.scope.scope import CustomerWrite
from memory.store.tables import outcomes, procedures
from memory.text.masking import BLANK
from memory.text.words import one_line


async def remake(
    change: CustomerWrite, before: Ticket, after: Ticket, erased: Collection[str] = ()
) -> None:
    """`erased` holds the ids of the messages that lost words for good, unlike an edited one."""
    now = {each.id: each.text for each in after.messages}
    changed = [m for m in ticket_text.public(before.messages) if now.get(m.id) != m.text]
    if not changed and (before.subject, before.resolution) == (after.subject, after.resolution):
        await change.save(after)  # nothing is made from a draft or a staff note
        return
    if any(before.subject == ticket_text.subject_from([each]) for each in changed):
        after = replace(after, subject=ticket_text.subject_from(after.messages))
    review = _review_left(before, changed, now, erased)
    after = replace(after, scratchpad=Scratchpad(), summary=None, review=review)
    after = after.with_summary(quoted_summary.summarize(after) if after.resolved_at else None)
    await change.save(after, folded=None)
    await record_mentions(change, [after])
    await _update_procedures(change, before, after)
    if _is_fix_affected(before, after, changed, erased):
        await taught_procedures.withdraw(change, before)
        if after.fix and after.closure is not Closure.IMPORTED:
            await taught_procedures.record(change, after, {})
    await change.unlearn([after.key])
    await change.lessons_changed()


def _review_left(
    before: Ticket, changed: Sequence[Message], now: Mapping[str, str], erased: Collection[str]
) -> Review | None:
    """A kept fix follows the message that it quotes, and goes with one that it comes from."""
    review = before.review
    if review is None or review.verdict is not Verdict.KEPT:
        return review
    for old in changed:
        if old.id not in _fix_messages(before, review.messages):
            continue
        step, new = quoted_summary.as_step(old.text), now.get(old.id, BLANK)
        if step in review.fix and new != BLANK:
            fix = (quoted_summary.as_step(new) if each == step else each for each in review.fix)
            review = replace(review, fix=tuple(fix))
        elif old.id in erased:
            return None
    return review


def _is_fix_affected(
    before: Ticket, after: Ticket, changed: Sequence[Message], erased: Collection[str]
) -> bool:
    if before.fix and (before.is_unread or before.review):
        return after.fix != before.fix
    # A model words a fix with the whole thread in view, so any erased sentence may be in it.
    sources = _fix_messages(before, before.summary.fix_messages if before.summary else ())
    return any(
        each.id in sources or (each.id in erased and not ticket_text.is_brief(each.text))
        for each in changed
    )


def _fix_messages(ticket: Ticket, stored: Sequence[str]) -> Sequence[str]:
    """A fix that names no message may come from any of our replies."""
    return stored or [each.id for each in ticket_text.replies(ticket)]


async def _update_procedures(change: CustomerWrite, before: Ticket, after: Ticket) -> None:
    """A procedure holds the ticket's request as a trigger, and may be named after its subject."""
    solved = (outcomes.c.ticket_key == after.key) & outcomes.c.request.is_not(None)
    request = ticket_text.request(after) or None
    await change.connection.execute(update(outcomes).where(solved).values(request=request))
    named = procedures.c.name == one_line(before.subject, taught_procedures.NAME_LENGTH)
    await change.connection.execute(
        update(procedures)
        .where(procedures.c.ticket_key == after.key, procedures.c.copy_of.is_(None), named)
        .values(name=one_line(after.subject, taught_procedures.NAME_LENGTH) or BLANK)
    )
    if request != ticket_text.request(before):
        await general_copy.reword(change)
