"""GitHub Enterprise and Linear on loopback, with their paging, limits and errors."""

import re
from uuid import uuid4

from aiohttp import web

from tests.support.helpdesks import Loopback

TITLE = "Quillfeather-churns"  # the tracker's own text, which is for nobody else


class FakeGitHub(Loopback):
    TOKEN = "github-read-value"

    def __init__(self):
        super().__init__()
        self.issues, self.moved, self.deleted = {}, {}, set()
        self.hidden, self.refused, self.is_limited = set(), set(), False

    @property
    def environment(self):
        return {"CASEKEEP_GITHUB_URL": f"{self.url}/api/v3", "CASEKEEP_GITHUB_TOKEN": self.TOKEN}

    def add(self, repository, number):
        link = f"{self.url}/{repository}/issues/{number}"
        issue = {"id": next(self._ticks), "number": number, "title": TITLE, "html_url": link}
        self.issues[repository, number] = issue
        self.change(repository, number, state="open")
        return link

    def change(self, repository, number, **fields):
        self.issues[repository, number] |= {"updated_at": f"{self.now():%FT%TZ}", **fields}

    def transfer(self, old, new):
        del self.issues[old]
        self.moved[old] = f"{self.url}/api/v3/repos/{new[0]}/issues/{new[1]}"
        return self.add(*new)

    async def answer(self, request):
        path = re.fullmatch(r"/api/v3/repos/([^/]+/[^/]+)/issues(?:/(\d+))?", request.path)
        if not path or request.method != "GET":
            return web.Response(status=404, text="<p>Not found", content_type="text/html")
        if request.headers.get("Authorization") != f"Bearer {self.TOKEN}":
            return _message(401, "Bad credentials")
        if self.is_limited:
            return _message(403, "Slow down", {"x-ratelimit-remaining": "0"})
        which = path[1], int(path[2] or 0)
        if path[1] in self.refused:
            return _message(403, "Resource not accessible by personal access token")
        if path[1] in self.hidden:
            return _message(404, "Not Found")
        if not path[2]:
            return self._list(request, path[1])
        if which in self.moved:
            return _message(301, "Moved Permanently", {"Location": self.moved[which]})
        return self.issues.get(which) or _message(410 if which in self.deleted else 404, "Gone")

    def _list(self, request, repository):
        query = request.query
        listed = [
            issue
            for (name, _), issue in self.issues.items()
            if name == repository
            and query.get("state", "open") in ("all", issue["state"])
            and issue["updated_at"] >= query.get("since", "")
        ]
        order = "updated_at" if query.get("sort") == "updated" else "id"
        listed.sort(key=lambda issue: issue[order], reverse=query.get("direction") != "asc")
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        link = f'<{request.url.update_query(page=page + 1)}>; rel="next"'
        headers = {"Link": link} if page * size < len(listed) else {}
        return web.json_response(listed[(page - 1) * size : page * size], headers=headers)


def _message(status, text, headers=None):
    return web.json_response({"message": text}, status=status, headers=headers)


class FakeLinear(Loopback):
    KEY = "linear-read-value"

    def __init__(self):
        super().__init__()
        self.issues, self.page_size, self.is_limited = {}, 250, False  # by each identifier it had

    @property
    def environment(self):
        return {"CASEKEEP_LINEAR_URL": f"{self.url}/graphql", "CASEKEEP_LINEAR_KEY": self.KEY}

    def add(self, identifier, moved_from=None):
        issue = self.issues.get(moved_from) or {"id": str(uuid4()), "state": {"type": "started"}}
        link = f"https://linear.app/acme/issue/{identifier}"
        issue["url"], self.issues[identifier] = f"{link}/{TITLE}", issue
        return link

    async def answer(self, request):
        if (request.method, request.path) != ("POST", "/graphql"):
            return web.Response(status=404)
        if request.headers.get("Authorization") != self.KEY:
            return _error(400, "AUTHENTICATION_ERROR")
        if self.is_limited:
            return _error(400, "RATELIMITED")
        body = await request.json()
        query, given = body["query"], body["variables"]
        if "issue(id:" in query:
            issue = self.issues.get(given["id"])
            missing = _error(200, "INPUT_ERROR", "Entity not found: Issue")
            return {"data": {"issue": issue}} if issue else missing
        size = int(first[1]) if (first := re.search(r"first: (\d+)", query)) else 50
        if size > 250 or not query.startswith("query"):
            return _error(400, "INPUT_ERROR")
        by_id = {issue["id"]: issue for issue in self.issues.values()}
        listed = [by_id[id] for id in given["ids"] if id in by_id]
        if "includeArchived: true" not in query:
            listed = [issue for issue in listed if not issue.get("archivedAt")]
        start = int(given.get("after") or 0)
        end = start + min(size, self.page_size)
        more = {"hasNextPage": end < len(listed), "endCursor": str(end)}
        return {"data": {"issues": {"nodes": listed[start:end], "pageInfo": more}}}


def _error(status, code, message="Refused"):
    errors = [{"message": message, "extensions": {"code": code}}]
    return web.json_response({"errors": errors, "data": None}, status=status)
