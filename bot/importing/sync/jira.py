"""Syncs the issues of a Jira Cloud site as tickets, and follows the known issues there."""

from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from bot.importing.sync.jira_api import JiraApi
from bot.importing.sync.source_run import SourceRun, SyncError
from bot.importing.sync.ticket_mirror import RemoteTicket, TicketMirror, mirror_of
from bot.importing.sync.tracker_links import NOT_VISIBLE, Finding, Tracker, TrackerPoll
from bot.importing.tickets import jira
from bot.text.characters import keyword
from memory import TrackerState

_OVERLAP_MS = 5 * 60_000  # search lags, so each sync looks this far behind the last
_DAY_SECONDS = 24 * 3600
# Jira's own names. A site can add others, which could mean anything.
_RESOLUTIONS = {
    **dict.fromkeys(("fixed", "done"), TrackerState.FIXED),
    **dict.fromkeys(("won t fix", "won t do", "declined"), TrackerState.WONT_FIX),
    "duplicate": TrackerState.DUPLICATE,
}


async def update_issues(run: SourceRun) -> None:
    api = JiraApi(run)
    await api.sign_in()
    if (run.cursor.get("jql"), run.cursor.get("site", run.url)) != (api.jql, api.site):
        start = {"updated": 0, "recent": {}, "count": None, "removed": []}
        run.cursor = {"jql": api.jql, "site": api.site, **start}
    async with mirror_of(run, jira, probe=api.sign_in) as mirror:
        await mirror.retry_skipped(partial(_by_id, api))
        since = max(run.cursor["updated"] - _OVERLAP_MS, 0)
        async for issues in api.search(since, "updated", fields="*all", maxResults=100):
            await _store_page(run, api, mirror, issues)
        # A deleted issue just vanishes. The count is a cheap sign of that, but only an estimate.
        count, now = await api.count(), run.memory.clock().timestamp()
        if count != run.cursor["count"] or now >= run.cursor.get("compare_at", 0):
            await _compare_ids(run, api, mirror, count, now)
        if not run.cursor.get("imports_checked"):
            await _check_imports(run, api, mirror)
    if run.cursor["count"] is None:  # an issue has returned
        await update_issues(run)


async def _compare_ids(
    run: SourceRun, api: JiraApi, mirror: TicketMirror, count: int, now: float
) -> None:
    """Removes the issues that have vanished. The cursor's `removed` remembers which they were.

    An issue can drop out of the search for a while. So one that Jira still has stays, in
    `unlisted`, until a day has shown that it no longer matches the JQL.

    One that returns, as when a permission is given back, keeps its old time of update. So the
    cursor then starts again from the beginning.
    """
    listing = api.search(0, "created", fields="id", maxResults=5000)
    ids = {int(issue["id"]) async for page in listing for issue in page}
    missing = await mirror.synced.remote_ids() - ids if ids else set()
    gone, unlisted = set(), {}
    for id, issue in (await api.issues(map(str, missing), "key")).items():
        since = run.cursor.get("unlisted", {}).get(id, now)
        if issue is None or (api.jql and now - since >= _DAY_SECONDS):
            gone.add(int(id))
        else:
            unlisted[id] = since
    for ticket in (await mirror.synced.find(gone)).values():
        await mirror.remove(ticket.customer, ticket.ticket_id)
    removed = {*run.cursor["removed"], *gone}
    if removed & ids:
        run.cursor |= {"updated": 0, "recent": {}}
    await run.save_cursor(
        count=None if removed & ids else count,
        removed=sorted(removed - ids),
        unlisted=unlisted,
        compare_at=now if unlisted else now + _DAY_SECONDS,
    )


async def _check_imports(run: SourceRun, api: JiraApi, mirror: TicketMirror) -> None:
    """Removes the issues from a file that were deleted before a sync could see them.

    Jira answers alike for a deleted issue and a hidden one. So only those are removed that link to
    this site, have no security level, and are in a project whose other issues are synced.
    """
    projects = {id.rpartition("-")[0] for id in await mirror.synced.ticket_ids()}
    imported = [t for t in await mirror.synced.others() if t.id.rpartition("-")[0] in projects]
    ours = [t for t in imported if not t.url or t.url == f"{api.site}/browse/{t.id}"]
    found = await api.issues((ticket.id for ticket in ours), "key")
    for ticket in (ticket for ticket in ours if ticket.id in found and not found[ticket.id]):
        if ticket.url and not ticket.is_internal:
            await mirror.remove(ticket.customer, ticket.id)
        else:
            run.notes.append(
                f"Jira does not show {ticket.id}, which was imported for {ticket.customer}. "
                "It may be hidden or another site's, so it stays until you erase it."
            )
    await run.save_cursor(imports_checked=bool(projects))


async def _store_page(
    run: SourceRun, api: JiraApi, mirror: TicketMirror, issues: list[dict[str, Any]]
) -> None:
    """The cursor's `recent` holds the versions within the overlap that are stored already."""
    recent = run.cursor["recent"]
    if changed := [issue for issue in issues if recent.get(issue["id"]) != _updated(issue)]:
        await mirror.store(
            [await mirror.or_skip(int(each["id"]), _whole(api, each)) for each in changed]
        )
        recent = recent | {issue["id"]: _updated(issue) for issue in changed}
        latest = max(recent.values())
        recent = {id: at for id, at in recent.items() if at >= latest - _OVERLAP_MS}
        removed = set(run.cursor["removed"]) - {int(issue["id"]) for issue in changed}
        await run.save_cursor(updated=latest, recent=recent, count=None, removed=sorted(removed))


def _updated(issue: dict[str, Any]) -> int:
    return round(datetime.fromisoformat(issue["fields"]["updated"]).timestamp() * 1000)


async def _by_id(api: JiraApi, id: int) -> RemoteTicket:
    return await _whole(api, await api.get(f"issue/{id}", fields="*all"))


async def _whole(api: JiraApi, issue: dict[str, Any]) -> RemoteTicket:
    """The issue with all its comments, of which a search gives only some."""
    fields = issue["fields"]
    page = fields.get("comment") or {}
    if len(comments := page.get("comments", [])) != page.get("total"):
        comments, total = [], 1
        while len(comments) < total:
            path = f"issue/{issue['key']}/comment"
            page = await api.get(path, startAt=len(comments), maxResults=100)
            if not page["comments"] and len(comments) < page["total"]:
                raise SyncError("A list of comments was cut short. The next sync carries on.")
            comments, total = comments + page["comments"], page["total"]
    first: dict[str, Any] = next(iter(jira.organizations_in(fields)), {})
    value = {
        **issue,
        "self": f"{api.site}/rest/api/3/issue/{issue['id']}",  # the ticket's link is made from this
        "fields": {**fields, "comment": {"comments": comments}},
    }
    return RemoteTicket(int(issue["id"]), str(first.get("id") or first.get("name", "")), value)


async def follow_issues(run: SourceRun) -> None:
    api, poll = JiraApi(run, waits=False), await TrackerPoll.of(run, Tracker.JIRA)
    await api.sign_in()
    host = urlsplit(api.site).netloc.lower()
    poll.links = {issue: link for issue, link in poll.links.items() if link.host == host}
    names = {issue: issue.tracker_id for issue in poll.links if issue.tracker_id}
    for issue in poll.in_turn(poll.links.keys() - names.keys(), 1):
        names[issue] = poll.links[issue].key
    found = await api.issues(names.values(), "status,resolution")
    poll.findings = {
        issue: _finding(found[n], api.site) for issue, n in names.items() if n in found
    }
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
