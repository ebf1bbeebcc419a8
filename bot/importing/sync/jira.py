"""Syncs the issues of a Jira Cloud site."""

import re
from collections.abc import AsyncIterator
from datetime import datetime
from functools import partial
from typing import Any

from bot.importing.sync.jira_api import JiraApi
from bot.importing.sync.source_run import HttpStatusError, SourceRun, SyncError
from bot.importing.sync.ticket_mirror import RemoteTicket, TicketMirror, mirror_of
from bot.importing.tickets import jira

_OVERLAP_MS = 5 * 60_000  # search lags, so each sync looks this far behind the last
_DAY_SECONDS = 24 * 3600
_ORDER = re.compile(r"""(?is)\border\s+by\s(?:"[^"]*"|[^"'])*$""")


class _Client(JiraApi):
    def __init__(self, run: SourceRun) -> None:
        super().__init__(run)
        self.jql = _ORDER.sub("", run.settings.casekeep_jira_jql or "").strip()

    async def search(
        self, since: int, order: str, **query: str | int
    ) -> AsyncIterator[list[dict[str, Any]]]:
        query["jql"] = f"{self._updated_since(since)} ORDER BY {order} ASC"
        while True:
            try:
                page = await self.get("search/jql", **query)
            except HttpStatusError as error:
                if error.status == 400:
                    raise SyncError("The search was refused. Check CASEKEEP_JIRA_JQL.") from None
                raise
            yield page["issues"]
            if page.get("isLast") or not page.get("nextPageToken"):
                return
            query["nextPageToken"] = page["nextPageToken"]

    async def count(self) -> int:
        page = await self.post("search/approximate-count", jql=self._updated_since(0))
        return int(page["count"])

    def _updated_since(self, since: int) -> str:
        """In Unix milliseconds, because a written date would be read in the account's zone."""
        return f"({self.jql}) AND updated >= {since}" if self.jql else f"updated >= {since}"


async def update_issues(run: SourceRun) -> None:
    client = _Client(run)
    site = await client.sign_in()
    if (run.cursor.get("jql"), run.cursor.get("site", run.url)) != (client.jql, site):
        start = {"updated": 0, "recent": {}, "count": None, "removed": []}
        run.cursor = {"jql": client.jql, "site": site, **start}
    async with mirror_of(run, jira, probe=client.sign_in) as mirror:
        await mirror.retry_skipped(partial(_by_id, client, site))
        since = max(run.cursor["updated"] - _OVERLAP_MS, 0)
        async for issues in client.search(since, "updated", fields="*all", maxResults=100):
            await _store_page(run, client, mirror, site, issues)
        # A deleted issue just vanishes. The count is a cheap sign of that, but only an estimate.
        count, now = await client.count(), run.memory.clock().timestamp()
        if count != run.cursor["count"] or now >= run.cursor.get("compare_at", 0):
            await _compare_ids(run, client, mirror, count, now)
        if not run.cursor.get("imports_checked"):
            await _check_imports(run, client, mirror, site)
    if run.cursor["count"] is None:  # an issue has returned
        await update_issues(run)


async def _compare_ids(
    run: SourceRun, client: _Client, mirror: TicketMirror, count: int, now: float
) -> None:
    """Removes the issues that have vanished. The cursor's `removed` remembers which they were.

    An issue can drop out of the search for a while. So one that Jira still has stays, in
    `unlisted`, until a day has shown that it no longer matches the JQL.

    One that returns, as when a permission is given back, keeps its old time of update. So the
    cursor then starts again from the beginning.
    """
    listing = client.search(0, "created", fields="id", maxResults=5000)
    ids = {int(issue["id"]) async for page in listing for issue in page}
    missing = await mirror.synced.remote_ids() - ids if ids else set()
    gone, unlisted = set(), {}
    for id, issue in (await client.issues(map(str, missing), "key")).items():
        since = run.cursor.get("unlisted", {}).get(id, now)
        if issue is None or (client.jql and now - since >= _DAY_SECONDS):
            gone.add(int(id))
        else:
            unlisted[id] = since
    await mirror.remove_synced(gone)
    removed = {*run.cursor["removed"], *gone}
    if removed & ids:
        run.cursor |= {"updated": 0, "recent": {}}
    await run.save_cursor(
        count=None if removed & ids else count,
        removed=sorted(removed - ids),
        unlisted=unlisted,
        compare_at=now if unlisted else now + _DAY_SECONDS,
    )


