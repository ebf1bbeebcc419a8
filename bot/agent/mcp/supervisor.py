"""Keeps one server connected, over stdio or streamable HTTP, and makes the calls to it."""

import asyncio
import itertools
import json
import subprocess
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, TextIO, cast

import anyio
import httpx2
import structlog
from mcp import (
    Client,
    ConnectionClosedError,
    MCPError,
    StdioServerParameters,
    Tool,
    stdio_client,
    types,
)
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from bot.agent.mcp.config import ServerConfig
from bot.agent.mcp.offers import Catalog, catalog
from bot.agent.tools.tool import Result

CONNECT_SECONDS = 120  # `npx` and `uvx` download the server first
CHECK_SECONDS = 60
RECONNECT_WAIT_SECONDS = 15
BACKOFF_SECONDS = (0.2, 1, 2, 5, 10, 30)

MAX_EVENT_BYTES = 64 * 1024 * 1024  # the SDK's own limit, 1 MB, is less than a day's logs

Streams = tuple[Any, Any]  # the SDK keeps their types private

MAX_RESULT_CHARACTERS = 5_000_000

log = structlog.get_logger()


class Supervisor:
    """The SDK requires that one task both open and close a connection: that task is `run`."""

    def __init__(self, name: str, config: ServerConfig) -> None:
        self.name = name
        self.config = config
        # Kept through an outage, so that the prompt cache holds and the model can explain it.
        self.catalog = Catalog()
        self.tried = asyncio.Event()  # the first attempt is over, either way
        self._fault: str | None = "has not answered yet. Check that it starts and speaks MCP"
        self._client: Client | None = None
        self._connected = asyncio.Event()
        self._check_now = asyncio.Event()
        self._failures = 0
        # Unlike `Task.cancel`, this lets the SDK finish stopping a child process.
        self._scope = anyio.CancelScope()

    def problems(self) -> list[str]:
        found = [self._fault] if self._fault else self.catalog.problems
        return [f"MCP server {self.name!r} {problem}." for problem in found]

    async def run(self) -> None:
        with self._scope:
            while True:
                try:
                    await self._stay_connected()
                except Exception as error:  # whatever a server does, the bot carries on
                    self._fault = _diagnose(error, self.config)
                    log.warning("mcp_down", server=self.name, reason=self._fault, error=error)
                self.tried.set()
                await asyncio.sleep(BACKOFF_SECONDS[min(self._failures, len(BACKOFF_SECONDS) - 1)])
                self._failures += 1

    def stop(self) -> None:
        self._scope.cancel()

    async def call(self, name: str, proposed: Mapping[str, Any], customer_id: str) -> Result:
        with suppress(TimeoutError):
            async with asyncio.timeout(min(self.config.timeout, RECONNECT_WAIT_SECONDS)):
                await self._connected.wait()
        if (client := self._client) is None:
            return Result(f"{self.name} is unavailable, so nothing was run.", failed=True)
        if (offer := self.catalog.offers.get(name)) is None:
            return Result(f"{name} is not on offer, so nothing was run.", failed=True)
        try:
            async with asyncio.timeout(self.config.timeout):
                arguments = offer.arguments(proposed, customer_id)
                result = await client.call_tool(offer.original.name, arguments)
        except Exception as error:
            log.warning("mcp_call_failed", server=self.name, tool=name, error=error)
            self._check_now.set()
            return Result(self._explain(error), failed=True)
        return await asyncio.to_thread(result_as_text, result)

    def _explain(self, error: Exception) -> str:
        unsure = "The call may or may not have taken effect."
        if isinstance(error, TimeoutError):
            return f"{self.name} did not answer within {self.config.timeout:g} s. {unsure}"
        if isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError):
            return _capped(f"{self.name} answered with an error: {error.message}")
        return f"The connection to {self.name} failed. {unsure}"

    async def _stay_connected(self) -> None:
        """Ends only by raising. Listing the tools doubles as the health check."""
        config = self.config
        server = _http(config.url, config) if config.url else _stdio(config, self._lose_connection)
        async with (
            asyncio.timeout(CONNECT_SECONDS) as deadline,
            Client(server, cache=None, validate_tool_results=False) as client,
        ):
            deadline.reschedule(None)
            try:
                for checks in itertools.count():
                    self._check_now.clear()
                    async with asyncio.timeout(self.config.timeout):
                        tools = await _list_tools(client)
                    offered = await asyncio.to_thread(catalog, self.name, self.config, tools)
                    self._adopt(client, offered)
                    if checks:  # a server that dies straight after starting keeps its backoff
                        self._failures = 0
                    with anyio.move_on_after(CHECK_SECONDS):
                        await self._check_now.wait()
            finally:
                self._lose_connection()

    def _adopt(self, client: Client, offered: Catalog) -> None:
        known, self.catalog = self.catalog, offered
        for problem in self.catalog.problems:
            if problem not in known.problems:
                log.warning("mcp_misconfigured", server=self.name, reason=problem)
        self._client, self._fault = client, None
        self._connected.set()
        self.tried.set()

    def _lose_connection(self) -> None:
        self._client = None
        self._connected.clear()
        self._check_now.set()


