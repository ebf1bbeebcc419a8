"""Follows known issues in GitHub or GitHub Enterprise."""

from typing import Any

from yarl import URL

from bot.importing.sync.source_run import HttpReply, JsonApi, SourceRun, SyncError
from bot.importing.sync.tracker_links import NOT_VISIBLE, Finding, Tracker, TrackerPoll
from memory import Issue, TrackerState

_TOKEN = "CASEKEEP_GITHUB_TOKEN"
_QUIET_REQUESTS = 5  # what listing the repositories leaves of these goes to single issues
_MOST_REDIRECTS = 5
_REASONS = {
    "completed": TrackerState.FIXED,
    "not_planned": TrackerState.WONT_FIX,
    "duplicate": TrackerState.DUPLICATE,
}


class _Client:
    def __init__(self, run: SourceRun) -> None:
        self._api = JsonApi(run.session, run.url, "CASEKEEP_GITHUB_URL", _TOKEN, waits=False)
        self._headers = {
            "Authorization": f"Bearer {run.settings.secret('casekeep_github_token')}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        self.refused: set[str] = set()  # repositories that a valid token may not read

    async def issues(self, repository: str, rest: str) -> tuple[Any, HttpReply]:
        """Gives None for what is missing or refused. A move is followed within the API alone."""
        path, base = f"/repos/{repository}/issues{rest}", self._api.base_url
        for _ in range(_MOST_REDIRECTS):
            reply = await self._api.send("GET", path, headers=self._headers)
            target = str(URL(base).join(URL(reply.redirects_to or "")))
            if not reply.redirects_to or not target.startswith(f"{base}/"):
                break
            path = target.removeprefix(base)
        is_limited = (
            "Retry-After" in reply.headers
            or reply.headers.get("X-RateLimit-Remaining") == "0"
            or b"rate limit" in reply.body
        )
        if reply.status == 403 and is_limited:
            raise self._api.error(429, path)
        if reply.status == 403:
            self.refused.add(repository)
        # A web page's 404 means that the address is not the API's, and says nothing of the issue.
        if reply.status in (403, 404, 410) and reply.content_type != "text/html":
            return None, reply
        return await self._api.read(reply, path, (dict, list)), reply


async def follow_issues(run: SourceRun) -> None:
    """Lists what has changed in each repository.

    An issue that is deleted or transferred just leaves that list, so each is also fetched in turn.
    """
    client, poll = _Client(run), await TrackerPoll.of(run, Tracker.GITHUB)
    repositories = sorted({link.project for link in poll.links.values()})
    since, unsure = {}, list[Issue]()
    for repository in repositories:
        since[repository], is_complete = await _list_changes(client, poll, repository)
        if not is_complete:
            unsure += [issue for issue, link in poll.links.items() if link.project == repository]
    unlisted = poll.links.keys() - poll.findings.keys()
    for issue in unsure + poll.in_turn(unlisted, max(1, _QUIET_REQUESTS - len(repositories))):
        link = poll.links[issue]
        if issue not in poll.findings and link.project not in client.refused:
            found, _ = await client.issues(link.project, f"/{link.key}")
            if link.project not in client.refused:
                poll.findings[issue] = _finding(found) if found else NOT_VISIBLE
    run.cursor["since"] = {name: at for name, at in since.items() if name not in client.refused}
    await poll.record()
    if client.refused:
        names = ", ".join(sorted(client.refused))
        raise SyncError(f"Access to the issues of {names} was refused (HTTP 403). Check {_TOKEN}.")


async def _list_changes(client: _Client, poll: TrackerPoll, repository: str) -> tuple[str, bool]:
    """Returns the time of the latest change, and whether one page held all that are new.

    Further pages could hold years of other issues, so fetching ours is the cheaper way on.
    """
    since = poll.run.cursor.get("since", {}).get(repository, "")
    query = {"state": "all", "sort": "updated", "direction": "desc", "per_page": "100"}
    rest = URL().with_query(query | ({"since": since} if since else {}))
    listed, reply = await client.issues(repository, str(rest))
    if listed is None:
        return "", not since  # if it has only now gone, each of its issues is asked for
    by_number = {str(each["number"]): each for each in listed}
    for issue, link in poll.links.items():
        if link.project == repository and link.key in by_number:
            poll.findings[issue] = _finding(by_number[link.key])
    latest = max((each["updated_at"] for each in listed), default=since)
    has_more = 'rel="next"' in reply.headers.get("Link", "")
    return latest, latest == since or not has_more


def _finding(issue: dict[str, Any]) -> Finding:
    reason = _REASONS.get(issue.get("state_reason") or "", TrackerState.CLOSED)
    state = TrackerState.OPEN if issue["state"] == "open" else reason
    return Finding(state, str(issue["id"]), issue["html_url"])
