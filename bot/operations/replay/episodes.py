"""Reads a history into episodes: past tickets, and how each looked at any moment of its life."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from difflib import get_close_matches
from pathlib import Path

from bot.importing.read_results import (
    BadRecord,
    ImportEntry,
    ImportNote,
    Omission,
    Owner,
    ReadResult,
)
from bot.importing.tickets.history import read_history
from bot.importing.tickets.reading import ImportOptions
from memory import Closure, InvalidInputError, Message, Role, Scratchpad, Ticket
from memory.records import ticket_text
from memory.text import check_id, one_line
from memory.tickets.sanitizer import clean_ticket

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


@dataclass(slots=True)
class EpisodeSet:
    episodes: list[Episode] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    customers: set[str] = field(default_factory=set)  # those that were not asked for, too

    def take(self, finding: ReadResult, only: Collection[str]) -> None:
        match finding:
            case BadRecord():
                self.skipped["unreadable"] += 1
                self.problems.append(str(finding))
            case ImportNote(text) if text not in self.notes:
                self.notes.append(text)
            case Omission():
                self.skipped[finding.value] += 1
            case ImportEntry(owner=None, ticket=Ticket()):
                self.skipped["no_customer"] += 1
            case ImportEntry(owner=Owner(id), ticket=Ticket() as ticket):
                self.customers.add(id)
                try:
                    if not only or id in only:
                        self._add(check_id(id, "A customer's id"), ticket)
                except InvalidInputError as error:
                    self.take(BadRecord(finding.place, str(error)), only)

    def _add(self, customer: str, ticket: Ticket) -> None:
        # Masked here and not only in the store, because the agent's words are printed from this.
        if episode := episode_of(customer, clean_ticket(ticket)):
            self.episodes.append(episode)
        else:
            self.skipped["small_talk"] += 1


def read_episodes(
    path: Path, options: ImportOptions, only: Collection[str], progress: Callable[[int], None]
) -> EpisodeSet:
    """Read the file, blocking. `only` names the customers to keep, and empty keeps all."""
    history = EpisodeSet()
    for finding in read_history(path, options):
        history.take(finding, only)
        progress(len(history.episodes))
    if unknown := sorted(set(only) - history.customers):
        near = get_close_matches(unknown[0][:200], history.customers) or sorted(history.customers)
        hint = f" It has {', '.join(map(repr, near[:5]))}." if near else ""
        raise InvalidInputError(f"{path.name} has no customer {unknown[0][:80]!r}.{hint}")
    history.episodes.sort(key=lambda episode: episode.asked_at)
    if history.episodes and not any(episode.agent_did for episode in history.episodes):
        history.notes.append(
            "No ticket has a public reply or a fix, so there was nothing to quote. If customers "
            "saw the comments in this file, pass --public-comments."
        )
    if undated := sum(episode.has_undated_fix for episode in history.episodes):
        history.notes.append(
            f"{undated:,} of the fixes have no date of their own, so they count as known from the "
            "moment that their ticket was opened. That may flatter the result."
        )
    return history