async def _list_tools(client: Client) -> list[Tool]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools


class _RefusedError(Exception):
    """The server does not accept our credentials."""


def _diagnose(error: BaseException, config: ServerConfig) -> str:
    """The cause and the fix, in our own words: the server's may quote a secret or a customer."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, _RefusedError):
        return "refused our credentials. Check `headers`"
    if isinstance(error, TimeoutError):
        return "does not answer in time. Check the server, or raise `timeout`"
    if config.url:
        return "cannot be reached over streamable HTTP. Check `url`, and that it is running"
    if isinstance(error, OSError):
        return f"cannot be started ({error.strerror}). Check `command` and `cwd`"
    return f"exited. Run its command by hand in {config.cwd} to see why"


@asynccontextmanager
async def _stdio(config: ServerConfig, on_exit: Callable[[], None]) -> AsyncIterator[Streams]:
    """`on_exit` is called as soon as the server goes away."""
    parameters = StdioServerParameters(
        command=config.command or "", args=config.args, env=config.env, cwd=config.cwd
    )
    # A server's own logs may quote customers, and ours never do.
    nowhere = cast(TextIO, subprocess.DEVNULL)
    sender, receiver = anyio.create_memory_object_stream[SessionMessage | Exception]()

    async def relay(source: Any) -> None:
        # Without this, the SDK notices an exit only by failing the next call.
        with sender, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for message in source:
                await sender.send(message)
        on_exit()

    with sender, receiver:
        async with (
            stdio_client(parameters, errlog=nowhere) as (incoming, outgoing),
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(relay, incoming)
            yield receiver, outgoing
            tasks.cancel_scope.cancel()


@asynccontextmanager
async def _http(url: str, config: ServerConfig) -> AsyncIterator[Streams]:
    client = await asyncio.to_thread(  # it reads the certificate store
        httpx2.AsyncClient,
        headers=config.headers,
        timeout=httpx2.Timeout(None, connect=10),  # each request has a deadline of its own
        event_hooks={"response": [_check_credentials]},
    )
    async with (
        client,
        streamable_http_client(
            url,
            http_client=client,
            max_sse_event_size=MAX_EVENT_BYTES,
            keep_open_on_network_error=True,
        ) as streams,
    ):
        yield streams


async def _check_credentials(response: httpx2.Response) -> None:
    if response.status_code == 401 and response.request.method == "POST":
        raise _RefusedError


def result_as_text(result: types.CallToolResult) -> Result:
    """Turns whatever a tool returns into bounded text."""
    parts = [part for block in result.content if (part := _in_words(block)).strip()]
    has_text = any(isinstance(b, types.TextContent) and b.text.strip() for b in result.content)
    if result.structured_content is not None and not has_text:
        parts.insert(0, json.dumps(result.structured_content, ensure_ascii=False))
    silence = "The tool failed without a reason." if result.is_error else "The result is empty."
    return Result(_capped("\n".join(parts)) or silence, failed=result.is_error)


def _capped(text: str) -> str:
    """Keeps both ends, since a log's last lines matter as much as its first."""
    if len(text) <= MAX_RESULT_CHARACTERS:
        return text
    kept = MAX_RESULT_CHARACTERS // 2 - 100
    gap = f"[{len(text) - 2 * kept:,} characters were dropped here. Ask the tool for less.]"
    return f"{text[:kept]}\n{gap}\n{text[-kept:]}"


def _in_words(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent() | types.AudioContent():
            return _unreadable(block.type, block.mime_type, block.data)
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return resource.text
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
            return _unreadable(f"file {resource.uri}", resource.mime_type, resource.blob)
        case types.ResourceLink():
            return f"[Link to {block.name}: {block.uri}]"
    return f"[Content of type {block.type}, which cannot be shown]"


def _unreadable(what: str, media_type: str | None, base64: str) -> str:
    size = len(base64.rstrip("=")) * 3 // 4
    return f"[Not shown: {what}, {media_type or 'of unknown type'}, {size:,} bytes]"
