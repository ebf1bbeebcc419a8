"""Zendesk, Jira Cloud and a docs site on loopback, with their paging, limits and errors."""

import re
import time
from base64 import b64encode
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from itertools import count

from aiohttp import web
from aiohttp.test_utils import TestServer

START = datetime(2026, 1, 5, tzinfo=UTC)


class Loopback:
    """`faults` maps the end of a path to the statuses of its next answers. None is no fault."""

    def __init__(self):
        self.requests, self.faults, self.too_early = [], {}, 0
        self._not_before = 0
        self._ticks = count(1)

    @classmethod
    @asynccontextmanager
    async def start(cls):
        self, app = cls(), web.Application()
        app.router.add_route("*", "/{path:.*}", self._handle)
        async with TestServer(app, host="127.0.0.1") as server:
            self.url = str(server.make_url("")).rstrip("/")
            yield self

    def now(self):
        return START + timedelta(minutes=next(self._ticks))

    def rate_limited(self, seconds):
        self._not_before = time.monotonic() + seconds
        return web.Response(status=429, headers={"Retry-After": str(seconds)})

    async def _handle(self, request):
        self.requests.append(request.path)
        self.too_early += time.monotonic() < self._not_before
        for end, statuses in self.faults.items():
            if request.path.endswith(end) and statuses and (status := statuses.pop(0)):
                return self.rate_limited(1) if status == 429 else web.Response(status=status)
        answer = await self.answer(request)
        response = web.json_response(answer) if isinstance(answer, dict) else answer
        response.headers["Content-Security-Policy"] = "img-src " + "cdn.example " * 1000
        return response


class FakeZendesk(Loopback):
    SECRET = "zendesk-client-value"
    AGENT, EXPORTS_A_MINUTE = 1, 10

    def __init__(self):
        super().__init__()
        self.tickets, self.comments, self.articles, self.tokens = {}, {}, {}, {}
        self.organizations = {10: "Acme, Inc.", 20: "Globex"}
        self.fields, self.chats = {}, {}  # by organization, and by ticket
        self.page_size, self.calls_per_token, self.exports = 1000, 10**9, []

    @property
    def environment(self):
        return {
            "CASEKEEP_ZENDESK_URL": self.url,
            "CASEKEEP_ZENDESK_CLIENT_ID": "casekeep",
            "CASEKEEP_ZENDESK_CLIENT_SECRET": self.SECRET,
        }

    def add(self, id, question, *replies, organization=10):
        at, self.comments[id] = self.now().isoformat(), []
        ticket = {"id": id, "subject": question[:40], "description": question, "created_at": at}
        self.tickets[id] = {**ticket, "organization_id": organization, "requester_id": 100}
        self.comment(id, question, author_id=100, created_at=at)
        for reply in replies:
            self.comment(id, reply)
        self.change(id, status="solved", url=f"{self.url}/api/v2/tickets/{id}.json")

    def comment(self, id, body, **fields):
        comment = {"id": next(self._ticks), "body": body, "public": True, "author_id": self.AGENT}
        self.comments[id].append({**comment, "created_at": self.now().isoformat(), **fields})
        self.change(id)

    def change(self, id, **fields):
        at = self.now()
        stamps = {"updated_at": at.isoformat(), "generated_timestamp": int(at.timestamp())}
        self.tickets[id] = self.tickets.pop(id) | fields | stamps

    def chat(self, id, speaker, text):
        """A message of a chat, which is in the conversation log and not among the comments."""
        user = {"user": 100, "agent": self.AGENT, "bot": -1}[speaker]
        event = {
            "id": f"01J{next(self._ticks)}",
            "type": "Messaging::ConversationMessage",
            "author": {"type": speaker, "display_name": speaker, "zen:support:user_id": user},
            "content": {"type": "text", "text": text},
            "created_at": self.now().isoformat(),
        }
        self.chats.setdefault(id, []).append(event)
        self.change(id, via={"channel": "native_messaging"})

    def set_fields(self, id, **fields):
        fields = self.fields.get(id, {}).get("organization_fields", {}) | fields
        self.fields[id] = {"organization_fields": fields, "updated_at": self.now().isoformat()}

    def article(self, id, title, body, **fields):
        link = f"{self.url}/hc/en-us/articles/{id}"
        self.articles[id] = {"id": id, "title": title, "body": body, "html_url": link, **fields}

    async def answer(self, request):
        if (request.method, request.path) == ("POST", "/oauth/tokens"):
            return self._token(await request.json())
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.tokens.get(token, 0) <= 0:
            return web.Response(status=401)
        self.tokens[token] -= 1
        if request.method != "GET":
            return web.Response(status=403)
        match request.path.removeprefix("/api/v2/").split("/"):
            case ["incremental", "tickets", "cursor"]:
                return self._export(request.query)
            case ["organizations"]:
                listed = [
                    {"id": id, "name": name, **self.fields.get(id, {})}
                    for id, name in self.organizations.items()
                ]
                return self._page(request, "organizations", listed)
            case ["tickets", id] if self.tickets[int(id)]["status"] != "deleted":
                return {"ticket": self.tickets[int(id)]}
            case ["tickets", id, "conversation_log"]:
                comments = [{"type": "Comment"} for _ in self.comments[int(id)]]
                return self._page(request, "events", comments + self.chats.get(int(id), []))
            case ["tickets", id, "comments"] if self.tickets[int(id)]["status"] != "deleted":
                page = self._page(request, "comments", self.comments[int(id)])
                users = [
                    {"id": id, "name": f"User {id}", "role": "agent" if id == 1 else "end-user"}
                    for id in {comment["author_id"] for comment in page["comments"]}
                ]
                return page | ({"users": users} if request.query.get("include") == "users" else {})
            case ["help_center", "incremental", "articles"]:
                first = int(request.query["start_time"])
                articles = list(self.articles.values())[first : first + self.page_size]
                following = request.url.with_query(start_time=first + len(articles))
                return {"articles": articles, "next_page": str(following) if articles else None}
        return web.Response(status=404)

    def _token(self, grant):
        wanted = {"grant_type": "client_credentials", "client_id": "casekeep", "scope": "read"}
        if grant != {**wanted, "client_secret": self.SECRET}:
            return web.json_response({"error": "invalid_client"}, status=401)
        self.tokens[token := f"access-{len(self.tokens)}"] = self.calls_per_token
        given = {"access_token": token, "token_type": "bearer", "expires_in": 1800}
        return web.json_response(given, status=201)

    def _export(self, query):
        self.exports = [at for at in self.exports if at > time.monotonic() - 60]
        if len(self.exports) >= self.EXPORTS_A_MINUTE:
            return self.rate_limited(int(self.exports[0] + 61 - time.monotonic()))
        if ("cursor" in query) == ("start_time" in query):
            return web.Response(status=400)
        self.exports.append(time.monotonic())
        after = int(query.get("cursor") or query["start_time"])
        waiting = [each for each in self.tickets.values() if each["generated_timestamp"] > after]
        page = waiting[: self.page_size]
        cursor = str(page[-1]["generated_timestamp"]) if page else None
        return {"tickets": page, "after_cursor": cursor, "end_of_stream": page == waiting}

    def _page(self, request, name, records):
        if (size := int(request.query["page[size]"])) > 100:
            raise web.HTTPBadRequest
        first = int(request.query.get("page[after]", 0))
        end = first + min(size, self.page_size)
        link = str(request.url.with_query({"page[size]": size, "page[after]": end}))
        more = {"meta": {"has_more": end < len(records)}, "links": {"next": link}}
        return {name: records[first:end], **more}


