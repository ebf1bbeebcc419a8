"""The calls to Jira Cloud."""

import re
from base64 import b64encode
from collections.abc import AsyncIterator, Iterable
from typing import Any

from yarl import URL

from bot.importing.sync.source_run import HttpStatusError, JsonApi, SourceRun, SyncError
from bot.settings import how_to_set
from memory import InvalidInputError

_CREDENTIALS = (
    "CASEKEEP_JIRA_EMAIL and CASEKEEP_JIRA_TOKEN, which expires within a year. A token with "
    "scopes needs read:jira-work and read:jira-user"
)
_FETCHED_AT_ONCE = 100
_ORDER = re.compile(r"""(?is)\border\s+by\s(?:"[^"]*"|[^"'])*$""")


class JiraApi:
    def __init__(self, run: SourceRun, *, waits: bool = True) -> None:
        if not (url := run.settings.casekeep_jira_url):
            raise InvalidInputError(
                f"CASEKEEP_JIRA_URL is not set. {how_to_set('casekeep_jira_url')}"
            )
        self._api = JsonApi(run.session, url, "CASEKEEP_JIRA_URL", _CREDENTIALS, waits)
        login = ":".join(map(run.settings.secret, ("casekeep_jira_email", "casekeep_jira_token")))
        self._headers = {"Authorization": f"Basic {b64encode(login.encode()).decode()}"}
        self.jql = _ORDER.sub("", run.settings.casekeep_jira_jql or "").strip()
        self.site = url  # for links. `sign_in` settles it

    async def sign_in(self) -> None:
        """Call it first: with a wrong token, other calls do not fail but find nothing."""
        await self.get("myself")
        if URL(self._api.base_url).path != "/":  # Atlassian's gateway, which serves no pages
            self.site = str((await self.get("serverInfo"))["baseUrl"]).rstrip("/")

    async def get(self, path: str, **query: str | int) -> dict[str, Any]:
        path = f"/rest/api/3/{path}"
        return await self._api.call("GET", path, headers=self._headers, params=query)

    async def post(self, path: str, **body: object) -> dict[str, Any]:
        return await self._api.call("POST", f"/rest/api/3/{path}", headers=self._headers, json=body)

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

    async def issues(self, wanted: Iterable[str], fields: str) -> dict[str, dict[str, Any] | None]:
        """By id or key, with None if deleted or hidden. Those that Jira fails on are left out."""
        names, found = sorted(set(wanted)), dict[str, dict[str, Any] | None]()
        for first in range(0, len(names), _FETCHED_AT_ONCE):
            batch = names[first : first + _FETCHED_AT_ONCE]
            page = await self.post(
                "issue/bulkfetch", issueIdsOrKeys=batch, fields=fields.split(",")
            )
            given = {issue[name]: issue for issue in page["issues"] for name in ("id", "key")}
            failed = {str(error.get("id")) for error in page.get("issueErrors", ())}
            for name in (name for name in batch if name not in failed):
                # One that has moved comes under its new key, so only an id's absence is proof.
                is_settled = name in given or name.isdigit()
                found[name] = given.get(name) if is_settled else await self._by_key(name, fields)
        return found

    async def _by_key(self, key: str, fields: str) -> dict[str, Any] | None:
        """A former key finds it too."""
        try:
            return await self.get(f"issue/{key}", fields=fields)
        except HttpStatusError as error:
            if error.status != 404:
                raise
            return None

    def _updated_since(self, since: int) -> str:
        """In Unix milliseconds, because a written date would be read in the account's zone."""
        return f"({self.jql}) AND updated >= {since}" if self.jql else f"updated >= {since}"
