"""What a message leads to, judged only by who wrote it, where, and in which state of the thread.

What its words mean is for the responder to say.
"""

from dataclasses import dataclass
from enum import Enum, auto

from bot.conversation.thread import Thread
from bot.slack.people import Person
from bot.store.channels import Channel
from bot.store.mode import Mode
from memory import Closure, Role


class Action(Enum):
    ANSWER = auto()  # an answer is due
    TRIAGE = auto()  # the responder reads it, and may take the thread back to answer
    LISTEN = auto()  # the responder reads it, and nothing that it writes is posted
    IGNORE = auto()


@dataclass(frozen=True, slots=True)
class IncomingMessage:
    ts: str
    parent_ts: str | None  # None at the top level
    by: Person
    mentions_bot: bool = False
    says_stop: bool = False  # the command `stop`
    addressee: Person | None = None  # whom it opens or closes by naming


def role_of(message: IncomingMessage, asker: str | None, channel: Channel) -> Role:
    person = message.by
    if person.bot:
        return Role.BOT
    if channel.shared and (person.member or person.staff):
        # In front of a customer, one of us is the asker only while talking to the bot.
        return Role.CUSTOMER if person.id == asker and message.mentions_bot else Role.AGENT
    return Role.AGENT if person.staff and person.id != asker else Role.CUSTOMER


def is_engineers_post(message: IncomingMessage, channel: Channel) -> bool:
    """Whether one of us wrote it at the top level of a channel that a customer shares."""
    is_ours = channel.shared and role_of(message, None, channel) is Role.AGENT
    return is_ours and not (message.parent_ts or message.mentions_bot)


def starts_ticket(message: IncomingMessage, channel: Channel) -> bool:
    """Whether a message that belongs to no ticket deserves one."""
    if message.by.bot or is_engineers_post(message, channel):
        return False
    return message.mentions_bot or channel.direct or channel.linked


def takes_over(thread: Thread, message: IncomingMessage, channel: Channel) -> bool:
    """Any message from an engineer silences the bot, until it answers a mention."""
    return role_of(message, thread.asker, channel) is Role.AGENT


def is_uninvited(thread: Thread, channel: Channel) -> bool:
    """In mention mode, staff read along and the bot has no part until it is called."""
    return channel.mode is Mode.MENTION and not (thread.history.invited or thread.taken)


def decide(thread: Thread, message: IncomingMessage, channel: Channel) -> Action:
    """`thread` already shows a take-over by this message."""
    role = role_of(message, thread.asker, channel)
    if role is Role.BOT or (role is Role.AGENT and message.says_stop):
        return Action.IGNORE
    if message.mentions_bot:
        return Action.TRIAGE if thread.resolved or thread.is_with_staff else Action.ANSWER
    if role is Role.AGENT or (channel.account is None and message.by.id != thread.asker):
        return Action.IGNORE
    is_for_another = message.addressee and not channel.direct  # nobody else reads a DM
    if thread.is_with_staff or is_for_another or is_uninvited(thread, channel):
        return Action.LISTEN
    return Action.TRIAGE if thread.resolved else Action.ANSWER


def may_decide(person: Person, thread: Thread, channel: Channel) -> bool:
    """The asker, the customer's people and staff may resolve a thread or call for a person."""
    if person.bot:
        return False
    customers_own = channel.account is not None and not (channel.shared and person.member)
    return person.staff or person.id == thread.asker or customers_own


def closure_by(person: Person, thread: Thread) -> Closure:
    return Closure.STAFF if person.staff and person.id != thread.asker else Closure.CONFIRMED
