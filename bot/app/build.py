"""Builds the bot, keeps it running, and closes it in reverse order."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from importlib import import_module

import aiohttp
import structlog

from bot.agent.mcp.servers import McpServers
from bot.agent.quoter import Quoter
from bot.app.handlers import ModelAccess, Wiring
from bot.conversation.cases import Cases
from bot.jobs.postgres import limit_stalls, listen
from bot.jobs.queue import LEASE, Queue
from bot.jobs.worker import Worker
from bot.settings import Settings
from bot.slack.api import TIMEOUT_SECONDS, Slack
from bot.slack.catch_up import HistoryReader
from bot.slack.files import Files
from bot.slack.outbox import Outbox
from bot.slack.transport import Transport, over_http, over_socket
from bot.store.channels import Channels
from bot.store.database import open_store
from bot.text.notices import notices_for
from memory import Clock, MemoryManager, utc_now
from prompts import template

DRAIN_SECONDS = 8  # Docker kills after ten

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Bot:
    """A running bot, as the health checks, the sandbox and the tests see it."""

    settings: Settings
    memory: MemoryManager
    queue: Queue
    channels: Channels
    cases: Cases
    slack: Slack
    outbox: Outbox
    servers: McpServers
    worker: Worker
    transport: Transport


@asynccontextmanager
async def running(
    settings: Settings,
    *,
    http: str | None = None,
    clock: Clock = utc_now,
    lease: timedelta = LEASE,
) -> AsyncIterator[Bot]:
    """Listens over HTTP at `http` (HOST:PORT), or else in Socket Mode."""
    settings.secret("slack_bot_token")
    secret = settings.secret("slack_signing_secret" if http else "slack_app_token")
    if not settings.quoting:
        settings.secret("anthropic_api_key")
    async with AsyncExitStack() as stack:
        await asyncio.to_thread(template.load)
        timeout = aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)
        session = await stack.enter_async_context(aiohttp.ClientSession(timeout=timeout))
        slack = await Slack.sign_in(settings, session)
        memory = await stack.enter_async_context(open_store(settings, clock))
        is_postgres = memory.database.is_postgres
        if is_postgres:
            await limit_stalls(memory.database, lease)
        config = None if settings.quoting else settings.casekeep_mcp_config
        servers = await stack.enter_async_context(McpServers.open(config))
        instructions = ""
        if not settings.quoting:
            instructions = await asyncio.to_thread(settings.read_instructions)

        queue = Queue(memory.database, clock, lease)
        wiring = Wiring(settings, memory, slack, queue)
        await wiring.routines.schedule()

        # The transport closes before `work` does, so nothing new arrives while we drain.
        work = await stack.enter_async_context(AsyncExitStack())
        if http:
            listening = over_http(slack, wiring.inbox, secret, http)
            await wiring.history.schedule()
        else:
            on_hello = partial(_on_hello, wiring.history, is_postgres)
            listening = over_socket(slack, wiring.inbox, secret, on_hello)
        transport = await stack.enter_async_context(listening)

        # Events are now stored and acked. They wait in the queue while the models load.
        files = Files(slack.client, session)
        model = await _model(work, settings, memory, servers, files, instructions)
        worker = wiring.worker(model, servers)
        _in_background(work, worker.run)
        work.push_async_callback(worker.drain, DRAIN_SECONDS)
        _in_background(work, partial(_warm_up, memory))
        _in_background(work, wiring.history.watch)
        if is_postgres:
            _in_background(work, partial(listen, queue))
        log.info("started", url=transport.url, model=settings.casekeep_model)
        yield Bot(
            settings,
            memory,
            queue,
            wiring.channels,
            wiring.cases,
            slack,
            wiring.outbox,
            servers,
            worker,
            transport,
        )
    log.info("stopped")


async def _model(
    stack: AsyncExitStack,
    settings: Settings,
    memory: MemoryManager,
    servers: McpServers,
    files: Files,
    instructions: str,
) -> ModelAccess:
    if settings.quoting:
        return ModelAccess(Quoter(), lambda _: None)
    # Anthropic's SDK takes a second to import, and quoting mode has no use for it.
    await asyncio.to_thread(import_module, "bot.agent.loop")
    from bot.agent.advisor import Advisor
    from bot.agent.claude import Claude
    from bot.agent.loop import Agent

    claude = await stack.enter_async_context(Claude.open(settings, memory))
    agent = await asyncio.to_thread(
        Agent, claude, servers, files, instructions, settings.casekeep_notebook
    )
    return ModelAccess(agent, claude.extractor_for, Advisor(claude, memory).answer)


async def _on_hello(history: HistoryReader, is_postgres: bool, connections: int) -> None:
    if connections > 1 and not is_postgres:
        log.warning(
            "events_are_being_split",
            num_connections=connections,
            fix="Slack sends each event to one connection only. Stop the other process, give it "
            "a Slack app of its own, or let both share PostgreSQL.",
        )
    await history.schedule()


async def _warm_up(memory: MemoryManager) -> None:
    if not await memory.warm_up():
        log.warning("searching_by_keyword_only", fix="Run `casekeep doctor`.")
    await notices_for("")  # loads the language identifier


def _in_background(stack: AsyncExitStack, work: Callable[[], Awaitable[None]]) -> None:
    async def persist() -> None:
        # On a full disk even logging a fault can raise. A bot that still acks must still work.
        while True:
            try:
                return await work()
            except Exception as error:
                with suppress(OSError):
                    log.error("background_work_restarted", error=error)
                await asyncio.sleep(1)

    task = asyncio.create_task(persist())

    async def stop() -> None:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)

    stack.push_async_callback(stop)
