"""What a ticket's structure says: which messages and words count, its question and its subject."""

import re
from collections.abc import Sequence
from dataclasses import replace

from memory.records import Message, Role, Summary, Ticket
from memory.text.masking import BLANK
from memory.text.words import one_line, words
from memory.visibility import View

NOTHING_ASKED = Summary("", extractive=True)  # the summary of small talk

_GREETING_BYTES = 12  # bytes, because a few characters are a whole sentence in some scripts

# These find the earlier mails that a reply quotes. mail-parser-reply does that too, but takes
# minutes over one long line, and cuts a message at "On startup the server wrote:". So these
# patterns read a bounded line, and need a date or an address.
_WROTE = "wrote|schrieb|a écrit|escribió|escreveu|ha scritto|schreef|skrev|napisał|пишет|写道|작성"
_FROM = "From|Von|De|Da|Van|Fra|Från|Od|差出人|发件人"
_SENT = "Sent|Gesendet|Envoyé|Enviad[oa]|Inviato|Verzonden|Sendt|Skickat|送信日時|发送时间"
_ORIGINAL = (
    "Original Message|Ursprüngliche Nachricht|Message d'origine|Mensaje original"
    "|Mensagem original|Messaggio originale|Oorspronkelijk bericht"
)
_LINE = r"[^\n]{0,200}"
_DATED = rf"(?={_LINE}(?:\b(?:19|20)\d\d\b|\d[./]\d\d?[./]\d\d|@))"
_INTRODUCES = rf"\b(?:{_WROTE})\b[^\n]{{0,100}}[:\uff1a] *\r?"
_HEADINGS = (
    rf"{_DATED}[^\n]{{0,200}}(?:\n(?=<?\S{{1,100}}@|wrote){_LINE})?{_INTRODUCES}\n",
    rf"{_LINE}{_INTRODUCES}\n\s{{0,9}}>",  # with no date, only if a quotation follows
    rf"-{{2,20}} ?(?:{_ORIGINAL}) ?-{{2,20}}",
    rf"\**(?:{_FROM}) ?:{_LINE}\n\**(?:{_SENT}) ?:",
)
_HISTORY = re.compile(rf"^[> ]{{0,9}}(?:{'|'.join(_HEADINGS)})", re.MULTILINE | re.IGNORECASE)
_MOST_READ = 20_000  # characters; what follows is a pasted log, or history already


def public(messages: Sequence[Message]) -> tuple[Message, ...]:
    """The messages that are neither staff notes nor drafts."""
    return tuple(message for message in messages if not (message.private or message.draft))


def replies(ticket: Ticket) -> list[Message]:
    """What staff and the bot wrote to the customer. A ticket may also open with our words."""
    said = public(ticket.messages)
    return [each for each in said[1:] if each.role is not Role.CUSTOMER]


def staff_replies(ticket: Ticket) -> list[Message]:
    """The messages that staff may keep as the ticket's fix."""
    return [each for each in replies(ticket) if each.role is Role.AGENT and has_words(each.text)]


def seen_by(ticket: Ticket, view: View) -> Ticket:
    """Only staff see a ticket's notes and drafts."""
    return ticket if view.is_staff else replace(ticket, messages=public(ticket.messages))


def has_words(text: str) -> bool:
    return text != BLANK and any(character.isalnum() for character in text)


def is_bare(text: str) -> bool:
    """Whether it is at most one plain word, such as "thanks", which gives a search nothing."""
    return not has_words(text) or (len(said := words(text[:200])) == 1 and said[0].isalpha())


def is_brief(text: str) -> bool:
    """Whether it is no longer than a greeting, and so unlikely to describe a problem."""
    return not has_words(text) or len(" ".join(words(text[:200])).encode()) <= _GREETING_BYTES


def substantial(messages: Sequence[Message]) -> tuple[Message, ...]:
    return tuple(message for message in public(messages) if not is_brief(message.text))


def question(messages: Sequence[Message]) -> Message | None:
    """The message that says what the ticket is about. A brief one counts only as a last resort."""
    people = [m for m in public(messages) if m.role is not Role.BOT and has_words(m.text)]
    asked = [message for message in people if message.role is Role.CUSTOMER] or people
    answered_at = next((m.at for m in people if m.role is Role.AGENT), None)
    opening = [m for m in asked if answered_at is None or m.at <= answered_at] or asked
    return min(opening, key=lambda message: is_brief(message.text), default=None)


def subject_from(messages: Sequence[Message]) -> str:
    asked = question(messages)
    lines = filter(has_words, asked.text[:2000].splitlines() if asked else [])
    return one_line(min(lines, key=is_brief, default=""), 120)


def with_subject(ticket: Ticket) -> Ticket:
    """Gives the ticket a subject from its question, if it has none of its own."""
    if _has_own_subject(ticket):
        return ticket
    return replace(ticket, subject=subject_from(ticket.messages) or ticket.subject)


def is_significant(ticket: Ticket) -> bool:
    """Whether it is worth finding: a customer said more than a word, or staff had a part in it."""
    if ticket.summary == NOTHING_ASKED:
        return False
    said = any(
        each.role is Role.AGENT or (each.role is Role.CUSTOMER and not is_bare(each.text))
        for each in ticket.messages
        if has_words(each.text) and not each.draft
    )
    return said or ticket.shared or bool(ticket.resolution) or _has_own_subject(ticket)


def request(ticket: Ticket) -> str:
    """The problem as the customer put it."""
    asked = question(ticket.messages)
    text = one_line(own_words(asked.text), 400) if asked else ""
    repeats = one_line(ticket.subject, 60).rstrip("…") in text
    return (
        text if repeats else one_line(f"{ticket.subject}. {text}" if text else ticket.subject, 400)
    )


def _has_own_subject(ticket: Ticket) -> bool:
    """A brief subject that only repeats the first line, such as "hi", waits for a better one."""
    opening = ticket.messages[0].text[:200].strip().partition("\n")[0] if ticket.messages else ""
    repeats = is_brief(ticket.subject) and words(ticket.subject) == words(opening)
    return has_words(ticket.subject) and not repeats


def own_words(text: str) -> str:
    """The text without the mail history under it. If it is all history, it is kept whole."""
    if "\n" not in text or (heading := _HISTORY.search(text, 0, _MOST_READ)) is None:
        return text
    below = text[heading.end() :].splitlines()
    # Where the history is marked line by line, the sender may have answered between those lines.
    if ends_in_history := heading[0].endswith(">"):
        below = below[1:]
    is_marked = ends_in_history or "".join(below[:3]).lstrip().startswith(">")
    answers = [line for line in below if not line.startswith(">")]
    own = [text[: heading.start()].rstrip(), *(answers if is_marked else [])]
    return "\n".join(filter(str.strip, own)) or text
