"""What can happen to a thread, and the effects with which `step` responds.

Each event carries all that `step` needs to know about it. Effects are stored in the same
transaction as the thread.
"""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel

from bot.agent.turn import ForStaff, Grounding, HandOff, Reason, Reply, Silence
from bot.conversation.policy import IncomingMessage
from bot.conversation.thread import OutgoingAnswer
from bot.jobs.job import Job
from bot.store.channels import Channel
from memory import Closure, StaffAccess


@dataclass(frozen=True, slots=True)
class ThreadEvent:
    at: datetime


@dataclass(frozen=True, slots=True)
class MessageEvent(ThreadEvent):
    message: IncomingMessage
    channel: Channel


@dataclass(frozen=True, slots=True)
class MessagePosted(MessageEvent):
    is_old: bool = False  # it was written before the bot came to the channel
    delay: float = 0  # seconds to wait for more posts before answering
    next_request_at: datetime | None = None  # of a later message that overtook an engineer's
    is_replayed: bool = False  # it was written before a restore, and read from Slack after it
    was_handled: bool = False  # it is replayed, and Slack shows that the bot dealt with it


@dataclass(frozen=True, slots=True)
class MessageEdited(MessageEvent):
    had_reply: bool = False  # the bot or an engineer has written since


@dataclass(frozen=True, slots=True)
class MessageDeleted(ThreadEvent):
    ts: str
    next_request_at: datetime | None = None  # when the next message from a person was written
    tops: tuple[str, ...] = ()  # the ticket's other top-level posts, oldest first
    unanswered_since: datetime | None = None  # set if no engineer's reply is left
    reminds: bool = False


@dataclass(frozen=True, slots=True)
class EngineerFound(ThreadEvent):
    """An engineer had this Slack thread before its ticket began, in words that are not kept."""


@dataclass(frozen=True, slots=True)
class StaffNoted(ThreadEvent):
    """Staff wrote under the ticket's card."""

    by: str
    message_id: str
    is_personal: bool  # they cannot open the room, so this is how they take the ticket


@dataclass(frozen=True, slots=True)
class Assigned(ThreadEvent):
    """Someone pressed Take or Assign. The customer still waits for a reply."""

    owner: str | None  # None if the owner is no longer staff


@dataclass(frozen=True, slots=True)
class Snoozed(ThreadEvent):
    by: str
    until: datetime


@dataclass(frozen=True, slots=True)
class MarkedUrgent(ThreadEvent):
    urgent: bool


@dataclass(frozen=True, slots=True)
class Reminded(ThreadEvent):
    """Staff have been reminded that the customer waits."""


@dataclass(frozen=True, slots=True)
class Breached(ThreadEvent):
    """The customer has waited longer than their plan's target."""


@dataclass(frozen=True, slots=True)
class PersonRequested(ThreadEvent):
    """Someone pressed Get a person."""


@dataclass(frozen=True, slots=True)
class Resolved(ThreadEvent):
    closure: Closure
    check_mark: str | None = None  # names the reaction, if that is how it was resolved


@dataclass(frozen=True, slots=True)
class CheckMarkRemoved(ThreadEvent):
    check_mark: str


@dataclass(frozen=True, slots=True)
class TurnEnded(ThreadEvent):
    """The responder has read the new messages, and has decided."""

    turn: int
    outcome: Reply | HandOff | ForStaff | Silence
    words: OutgoingAnswer | None = None  # what it wrote for the customer, as a stored draft
    grounding: Grounding = Grounding.NONE
    resolves: bool = False
    fix_failed: bool = False  # if the thread reopens, that counts against its fix
    urgent: bool = False
    reminds: bool = False  # staff may not be reading along, so a wait for them needs a reminder
    waits_for_resume: bool = False  # the bot is paused, and staff cannot see this ticket
    forward_keys: tuple[str, ...] = ()  # messages to copy to staff, if it is left to them


PAUSED = "paused"  # a reason to drop an answer


@dataclass(frozen=True, slots=True)
class AnswerDropped(ThreadEvent):
    """The bot may not answer this turn after all, for example because it is paused."""

    turn: int
    reason: str
    rewrites: bool = False  # the responder gets a new turn
    message_key: str | None = None  # of the answer, if it had been written


@dataclass(frozen=True, slots=True)
class DraftRequired(ThreadEvent):
    """The channel went into draft mode while this answer was being written."""

    answer: OutgoingAnswer


@dataclass(frozen=True, slots=True)
class DraftDecided(ThreadEvent):
    draft: OutgoingAnswer
    by: str
    send_key: str | None  # the draft's own message, an edited copy, or None to discard it


