"""The summary of a ticket that no model has read. It quotes, and never guesses what was meant.

There is a fix only if the helpdesk recorded one, or if the customer resolved the ticket after our
only reply. Any other ticket is remembered by how it ended, word for word.
"""

import re
from dataclasses import replace

from memory.records import Closure, Message, Role, Summary, Ticket, TicketOutcome, ticket_text
from memory.records.ticket_text import own_words
from memory.text.words import clip, one_line, sentences, words

_ENDING = 3  # messages
_ENDING_LENGTH = 600  # characters of each
_STEP_LENGTH = 1500

# Trackers' fixed words for how a ticket was closed, matched against `words`. Any single word is
# one too. Importers write "Closed as" before a value that they know to be such a verdict.
_SOLVED = re.compile(r"(closed as )?(fixed|solved( permanently)?|behoben)")
_UNSOLVED = re.compile(r"(closed as )?(won ?t ?(fix|do)|will not (fix|do)|not planned|declined)")
_OTHER_VERDICT = re.compile(
    r"closed as .*|duplicate of .*|(cannot|can ?t|could not|unable to) reproduce|not reproducible"
    r"|not (an?|our) (bug|problem|issue)|works (for me|as \w+)|(by|as) design(ed)?|out of scope"
    r"|needs? more info\w*|(information|feedback) \w+|no response|timed out|on hold|known error"
    r"|(auto|pending) closed|n a|nicht reproduzierbar"
)


def summarize(ticket: Ticket) -> Summary:
    """The summary of a resolved ticket."""
    summary = replace(
        still_standing(ticket) or Summary("", extractive=True),
        text=ticket_text.request(ticket),
        outcome="Went quiet" if ticket.closure is Closure.ASSUMED else verdict(ticket),
    )
    resolution = _resolution(ticket)
    if resolution and not verdict(ticket):
        return replace(summary, fix=(clip(resolution, _STEP_LENGTH),), result=TicketOutcome.SOLVED)
    if reply := _confirmed_reply(ticket):
        fix = (as_step(reply),)
        return replace(summary, fix=fix, fix_messages=(reply.id,), result=TicketOutcome.SOLVED)
    return replace(summary, said=_ending(ticket), result=_outcome_of(verdict(ticket)))


def still_standing(ticket: Ticket) -> Summary | None:
    """What holds even if the ticket is reopened: its decisions and preferences."""
    old = ticket.summary
    if old is None or not (old.decisions or old.preferences):
        return None
    return Summary("", decisions=old.decisions, preferences=old.preferences, extractive=True)


def verdict(ticket: Ticket) -> str:
    """The helpdesk's resolution, if it only says how the ticket was closed, and not what to do."""
    resolution = _resolution(ticket)
    said = " ".join(words(resolution[:200]))
    is_one_word = len(resolution.split()) == 1 and len(resolution.encode()) <= 20
    is_known = any(each.fullmatch(said) for each in (_SOLVED, _UNSOLVED, _OTHER_VERDICT))
    return one_line(resolution, 200) if is_one_word or is_known else ""


def as_step(message: Message) -> str:
    """A whole message as a step. Of an answer that only quotes a fix, that, so none pile up."""
    quoted = quotation_in(message.text) if message.sources else ""
    return clip(quoted or message.text.strip(), _STEP_LENGTH)


def quotation_in(text: str) -> str:
    """What a message quotes, if it has nothing else but a line that introduces it."""
    lead, _, rest = text.strip().partition("\n\n")
    lines = rest.splitlines()
    if lead.endswith((":", "\uff1a")) and all(line.startswith(">") for line in lines):
        return "\n".join(line[1:].strip() for line in lines)
    return ""


def _resolution(ticket: Ticket) -> str:
    """After a reopening, what the helpdesk recorded is known not to have held."""
    text = (ticket.resolution or "").strip()
    return text if ticket_text.has_words(text) and not ticket.reopened_at else ""


def _outcome_of(verdict: str) -> TicketOutcome:
    said = " ".join(words(verdict))
    if _SOLVED.fullmatch(said):
        return TicketOutcome.SOLVED
    return TicketOutcome.UNSOLVED if _UNSOLVED.fullmatch(said) else TicketOutcome.UNKNOWN


def _confirmed_reply(ticket: Ticket) -> Message | None:
    """Our only reply since any reopening, if it does not just ask, and the customer resolved."""
    if ticket.closure is not Closure.CONFIRMED or ticket.resolved_at is None:
        return None
    start, end = ticket.reopened_at, ticket.resolved_at
    ours = [m for m in ticket_text.replies(ticket) if (not start or start <= m.at) and m.at <= end]
    if len(ours) != 1 or all(each.endswith(("?", "\uff1f")) for each in sentences(ours[0].text)):
        return None
    reply = ours[0]
    # The bot also greets, says that it does not know, and shows what may be related.
    is_aside = not reply.sources or ("\n> " in reply.text and not quotation_in(reply.text))
    is_advice = ticket_text.has_words(reply.text) and not (reply.role is Role.BOT and is_aside)
    return reply if is_advice else None


def _ending(ticket: Ticket) -> tuple[str, ...]:
    """People's last messages after the question. The bot's own words are never recalled."""
    said = [each for each in ticket_text.public(ticket.messages) if each.role is not Role.BOT]
    if (asked := ticket_text.question(said)) and asked.role is Role.CUSTOMER:
        said = said[said.index(asked) + 1 :]
    last = [each for each in said if ticket_text.has_words(each.text)][-_ENDING:]
    return tuple(
        f"{_speaker(each)}: {one_line(own_words(each.text), _ENDING_LENGTH)}" for each in last
    )


def _speaker(message: Message) -> str:
    side = "support" if message.role is Role.AGENT else "customer"
    name = message.author_name or message.author
    return side if name in ("", message.role) else f"{name} ({side})"
