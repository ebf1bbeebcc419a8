"""Makes again what a machine made from a ticket, after some of its messages changed or went.

What staff wrote or kept stays, unless it is the very words that were erased.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from memory.entities import record_mentions
from memory.procedures import general_copy, reviews, track_record
from memory.records import (
    Closure,
    Message,
    Review,
    Scratchpad,
    Ticket,
    Verdict,
    quoted_summary,
    ticket_text,
)
from memory.scope import CustomerWrite
from memory.store.tables import outcomes, procedures
from memory.text.masking import BLANK
from memory.text.words import holds_any, lost_words, one_line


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
    review = _review_left(before.review, before, after, changed, erased)
    after = replace(after, scratchpad=Scratchpad(), summary=None, review=review)
    after = _with_quoted_summary(before, after) if after.resolved_at else after.with_summary(None)
    await change.save(after, folded=None)
    await record_mentions(change, [after])
    await _update_procedures(change, before, after)
    if _is_fix_affected(before, after, changed, erased):
        if not erased:
            lost = (lost_words(each.text, now.get(each.id, each.text)) for each in changed)
            await reviews.reject_repeats(change, before, set().union(*lost))
        await track_record.withdraw(change, before, keep_reworded=not erased)
        if after.fix and after.closure is not Closure.IMPORTED:
            await track_record.record(change, after, {})
    await change.unlearn([after.key])
    await change.lessons_changed()


def _with_quoted_summary(before: Ticket, after: Ticket) -> Ticket:
    """A customer who confirmed a thread with several replies did not confirm the one left."""
    unconfirmed = after
    lost_a_reply = len(ticket_text.replies(after)) < len(ticket_text.replies(before))
    if lost_a_reply and after.closure is Closure.CONFIRMED:
        unconfirmed = replace(after, closure=Closure.STAFF)
    if before.is_unread and before.fix:  # its fix was the only reply before the resolve
        return after.with_summary(quoted_summary.summarize(after))
    # A model reads the thread again, and may still count the check mark. Nothing else may.
    ticket = unconfirmed if before.is_unread else after
    return ticket.with_summary(quoted_summary.summarize(unconfirmed))


def _review_left(
    review: Review | None,
    before: Ticket,
    after: Ticket,
    changed: Sequence[Message],
    erased: Collection[str],
) -> Review | None:
    """A kept fix follows the messages that it comes from, and goes with them."""
    if review is None:
        return None
    review = replace(review, earlier=_review_left(review.earlier, before, after, changed, erased))
    sources = _fix_messages(before, review.messages) if review.verdict is Verdict.KEPT else ()
    for old in (each for each in changed if each.id in sources):
        new = after.message(old.id)
        if new is None or new.text == BLANK:
            return None if old.id in erased else review
        step = quoted_summary.as_step(old)
        is_outdated = holds_any(review.fix, lost_words(old.text, new.text))
        if step in review.fix:
            fix = (quoted_summary.as_step(new) if each == step else each for each in review.fix)
            review = replace(review, fix=tuple(fix))
        elif old.id in erased and (is_outdated or _lost_a_passage(old, new)):
            return None
        elif is_outdated:  # the model's wording cannot follow, so the replies take its place
            replies = (each for each in after.messages if each.id in sources)
            review = replace(review, fix=tuple(map(quoted_summary.as_step, replies)))
    return review


def _lost_a_passage(old: Message, new: Message) -> bool:
    """Whether more was blanked than the names in mentions."""
    before, now = (each.text.replace(f"@{BLANK}", "").count(BLANK) for each in (old, new))
    return now > before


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
    await change.update(outcomes, solved, request=request)
    named = procedures.c.name == one_line(before.subject, track_record.NAME_LENGTH)
    taught = (procedures.c.ticket_key == after.key) & procedures.c.copy_of.is_(None)
    name = one_line(after.subject, track_record.NAME_LENGTH) or BLANK
    await change.update(procedures, taught, named, name=name)
    if request != ticket_text.request(before):
        await general_copy.reword(change)
