"""A ticket's Slack thread, and its state. Only `step` changes one.

    open ──► with staff ──► resolved ──► reopened ──► with staff, or resolved again

`turn` keeps the bot from talking over anyone. It goes up whenever the conversation moves on, and
an answer or a draft may be posted only in the turn for which it was written.
"""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Self

from bot.agent.turn import Grounding
from bot.store.channels import Channel
from memory import Audience, Circle, Customer, Ticket


class State(StrEnum):
    OPEN = "open"
    WITH_STAFF = "with_staff"
    RESOLVED = "resolved"
    REOPENED = "reopened"  # acts as open


@dataclass(frozen=True, slots=True)
class History:
    """Things that have happened in a thread."""

    invited: bool = False  # the bot was mentioned, so it follows the thread in any mode
    spoke: bool = False  # the bot has posted
    went_to_staff: bool = False  # it was handed off at some time
    assumed: bool = False  # it was resolved only because it went quiet
    rating_asked: bool = False
    has_card: bool = False  # staff have a card that shows how it stands
    withdrawn: bool = False  # the request that waited last was deleted
    deleted: bool = False  # the root is gone, so a reply would land in the channel itself


@dataclass(frozen=True, slots=True)
class Triage:
    """New messages that the responder has yet to read, where no answer is due for them."""

    since: datetime  # when the first of them was written
    may_answer: bool


@dataclass(frozen=True, slots=True)
class Question:
    """A message that the due answer is for."""

    written_at: datetime
    turn: int  # the first whose answer covers it
    drafted: bool = False  # staff were offered a draft for it, so it does need an answer


@dataclass(frozen=True, slots=True)
class CheckMarks:
    """The check marks that resolved a thread, and the wait to resume if all are removed."""

    marks: tuple[str, ...]
    waiting_since: datetime | None = None
    answer_due: bool = False
    needs_person: bool = False
    reminds: bool = False


@dataclass(frozen=True, slots=True)
class Thread:
    ticket_key: str
    ticket_id: str
    customer_key: str
    channel_key: str
    audience: Audience
    asker: str
    root_ts: str
    reply_ts: str | None  # the Slack thread that replies go to; None in a DM that runs inline
    top_ts: str  # the asker's newest top-level post, from which a burst continues
    active_at: datetime
    linked_to: str | None = None  # the account that its channel was linked to when it began
    state: State = State.OPEN
    turn: int = 0
    answer_due: bool = False  # the bot owes an answer to this turn
    questions: tuple[Question, ...] = ()  # empty unless an answer is due
    triage: Triage | None = None  # never set together with `answer_due`
    needs_person: bool = False  # it was handed off, and no engineer has replied yet
    taken: bool = False  # one of us has replied, so the bot stays out
    waiting_since: datetime | None = None  # when the oldest request that still waits was made
    remind_at: datetime | None = None  # set for as long as the wait is staff's to end
    reminders: int = 0  # that were sent during this wait
    breached: bool = False  # this wait has passed its target
    urgent: bool = False
    snoozed_until: datetime | None = None  # if set, it is also the time of the reminder
    owner: str | None = None  # the member of staff who answers for it
    check_marks: CheckMarks | None = None
    history: History = field(default_factory=History)

    @classmethod
    def begin(
        cls,
        ticket: Ticket,
        customer: Customer,
        channel: Channel,
        asker: str,
        root_ts: str,
        now: datetime,
    ) -> Self:
        return cls(
            ticket_key=ticket.key,
            ticket_id=ticket.id,
            customer_key=customer.key,
            channel_key=channel.key,
            audience=channel.audience,
            asker=asker,
            root_ts=root_ts,
            reply_ts=None if channel.direct else root_ts,
            top_ts=root_ts,
            active_at=now,
            linked_to=channel.account if channel.linked else None,
        )

    @property
    def resolved(self) -> bool:
        return self.state is State.RESOLVED

    @property
    def is_handed_off(self) -> bool:
        return self.state is State.WITH_STAFF and not self.taken

    @property
    def is_with_staff(self) -> bool:
        return self.state is State.WITH_STAFF or self.taken

    @property
    def needs_responder(self) -> bool:
        return self.answer_due or self.triage is not None

    @property
    def oldest_request_at(self) -> datetime | None:
        """Since when the customer waits, counting messages that have yet to be read."""
        return self.waiting_since or (self.triage.since if self.triage else None)

    @property
    def has_earlier_request(self) -> bool:
        """Whether a request waits that was left to staff or drafted before the newest messages."""
        since = self.waiting_since
        was_left = since is not None and all(since < each.written_at for each in self.questions)
        return was_left or bool(self.remind_at) or any(each.drafted for each in self.questions)

    @property
    def is_private(self) -> bool:
        return self.audience.circle is Circle.ROOM

    @property
    def is_quoted(self) -> bool:
        """Whether a card brings its words to staff."""
        return self.history.went_to_staff or any(each.drafted for each in self.questions)

    @property
    def shown_on_cards(self) -> tuple[object, ...]:
        waits = self.waiting_since is not None
        closure = self.resolved, self.history.assumed, self.history.withdrawn
        handling = self.answer_due, self.taken, self.owner, self.snoozed_until, self.urgent
        return waits, handling, closure

    def belongs_in(self, channel: Channel) -> bool:
        """False once the channel has other readers, or another customer, than the ticket."""
        return self.audience == channel.audience and self.linked_to in (None, channel.account)

    def awaits_answer(self, turn: int) -> bool:
        return self.answer_due and self.turn == turn

    def awaits_responder(self, turn: int) -> bool:
        return self.needs_responder and self.turn == turn


class AnswerStage(StrEnum):
    REVIEW = "review"  # a draft that waits for staff
    READY = "ready"
    POSTED = "posted"


@dataclass(frozen=True, slots=True)
class OutgoingAnswer:
    """An answer on its way to a thread. Its words are a draft message in memory."""

    message_key: str
    ticket_key: str
    turn: int
    stage: AnswerStage
    shown: tuple[str, ...]  # keys of the sources that are linked under it
    grounding: Grounding
    resolves: bool = False
    sender: str | None = None  # the engineer who sent the draft
