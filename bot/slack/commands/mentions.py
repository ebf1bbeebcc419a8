"""Tells a command by mention from a question that happens to start with the same word. Pure."""

import re

_MODE = r"(?:auto|draft|mention)"
_BARE = rf"help|pause|resume|stats|procedures|mode {_MODE}|link \S+ {_MODE}"
_COMMANDS = {
    "recall": re.compile(r"recall(?: (?P<text>[^\n]{1,200}))?", re.IGNORECASE),
    "forget": re.compile(
        r"forget(?: (?!(?:it|that|this|about (?:it|that|this))\b|what i\b)(?P<text>[^\n]{1,200}))?",
        re.IGNORECASE,
    ),
    "memory": re.compile(
        rf"memory|(?:memory )?(?P<text>{_BARE}|remember [^\n=]{{1,100}}=[^\n]+)"
        rf"|memory (?P<more>unlink|mode|link \S+|stats \S+)",
        re.IGNORECASE,
    ),
    "resolve": re.compile(r"(?:resolved?|close)(?: this)?[.!]?", re.IGNORECASE),
}


def as_command(text: str, mention: re.Pattern[str]) -> tuple[str, str] | None:
    """The command's name and its text, if the message opens with our mention and is one."""
    if (opening := mention.match(text.lstrip())) is None:
        return None
    rest = text.lstrip()[opening.end() :].strip().removeprefix("/")
    for name, pattern in _COMMANDS.items():
        if found := pattern.fullmatch(rest):
            return name, next(filter(None, found.groups()), "")
    return None
