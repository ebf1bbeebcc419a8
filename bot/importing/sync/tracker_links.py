"""Finds links to issues in GitHub, Linear and Jira, and says which of them can be followed."""

import re
from dataclasses import dataclass
from enum import StrEnum
from urllib.parse import urlsplit

from bot.settings import Settings


class Tracker(StrEnum):
    GITHUB = "GitHub"
    LINEAR = "Linear"
    JIRA = "Jira"


_LINK = re.compile(
    r"https?://(?P<host>[\w.-]+(?::\d+)?)/(?:"
    r"(?P<repository>[\w.-]+/[\w.-]+)/issues/(?P<GitHub>\d+)"
    r"|(?P<workspace>[\w-]+)/issue/(?P<Linear>[A-Za-z]\w*-\d+)"
    r"|browse/(?P<Jira>[A-Za-z]\w*-\d+)"
    r")\b"
)


@dataclass(frozen=True, slots=True)
class TrackerLink:
    tracker: Tracker
    host: str
    project: str  # GitHub's repository, or Linear's workspace
    key: str  # such as 12 or ENG-12

    @classmethod
    def of(cls, url: str) -> "TrackerLink | None":
        if not (found := _LINK.match(url)):
            return None
        tracker = Tracker(found.lastgroup or "")
        project = found["repository"] or found["workspace"] or ""
        host = found["host"].lower().removeprefix("www.")
        return cls(tracker, host, project.lower(), found[tracker].upper())


def tracker_links(text: str) -> list[str]:
    """Each without what may follow it, such as a title or a comment's anchor."""
    return list(dict.fromkeys(found[0] for found in _LINK.finditer(text)))


def is_same_issue(first: str, second: str) -> bool:
    one, other = (next(iter(tracker_links(url)), url).casefold() for url in (first, second))
    return one == other


def api_address(link: TrackerLink, settings: Settings) -> str | None:
    """Where to ask about a link. None for another site's, where its key means another issue."""
    match link.tracker:
        case Tracker.GITHUB:
            address, public_site = settings.casekeep_github_url, "github.com"
        case Tracker.LINEAR:
            address, public_site = settings.casekeep_linear_url, "linear.app"
        case Tracker.JIRA if settings.casekeep_jira_url:
            url = urlsplit(settings.casekeep_jira_url)
            # Atlassian's gateway has a path, and only it can say which site it stands for.
            return settings.casekeep_jira_url if url.path or url.netloc == link.host else None
        case Tracker.JIRA:  # which is listed so that its poll can name the missing setting
            return f"https://{link.host}" if link.host.endswith(".atlassian.net") else None
    url = urlsplit(address)
    is_proxy = not url.netloc.startswith("api.") and url.path != "/api/v3"
    is_ours = link.host == url.netloc.removeprefix("api.")
    return address if is_ours or (is_proxy and link.host == public_site) else None
