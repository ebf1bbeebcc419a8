"""Follows known issues in Jira Cloud."""

from typing import Any
from urllib.parse import urlsplit

from bot.importing.sync.jira_api import JiraApi
from bot.importing.sync.source_run import SourceRun
from bot.importing.sync.tracker_links import Tracker
from bot.importing.sync.tracker_poll import NOT_VISIBLE, Finding, TrackerPoll
from bot.text.characters import keyword
from memory import TrackerState

_FIELDS = "status,resolution"
# Jira's own names. A site can add others, which could mean anything.
_RESOLUTIONS = {
    **dict.fromkeys(("fixed", "done"), TrackerState.FIXED),
    **dict.fromkeys(("won t fix", "won t do", "declined"), TrackerState.WONT_FIX),
    "duplicate": TrackerState.DUPLICATE,
}


async def follow_issues(run: SourceRun) -> None:
    api, poll = JiraApi(run, waits=False), await TrackerPoll.of(run, Tracker.JIRA)
    site = await api.sign_in()
    host = urlsplit(site).netloc.lower()
    poll.links = {issue: link for issue, link in poll.links.items() if link.host == host}
    names = {issue: issue.tracker_id for issue in poll.links if issue.tracker_id}
    for issue in poll.in_turn(poll.links.keys() - names.keys(), 1):
        names[issue] = poll.links[issue].key
    found = await api.issues(names.values(), _FIELDS)
    poll.findings = {issue: _finding(found[n], site) for issue, n in names.items() if n in found}
    await poll.record()


def _finding(issue: dict[str, Any] | None, site: str) -> Finding:
    if issue is None:
        return NOT_VISIBLE
    status, resolution = issue["fields"]["status"], issue["fields"].get("resolution") or {}
    state = TrackerState.OPEN
    if status["statusCategory"]["key"] == "done":
        state = _RESOLUTIONS.get(keyword(resolution.get("name", "")), TrackerState.CLOSED)
        # Some projects resolve everything as Done, and say the rest in the name of the status.
        if state is TrackerState.FIXED:
            state = _RESOLUTIONS.get(keyword(status.get("name", "")), state)
    return Finding(state, issue["id"], f"{site}/browse/{issue['key']}")
