"""Checks Claude, the embedding model and the MCP servers."""

import asyncio
from collections.abc import AsyncIterator

from bot.agent.claude import Claude, ModelError
from bot.agent.loop import Agent
from bot.agent.mcp.servers import McpServers, company_tools
from bot.agent.prices import DEAREST_MODEL, unpriced
from bot.agent.tools.lookups import read_ticket
from bot.agent.tools.notebook import notebook
from bot.agent.tools.toolbox import BUILT_IN
from bot.agent.turn import HandOff, Reason, Setting, Turn
from bot.operations.doctor.results import (
    CheckResult,
    failure,
    failure_from,
    fix_for,
    ok,
    skipped,
    warning,
)
from bot.settings import Settings, how_to_set
from bot.slack.files import Files
from bot.store.database import temporary_store
from bot.store.mode import Mode
from memory import Closure, CustomerMemory, MemoryManager, Message, Role
from memory.search.embedding import Embedder
from prompts.answering import system_prompt

_CUSTOMER, _TICKET, _PAST_TICKET = "casekeep-doctor", "round-trip", "T-100"
_PROBLEM = "Our CSV export times out."
_QUESTION = f"What was the fix in our ticket {_PAST_TICKET}? Please read it, and cite its words."
_FIX = "Export one month at a time, under Reports > Export."


async def claude(
    settings: Settings, servers: McpServers, *, round_trip: bool
) -> AsyncIterator[CheckResult]:
    if settings.quoting:
        yield ok("Not used in quoting mode.")
        return
    if name := settings.missing_for_claude:
        report = failure(f"There is no {name.upper()}.", how_to_set(name))
        yield report if round_trip else skipped(report.detail)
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
            yield ok(
                f"{client.provider.server} accepted {client.provider.credential} for "
                f"{' and '.join(settings.models)}, and counted the tools' tokens."
            )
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
    """Has Claude answer from one invented ticket and summarize it, in a store that is removed."""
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
        # The past ticket is stored after this, so only a tool can reach it.
        recall=await customer.recall(_QUESTION, ticket=_TICKET),
        # Some tools are offered only in these states.
        is_resolved=True,
        is_with_staff=True,
        setting=Setting(Mode.DRAFT),
        nearby=[Message("0", "dev", Role.CUSTOMER, "Good morning!", now)],
    )
    said = [
        Message("2", "dana", Role.CUSTOMER, _PROBLEM, now),
        Message("3", "sam", Role.AGENT, _FIX, now),
    ]
    await customer.tickets.open(_PAST_TICKET, subject=_PROBLEM, created_at=now, messages=said)
    await customer.tickets.resolve(_PAST_TICKET, Closure.CONFIRMED)
    async for result in _answer(settings, claude, servers, turn):
        yield result
    yield await _summarize(settings, claude, customer)


async def _answer(
    settings: Settings, claude: Claude, servers: McpServers, turn: Turn
) -> AsyncIterator[CheckResult]:
    system = await asyncio.to_thread(lambda: system_prompt(settings.read_instructions(), ""))
    model = f"{settings.casekeep_model} at {claude.provider.server}"
    try:
        async with Files.none() as files:
            agent = Agent(claude, servers, files, system, settings.casekeep_notebook)
            outcome = await agent.respond(turn)
    except ModelError as error:
        yield _failed("Answer", claude, error)
        return
    if isinstance(outcome, HandOff) and outcome.reason in (Reason.REFUSED, Reason.FAILED):
        yield failure(f"Answer: {model} gave none ({outcome.reason}).", fix_for("claude:refusal"))
        return
    yield ok(f"Answer: {model} took a turn.")
    if called := [each.tool for each in await turn.memory.tool_log.list(_TICKET)]:
        yield ok(f"Tool call: it called {called[0]}, and was sent the result.")
    else:
        yield failure(
            f"Tool call: {model} was asked for {read_ticket.name}, and looked nothing up.",
            "Use a server and a model that take tools.",
        )
    if turn.cited:
        yield ok("Citation: its answer cited the ticket.")
    elif turn.has_citations:
        yield failure(
            f"Citation: {model} cited nothing.",
            "If that repeats, use a model that cites search results, or answers get no links.",
        )
    else:
        yield failure(
            f"Citation: {claude.provider.server} was not seen to take search results.",
            "The bot sends it text, and links the sources that an answer names. For cited "
            "passages, use a server that passes `search_result` blocks on.",
        )


async def _summarize(settings: Settings, claude: Claude, customer: CustomerMemory) -> CheckResult:
    if (extractor := claude.extractor_for(None)) is None:
        return skipped("Summary: CASEKEEP_SUMMARY_MODEL is none.")
    try:
        try:
            await customer.tickets.learn(_PAST_TICKET, extractor)
        except ModelError as error:
            if error.cause != "claude:invalid_output":
                raise
            # As in the bot, the second try has the schema in its prompt.
            await customer.tickets.learn(_PAST_TICKET, extractor)
    except ModelError as error:
        return _failed("Summary", claude, error)
    model = f"{settings.casekeep_summary_model} at {claude.provider.server}"
    return ok(f"Summary: {model} wrote one that fits the schema.")


def _failed(step: str, claude: Claude, error: ModelError) -> CheckResult:
    is_sign_in = error.cause in ("claude:http_401", "claude:http_403", "claude:credentials")
    fix = f"Check {claude.provider.credential}." if is_sign_in else fix_for(error.cause)
    return failure(f"{step}: {claude.provider.server} gave {error}.", fix)
