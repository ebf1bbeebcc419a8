"""Syncs the issues of a Jira Cloud site."""

import re
from collections.abc import AsyncIterator
from datetime import datetime
from typing import Any

from bot.importing.sync.jira_api import JiraApi
from bot.importing.sync.source_run import HttpStatusError, SourceRun, SyncError
from bot.importing.sync.ticket_mirror import RemoteTicket, TicketMirror, mirror_of
from bot.importing.tickets import jira

_OVERLAP_MS = 5 * 60_000  # search lags, so each sync looks this far behind the last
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
        return int(
            (await self.post("search/approximate-count", jql=self._updated_since(0)))["count"]
        )

    def _updated_since(self, since: int) -> str:
        """In Unix milliseconds, because a written date would be read in the account's zone."""
        return f"({self.jql}) AND updated >= {since}" if self.jql else f"updated >= {since}"


async def update_issues(run: SourceRun) -> None:
    client = _Client(run)
    await client.sign_in()
    if run.cursor.get("jql") != client.jql:
        run.cursor = {"jql": client.jql, "updated": 0, "recent": {}, "count": None, "removed": []}
    async with mirror_of(run, jira) as mirror:
        since = max(run.cursor["updated"] - _OVERLAP_MS, 0)
        async for issues in client.search(since, "updated", fields="*all", maxResults=100):
            await _store_page(run, client, mirror, issues)
        # A deleted issue just vanishes. Listing all ids is needed only if something has changed.
        if (count := await client.count()) != run.cursor["count"]:
            await _compare_ids(run, client, mirror, count)
    if run.cursor["count"] is None:  # an issue has returned
        await update_issues(run)


async def _compare_ids(run: SourceRun, client: _Client, mirror: TicketMirror, count: int) -> None:
    """Removes the issues that have vanished. The cursor's `removed` remembers which they were.

    One that returns, as when a permission is given back, keeps its old time of update. So the
    cursor then starts again from the beginning.
    """
    listing = client.search(0, "created", fields="id", maxResults=5000)
    ids = {int(issue["id"]) async for page in listing for issue in page}
    if len(ids) < count:
        raise SyncError("The list of issues was cut short, so none was removed.")
    removed = {*run.cursor["removed"], *await mirror.keep_only(ids)}
    if removed & ids:
        await run.save_cursor(updated=0, recent={}, count=None, removed=sorted(removed - ids))
    else:
        await run.save_cursor(count=count, removed=sorted(removed))


async def _store_page(
    run: SourceRun, client: _Client, mirror: TicketMirror, issues: list[dict[str, Any]]
) -> None:
    """The cursor's `recent` holds the versions within the overlap that are stored already."""
    recent = run.cursor["recent"]
    if changed := [issue for issue in issues if recent.get(issue["id"]) != _updated(issue)]:
        whole = [await _whole(client, issue) for issue in changed]
        await mirror.store([ticket for ticket in whole if ticket])
        recent = recent | {issue["id"]: _updated(issue) for issue in changed}
        latest = max(recent.values())
        recent = {id: at for id, at in recent.items() if at >= latest - _OVERLAP_MS}
        removed = set(run.cursor["removed"]) - {int(issue["id"]) for issue in changed}
        await run.save_cursor(updated=latest, recent=recent, count=None, removed=sorted(removed))


def _updated(issue: dict[str, Any]) -> int:
    return round(datetime.fromisoformat(issue["fields"]["updated"]).timestamp() * 1000)


async def _whole(client: _Client, issue: dict[str, Any]) -> RemoteTicket | None:
    """The issue with all its comments, of which a search gives only some. None if it is gone."""
    fields = issue["fields"]
    page = fields.get("comment") or {}
    if len(comments := page.get("comments", [])) != page.get("total"):
        comments, total = [], 1
        while len(comments) < total:
            path = f"issue/{issue['key']}/comment"
            try:
                page = await client.get(path, startAt=len(comments), maxResults=100)
            except HttpStatusError as error:
                if error.status != 404:
                    raise
                return None
            if not page["comments"] and len(comments) < page["total"]:
                raise SyncError("A list of comments was cut short. The next sync carries on.")
            comments, total = comments + page["comments"], page["total"]
    first: dict[str, Any] = next(iter(jira.organizations_in(fields)), {})
    value = {**issue, "fields": {**fields, "comment": {"comments": comments}}}
    return RemoteTicket(int(issue["id"]), str(first.get("id") or first.get("name", "")), value)
