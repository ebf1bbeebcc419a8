"""A Slack workspace on 127.0.0.1 that real Bolt connects to, and that you drive as its people.

    async with LoopbackSlack.start(clock=clock) as slack:
        dana = slack.add_user("Dana", "external", organization="Acme")
        acme = slack.add_channel("ext-acme", connect=True)
        # Start the bot on slack.api_url, slack.bot_token and slack.app_token.
        await slack.until(lambda: slack.link.connections)

        question = await slack.post(dana, acme, f"{slack.bot.mention} exports time out")
        await slack.until(lambda: slack.answers(question))
        [answer] = slack.answers(question)
        await slack.click(dana, answer, "Resolved")

Setting up and reading are in `workspace`, and what people do is in `activity`. The tests extend
this with Slack's paging, retries, limits, scopes, files and outages, in
`tests/support/slack.py`.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Self

from aiohttp import web

from bot.http_server import serving
from bot.sandbox.slack.activity import Activity
from bot.sandbox.slack.screen import Json
from bot.sandbox.slack.web_api import RefusedError, WebApi
from memory import Clock, utc_now


class LoopbackSlack(Activity):
    @classmethod
    @asynccontextmanager
    async def start(cls, *, clock: Clock = utc_now) -> AsyncIterator[Self]:
        slack = cls(clock)
        async with serving(Routes(slack, WebApi(slack)).application(), "127.0.0.1:0") as slack.url:
            try:
                yield slack
            finally:
                await slack.link.disconnect()
                await slack.events.settled()

    @property
    def api_url(self) -> str:
        return f"{self.url}/api/"


class Routes:
    """The bot's side of HTTP: the Web API, response URLs and the socket."""

    def __init__(self, slack: Activity, api: WebApi) -> None:
        self._slack = slack
        self._api = api

    def application(self) -> web.Application:
        app = web.Application(client_max_size=16 * 2**20)
        app.router.add_route("*", "/api/{method}", self._call)
        app.router.add_post("/respond/{interaction}", self._respond)
        app.router.add_get("/link/{ticket}", self._socket)
        return app

    async def _call(self, request: web.Request) -> web.Response:
        method, arguments = request.match_info["method"], await _arguments(request)
        token = arguments.pop("token", None) or bearer_token(request)

        def run() -> web.Response:
            return web.json_response({"ok": True} | self._api.call(method, token, arguments))

        return await self._serve(request, method, arguments, run)

    async def _respond(self, request: web.Request) -> web.Response:
        body = await _arguments(request)

        def run() -> web.Response:
            self._api.respond(request.match_info["interaction"], body)
            return web.Response(text="ok")

        return await self._serve(request, "response_url", body, run)

    async def _socket(self, request: web.Request) -> web.StreamResponse:
        if (ticket := request.match_info["ticket"]) not in self._slack.link.tickets:
            raise web.HTTPUnauthorized
        self._slack.link.tickets.remove(ticket)
        return await self._slack.link.serve_socket(request)

    async def _serve(
        self, request: web.Request, method: str, arguments: Json, run: Callable[[], web.Response]
    ) -> web.Response:
        """The tests' Slack overrides this, to record each call and to make some fail."""
        try:
            return run()
        except RefusedError as refusal:
            return refusal_response(request, {"error": str(refusal)})


async def _arguments(request: web.Request) -> Json:
    """The SDK uses a query string, a form or JSON, depending on the method."""
    is_json = request.content_type == "application/json" and request.can_read_body
    return {**request.query, **await (request.json() if is_json else request.post())}


def bearer_token(request: web.Request) -> str:
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


def refusal_response(request: web.Request, body: Json) -> web.Response:
    status = 200 if request.path.startswith("/api/") else 404
    return web.json_response({"ok": False} | body, status=status)
