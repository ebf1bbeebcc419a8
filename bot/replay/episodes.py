"""A past ticket, and how it looked at any moment of its life. Pure."""

from dataclasses import dataclass, replace
from datetime import datetime

from memory import Closure, Message, Role, Scratchpad, Ticket
from memory.admin import ticket_text
from memory.text import one_line

_SUBJECT_AS_QUESTION = "casekeep-subject"
_STATUS_WORDS = 2
_MOST_REPLIES = 3


@dataclass(frozen=True, slots=True)
class Episode:
    customer: str
    ticket: Ticket  # whole, as it ended
    question: Message

    @property
    def asked_at(self) -> datetime:
        return self.question.at

    @property
    def request(self) -> str:
        """The question, with the subject in front unless that only repeats its first line."""
        subject, text = self.ticket.subject, self.question.text
        repeats = one_line(subject, 60).rstrip("…") in one_line(text, 400)
        return text if repeats else f"{subject}\n{text}"

    @property
    def opening(self) -> Ticket:
        """The ticket up to its question. It goes by order, as some files have just one date."""
        messages = self.ticket.messages
        return _unresolved(self.ticket, messages[: messages.index(self.question) + 1])

    def before(self, moment: datetime) -> Ticket:
        """What was known of it when another question came in at `moment`."""
        ticket = self.ticket
        known = max(len(self.opening.messages), sum(m.at < moment for m in ticket.messages))
        if ticket.resolved_at and ticket.resolved_at < moment:
            return replace(ticket, messages=ticket.messages[:known])
        return _unresolved(ticket, ticket.messages[:known])

    @property
    def agent_did(self) -> str:
        """The helpdesk's resolution if it is more than a status, or else the agents' replies."""
        if len((resolution := self.ticket.resolution or "").split()) > _STATUS_WORDS:
            return resolution
        return "\n".join(reply.text for reply in self._replies[-_MOST_REPLIES:])

    @property
    def seconds_to_reply(self) -> float | None:
        waits = ((reply.at - self.asked_at).total_seconds() for reply in self._replies)
        return next(waits, None) or None  # no wait at all means that the file has no date for it

    @property
    def has_undated_fix(self) -> bool:
        resolved_at = self.ticket.resolved_at
        return bool(resolved_at and resolved_at <= self.asked_at and self.agent_did)

    @property
    def _replies(self) -> list[Message]:
        later = self.ticket.messages[len(self.opening.messages) :]
        return [each for each in ticket_text.substantial(later) if each.role is Role.AGENT]


def episode_of(customer: str, ticket: Ticket) -> Episode | None:
    """None for a mere greeting. The ticket's messages must be in order."""
    messages = tuple(message for message in ticket.messages if not message.draft)
    ticket = ticket_text.with_subject(replace(ticket, messages=messages))
    if not ticket_text.is_significant(ticket):
        return None
    subject = ticket.subject
    question = ticket_text.question([each for each in messages if each.role is Role.CUSTOMER])
    if question is None:
        at = min([ticket.created_at, *(message.at for message in messages)])
        question = Message(_SUBJECT_AS_QUESTION, ticket.author or "", Role.CUSTOMER, subject, at)
        messages = (question, *messages)
    resolved_at = None
    if ticket.resolved_at or ticket.closure:
        resolved_at = max(ticket.resolved_at or messages[-1].at, question.at)
    plain = replace(
        ticket,
        messages=messages,
        resolved_at=resolved_at,
        closure=(ticket.closure or Closure.IMPORTED) if resolved_at else None,
        summary=None,  # an export's summary and notes were written with hindsight
        scratchpad=Scratchpad(),
    )
    return Episode(customer, plain, question)


def _unresolved(ticket: Ticket, messages: tuple[Message, ...]) -> Ticket:
    return replace(
        ticket, messages=messages, resolved_at=None, closure=None, resolution=None, reopened_at=None
    )