@dataclass(frozen=True, slots=True)
class BotPosted(ThreadEvent):
    answer: OutgoingAnswer | None = None  # None for a fixed notice
    message_id: str = ""  # of its words in memory, if they are kept
    erased_turn: int | None = None  # set instead of `answer` if that has been erased since


@dataclass(frozen=True, slots=True)
class ApprovalEnded(ThreadEvent):
    """An action that waited for staff has an outcome, unless it was erased first."""

    erased: bool = False


@dataclass(frozen=True, slots=True)
class JobGaveUp(ThreadEvent):
    was_answering: bool = True  # False for an approved action
    reason: Reason = Reason.FAILED


@dataclass(frozen=True, slots=True)
class TimerFired(ThreadEvent):
    quiet: bool = False  # nothing has happened for the idle period
    stranded: bool = False  # an answer is due, and no job or draft exists for it
    is_owed: bool = False  # a promise in it is open, or its issue is, or an action awaits approval


@dataclass(frozen=True, slots=True)
class BackupRestored(ThreadEvent):
    """The bot went on working after the backup, and the store that knew how far is lost."""

    is_owed: bool = False  # an action was pending, so someone must check what became of it


class OwnPost(StrEnum):
    ANSWER = "answer"
    HAND_OFF = "hand_off"
    RATING = "rating"  # the request for one, which follows a resolve
    OTHER = "other"


@dataclass(frozen=True, slots=True)
class OwnPostFound(ThreadEvent):
    """After a restore, Slack shows a post of the bot's that the store lacks."""

    kind: OwnPost


NOTHING_ASKED = "nothing_asked"  # the detail of COMPOSED when the message needed no answer


class Milestone(StrEnum):
    ASKED = "asked"  # a customer began to wait for us
    COMPOSED = "composed"  # the responder had a turn; detail: the Grounding, if an answer was due
    ANSWERED = "answered"  # an answer reached the thread; detail: the Grounding
    STAFF_REPLIED = "staff_replied"
    HANDED_OFF = "handed_off"  # detail: the Reason
    BREACHED = "breached"  # a wait passed its target; detail: "urgent", if the ticket was
    RESOLVED = "resolved"  # detail: the Closure
    REOPENED = "reopened"
    RATED = "rated"  # detail: "up" or "down"; the last one counts
    DRAFT = "draft"  # detail: "sent", "edited", "discarded" or "stale"


@dataclass(frozen=True, slots=True)
class Enqueue:
    job: Job
    delay: float = 0


@dataclass(frozen=True, slots=True)
class RecordMilestone:
    milestone: Milestone
    detail: str = ""


@dataclass(frozen=True, slots=True)
class SaveAnswer:
    answer: OutgoingAnswer


@dataclass(frozen=True, slots=True)
class WithdrawDrafts:
    """Discard each draft that waits for staff."""

    outcome: str = "stale"  # for the report


@dataclass(frozen=True, slots=True)
class SetStaffAccess:
    access: StaffAccess


@dataclass(frozen=True, slots=True)
class LogSilence:
    reason: str


# The effects below are news for the features. The core does nothing about them.


class HandOffWords(BaseModel, frozen=True):
    """What the model wrote for the customer when it handed off. It is a draft in memory."""

    message_key: str
    shown: tuple[str, ...]  # keys of the sources to link under it
    tells_of_hand_off: bool  # otherwise our own notice follows it


@dataclass(frozen=True, slots=True)
class HandedOff:
    reason: Reason
    words: HandOffWords | None = None


@dataclass(frozen=True, slots=True)
class Forwarded:
    """Staff should get a copy of this message, as when they cannot open a DM."""

    message_key: str


@dataclass(frozen=True, slots=True)
class BecameUrgent:
    pass


@dataclass(frozen=True, slots=True)
class RatingDue:
    pass


@dataclass(frozen=True, slots=True)
class EngineerWrote:
    """A reply of theirs, or a draft that they sent, is in the thread."""

    message_id: str


@dataclass(frozen=True, slots=True)
class NoteWritten:
    message_id: str


@dataclass(frozen=True, slots=True)
class DraftWritten:
    message_key: str


@dataclass(frozen=True, slots=True)
class DraftClosed:
    message_key: str
    outcome: str  # "sent", "edited", "discarded", or "dropped" if it was sent too late
    by: str = ""
    sent_as: str | None = None  # the key of the edited copy


@dataclass(frozen=True, slots=True)
class StateChanged:
    """Something has changed that the ticket's cards may show."""
