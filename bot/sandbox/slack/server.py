"""A Slack workspace on 127.0.0.1 that real Bolt connects to, and that you drive as its people.

    async with LoopbackSlack.start(clock=clock) as slack:
        dana = slack.add_user("Dana", "external", organization="Acme")
        acme = slack.add_channel("ext-acme", connect=True)
        # Start the bot on slack.api_url, slack.bot_token and slack.app_token.
        await slack.until(lambda: slack.link.connections)

        question = await slack.post(dana, acme, f"{slack.bot.mention} exports time out")
        [answer] = await slack.until(lambda: slack.answers(question))
        await slack.click(dana, answer, "Resolved")

Setting up and reading are in `workspace`, and what people do is in `activity`. The tests extend
this with Slack's limits, scopes, files and outages, in `tests/support/slack.py`.
"""

import json
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Self

from aiohttp import web

from bot.sandbox.slack.activity import Interactions, RefusedError
from bot.sandbox.slack.screen import Json
from bot.sandbox.slack.web_api import WebApi
from memory import Clock, utc_now


class LoopbackSlack(Interactions):
    @classmethod
    @asynccontextmanager
    async def start(cls, *, clock: Clock = utc_now) -> AsyncIterator[Self]:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            slack = cls(url_of(listener), clock)
            async with slack._serving(Routes(slack, WebApi(slack)), listener):
                yield slack

    @property
    def api_url(self) -> str:
        return f"{self.url}/api/"

    @asynccontextmanager
    async def _serving(self, routes: "Routes", *listeners: socket.socket) -> AsyncIterator[None]:
        runner = web.AppRunner(routes.application(), access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        async with AsyncExitStack() as stack:
            stack.push_async_callback(runner.cleanup)
            stack.push_async_callback(self.link.disconnect)
            stack.push_async_callback(self.events.close)
            for listener in listeners:
                await web.SockSite(runner, listener).start()
            yield


class Routes:
    """The bot's side of HTTP: the Web API, response URLs and the socket."""

    def __init__(self, slack: Interactions, api: WebApi) -> None:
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
            return refusal_response(request, refusal)


def url_of(listener: socket.socket) -> str:
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


async def _arguments(request: web.Request) -> Json:
    """The SDK uses a query string, a form or JSON, depending on the method."""
    arguments: Json = dict(request.query)
    if request.content_type != "application/json":
        arguments.update(await request.post())
    elif body := await request.text():
        try:
            arguments.update(json.loads(body))
        except (TypeError, ValueError):
            raise web.HTTPBadRequest(text="invalid_json") from None
    for name in ("blocks", "attachments", "metadata", "view"):
        if isinstance(arguments.get(name), str):
            # A string that is not JSON is refused later, with the method's own error.
            with suppress(ValueError):
                arguments[name] = json.loads(arguments[name])
    return arguments


def bearer_token(request: web.Request) -> str:
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


def refusal_response(request: web.Request, refusal: RefusedError) -> web.Response:
    body: Json = {"ok": False, "error": refusal.error, **refusal.fields}
    if refusal.detail:
        body["response_metadata"] = {"messages": [f"[ERROR] {refusal.detail}"]}
    return web.json_response(body, status=200 if request.path.startswith("/api/") else 404)
