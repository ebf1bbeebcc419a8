"""One turn of the bot: what a responder is given, and what it decides."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from enum import StrEnum
from typing import NamedTuple, Protocol

from bot.agent.proof import NamedPromise
from bot.store.mode import Mode
from bot.store.spending import Usage
from memory import (
    Context,
    CustomerMemory,
    Message,
    NotFoundError,
    Procedure,
    Recall,
    Role,
    Source,
    ToolResult,
)

ANSWER_PREFIX = "answer-"  # of the ids of our own answers, whoever pressed Send
LONGEST_QUERY = 4000


class Grounding(StrEnum):
    """What an answer had to go on, best first."""

    STRONG = "strong"  # memory held what is very likely the same problem
    SOURCED = "sourced"  # a procedure, a doc or a tool
    NONE = "none"


class Reason(StrEnum):
    """Why a ticket went to staff."""

    ASKED = "asked"
    FRUSTRATED = "frustrated"
    STAFF_ONLY = "staff_only"  # only staff can do or decide it
    NOTHING_NEW = "nothing_new"
    NOTHING_TO_QUOTE = "nothing_to_quote"
    MAY_BE_RELATED = "may_be_related"  # it quoted a ticket that may not be the same problem
    REFUSED = "refused"
    FAILED = "failed"
    SPEND_LIMIT = "spend_limit"
    CAME_BACK = "came_back"  # reopened after an engineer had taken it
    UNSUPPORTED = "unsupported"  # the answer in a DM stated something that no source has
    MISSED = "missed"  # it came while the bot was down, days ago
    ROOT_DELETED = "root_deleted"  # a follow-up waits, and there is no thread to answer in


@dataclass(frozen=True, slots=True)
class Setting:
    """What the model is told of the room and the hour."""

    mode: Mode = Mode.AUTO
    timezone: tzinfo | None = None  # the asker's
    staff_on_duty: bool | None = None


class CitedPassage(NamedTuple):
    key: str
    sentence: str  # of the answer
    passage: str


@dataclass(slots=True)
class Turn:
    """The state of one turn. Tools find the customer here, so the model never names one."""

    number: int
    now: datetime
    customer_id: str
    bot_user: str
    personal: bool  # a DM or an unlinked private channel, which staff cannot see
    memory: CustomerMemory  # sees only what the thread's readers may
    context: Context
    recall: Recall
    since: datetime | None = None  # when the oldest message that waits for this turn was written
    may_answer: bool = True  # otherwise nothing that the responder writes is posted
    may_use_company_tools: bool = True  # not while another organization is in the room
    setting: Setting = field(default_factory=Setting)
    has_citations: bool = False  # the server takes search results, and says which were cited
    is_called: bool = False  # the bot was mentioned, or this is a DM
    is_resolved: bool = False
    is_with_staff: bool = False  # it was handed off, or an engineer has it
    withheld: frozenset[str] = frozenset()  # keys of sources that this customer rated down
    movable: Sequence[str] = ()  # ids of the messages that could start a ticket of their own
    nearby: Sequence[Message] = ()  # the channel's other top-level posts
    rules: Sequence[str] = ()  # the house rules that staff have approved
    sources: dict[str, None] = field(default_factory=dict)  # keys of all that the model saw
    citable: dict[str, str] = field(default_factory=dict)  # the title of each that can be cited
    evidence: list[str] = field(default_factory=list)  # what it was given, less its own words
    cited: list[CitedPassage] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # words of the answer that nothing supports
    promises: list[NamedPromise] | None = None  # those of a draft, as the model named them
    shown: dict[str, None] = field(default_factory=dict)  # the ones to link under the answer
    procedures: dict[str, Procedure] = field(default_factory=dict)  # those suggested, by id
    unread: set[str] = field(default_factory=set)  # keys of strong matches that no model has read
    grounding: Grounding = Grounding.NONE
    approvals: list[ToolResult] = field(default_factory=list)  # calls that staff must approve
    caveats: list[str] = field(default_factory=list)  # fixed sentences added to the answer
    corrected_used_fact: bool = False  # whether it changed a fact that earlier answers were given
    usage: list[Usage] = field(default_factory=list)  # of each call to the model
    issues: dict[str, str] = field(default_factory=dict)  # keys of the open ones recalled, by id
    linked_issues: set[str] = field(default_factory=set)  # keys of those that this ticket reports
    is_urgent: bool = False
    resolves: bool = False
    reopens: bool = False
    fix_failed: bool = False

    @property
    def ticket_id(self) -> str:
        return self.context.ticket.id

    @property
    def new_messages(self) -> list[Message]:
        """People's messages that wait for this turn."""
        messages = [each for each in self.context.messages if each.role is not Role.BOT]
        return [each for each in messages if self.since and each.at >= self.since] or messages[-1:]

    @property
    def has_files(self) -> bool:
        return any("[file: " in each.text for each in self.new_messages)

    def suggested(self, procedure_id: str) -> Procedure:
        if procedure_id not in self.procedures:
            raise NotFoundError("That procedure was not suggested in this turn.")
        return self.procedures[procedure_id]

    def saw(self, keys: Iterable[str]) -> None:
        self.sources |= dict.fromkeys(keys)

    def show(self, key: str, grounding: Grounding = Grounding.SOURCED) -> None:
        self.saw([key])
        self.shown[key] = None
        self.ground(grounding)

    def may_cite(self, sources: Iterable[Source]) -> None:
        self.citable |= {each.key: each.title for each in sources}

    def ground(self, grounding: Grounding) -> None:
        if self.grounding is not Grounding.STRONG:
            self.grounding = grounding


@dataclass(frozen=True, slots=True)
class Reply:
    text: str


@dataclass(frozen=True, slots=True)
class Silence:
    reason: str


@dataclass(frozen=True, slots=True)
class HandOff:
    reason: Reason
    note: str = ""  # for staff
    answer: str = ""  # what the model wrote before it handed off
    message: str = ""  # tells the customer of the hand-off, in their language


@dataclass(frozen=True, slots=True)
class ForStaff:
    """Nothing is posted, and the customer counts as waiting for a person."""

    forwards: bool = False  # the newest message is copied under the hand-off's card
    engineer_has_it: bool = False


@dataclass(frozen=True, slots=True)
class Split:
    """These messages are another request, and move to a ticket of their own."""

    message_ids: tuple[str, ...]


Ending = Silence | HandOff | ForStaff | Split  # the outcomes that a tool can choose
Outcome = Reply | Ending


class Responder(Protocol):
    async def respond(self, turn: Turn) -> Outcome: ...


def unanswered(messages: Iterable[Message]) -> list[Message]:
    """The latest run of messages that no answer of ours interrupts."""
    run: list[Message] = []
    answered = False
    for message in messages:
        if message.id.startswith(ANSWER_PREFIX):
            answered = True
        else:
            run = [message] if answered else [*run, message]
            answered = False
    return run


def question_of(messages: Iterable[Message]) -> str:
    """What to search memory for."""
    return "\n".join(message.text for message in unanswered(messages))[:LONGEST_QUERY]


def is_named(name: str, text: str) -> bool:
    """Whether a text holds this id or title, and not just a longer one that contains it."""
    return bool(name and re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text))


def written_for_customer(outcome: Outcome) -> str:
    if isinstance(outcome, HandOff):
        return "\n\n".join(filter(str.strip, [outcome.answer, outcome.message]))
    return outcome.text if isinstance(outcome, Reply) else ""
