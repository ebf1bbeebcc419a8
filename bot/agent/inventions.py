"""Finds what an answer states and nothing that the model was given has. Pure.

It looks only at fixed shapes, which a customer would act on: links, amounts of money and versions.
"""

import re
from collections.abc import Iterator
from decimal import Decimal

# Only these make a bare name a link, since many others also end file names, as .md and .sh do.
_ENDINGS = (
    "com|net|org|gov|edu|io|dev|app|ai|co|cloud|aws|tech|site|xyz|biz|info|help|support"
    "|eu|us|ca|au|de|fr|uk|nl|jp"
)
_ADDRESS = r"[^\s<>()\[\]{}\"'`|*]"
_LINK = re.compile(
    rf"(?:https?://|www\.){_ADDRESS}+"
    rf"|(?<![\w.@/-])(?:[\w.+-]{{1,64}}@)?(?:[a-z0-9-]{{1,63}}\.){{1,8}}(?:{_ENDINGS})"
    rf"(?![\w(-]|\.\w)(?:/{_ADDRESS}*)?"
)
_EXAMPLE = re.compile(r"(?:[^/]*[.@])?(?:example(?:\.(?:com|net|org))?|localhost)(?:[:/]|$)")
_CURRENCIES = {
    "$": r"(?:US|[AC])?\$|USD|(?:US )?dollars?|¢|cents?",
    "€": r"€|EUR|euros?",
    "£": r"£|GBP|pounds?",
    "¥": r"¥|JPY|CNY|yen|円|元",
    "other": r"₹|₩|CHF|CAD|AUD|INR|BRL|SEK|NOK|DKK|PLN",
}
_AMOUNT = r"(?<![\d.,])(?:\d{1,12}(?:[.,' ]\d{3}(?!\d)){0,4}(?:[.,]\d{1,8})?|\.\d{1,8})"
_CENTS = re.compile("¢|cent", re.I)
_SPELLED_MONEY = re.compile(
    r"\b(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w{3,5}(?:teen|ty)"
    r"|hundred|thousand)[ -](?:dollar|euro|pound|cent)s?\b",
    re.I,
)
_MONEY = {
    name: re.compile(rf"(?<![a-z])(?:{signs}) ?({_AMOUNT})|({_AMOUNT}) ?(?:{signs})(?![a-z])", re.I)
    for name, signs in _CURRENCIES.items()
}
_NUMBERED = r"\d{1,6}(?:\.\d{1,6}){0,5}(?:-\d{1,4}(?![\d.]\d)){0,2}"
_UNITS = r"%|x\b|[kmgt]i?b\b|ms\b|s\b|sec|min|hour|day|times|percent"
_VERSION = re.compile(
    rf"(?<![\w.-])(?:v|version |release )({_NUMBERED})(?!\w)"
    rf"|(?<![\d.$€£¥])(?=\d{{1,6}}\.\d)({_NUMBERED})(?!\d|\.\d| ?(?:{_UNITS}))"
    r"|(?<![\w.-])(\d{1,6})(?=\.x\b| (?:or|and) (?:later|newer)\b)",
    re.I,
)
_MARKUP = re.compile(
    r"</?(?:antml:\w+|tool_(?:call|use|response|result)s?|function_(?:call|result)s?|search_result)\b"
    r"|<(?:invoke|parameter) name=|<message id=|<function=|\[TOOL_CALLS\]|<\|\w+\|>"
)
_EMPHASIS = re.compile(r"\\|\*\*")  # with Markdown's escapes
_CODE_BLOCK = re.compile(r"```.*?```", re.DOTALL)


def inventions(answer: str, evidence: str) -> list[str]:
    """The answer's words that `evidence` does not support, and any tool markup."""
    answer, evidence = (_EMPHASIS.sub("", each) for each in (answer, evidence))
    without_links = _LINK.sub(" ", answer)
    found = [
        *_MARKUP.findall(answer),
        *_unknown_links(answer, evidence.lower()),
        *_unknown_amounts(_CODE_BLOCK.sub(" ", without_links), evidence),  # in a script, $1 is none
        *_unknown_versions(without_links, evidence),
    ]
    return list(dict.fromkeys(found))


def _unknown_links(answer: str, evidence: str) -> Iterator[str]:
    """A link may stop short of a known one at a slash, but may not go beyond it."""
    for link in (each.rstrip(".,;:!?") for each in _LINK.findall(answer)):
        bare = re.sub(r"^(?:https?://)?(?:www\.)?", "", link.lower()).rstrip("/")
        is_known = re.search(rf"(?<![\w-]){re.escape(bare)}(?![\w-]|\.\w)", evidence)
        if not (is_known or _EXAMPLE.match(bare)):
            yield link


def _unknown_amounts(answer: str, evidence: str) -> Iterator[str]:
    yield from (each for each in _SPELLED_MONEY.findall(answer) if each not in evidence)
    for pattern in _MONEY.values():
        if stated := list(pattern.finditer(answer)):
            known = {_value(each) for each in pattern.finditer(evidence)}
            yield from (each[0] for each in stated if _value(each) not in known)


def _value(money: re.Match[str]) -> Decimal:
    """Three digits after a mark are thousands, so 1,200.50 and 1.200,50 are one amount."""
    digits = re.sub(r"(?<=\d)(?<!^0)[.,' ](?=\d{3}(?!\d))", "", money[1] or money[2])
    whole, *fraction = re.split(r"\D", digits)
    value = Decimal(f"{whole}.{''.join(fraction)}0")
    return value / 100 if _CENTS.search(money[0]) else value


def _unknown_versions(answer: str, evidence: str) -> Iterator[str]:
    """3.1 is known if 3.1.2 is. A bare number counts only where it is called a version."""
    for pattern in _MONEY.values():
        answer = pattern.sub(" ", answer)
    for found in _VERSION.finditer(answer):
        number = re.escape(found[1] or found[2] or found[3])
        lead = r"(?:\bv|version |release )" if (found[1] or "").isdigit() else r"(?<![\d.])"
        if not re.search(rf"{lead}{number}(?!\d)", evidence, re.I):
            yield found[0]
