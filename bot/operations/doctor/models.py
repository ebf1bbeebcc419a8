"""Checks Claude, the embedding model and the MCP servers."""

import asyncio
from collections.abc import AsyncIterator

from bot.agent.claude import Claude, ModelError
from bot.agent.loop import Agent
from bot.agent.mcp.servers import McpServers, company_tools
from bot.agent.prices import DEAREST_MODEL, unpriced
from bot.agent.tools.notebook import notebook
from bot.agent.tools.toolbox import BUILT_IN
from bot.agent.turn import HandOff, Turn
from bot.operations.doctor.results import (
    CheckResult,
    failure,
    failure_from,
    fix_for,
    ok,
    skipped,
    warning,
)
from bot.settings import Settings
from bot.slack.files import Files
from bot.store.database import temporary_store
from memory import Closure, CustomerMemory, MemoryManager, Message, Role
from memory.search.embedding import Embedder

_CUSTOMER, _TICKET = "casekeep-doctor", "round-trip"
_QUESTION = "Our CSV export times out. Search your memory for that, and tell me what you find."
_FIX = "Export one month at a time, under Reports > Export."


async def claude(
    settings: Settings, servers: McpServers, *, round_trip: bool
) -> AsyncIterator[CheckResult]:
    if settings.quoting:
        yield ok("Not used in quoting mode.")
        return
    if settings.anthropic_api_key is None:
        yield skipped("There is no ANTHROPIC_API_KEY.")
        return
    tools = [*BUILT_IN, *company_tools(servers)]
    if settings.casekeep_notebook:
        tools.append(notebook)
    # The real store may be what is broken, and a round trip must leave nothing in it.
    async with temporary_store(settings) as memory, Claude.open(settings, memory) as client:
        problems = await client.check([tool.declaration for tool in tools])
        for problem in problems:
            yield failure_from(problem)
        if not problems:
            yield ok(f"Anthropic accepts the key, {settings.casekeep_model} and its tools.")
        for model in unpriced(*settings.models):
            yield warning(
                f"{model} has no listed price, so the daily limit counts it as {DEAREST_MODEL}.",
                "If it costs less, raise CASEKEEP_DAILY_SPEND in proportion.",
            )
        if round_trip:
            async for result in _round_trip(settings, client, servers, memory):
                yield result


async def embedding(settings: Settings) -> AsyncIterator[CheckResult]:
    embedder = Embedder(settings.casekeep_embedding_model)
    if await embedder.load():
        yield ok(f"{embedder.model} is loaded.")
    else:
        yield failure(
            f"{embedder.model} cannot be loaded, so search is by keyword only: {embedder.problem}",
            "Let this machine reach huggingface.co once, or set CASEKEEP_EMBEDDING_MODEL to a "
            "folder that holds the model.",
        )


async def language(memory: MemoryManager) -> AsyncIterator[CheckResult]:
    if found := await memory.check_language():
        yield warning(*found)


async def mcp(settings: Settings, servers: McpServers) -> AsyncIterator[CheckResult]:
    if settings.casekeep_mcp_config is None:
        yield skipped("CASEKEEP_MCP_CONFIG is not set.")
        return
    problems, tools = servers.problems(), servers.tools()
    for problem in problems:
        yield failure_from(problem, f"Check its entry in {settings.casekeep_mcp_config}.")
    if not problems:
        unused = " They are not used in quoting mode." if settings.quoting else ""
        yield ok(f"Every server is up. Tools on offer: {len(tools)}.{unused}")


async def _round_trip(
    settings: Settings, claude: Claude, servers: McpServers, memory: MemoryManager
) -> AsyncIterator[CheckResult]:
    """Has Claude answer and summarize one invented ticket, in a store that is then removed."""
    customer, now = memory.for_customer(_CUSTOMER), memory.clock()
    question = Message("1", "dana", Role.CUSTOMER, _QUESTION, now)
    await customer.tickets.open(_TICKET, subject=_QUESTION, created_at=now, messages=[question])
    turn = Turn(
        number=1,
        now=now,
        customer_id=_CUSTOMER,
        bot_user="casekeep",
        personal=False,
        memory=customer,
        context=await customer.tickets.context(_TICKET),
        recall=await customer.recall(_QUESTION, ticket=_TICKET),
        # Some tools are offered only in these states.
        is_resolved=True,
        is_with_staff=True,
    )
    yield await _answer(settings, claude, servers, turn)
    await customer.tickets.add(_TICKET, Message("2", "sam", Role.AGENT, _FIX, memory.clock()))
    await customer.tickets.resolve(_TICKET, Closure.CONFIRMED)
    yield await _summarize(settings, claude, customer)


async def _answer(
    settings: Settings, claude: Claude, servers: McpServers, turn: Turn
) -> CheckResult:
    instructions = await asyncio.to_thread(settings.read_instructions)
    try:
        async with Files.none() as files:
            agent = await asyncio.to_thread(
                Agent, claude, servers, files, instructions, settings.casekeep_notebook
            )
            outcome = await agent.respond(turn)
    except ModelError as error:
        return failure(f"Answer: {error}.", fix_for(error.cause))
    if isinstance(outcome, HandOff) and not outcome.note:
        return failure(f"Answer: there was none ({outcome.reason}).", fix_for("claude:refusal"))
    return ok(f"Answer: {settings.casekeep_model} took a turn with every tool on offer.")


async def _summarize(settings: Settings, claude: Claude, customer: CustomerMemory) -> CheckResult:
    if (extractor := claude.extractor_for(None)) is None:
        return skipped("Summary: CASEKEEP_SUMMARY_MODEL is none.")
    try:
        await customer.tickets.learn(_TICKET, extractor)
    except ModelError as error:
        return failure(f"Summary: {error}.", fix_for(error.cause))
    return ok(f"Summary: {settings.casekeep_summary_model} wrote one that fits the schema.")
