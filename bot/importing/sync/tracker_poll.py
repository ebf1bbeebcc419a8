"""One poll of a tracker: which known issues to ask about, and how its answers are recorded."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from bot.importing.sync.source_run import SourceRun
from bot.importing.sync.tracker_links import Tracker, TrackerLink, api_address, tracker_links
from memory import Issue, NotFoundError, TrackerState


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
