"""The tests' Web API: scopes, Slack's limits, files, a record of each call, and injected faults."""

import asyncio
import math
import time
from collections import Counter, defaultdict, deque
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal

from aiohttp import web

from bot.sandbox.slack.records import SlackChannel
from bot.sandbox.slack.screen import Json
from bot.sandbox.slack.server import Routes, bearer_token, refusal_response
from bot.sandbox.slack.web_api import RefusedError
from tests.support.slack_limits import ExplainedError
from tests.support.slack_methods import FaithfulApi

_LOGIN_PAGE = "<!DOCTYPE html><html><head><title>Slack</title></head><body>Sign in</body></html>"
_OUTAGE_PAGE = "<html><body><h1>503 Service Unavailable</h1></body></html>"
_TYPE_SCOPES = {
    "public_channel": "channels",
    "private_channel": "groups",
    "im": "im",
    "mpim": "mpim",
}
_METHOD_SCOPES = {
    "assistant.threads.setStatus": "chat:write",
    "chat.delete": "chat:write",
    "chat.postEphemeral": "chat:write",
    "chat.postMessage": "chat:write",
    "chat.update": "chat:write",
    "files.info": "files:read",
    "usergroups.users.list": "usergroups:read",
    "users.info": "users:read",
    "users.list": "users:read",
}
# The rest of the scope's name depends on the kind of channel.
_CHANNEL_SCOPES = {
    "conversations.history": "history",
    "conversations.info": "read",
    "conversations.members": "read",
    "conversations.replies": "history",
}
EVERY_SCOPE = (
    "channels:history",
    "channels:read",
    "chat:write",
    "commands",
    "files:read",
    "groups:history",
    "groups:read",
    "im:history",
    "im:read",
    "im:write",
    "reactions:read",
    "usergroups:read",
    "users:read",
)
_BURST = 3
# Calls a minute that Slack promises to allow. It is kept apart from the bot's own table.
SLACK_TIERS = {
    **dict.fromkeys(["users.list", "usergroups.users.list"], 20),
    **dict.fromkeys(["chat.delete", "chat.update", "users.conversations"], 50),
    **dict.fromkeys(["conversations.history", "conversations.info", "conversations.replies"], 50),
    **dict.fromkeys(["chat.postEphemeral", "conversations.members", "files.info"], 100),
    **dict.fromkeys(["users.info", "views.open", "views.publish", "views.update"], 100),
}


class Installation:
    """Each attribute may be changed while the bot runs."""

    def __init__(self, scopes: Collection[str]) -> None:
        self.scopes = set(scopes)
        self.scopes_used: set[str] = set()
        self.posts_per_second = None  # Slack itself allows one a second in each channel.
        self.home_tab_enabled = True
        # Slack documents this refusal, but not whether Markdown blocks lead to it.
        self.refuses_block_mismatch = False
        self.page_size = 1000
        self.tiers = {}  # SLACK_TIERS enforces Slack's own
        self.retention = None  # older messages are hidden, as on the free plan, with no event
        self._calls = defaultdict(deque)
        self._busy_until: dict[SlackChannel, float] = {}

    def require(self, scope: str) -> None:
        self.scopes_used.add(scope)
        if scope not in self.scopes:
            provided = ",".join(sorted(self.scopes))
            raise ExplainedError("missing_scope", scope, needed=scope, provided=provided)

    def admit(self, method: str, now: float) -> None:
        """Refuses a call if the last minute has had its tier's number. It keeps Slack's clock."""
        if (most := self.tiers.get(method)) is None:
            return
        calls = self._calls[method]
        while calls and calls[0] <= now - 60:
            calls.popleft()
        if len(calls) >= most:
            raise ExplainedError("ratelimited", retry_after=math.ceil(calls[0] + 60 - now))
        calls.append(now)

    def forget_calls(self) -> None:
        self._calls.clear()

    def pace(self, channel: SlackChannel) -> None:
        """Allows a short burst. It keeps real time, as a client that obeys Retry-After does."""
        if self.posts_per_second is None:
            return
        now, interval = time.monotonic(), 1 / self.posts_per_second
        busy_until = max(now, self._busy_until.get(channel, now))
        if busy_until - now > (_BURST - 1) * interval:
            raise RefusedError("ratelimited")
        self._busy_until[channel] = busy_until + interval


@dataclass(eq=False)
class Call:
    """One request from the bot. `error` is Slack's own refusal; `fault` is one we injected."""

    method: str
    arguments: dict[str, Any]
    error: str | None = None
    detail: str = ""
    fault: str | None = None


@dataclass(frozen=True)
class SlackFile:
    id: str
    name: str
    media_type: str
    url: str
    content: bytes = field(repr=False)
    downloadable: bool = True


@dataclass(frozen=True)
class Fault:
    kind: Literal["rate_limit", "unavailable", "error", "delay", "lose_response"]
    error: str = ""
    seconds: float = 0


