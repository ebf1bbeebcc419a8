from contextlib import AsyncExitStack
from datetime import UTC, datetime

import pytest
from aiohttp.test_utils import TestServer
from slack_bolt import BoltResponse
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

from tests.support.slack import FakeSlack


class Clock:
    now = datetime(2026, 3, 1, tzinfo=UTC)

    def __call__(self):
        return self.now


class Bolt:
    """A real Bolt app that keeps every event, and fails to ack the next `failures` of them."""

    def __init__(self, slack, client):
        self.bodies, self.retries, self.failures = [], [], 0
        self.app = AsyncApp(
            client=client, signing_secret=slack.signing_secret, before_authorize=self._keep
        )

    @property
    def events(self):
        return [body["event"] for body in self.bodies]

    async def _keep(self, body, request, next):
        if body.get("type") != "event_callback":
            return await next()
        self.bodies.append(body)
        self.retries.append(int(request.headers.get("x-slack-retry-num", ["0"])[0]))
        self.failures -= 1
        return BoltResponse(status=500 if self.failures >= 0 else 200, body="")


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def slack(clock):
    async with FakeSlack.start(clock=clock, ack_timeout=20, retry_delays=(0, 0, 0)) as slack:
        yield slack


@pytest.fixture
def client(slack):
    return AsyncWebClient(token=slack.bot_token, base_url=slack.api_url, retry_handlers=[])


@pytest.fixture
async def connect():
    async with AsyncExitStack() as stack:

        async def connect(slack, transport="socket"):
            bolt = Bolt(slack, AsyncWebClient(token=slack.bot_token, base_url=slack.api_url))
            if transport == "http":
                app = bolt.app.web_app()
                server = await stack.enter_async_context(TestServer(app))
                slack.link.use_http(str(server.make_url("/slack/events")))
                return bolt
            before = slack.link.connections
            handler = AsyncSocketModeHandler(bolt.app, slack.app_token)
            stack.push_async_callback(handler.close_async)
            await handler.connect_async()
            await slack.until(lambda: slack.link.connections > before)
            return bolt

        yield connect


@pytest.fixture(params=["socket", "http"])
async def bolt(request, slack, connect):
    return await connect(slack, request.param)


@pytest.fixture
def channel(slack):
    return slack.add_channel("ext-acme", connect=True)


@pytest.fixture
def dana(slack):
    return slack.add_user("Dana", "external")


@pytest.fixture
def sam(slack):
    return slack.add_user("Sam", "admin")
