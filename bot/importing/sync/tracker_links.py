"""Links to issues in GitHub, Linear and Jira, and one poll of a tracker about them."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from urllib.parse import urlsplit

from bot.importing.sync.source_run import SourceRun
from bot.settings import Settings
from memory import Issue, NotFoundError, TrackerState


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


@dataclass(frozen=True, slots=True)
class Finding:
    """All that is kept of a tracker's answer. It has no place for the tracker's own text."""

    state: TrackerState
    id: str | None = None
    url: str = ""


NOT_VISIBLE = Finding(TrackerState.NOT_VISIBLE)


@dataclass(slots=True)
class TrackerPoll:
    """Findings are recorded together at the end, so a poll that fails midway changes nothing."""

    run: SourceRun
    links: Mapping[Issue, TrackerLink]
    findings: dict[Issue, Finding] = field(default_factory=dict)

    @classmethod
    async def of(cls, run: SourceRun, tracker: Tracker) -> "TrackerPoll":
        links = {}
        for issue in await run.memory.issues.list():
            link = TrackerLink.of(issue.url or "")
            if link and link.tracker is tracker and api_address(link, run.settings):
                links[issue] = link
        return cls(run, links)

    def in_turn(self, issues: Collection[Issue], count: int) -> list[Issue]:
        """Those never asked about, and the next `count` of the others. Each costs a request."""
        new = [issue for issue in issues if not (issue.tracker_id or issue.tracker_state)]
        last = self.run.cursor.get("turn", "")
        waiting = sorted(set(issues) - set(new), key=lambda issue: (issue.key <= last, issue.key))
        if chosen := waiting[:count]:
            self.run.cursor["turn"] = chosen[-1].key
        return new + chosen

    async def record(self) -> None:
        self.run.counts.update(followed=len(self.links), changed=0)
        for issue, finding in self.findings.items():
            await self._record(issue, finding)
        await self.run.save_cursor()

    async def _record(self, issue: Issue, finding: Finding) -> None:
        id, url = finding.id or issue.tracker_id, issue.url
        if TrackerLink.of(finding.url) not in (None, self.links[issue]):
            url = tracker_links(finding.url)[0]  # Linear's links end in the title
        if (finding.state, id, url) == (issue.tracker_state, issue.tracker_id, issue.url):
            return
        issues = self.run.memory.issues
        with suppress(NotFoundError):  # staff have closed it meanwhile
            if (await issues.get(issue.key)).url == issue.url:  # or given it another link
                await issues.change(issue, tracker_state=finding.state, tracker_id=id, url=url)
                self.run.counts["changed"] += 1