class Faults:
    """Faults in order, for a Web API method or for "response_url", "download" or "socket"."""

    def __init__(self) -> None:
        self._queues: defaultdict[str, deque[Fault]] = defaultdict(deque)

    def rate_limit(self, method: str, *, times: int = 1, retry_after: int = 1) -> None:
        self._queues[method] += [Fault("rate_limit", seconds=retry_after)] * times

    def unavailable(self, method: str, *, times: int = 1) -> None:
        """An HTML 503, as from a load balancer."""
        self._queues[method] += [Fault("unavailable")] * times

    def error(self, method: str, error: str, *, times: int = 1) -> None:
        self._queues[method] += [Fault("error", error)] * times

    def delay(self, method: str, seconds: float, *, times: int = 1) -> None:
        """The call takes effect after the delay, even if the caller has given up."""
        self._queues[method] += [Fault("delay", seconds=seconds)] * times

    def lose_response(self, method: str, *, times: int = 1) -> None:
        """The call takes effect, and then the connection drops."""
        self._queues[method] += [Fault("lose_response")] * times

    def clear(self) -> None:
        self._queues.clear()

    def take(self, method: str) -> Fault | None:
        queue = self._queues.get(method)
        return queue.popleft() if queue else None


class StrictApi(FaithfulApi):
    def __init__(self, slack):
        super().__init__(slack)
        self._access = slack.access
        self._used_triggers = set()
        self._responses = Counter()
        self.by_name |= {"files.info": self.file_info, "usergroups.users.list": self.group_members}
        self.by_name = {name: self._scoped(name, run) for name, run in self.by_name.items()}

    def group_members(self, arguments: Json) -> Json:
        members = self._slack.groups.get(arguments.get("usergroup", ""))
        if members is None:
            raise RefusedError("no_such_subteam")
        return {"users": [user.id for user in members]}

    def file_info(self, arguments: Json) -> Json:
        if arguments.get("file") in self._slack.deleted_files:
            raise RefusedError("file_deleted")
        file = self._slack.files.get(arguments.get("file", ""))
        if file is None:
            raise RefusedError("file_not_found")
        return {"file": file_json(file)}

    def history(self, arguments):
        page = super().history(arguments)
        kept = [each for each in page["messages"] if self._is_retained(each["ts"])]
        if kept == page["messages"]:
            return page
        return {"messages": kept, "has_more": False, "is_limited": True}

    def replies(self, arguments):
        page = super().replies(arguments)
        if not self._is_retained(arguments["ts"]):
            raise RefusedError("thread_not_found")
        return page

    def user_info(self, arguments):
        return {"user": self._on_grid(super().user_info(arguments)["user"])}

    def users(self, arguments):
        page = super().users(arguments)
        return page | {"members": [self._on_grid(each) for each in page["members"]]}

    def user_channels(self, arguments):
        for name in str(arguments.get("types", "public_channel")).split(","):
            if name not in _TYPE_SCOPES:
                raise RefusedError("invalid_types")
            self._access.require(f"{_TYPE_SCOPES[name]}:read")
        return super().user_channels(arguments)

    def post_message(self, arguments):
        self._access.pace(self._writable(arguments.get("channel")))
        return super().post_message(arguments)

    def update(self, arguments):
        message = self._own_message(arguments, "cant_update_message")
        if len(arguments.get("text") or "") > 4000:
            raise RefusedError("msg_too_long")
        blocks = self._slack.content_of(arguments)["blocks"]
        loses_rich_text = _has_rich_text(message.blocks) and not _has_rich_text(blocks)
        if loses_rich_text and self._access.refuses_block_mismatch:
            raise RefusedError("block_mismatch")
        notified = message.pings
        result = super().update(arguments)
        message.pings |= notified
        return result

    def open_view(self, arguments):
        slack = self._slack
        if interaction := slack.interactions.get(arguments.get("trigger_id", "")):
            if interaction in self._used_triggers:
                raise RefusedError("exchanged_trigger_id")
            if (slack.clock() - interaction.at).total_seconds() > slack.link.ack_timeout:
                raise RefusedError("expired_trigger_id")
        result = super().open_view(arguments)
        self._used_triggers.add(interaction)
        return result

    def publish_view(self, arguments):
        if not self._access.home_tab_enabled:
            raise RefusedError("not_enabled")
        return super().publish_view(arguments)

    def respond(self, interaction_id, body):
        if interaction := self._slack.interactions.get(interaction_id):
            if self._slack.clock() - interaction.at > timedelta(minutes=30):
                raise RefusedError("expired_url")
            if self._responses[interaction] >= 5:
                raise RefusedError("used_url")
            self._responses[interaction] += 1
        if any(block.get("type") == "markdown" for block in body.get("blocks") or ()):
            raise ExplainedError("invalid_blocks", "a response URL takes no markdown block")
        super().respond(interaction_id, body)

    def _is_retained(self, ts):
        retention = self._access.retention
        return retention is None or float(ts) > (self._slack.clock() - retention).timestamp()

    def _on_grid(self, user):
        """A Grid member's `team_id` may be missing or a sibling's. `enterprise_user` has ours."""
        if user["id"] not in self._slack.grid_team_ids:
            return user
        del user["team_id"]
        team_id = self._slack.grid_team_ids[user["id"]]
        return user | {"team_id": team_id} if team_id else user

    def _limit(self, arguments):
        return min(super()._limit(arguments), self._access.page_size)

    def _scoped(self, method, run):
        def checked(arguments):
            self._access.admit(method, self._slack.clock().timestamp())
            if scope := _METHOD_SCOPES.get(method):
                self._access.require(scope)
            elif action := _CHANNEL_SCOPES.get(method):
                find = self._joined if action == "history" else self._channel
                channel = find(arguments.get("channel"))
                self._access.require(f"{scope_prefix(channel)}:{action}")
            return run(arguments)

        return checked


