"""Claude, the embedding model, and the MCP servers."""

from collections.abc import AsyncIterator

from bot.agent.prices import HIGHEST_PRICE, unpriced
from bot.agent.tools.company import company_tools
from bot.agent.tools.mcp import McpServers
from bot.agent.tools.notebook import notebook
from bot.agent.tools.toolbox import BUILT_IN
from bot.operations.check_result import CheckResult, failure, failure_from, ok, skipped, warning
from bot.settings import Settings
from bot.store.temporary_store import temporary_store
from memory.admin import Embedder
from memory.manager import MemoryManager


async def claude(
    settings: Settings, servers: McpServers, *, round_trip: bool
) -> AsyncIterator[CheckResult]:
    if settings.quoting:
        yield ok("Not used in quoting mode.")
        return
    if settings.anthropic_api_key is None:
        yield skipped("There is no ANTHROPIC_API_KEY.")
        return
    # Anthropic's SDK is slow to import.
    from bot.agent.claude import Claude
    from bot.operations.checks import claude_round_trip

    tools = [*BUILT_IN, *company_tools(servers), *[notebook] * settings.casekeep_notebook]
    # The real store may be what is broken, and a round trip must leave nothing in it.
    async with temporary_store(settings) as memory, Claude.open(settings, memory) as client:
        problems = await client.check([tool.declaration for tool in tools])
        for problem in problems:
            yield failure_from(problem)
        if not problems:
            yield ok(f"Anthropic accepts the key, {settings.casekeep_model} and its tools.")
        for model in unpriced(*settings.models):
            yield warning(
                f"{model} has no listed price, so the daily limit counts it at "
                f"${HIGHEST_PRICE.input} in and ${HIGHEST_PRICE.output} out a million tokens.",
                "If it costs less, raise CASEKEEP_DAILY_SPEND in proportion.",
            )
        if round_trip:
            async for result in claude_round_trip.round_trip(settings, client, servers, memory):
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