async def _check_imports(run: SourceRun, client: _Client, mirror: TicketMirror, site: str) -> None:
    """Removes the issues from a file that were deleted before a sync could see them.

    Jira answers alike for a deleted issue and a hidden one. So only those are removed that link to
    this site, have no security level, and are in a project whose other issues are synced.
    """
    projects = {id.rpartition("-")[0] for id in await mirror.synced.ticket_ids()}
    imported = [t for t in await mirror.synced.others() if t.id.rpartition("-")[0] in projects]
    ours = [t for t in imported if not t.url or t.url == f"{site}/browse/{t.id}"]
    found = await client.issues((ticket.id for ticket in ours), "key")
    for ticket in (ticket for ticket in ours if ticket.id in found and not found[ticket.id]):
        if ticket.url and not ticket.is_internal:
            await mirror.remove_stored(ticket.customer, ticket.id)
        else:
            run.notes.append(
                f"Jira does not show {ticket.id}, which was imported for {ticket.customer}. "
                "It may be hidden or another site's, so it stays until you erase it."
            )
    await run.save_cursor(imports_checked=bool(projects))


async def _store_page(
    run: SourceRun, client: _Client, mirror: TicketMirror, site: str, issues: list[dict[str, Any]]
) -> None:
    """The cursor's `recent` holds the versions within the overlap that are stored already."""
    recent = run.cursor["recent"]
    if changed := [issue for issue in issues if recent.get(issue["id"]) != _updated(issue)]:
        await mirror.store(
            [await mirror.or_skip(int(each["id"]), _whole(client, site, each)) for each in changed]
        )
        recent = recent | {issue["id"]: _updated(issue) for issue in changed}
        latest = max(recent.values())
        recent = {id: at for id, at in recent.items() if at >= latest - _OVERLAP_MS}
        removed = set(run.cursor["removed"]) - {int(issue["id"]) for issue in changed}
        await run.save_cursor(updated=latest, recent=recent, count=None, removed=sorted(removed))


def _updated(issue: dict[str, Any]) -> int:
    return round(datetime.fromisoformat(issue["fields"]["updated"]).timestamp() * 1000)


async def _by_id(client: _Client, site: str, id: int) -> RemoteTicket:
    return await _whole(client, site, await client.get(f"issue/{id}", fields="*all"))


async def _whole(client: _Client, site: str, issue: dict[str, Any]) -> RemoteTicket:
    """The issue with all its comments, of which a search gives only some."""
    fields = issue["fields"]
    page = fields.get("comment") or {}
    if len(comments := page.get("comments", [])) != page.get("total"):
        comments, total = [], 1
        while len(comments) < total:
            path = f"issue/{issue['key']}/comment"
            page = await client.get(path, startAt=len(comments), maxResults=100)
            if not page["comments"] and len(comments) < page["total"]:
                raise SyncError("A list of comments was cut short. The next sync carries on.")
            comments, total = comments + page["comments"], page["total"]
    first: dict[str, Any] = next(iter(jira.organizations_in(fields)), {})
    value = {
        **issue,
        "self": f"{site}/rest/api/3/issue/{issue['id']}",  # the ticket's link is made from this
        "fields": {**fields, "comment": {"comments": comments}},
    }
    return RemoteTicket(int(issue["id"]), str(first.get("id") or first.get("name", "")), value)