class FaultyRoutes(Routes):
    def __init__(self, slack, viewer_url):
        """`viewer_url` stands for slack-files.com, where a PDF's `url_private` leads."""
        super().__init__(slack, slack.api)
        self._viewer_url = viewer_url

    def application(self):
        app = super().application()
        app.router.add_get("/files-pri/{team}-{file}/{name}", self._download)
        return app

    async def _call(self, request):
        response = await super()._call(request)
        response.headers["x-oauth-scopes"] = ",".join(sorted(self._slack.access.scopes))
        return response

    async def _download(self, request):
        slack, file_id = self._slack, request.match_info["file"]

        def run():
            if (file := slack.files.get(file_id)) is None:
                raise RefusedError("file_not_found")
            if file.media_type == "application/pdf" and "download" not in request.query:
                return web.Response(status=302, headers={"Location": self._viewer_url})
            allowed = bearer_token(request) == slack.bot_token and file.downloadable
            if allowed and "files:read" in slack.access.scopes:
                return web.Response(body=file.content, content_type=file.media_type)
            return web.Response(text=_LOGIN_PAGE, content_type="text/html")

        return await self._serve(request, "download", {"file": file_id}, run)

    async def _socket(self, request):
        link, ticket = self._slack.link, request.match_info["ticket"]
        if ticket in link.tickets and self._slack.faults.take("socket"):
            link.tickets.remove(ticket)
            raise web.HTTPServiceUnavailable
        if ticket in link.tickets and link.connections >= 10:
            link.tickets.remove(ticket)
            raise web.HTTPTooManyRequests
        return await super()._socket(request)

    async def _serve(self, request, method, arguments, run):
        call = Call(method, arguments)
        self._slack.calls.append(call)
        self._slack.waiters.wake()
        if fault := self._slack.faults.take(method):
            call.fault = fault.kind
            match fault.kind:
                case "rate_limit":
                    return _rate_limited(int(fault.seconds))
                case "unavailable":
                    return web.Response(status=503, text=_OUTAGE_PAGE, content_type="text/html")
                case "error":
                    return refusal_response(request, {"error": fault.error})
                case "delay":
                    await asyncio.sleep(fault.seconds)
        try:
            response = run()
        except RefusedError as error:
            refusal = error if isinstance(error, ExplainedError) else ExplainedError(str(error))
            call.error, call.detail = refusal.error, refusal.detail
            if refusal.error == "ratelimited":
                response = _rate_limited(refusal.fields.get("retry_after", 1))
            else:
                response = refusal_response(request, _refusal_json(refusal))
        if call.fault == "lose_response" and request.transport:
            request.transport.abort()
        return response


def _refusal_json(refusal: ExplainedError) -> Json:
    detail = {"response_metadata": {"messages": [f"[ERROR] {refusal.detail}"]}}
    return {"error": refusal.error, **refusal.fields} | (detail if refusal.detail else {})


def _has_rich_text(blocks: list[Json]) -> bool:
    return any(block["type"] in ("rich_text", "markdown") for block in blocks)


def _rate_limited(seconds: int) -> web.Response:
    body = {"ok": False, "error": "ratelimited"}
    return web.json_response(body, status=429, headers={"Retry-After": str(seconds)})


def file_json(file: SlackFile) -> Json:
    return {
        "id": file.id,
        "name": file.name,
        "title": file.name,
        "mimetype": file.media_type,
        "filetype": "text" if file.media_type == "text/plain" else file.name.rpartition(".")[2],
        "size": len(file.content),
        "mode": "hosted",
        "is_external": False,
        "file_access": "visible",
        "url_private": file.url,
        "url_private_download": f"{file.url}?download=1",
    }


def scope_prefix(channel):
    return {"im": "im", "group": "groups", "channel": "channels"}[channel.type]
