"""How the bot answers and summarizes: with Claude, or without."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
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
    responder: Responder
    extractor_for: Callable[[str | None], Extractor | None]  # by the key of the ticket that pays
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
            yield cls(memory, Quoter(), lambda _: None)
            return
        # Anthropic's SDK takes a second to import, and quoting mode has no use for it.
        await asyncio.to_thread(import_module, "bot.agent.loop")
        from bot.agent.advisor import Advisor
        from bot.agent.claude import Claude
        from bot.agent.loop import Agent

        async with Claude.open(settings, memory) as claude:
            system = await asyncio.to_thread(system_prompt, instructions, company)
            agent = Agent(claude, servers, files, system, settings.casekeep_notebook)
            advise = Advisor(claude, memory).answer
            yield cls(memory, agent, claude.extractor_for, advise, settings.casekeep_daily_spend)

    async def is_over_limit(self) -> bool:
        spent = await spending.spent_today(self.memory.database, self.memory.clock())
        return spent >= self.daily_spend

    async def extractor_within_limit(self, ticket_key: str) -> Extractor | None:
        """For background work, which is put off once the day's spending limit is reached."""
        if (extractor := self.extractor_for(ticket_key)) and await self.is_over_limit():
            raise Later(_OVER_LIMIT_SECONDS)
        return extractor