class FakeJira(Loopback):
    TOKEN = "jira-api-value"
    COMMENTS_IN_SEARCH = 2

    def __init__(self):
        super().__init__()
        self.issues, self.comments, self.page_size = {}, {}, 100
        self.ids_listed = None  # a number cuts the listing of ids short, with no sign of it
        self.keys = {}  # of the issues that have moved
        self.unreadable = set()  # ids for which a bulk fetch reports an error
        self.scopes = {"read:jira-work", "read:jira-user"}
        self.site = None  # its address for people, if that is not the API's
        self.count = None  # a number is what the estimate says, whatever is true

    def link(self, key):
        return f"{self.site or self.url}/browse/{key}"

    @property
    def environment(self):
        return {
            "CASEKEEP_JIRA_URL": self.url,
            "CASEKEEP_JIRA_EMAIL": "bot@example.com",
            "CASEKEEP_JIRA_TOKEN": self.TOKEN,
            "CASEKEEP_JIRA_JQL": "project = HELP ORDER BY priority DESC",
        }

    def now(self):
        return f"{super().now():%Y-%m-%dT%H:%M:%S.000%z}"

    def add(self, id, question, *replies, organization="Acme, Inc.", project="service_desk"):
        link = {"self": f"{self.url}/rest/servicedeskapi/organization/{organization}"}
        self.comments[id] = []
        self.issues[id] = {
            "summary": question[:40],
            "description": document(question),
            "created": self.now(),
            "reporter": {"accountId": "dana"},
            "status": {"statusCategory": {"key": "done"}},
            "project": {"projectTypeKey": project},
            "customfield_10002": [{"id": organization, "name": organization, "_links": link}],
        }
        for reply in replies:
            self.comment(id, reply)
        self.change(id)

    def comment(self, id, text, **fields):
        comment = {"id": str(next(self._ticks)), "body": document(text), "created": self.now()}
        self.comments[id].append(
            {**comment, "author": {"accountId": "sam"}, "jsdPublic": True, **fields}
        )
        self.change(id)

    def change(self, id, **fields):
        self.issues[id] |= {"updated": self.now(), **fields}

    async def answer(self, request):
        login = b64encode(f"bot@example.com:{self.TOKEN}".encode()).decode()
        is_known = request.headers.get("Authorization") == f"Basic {login}"
        match request.method, *request.path.partition("/rest/api/3/")[2].split("/"):
            case "GET", "myself":
                may_ask = is_known and "read:jira-user" in self.scopes
                return {"accountId": "bot"} if may_ask else web.Response(status=401)
            case "GET", "serverInfo":
                return {"baseUrl": self.site or self.url}
            case "GET", "search", "jql":  # which treats a wrong token as a stranger
                return self._search(request.query) if is_known else {"issues": [], "isLast": True}
            case "POST", "search", "approximate-count":
                return {"count": self.count or len(self._matches((await request.json())["jql"]))}
            case "GET", "issue", key, "comment" if is_known:
                first, size = int(request.query["startAt"]), min(self.page_size, 100)
                return self._comments(self._id(key), first, size)
            case "GET", "issue", key if is_known and self._id(key):
                return self._issue(self._id(key))
            case "POST", "issue", "bulkfetch":
                return self._bulk((await request.json())["issueIdsOrKeys"] if is_known else [])
        return web.Response(status=404)

    def _id(self, name):
        names = {id: (str(id), f"HELP-{id}", self.keys.get(id)) for id in self.issues}
        return next((id for id in names if name in names[id]), None)

    def _bulk(self, names):
        if len(names) > 100:
            raise web.HTTPBadRequest
        ids = filter(None, (self._id(name) for name in names if name not in self.unreadable))
        errors = [{"id": name} for name in names if name in self.unreadable]
        return {"issues": [self._issue(id) for id in ids], "issueErrors": errors}

    def _matches(self, jql):
        query = re.fullmatch(
            r"\(project = HELP\) AND updated >= (\d+)(?: ORDER BY (\w+) ASC)?", jql
        )
        if not query:
            raise web.HTTPBadRequest
        since = datetime.fromtimestamp(int(query[1]) / 1000, UTC)
        ids = (i for i, f in self.issues.items() if datetime.fromisoformat(f["updated"]) >= since)
        return sorted(ids, key=lambda id: self.issues[id][query[2] or "created"])

    def _search(self, query):
        ids, is_whole = self._matches(query["jql"]), query.get("fields") == "*all"
        ids = ids if is_whole else ids[: self.ids_listed]
        first = int(query.get("nextPageToken", 0))
        end = first + min(int(query["maxResults"]), self.page_size if is_whole else 5000)
        issues = [self._issue(id) if is_whole else {"id": str(id)} for id in ids[first:end]]
        more = {"nextPageToken": str(end)} if end < len(ids) else {}
        return {"issues": issues, "isLast": not more, **more}

    def _issue(self, id):
        fields = {**self.issues[id], "comment": self._comments(id, 0, self.COMMENTS_IN_SEARCH)}
        link = f"{self.url}/rest/api/3/issue/{id}"
        return {
            "id": str(id),
            "key": self.keys.get(id, f"HELP-{id}"),
            "self": link,
            "fields": fields,
        }

    def _comments(self, id, first, size):
        comments = self.comments[id]
        return {"comments": comments[first : first + size], "total": len(comments)}


