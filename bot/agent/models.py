"""How the bot answers and summarizes: with Claude, or without."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from math import inf
from typing import Self

from bot.agent.mcp.servers import McpServers
from bot.agent.quoter import Quoter
from bot.agent.turn import Responder
from bot.jobs.job import Later
from bot.settings import Settings
from bot.slack.files import Files
from bot.store import spending
from memory import Extractor, MemoryManager, Message
from prompts.answering import system_prompt

_OVER_LIMIT_SECONDS = 3600

# The question, what is remembered, and the key of the ticket that pays.
Advise = Callable[[Message, str, str | None], Awaitable[str]]


@dataclass(frozen=True, slots=True)
class Models:
    memory: MemoryManager
    responder: Responder = field(default_factory=Quoter)
    # By the key of the ticket that pays.
    extractor_for: Callable[[str | None], Extractor | None] = lambda _: None
    advise: Advise | None = None
    daily_spend: float = inf

    @classmethod
    @asynccontextmanager
    async def open(
        cls,
        settings: Settings,
        memory: MemoryManager,
        servers: McpServers,
        files: Files,
        instructions: str,
        company: str = "",
    ) -> AsyncIterator[Self]:
        if settings.quoting:
            yield cls(memory)
            return
        # Anthropic's SDK takes a second to import, and quoting mode has no use for it.
        await asyncio.to_thread(import_module, "bot.agent.loop")
        from bot.agent.claude import Claude
        from bot.agent.loop import Agent, advise

        async with Claude.open(settings, memory) as claude:
            system = await asyncio.to_thread(system_prompt, instructions, company)
            agent = Agent(claude, servers, files, system, settings.casekeep_notebook)
            advisor = partial(advise, claude, memory)
            yield cls(memory, agent, claude.extractor_for, advisor, settings.casekeep_daily_spend)

    @classmethod
    @asynccontextmanager
    async def for_command(
        cls, settings: Settings, memory: MemoryManager, *, is_required: bool = False
    ) -> AsyncIterator[Self]:
        """Only the summary model. If it is required, an error says what is not set up."""
        is_in_use = settings.casekeep_summary_model in settings.models
        if not (is_required or (is_in_use and not settings.missing_for_claude)):
            yield cls(memory)
            return
        from bot.agent.claude import open_extractor  # slow to import

        async with open_extractor(settings, memory) as model:
            limit = settings.casekeep_daily_spend
            yield cls(memory, extractor_for=lambda _: model, daily_spend=limit)

    async def is_over_limit(self) -> bool:
        spent = await spending.spent_today(self.memory.database, self.memory.clock())
        return spent >= self.daily_spend

    async def extractor_within_limit(self, ticket_key: str | None) -> Extractor | None:
        """For background work, which is put off once the day's spending limit is reached."""
        if (extractor := self.extractor_for(ticket_key)) and await self.is_over_limit():
            raise Later(_OVER_LIMIT_SECONDS)
        return extractor
