"""Whether a message gets an answer, a person, or silence. Pure."""

from dataclasses import dataclass
from enum import Enum, auto

from bot.conversation import phrases
from bot.conversation.modes import Mode
from bot.conversation.rooms import Channel, Person
from bot.conversation.states import State, Thread
from memory.learning.significance import is_small_talk
from memory.records import Role


class Move(Enum):
    ANSWER = auto()
    HAND_OFF = auto()
    TAKE_OVER = auto()
    WAIT = auto()  # stay silent, but count the customer as waiting for a person
    IGNORE = auto()


@dataclass(frozen=True, slots=True)
class Decision:
    move: Move
    reason: str


@dataclass(frozen=True, slots=True)
class Said:
    by: Person
    text: str  # readable, without our own mention
    mentions_bot: bool = False
    for_someone_else: bool = False
    has_files: bool = False

    @property
    def is_chatter(self) -> bool:
        return not self.has_files and is_small_talk(self.text)

    @property
    def asks_nothing(self) -> bool:
        return self.is_chatter or (not self.has_files and phrases.is_acknowledgement(self.text))


def role_of(said: Said, asker: str | None, channel: Channel) -> Role:
    person = said.by
    if person.bot:
        return Role.BOT
    if channel.shared and (person.member or person.staff):
        # In front of a customer, one of us is the asker only while talking to the bot.
        return Role.CUSTOMER if person.id == asker and said.mentions_bot else Role.AGENT
    return Role.AGENT if person.staff and person.id != asker else Role.CUSTOMER


def starts_ticket(said: Said, channel: Channel, *, top_level: bool) -> bool:
    """Whether a message that belongs to no ticket deserves one."""
    if said.by.bot:
        return False
    if said.mentions_bot or channel.direct:
        return True
    announces = top_level and channel.shared and role_of(said, None, channel) is Role.AGENT
    return channel.linked and not announces


def decide(thread: Thread, said: Said, channel: Channel, *, paused: bool) -> Decision:
    role = role_of(said, thread.asker, channel)
    if role is Role.BOT:
        return Decision(Move.IGNORE, "another_bot")
    if role is Role.AGENT and not said.mentions_bot:
        return Decision(Move.TAKE_OVER, "engineer_replied")
    if _is_small_talk(thread, said, channel):
        return Decision(Move.IGNORE, "small_talk")
    if not said.mentions_bot and (held := _holds_back(thread, said, channel)):
        return held
    if role is Role.CUSTOMER and phrases.wants_person(said.text):
        return Decision(Move.HAND_OFF, "asked")
    if role is Role.CUSTOMER and phrases.is_frustrated(said.text):
        return Decision(Move.HAND_OFF, "frustrated")
    if paused:
        return Decision(Move.WAIT, "paused")
    return Decision(Move.ANSWER, "mentioned" if said.mentions_bot else "asked")


def _is_small_talk(thread: Thread, said: Said, channel: Channel) -> bool:
    if thread.resolved or (thread.state is State.WITH_STAFF and not said.mentions_bot):
        return said.asks_nothing
    greets_us = channel.direct and thread.turn == 0
    calls_us = said.mentions_bot and (thread.taken or not thread.spoke or not said.text)
    return said.is_chatter and not (thread.asked or greets_us or calls_us)


def _holds_back(thread: Thread, said: Said, channel: Channel) -> Decision | None:
    """The reasons to leave alone a message that does not mention the bot."""
    if channel.account is None and said.by.id != thread.asker:
        return Decision(Move.IGNORE, "not_the_asker")
    if thread.taken or thread.state is State.WITH_STAFF:
        return Decision(Move.WAIT, "with_staff")
    if said.for_someone_else:
        return Decision(Move.IGNORE, "for_someone_else")
    if channel.mode is Mode.MENTION and not thread.invited:
        return Decision(Move.WAIT, "not_mentioned")
    return None
