"""What can happen to a thread, and the effects with which `step` responds.

Each event carries all that `step` needs to know about it. Effects are stored in the same
transaction as the thread.
"""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from bot.agent.turn import Grounding, Reason
from bot.conversation.job_types import HandOffWords
from bot.conversation.policy import IncomingMessage
from bot.conversation.thread import OutgoingAnswer
from bot.jobs.job import Job
from bot.store.channels import Channel
from memory import Closure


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
    """Staff wrote under the card of a room that they cannot open. That is how they take it."""

    by: str


@dataclass(frozen=True, slots=True)
class Assigned(ThreadEvent):
    """Someone pressed Take or Assign. The customer still waits for a reply."""

    owner: str


@dataclass(frozen=True, slots=True)
class Snoozed(ThreadEvent):
    by: str
    until: datetime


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
    """The responder has read the new messages. Each subclass is one of its decisions."""

    turn: int
    grounding: Grounding = Grounding.NONE
    fix_failed: bool = False  # if the thread reopens, that counts against its fix


@dataclass(frozen=True, slots=True, kw_only=True)
class AnswerComposed(TurnEnded):
    answer: OutgoingAnswer


@dataclass(frozen=True, slots=True, kw_only=True)
class HandOffChosen(TurnEnded):
    reason: Reason
    words: HandOffWords | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class LeftToStaff(TurnEnded):
    """The customer waits for a person, and the bot posts nothing."""

    reminds: bool = False
    forward_keys: tuple[str, ...] = ()  # messages to copy under the hand-off's card
    engineer_has_it: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class SilenceChosen(TurnEnded):
    """The new messages need nothing from us."""

    reason: str
    resolves: bool = False


@dataclass(frozen=True, slots=True)
class AnswerPostponed(TurnEnded):
    """The bot is paused, and staff cannot see this room, so the answer stays due."""


@dataclass(frozen=True, slots=True)
class AnswerDropped(ThreadEvent):
    """The bot may not answer this turn after all, for example because it is paused."""

    turn: int
    reason: str
    rewrites: bool = False  # the responder gets a new turn


@dataclass(frozen=True, slots=True)
class DraftRequired(ThreadEvent):
    """The channel went into draft mode while this answer was being written."""

    answer: OutgoingAnswer


@dataclass(frozen=True, slots=True)
class DraftOffered(ThreadEvent):
    """A draft's card has reached the staff channel."""


@dataclass(frozen=True, slots=True)
class DraftDecided(ThreadEvent):
    draft: OutgoingAnswer
    by: str
    send_key: str | None  # the draft's own message, an edited copy, or None to discard it


@dataclass(frozen=True, slots=True)
class BotPosted(ThreadEvent):
    answer: OutgoingAnswer | None = None  # None for a fixed notice
    erased_turn: int | None = None  # set instead of `answer` if that has been erased since


@dataclass(frozen=True, slots=True)
class ApprovalEnded(ThreadEvent):
    """An action that waited for staff has an outcome, unless it was erased first."""

    erased: bool = False


@dataclass(frozen=True, slots=True)
class JobGaveUp(ThreadEvent):
    was_answering: bool = True  # False for an approved action


@dataclass(frozen=True, slots=True)
class TimerFired(ThreadEvent):
    quiet: bool = False  # nothing has happened for the idle period
    stranded: bool = False  # an answer is due, and no job or draft exists for it


@dataclass(frozen=True, slots=True)
class BackupRestored(ThreadEvent):
    has_draft_card: bool = False


STALE = "Stale: the thread moved on."
NOTHING_ASKED = "nothing_asked"  # the detail of COMPOSED when the message needed no answer


class Milestone(StrEnum):
    ASKED = "asked"  # a customer began to wait for us
    COMPOSED = "composed"  # the responder had a turn; detail: the Grounding, if an answer was due
    ANSWERED = "answered"  # an answer reached the thread; detail: the Grounding
    STAFF_REPLIED = "staff_replied"
    HANDED_OFF = "handed_off"  # detail: the Reason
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
    """Close the card of each draft that waits for staff, and discard its words."""

    outcome: str = "stale"  # for the report
    verdict: str = STALE  # mrkdwn that takes the draft's place


@dataclass(frozen=True, slots=True)
class LogSilence:
    reason: str


Effect = Enqueue | RecordMilestone | SaveAnswer | WithdrawDrafts | LogSilence
