"""What can be read off a ticket with no model: its question, its subject and its fix."""

import re
from collections.abc import Sequence

from memory.learning.significance import is_small_talk
from memory.records import Closure, Message, Role, Summary, Ticket
from memory.wording import clip, one_line, sentences, words

BLANK = "[forgotten]"  # stands in for erased text

_STATUS = re.compile(
    r"(fixed|done|resolved|solved|closed|completed?|duplicate|invalid|incomplete|unresolved|"
    r"implemented|delivered|answered|declined|rejected|cancell?ed|obsolete|abandoned|later|"
    r"hold|on hold|workaround|works for me|by design|as designed|auto closed|needs more info|"
    r"information provided|known error|feedback received|pending closed|none|n a|"
    r"(won t|wont|will not) ?(fix|do)|(cannot|can t|could not|unable to) reproduce|"
    r"not (a|our) (bug|problem|issue)|not planned)?"
)
_STALLING = re.compile(
    r"\b(looking into|(take|taking|have) a look|let me (check|look|see)|on it|get back to you|"
    r"investigating|checking now|sorry (about|for|to hear)|closing this|anything else)\b",
    re.IGNORECASE,
)
_IT_WORKED = re.compile(r"\b(worked|works now|fixed|solved|did (it|the trick))\b", re.IGNORECASE)
_DENIAL = re.compile(r"\b(not|never|still|nothing)\b|n.t\b", re.IGNORECASE)
_MOST_STEPS = 3


def public(messages: Sequence[Message]) -> tuple[Message, ...]:
    """What was really said in the thread."""
    return tuple(message for message in messages if not (message.private or message.draft))


def substantial(messages: Sequence[Message]) -> tuple[Message, ...]:
    return tuple(m for m in public(messages) if m.text != BLANK and not is_small_talk(m.text))


def question(messages: Sequence[Message]) -> Message | None:
    people = [message for message in substantial(messages) if message.role is not Role.BOT]
    return next((m for m in people if m.role is Role.CUSTOMER), people[0] if people else None)


def is_real_subject(subject: str) -> bool:
    return subject != BLANK and not is_small_talk(subject)


def subject_from(messages: Sequence[Message]) -> str:
    asked = question(messages)
    lines = asked.text[:2000].splitlines() if asked else []
    return one_line(next((line for line in lines if not is_small_talk(line)), ""), 120)


def is_significant(ticket: Ticket) -> bool:
    return is_real_subject(ticket.subject) or question(ticket.messages) is not None


def request(ticket: Ticket) -> str:
    """The problem as the customer put it."""
    asked = question(ticket.messages)
    text = one_line(asked.text, 400) if asked else ""
    repeats = one_line(ticket.subject, 60).rstrip("…") in text
    return (
        text if repeats else one_line(f"{ticket.subject}. {text}" if text else ticket.subject, 400)
    )


def stated_fix(resolution: str | None) -> str:
    """A tracker's status word says that a ticket is over, not how."""
    return "" if not resolution or _STATUS.fullmatch(" ".join(words(resolution))) else resolution


def extractive_summary(ticket: Ticket) -> Summary:
    if not is_significant(ticket):
        return Summary("", extractive=True)
    if ticket.closure is Closure.ASSUMED:
        outcome = "Went quiet"
    else:
        outcome = "" if stated_fix(ticket.resolution) else ticket.resolution or ""
    return Summary(request(ticket), outcome, _fix(ticket), extractive=True)


def _fix(ticket: Ticket) -> tuple[str, ...]:
    # What was said before a reopening did not hold.
    if not ticket.reopened_at and (stated := stated_fix(ticket.resolution)):
        return (clip(stated.strip(), 1500),)
    since = ticket.reopened_at
    said = [m for m in substantial(ticket.messages) if since is None or m.at >= since]
    if replies := [m for m in said if m.role is Role.AGENT and _advises(m.text)]:
        return tuple(clip(reply.text.strip(), 1500) for reply in replies[-_MOST_STEPS:])
    # The bot also says "I do not know", so its answer counts only if the customer says it worked.
    for answer, reply in reversed(list(zip(said, said[1:], strict=False))):  # noqa: RUF007
        approving = _IT_WORKED.search(reply.text) and not _DENIAL.search(reply.text)
        if answer.role is Role.BOT and reply.role is Role.CUSTOMER and approving:
            return (clip(answer.text.strip(), 1500),)
    return ()


def _advises(text: str) -> bool:
    """More than asking for details or promising to look."""
    return any(
        not (is_small_talk(each) or (_STALLING.search(each) and len(each) < 60))
        and (not each.endswith("?") or " try" in each.casefold())
        for each in sentences(text[:4000])
    )
