"""Builds the bot, keeps it running, and closes it in reverse order."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar, get_type_hints

import aiohttp
import structlog
from sqlalchemy.ext.asyncio import AsyncConnection

from bot import features
from bot.agent.mcp.servers import McpServers
from bot.agent.models import Models
from bot.conversation.cases import Cases
from bot.conversation.catch_up import HistoryReader
from bot.conversation.changes import ChangeIntake
from bot.conversation.compose import Composer
from bot.conversation.deliver import ThreadPoster
from bot.conversation.intake import MessageIntake
from bot.conversation.parser import MessageParser
from bot.conversation.recovery import Recovery
from bot.conversation.resolve import Resolution
from bot.conversation.routing import Router, TicketStarter
from bot.conversation.service_levels import ServiceLevels
from bot.conversation.ticket_cards import TicketCards
from bot.conversation.turns import TurnBuilder
from bot.conversation.updates import UpdatePoster
from bot.conversation.upkeep import Upkeep
from bot.http_client import web_session
from bot.jobs.job import Job, Routine, TicketJob
from bot.jobs.postgres import limit_stalls, listen
from bot.jobs.queue import LEASE, Queue
from bot.jobs.worker import Worker
from bot.runtime.cards import CardDrawer, Cards
from bot.runtime.customers import CustomerLookup
from bot.runtime.feature import Registry
from bot.runtime.requests import Dispatcher
from bot.runtime.staff import Staff
from bot.settings import Settings
from bot.slack.api import TIMEOUT_SECONDS, Slack
from bot.slack.files import Files
from bot.slack.outbox import Outbox
from bot.slack.pacing import TIERS, Tiers
from bot.slack.people import People
from bot.slack.rooms import Rooms
from bot.slack.transport import Inbox, Transport, over_http, over_socket
from bot.store.channels import Channels
from bot.store.database import open_store
from bot.text.notices import notices_for
from memory import Clock, MemoryManager, utc_now
from prompts import template

DRAIN_SECONDS = 8  # Docker kills after ten

T = TypeVar("T")

# Each is built from the parts before it. The features come after these, and may use any of them.
_BEFORE_THE_MODEL = (Staff, HistoryReader, CustomerLookup, CardDrawer, Dispatcher, TicketCards)
_WITH_THE_MODEL = (
    *(Router, TicketStarter, Recovery, MessageIntake, ChangeIntake),
    *(TurnBuilder, Composer, ThreadPoster, UpdatePoster, Resolution, Upkeep),
)

log = structlog.get_logger()


class Parts:
    """What the handlers share, by class. A handler is given those that its fields name."""

    def __init__(self, *parts: object) -> None:
        self.registry = Registry()
        self._parts: dict[type, Any] = {}
        self.add(self.registry, *parts)

    def __getitem__(self, kind: type[T]) -> T:
        part: T = self._parts[kind]
        return part

    def add(self, *parts: object) -> None:
        for part in parts:
            self._parts[type(part)] = part
            self.registry.add(part)

    def build(self, *kinds: type) -> None:
        for kind in kinds:
            self.add(kind(*(self[field] for field in get_type_hints(kind).values())))


@dataclass(frozen=True, slots=True)
class Bot:
    """A running bot, as the health checks, the sandbox and the tests see it."""

    settings: Settings
    memory: MemoryManager
    queue: Queue
    worker: Worker
    transport: Transport
    parts: Parts


@asynccontextmanager
async def running(
    settings: Settings,
    *,
    http: str | None = None,
    clock: Clock = utc_now,
    lease: timedelta = LEASE,
    tiers: Tiers = TIERS,
) -> AsyncIterator[Bot]:
    """Listens over HTTP at `http` (HOST:PORT), or else in Socket Mode."""
    settings.secret("slack_bot_token")
    secret = settings.secret("slack_signing_secret" if http else "slack_app_token")
    if not settings.quoting:
        settings.require_claude()
    async with AsyncExitStack() as stack:
        await asyncio.to_thread(template.load)
        levels = await asyncio.to_thread(ServiceLevels.load, settings)
        timeout = aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)
        session = await stack.enter_async_context(web_session(timeout=timeout))
        slack = await Slack.sign_in(settings, session, tiers, clock)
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
        parts = _shared_parts(settings, memory, slack, queue, servers)
        parts.add(levels)
        inbox, history = parts[Inbox], parts[HistoryReader]

        # The transport closes before `work` does, so nothing new arrives while we drain.
        work = await stack.enter_async_context(AsyncExitStack())
        await history.schedule()
        if http:
            listening = over_http(slack, inbox, secret, http)
        else:
            on_hello = partial(_on_hello, history, is_postgres)
            listening = over_socket(slack, inbox, secret, on_hello)
        transport = await stack.enter_async_context(listening)

        # Events are now stored and acked. They wait in the queue while the models load.
        files = Files(slack.client, session)
        models = Models.open(settings, memory, servers, files, instructions, slack.team_name)
        parts.add(await work.enter_async_context(models))
        parts.build(*_WITH_THE_MODEL, *await asyncio.to_thread(features.load))
        await parts[Upkeep].schedule()
        worker = _worker(queue, parts.registry)
        _in_background(work, worker.run)
        work.push_async_callback(worker.drain, DRAIN_SECONDS)
        _in_background(work, partial(_warm_up, memory))
        _in_background(work, history.watch)
        if is_postgres:
            _in_background(work, partial(listen, queue))
        log.info("started", url=transport.url, model=settings.casekeep_model)
        yield Bot(settings, memory, queue, worker, transport, parts)
    log.info("stopped")


def _shared_parts(
    settings: Settings, memory: MemoryManager, slack: Slack, queue: Queue, servers: McpServers
) -> Parts:
    channels, cards = Channels(memory.database), Cards(queue)
    people = People(slack, settings.casekeep_staff, memory.clock)
    parts = Parts(settings, memory, slack, queue, servers, channels, cards, people)
    parts.add(
        Cases(memory, queue, cards, parts.registry, slack.url),
        Inbox(queue, slack),
        Outbox(slack),
        Rooms(slack, channels, people, queue),
        MessageParser(people, parts.registry, slack.user_id),
    )
    parts.build(*_BEFORE_THE_MODEL)
    return parts


def routine_kinds() -> list[str]:
    """The kinds of job that rest in the queue until their time comes."""
    features.load()
    awaiting_quiet = (each for each in TicketJob.__subclasses__() if each.singleton)
    return [each.kind for each in (*Routine.__subclasses__(), *awaiting_quiet)]


def _worker(queue: Queue, registry: Registry) -> Worker:
    async def give_up(conn: AsyncConnection, job: Job, cause: str) -> None:
        """When a job has failed for good, a person hears of it. No request just disappears."""
        for handler in registry.all("failure"):
            if isinstance(job, handler.name):
                await handler.run(conn, job, cause)

    return Worker(queue, {each.name: each.run for each in registry.all("job")}, give_up)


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
