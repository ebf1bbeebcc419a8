"""Has Claude answer and summarize one invented ticket, in a store that is then removed."""

import asyncio
from collections.abc import AsyncIterator

from bot.agent.claude import Claude, ModelError
from bot.agent.loop import Agent
from bot.agent.tools.mcp import McpServers
from bot.agent.turn import HandOff, Turn
from bot.operations.check_result import CheckResult, failure, ok, skipped
from bot.operations.checks.fixes import fix_for
from bot.settings import Settings
from bot.slack.files import Files
from memory import Closure, Message, Role
from memory.customer import CustomerMemory
from memory.manager import MemoryManager

_CUSTOMER, _TICKET = "casekeep-doctor", "round-trip"
_QUESTION = "Our CSV export times out. Search your memory for that, and tell me what you find."
_FIX = "Export one month at a time, under Reports > Export."


async def round_trip(
    settings: Settings, claude: Claude, servers: McpServers, memory: MemoryManager
) -> AsyncIterator[CheckResult]:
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
