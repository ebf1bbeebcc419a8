"""Takes a customer's details out of a procedure, so that staff can share it with everyone."""

import re
from collections.abc import Collection

from memory.wording import words

_FILE = r"(?!(?:json|ya?ml|toml|ini|conf|cfg|xml|txt|log|csv|py|js|ts|sh|md|pem|crt|env|lock)\b)"
_DETAILS = {
    "<url>": r"\b[a-z][a-z0-9+]{1,15}://[^\s>)]*[^\s>).,]",
    "<email>": r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
    "<name>": r"(?<!\w)@[\w.-]*\w|(?<=/home/)[\w.-]+|(?<=/Users/)[\w.-]+",
    "<host>": (
        r"\b\d{1,3}(?:\.\d{1,3}){3}\b|\b(?:[0-9a-f]{1,4}::?){3,7}[0-9a-f]{1,4}\b"
        rf"|\b(?:[A-Za-z0-9-]{{1,63}}\.){{1,8}}{_FILE}[a-z]{{2,24}}\b(?![.(]\w|\()"
        r"|\b[a-z]{2,20}(?:-[a-z]{1,20}){0,4}-[a-z]?\d{1,3}\b|\b[a-z]{2,20}0\d\b"
    ),
    "<id>": (
        r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b|\+\d[\d ()-]{7,20}\d"
        r"|\b(?!ERR|E\d|0x)(?=[\w-]{0,60}\d{5})[\w-]+|#\d+|\b[a-z]{2,10}_(?=\w{0,40}\d)\w{3,}"
        r"|\b(?=[a-z]{0,40}\d)(?=\d{0,40}[a-f])[0-9a-f]{7,}\b|\b[UWCT](?=[A-Z]{0,9}\d)[A-Z0-9]{7,}\b"
        r"|(?i:(?:(?<=account )|(?<=tenant )|(?<=order )|(?<=invoice )|(?<=org )|(?<=\bid ))"
        r"[\w-]*\d[\w-]*)"
    ),
}
_PATTERNS = {label: re.compile(pattern) for label, pattern in _DETAILS.items()}
_NOT_A_NAME = frozenset(
    {"the", "and", "inc", "ltd", "llc", "corp", "com", "team", "support", "customer", "agent"}
    | {"bot", "admin", "user", "name", "host", "url", "email", "ticket"}
)


def generalize(text: str, names: Collection[str]) -> str:
    """`names` are the customer's, its people's and its tickets'."""
    for label, pattern in _PATTERNS.items():
        text = pattern.sub(label, text)
    if parts := sorted({*filter(_is_name, names), *_parts(names)}, key=len, reverse=True):
        either = "|".join(map(re.escape, parts))
        text = re.sub(rf"(?<![A-Za-z0-9])(?:{either})(?![a-z0-9])", "<name>", text, flags=re.I)
    return text


def is_general(text: str, names: Collection[str]) -> bool:
    """A stricter second look, which also finds a name inside a longer word."""
    folded = text.casefold()
    named = any(part in folded for part in _parts(names) if len(part) > 3)
    return not named and not any(pattern.search(text) for pattern in _PATTERNS.values())


def _parts(names: Collection[str]) -> set[str]:
    return {word for name in names for word in words(name) if _is_name(word) and word.isalpha()}


def _is_name(name: str) -> bool:
    return len(name) >= (3 if name.isascii() else 2) and name.casefold() not in _NOT_A_NAME