def document(text):
    paragraph = {"type": "paragraph", "content": [{"type": "text", "text": text}]}
    return {"type": "doc", "content": [paragraph]}


class FakeSite(Loopback):
    def __init__(self):
        super().__init__()
        self.pages, self.redirects, self.headers = {}, {}, {}
        self.challenges_after = 10**9  # requests, after which bot protection refuses all

    def list(self, path, *targets, index=False):
        outer, inner = ("sitemapindex", "sitemap") if index else ("urlset", "url")
        urls = (self.url + each if each.startswith("/") else each for each in targets)
        entries = "".join(f"<{inner}><loc>{url}</loc></{inner}>" for url in urls)
        namespace = "http://www.sitemaps.org/schemas/sitemap/0.9"
        self.pages[path] = f'<?xml version="1.0"?><{outer} xmlns="{namespace}">{entries}</{outer}>'

    async def answer(self, request):
        if len(self.requests) > self.challenges_after:
            return web.Response(status=403, text="Just a moment...", content_type="text/html")
        if target := self.redirects.get(request.path):
            return web.Response(status=302, headers={"Location": target})
        if request.path not in self.pages:
            return web.Response(status=404)
        if isinstance(self.pages[request.path], bytes):  # a page with no encoding in its headers
            return web.Response(body=self.pages[request.path], content_type="text/html")
        kind = {"xml": "application/xml", "txt": "text/plain"}.get(request.path[-3:], "text/html")
        headers = self.headers.get(request.path)
        return web.Response(text=self.pages[request.path], content_type=kind, headers=headers)
