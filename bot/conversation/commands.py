"""Tells a command by mention from a request.

Most commands have a fixed shape. `recall`, `forget` and `remember that` take free text, so they
are weighed further, and in doubt the message counts as a request.
"""

import re
from dataclasses import dataclass
from enum import Flag, auto

from bot.runtime.feature import Registry
from bot.slack.people import Person
from bot.store.channels import Channel
from memory import Intent, MemoryManager

_MODE = r"(?:auto|draft|mention)"
_BARE = rf"mode {_MODE}|link \S+ {_MODE}"
_COMMANDS = {
    "recall": re.compile(r"recall(?: (?P<text>[^\n]{1,200}))?", re.IGNORECASE),
    "forget": re.compile(r"forget(?: (?P<text>[^\n]{1,200}))?", re.IGNORECASE),
    "memory": re.compile(
        rf"memory|(?:memory )?(?P<text>{_BARE}|remember [^\n=]{{1,100}}=[^\n]+)"
        rf"|memory (?P<more>unlink|mode|link \S+|stats \S+)",
        re.IGNORECASE,
    ),
    "resolve": re.compile(r"(?:resolved?|close)(?: this)?[.!]?", re.IGNORECASE),
}
_FREE_TEXT = ("recall", "forget")
_REMEMBER_THAT = re.compile(r"remember that (?P<text>[^\n]{1,200})", re.IGNORECASE)
_ONE_TERM = re.compile(r"\S*|`[^`]+`|[\"“][^\"”]+[\"”]")
_SEVERAL_CLAUSES = re.compile(r"\?|[,.!;:] ")
_ODD_SPACE = re.compile(r"[^\S\x00-\x7f]")  # keyboards type no-break and full-width ones
_FEW_WORDS = 3
_ASKS_FOR_HELP = (Intent.FAILED, Intent.RELAPSE, Intent.PERSON)


class Reading(Flag):
    """What to do with a message. It can be both."""

    COMMAND = auto()
    REQUEST = auto()


@dataclass(frozen=True, slots=True)
class TypedCommand:
    name: str
    text: str
    free_text: str = ""  # the words that could just as well be a request for help
    staff_only: bool = False  # from anyone else, it is a request


def as_command(
    text: str, mention: re.Pattern[str], registry: Registry, *, direct: bool = False
) -> TypedCommand | None:
    """In a DM, recall and forget need no mention."""
    text = _ODD_SPACE.sub(" ", text).strip()
    opening = mention.match(text)
    typed = text[opening.end() if opening else 0 :]
    rest = typed.removeprefix("/")
    for name in _COMMANDS if opening else _FREE_TEXT if direct else ():
        if found := _COMMANDS[name].fullmatch(rest):
            words = next(filter(None, found.groups()), "")
            if name not in _FREE_TEXT or typed != rest or _ONE_TERM.fullmatch(words):
                return TypedCommand(name, words.strip('"“”') if name in _FREE_TEXT else words)
            return None if _SEVERAL_CLAUSES.search(words) else TypedCommand(name, words, words)
    if opening and (found := _REMEMBER_THAT.fullmatch(rest)):
        words = found["text"]
        return None if _SEVERAL_CLAUSES.search(words) else TypedCommand("memory", "remember", words)
    return _as_subcommand(rest, registry) if opening else None


def _as_subcommand(text: str, registry: Registry) -> TypedCommand | None:
    """Staff's `memory ask …` is private wherever they type it. A customer may mean their RAM."""
    words = text.lower().split()
    after_memory = words[1:] if words[:1] == ["memory"] else words
    handler = registry.find("command", " ".join(["memory", *after_memory[:1]]))
    if not (after_memory and handler):
        return None
    if handler.bare and len(after_memory) == 1:
        return TypedCommand("memory", after_memory[0])
    if after_memory != words:
        return TypedCommand("memory", text[len("memory") :].strip(), staff_only=True)
    return None


async def reading_of(
    typed: TypedCommand, by: Person, channel: Channel, memory: MemoryManager, *, in_ticket: bool
) -> Reading:
    """Free text is a command for certain only if it names something that is remembered."""
    if typed.staff_only:
        return Reading.COMMAND if by.staff else Reading.REQUEST
    words = typed.free_text.casefold()
    if not words or (by.staff and typed.name in _FREE_TEXT and not channel.direct):
        return Reading.COMMAND
    [intent] = await memory.classify([typed.free_text])
    if intent in _ASKS_FOR_HELP:
        return Reading.REQUEST
    if typed.name not in _FREE_TEXT:
        return Reading.REQUEST if in_ticket else Reading.COMMAND
    found = await memory.for_customer(channel.account or by.id, channel.view).find(words, 5)
    # An item that holds the verb too is an earlier request in these very words.
    if any(words in (text := item.text.casefold()) and typed.name not in text for item in found):
        return Reading.COMMAND
    is_short = len(words.split()) <= _FEW_WORDS
    return Reading.COMMAND | Reading.REQUEST if is_short else Reading.REQUEST
