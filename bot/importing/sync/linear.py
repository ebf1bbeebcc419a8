"""Follows known issues in Linear."""

import json
from contextlib import suppress
from typing import Any

from bot.importing.sync.source_run import JsonApi, SourceRun
from bot.importing.sync.tracker_links import NOT_VISIBLE, Finding, Tracker, TrackerLink, TrackerPoll
from memory import TrackerState

_FIELDS = "id url trashed autoClosedAt state { type name }"
_ONE = f"query($id: String!) {{ issue(id: $id) {{ {_FIELDS} }} }}"
_MANY = f"""query($ids: [ID!], $after: String) {{
  issues(filter: {{id: {{in: $ids}}}}, includeArchived: true, first: 250, after: $after) {{
    nodes {{ {_FIELDS} }}
    pageInfo {{ hasNextPage endCursor }}
  }}
}}"""
_STATUSES = {"RATELIMITED": 429, "AUTHENTICATION_ERROR": 401, "FORBIDDEN": 403}
_ENDINGS = {
    "completed": TrackerState.FIXED,
    "canceled": TrackerState.WONT_FIX,
    "duplicate": TrackerState.DUPLICATE,
}


class _Client:
    def __init__(self, run: SourceRun) -> None:
        base = run.url.removesuffix("/graphql")
        self._api = JsonApi(
            run.session, base, "CASEKEEP_LINEAR_URL", "CASEKEEP_LINEAR_KEY", waits=False
        )
        self._headers = {"Authorization": run.settings.secret("casekeep_linear_key")}

    async def one(self, link: TrackerLink) -> Finding:
        """This finds an issue by a former identifier too, which a filter does not."""
        if not (data := await self._query(_ONE, id=link.key)):
            return NOT_VISIBLE
        found = TrackerLink.of(data["issue"]["url"])
        # The key's own workspace answers, and may have another issue with that identifier.
        return _finding(data["issue"]) if found and found.project == link.project else NOT_VISIBLE

    async def many(self, ids: list[str]) -> dict[str, Finding]:
        findings, after = dict[str, Finding](), None
        while True:
            page = (await self._query(_MANY, ids=ids, after=after))["issues"]
            findings |= {issue["id"]: _finding(issue) for issue in page["nodes"]}
            if not page["pageInfo"]["hasNextPage"]:
                return findings
            after = page["pageInfo"]["endCursor"]

    async def _query(self, query: str, **variables: object) -> dict[str, Any]:
        """Empty if there is no such issue. Linear's errors are in the body, whatever the status."""
        body = {"query": query, "variables": variables}
        reply = await self._api.send("POST", "/graphql", json=body, headers=self._headers)
        errors: list[dict[str, Any]] = []
        with suppress(ValueError, AttributeError):
            errors = json.loads(reply.body).get("errors") or []
        for error in errors:
            if query == _ONE and error.get("message", "").startswith("Entity not found"):
                return {}
            code = error.get("extensions", {}).get("code")
            raise self._api.error(_STATUSES.get(code, reply.status), "/graphql")
        return dict((await self._api.read(reply, "/graphql"))["data"])


async def follow_issues(run: SourceRun) -> None:
    client, poll = _Client(run), await TrackerPoll.of(run, Tracker.LINEAR)
    if known := {issue: issue.tracker_id for issue in poll.links if issue.tracker_id}:
        findings = await client.many(sorted(set(known.values())))
        poll.findings = {issue: findings.get(id, NOT_VISIBLE) for issue, id in known.items()}
    for issue in poll.in_turn(poll.links.keys() - known.keys(), 1):
        poll.findings[issue] = await client.one(poll.links[issue])
    await poll.record()


def _finding(issue: dict[str, Any]) -> Finding:
    if issue.get("trashed"):
        return NOT_VISIBLE
    state = _ENDINGS.get(issue["state"]["type"], TrackerState.OPEN)
    if state is TrackerState.WONT_FIX and issue["state"].get("name") == "Duplicate":
        state = TrackerState.DUPLICATE  # older teams have it as a way of cancelling
    elif state is not TrackerState.OPEN and issue.get("autoClosedAt"):
        state = TrackerState.CLOSED  # it went stale, and nobody decided anything
    return Finding(state, issue["id"], issue["url"])
