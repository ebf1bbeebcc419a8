"""A Messages API on 127.0.0.1 for the real client. It rejects what the real API rejects.

    from tests.support.claude import FakeClaude, Gate, call, overloaded, say, structured

    async with FakeClaude.start() as claude:
        client = AsyncAnthropic(base_url=claude.url, api_key=claude.api_key)

        # One step is used per request, and then the default.
        claude.answers.add(overloaded(), call("search_tickets", query="export"), "Try again now.")
        claude.answers.default = lambda request: f"You asked: {request.question}"

        # Structured-output calls have their own script. Fields left out get minimal values.
        claude.extractions.add(structured(summary="Exports timed out", facts=[{"key": "plan"}]))

        gate = Gate()
        claude.answers.add(say("Too late.").behind(gate))
        await gate.reached()  # the model is now "working"
        gate.open()

        assert "Globex" not in claude.answers.requests[-1].text
        assert not claude.rejected

Every kind of reply is in `claude_replies`, and every view of a request in `claude_requests`.
An exception in a script fails the test when the server closes.
"""

import json
import secrets
import socket
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import chain
from typing import get_args

from aiohttp import web
from anthropic.types import Model

from tests.support import claude_wire as wire
from tests.support.claude_cache import PromptCache, count_tokens, tokens
from tests.support.claude_replies import (
    Gate,
    Script,
    call,
    cut_off,
    dropped,
    early_end,
    http_error,
    overloaded,
    rate_limited,
    refusal,
    say,
    spend_cap,
    spend_limit,
    stream_error,
    structured,
)
from tests.support.claude_requests import THINKING, Request, canonical, digest
from tests.support.claude_rules import request_problems
from tests.support.claude_thinking import thinking_problems

__all__ = [
    "DEFAULT_ANSWER",
    "FakeClaude",
    "Gate",
    "call",
    "cut_off",
    "dropped",
    "early_end",
    "http_error",
    "overloaded",
    "rate_limited",
    "refusal",
    "say",
    "spend_cap",
    "spend_limit",
    "stream_error",
    "structured",
]

DEFAULT_ANSWER = "Here is what I found."
MODELS = {name for option in get_args(Model) for name in get_args(option)}


class FakeClaude:
    def __init__(self, url):
        self.url = url
        self.api_key = "-".join(["sk", "ant", secrets.token_hex(12)])
        self.answers = Script(say(DEFAULT_ANSWER))
        self.extractions = Script(structured())
        self.promise_readings = Script(structured())  # of engineers' messages
        self.outage_readings = Script(structured())  # of several customers' reports
        self.rule_proposals = Script(structured())
        self.pages = Script(structured())
        self.requests = []
        self.drops = set()  # "tools", or kinds of block, that it loses as other servers do
        self.models = MODELS
        self.cache = PromptCache()
        self._calls = set()
        self._paused = set()
        self._script_errors = []

    @classmethod
    @asynccontextmanager
    async def start(cls):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            claude = cls(f"http://127.0.0.1:{listener.getsockname()[1]}")
            app = web.Application(client_max_size=32 * 2**20)
            app.add_routes(claude._routes())
            runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
            await runner.setup()
            try:
                await web.SockSite(runner, listener).start()
                yield claude
            finally:
                await runner.cleanup()
                if claude._script_errors:
                    raise claude._script_errors[0]

    @property
    def rejected(self):
        """The requests that broke a rule, each with its `problem`. Scripted errors do not count."""
        return [request for request in self.requests if request.problem]

    # A cloud has its own routes, requests, errors and streams.
    _error = staticmethod(wire.error_response)
    _streamed = staticmethod(wire.streamed)

    def _routes(self):
        return [
            web.post("/v1/messages", self._messages),
            web.post("/v1/messages/count_tokens", self._count_tokens),
            web.get("/v1/models/{model}", self._model),
        ]

    async def _body(self, http):
        body = await http.json()
        lost = ("tools", "tool_choice") if "tools" in self.drops else ()
        return {name: value for name, value in body.items() if name not in lost}

    def _is_signed_in(self, http):
        bearer = http.headers.get("authorization", "").removeprefix("Bearer ")
        return self.api_key in (bearer, http.headers.get("x-api-key"))

    async def _messages(self, http):
        request = Request(await self._body(http))
        self.requests.append(request)
        if rejection := self._rejection(http, request):
            request.problem = rejection.error["message"]
            return self._error(rejection)
        try:
            reply = await self._script_for(request).reply_to(request)
            if reply.error:
                return self._error(reply)
            request.usage = self.cache.usage(request)
            message = wire.compose(reply, request)
        except Exception as exc:
            self._script_errors.append(exc)
            failure = http_error(500, message=f"The test's script raised {exc!r}")
            return wire.error_response(replace(failure, headers={"x-should-retry": "false"}))
        self._calls.update(block["id"] for block in message["content"] if "id" in block)
        if reply.stop_reason in ("pause_turn", "compaction"):
            self._paused.add(_ending(message["content"]))
        if request.body.get("stream"):
            return await self._streamed(http, message, reply)
        return wire.whole(http, message, reply)

    def _script_for(self, request):
        if not request.is_structured:
            return self.answers
        readings = {
            "PromiseReading": self.promise_readings,
            "OutageReading": self.outage_readings,
            "ProposedRules": self.rule_proposals,
            "ProposedPage": self.pages,
        }
        return readings.get(request.schema.get("title"), self.extractions)

    async def _count_tokens(self, http):
        request = Request({"max_tokens": 1} | await self._body(http))
        if rejection := self._rejection(http, request):
            return wire.error_response(rejection)
        lost = sum(tokens(block) for _, block in request.blocks if block["type"] in self.drops)
        return web.json_response({"input_tokens": count_tokens(request) - lost})

    async def _model(self, http):
        model = http.match_info["model"]
        if rejection := self._denial(http, model):
            return wire.error_response(rejection)
        return web.json_response({"type": "model", "id": model, "display_name": model})

    def _denial(self, http, model):
        if not self._is_signed_in(http):
            return http_error(401, "authentication_error", "Invalid API key")
        if model not in self.models:
            return http_error(404, "not_found_error", f"model: {model}")
        return None

    def _rejection(self, http, request):
        if denial := self._denial(http, request.body.get("model")):
            return denial
        try:
            json.dumps(request.body, ensure_ascii=False).encode()  # fails on a lone surrogate
            resumes = any(_ending(blocks) in self._paused for _, blocks in request.turns[-1:])
            problems = chain(
                request_problems(request, may_end_with_assistant=resumes),
                thinking_problems(request, self._calls),
            )
            problem = next(problems, None)
        except (AttributeError, KeyError, TypeError, ValueError) as exc:
            problem = f"A field is missing or malformed: {exc!r}"
        return problem and http_error(400, "invalid_request_error", problem)


def _ending(blocks):
    return digest([canonical(block) for block in blocks if block["type"] not in THINKING][-1:])
