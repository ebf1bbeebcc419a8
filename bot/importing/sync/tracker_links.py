"""Finds links to issues in GitHub, Linear and Jira."""

import re

_LINK = re.compile(
    r"https?://[\w.-]+(?::\d+)?/(?:"
    r"[\w.-]+/[\w.-]+/issues/\d+"  # GitHub
    r"|[\w-]+/issue/[A-Za-z]\w*-\d+"  # Linear
    r"|browse/[A-Za-z]\w*-\d+"  # Jira
    r")\b"
)


def tracker_links(text: str) -> list[str]:
    """Each without what may follow it, such as a title or a comment's anchor."""
    return list(dict.fromkeys(_LINK.findall(text)))


def is_same_issue(first: str, second: str) -> bool:
    one, other = (next(iter(tracker_links(url)), url).casefold() for url in (first, second))
    return one == other
