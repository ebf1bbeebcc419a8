"""Every configured server, and its tools as the model gets them.

The tool log is also their crash record. A call that an earlier run of this turn made is answered
from the log, and a call that needs approval is only ever written there, never made by the model.
"""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from bot.agent.mcp.config import read_config
from bot.agent.mcp.offers import Offer, tool_name
from bot.agent.tools.tool import Json, Result, Tool, call_id
from bot.agent.turn import Grounding, Turn, question_of
from bot.text.notices import notices_for
from memory import InvalidInputError, NotFoundError, Role, ToolResult
from memory.text import mask_json

if TYPE_CHECKING:
    from bot.agent.mcp.supervisor import Supervisor

START_SECONDS = 20

APPROVAL_PREFIX = "action-"
LONGEST_REQUEST = 8000  # characters; staff must be able to read all that they approve

_WAITING = (
    "Nothing has been done yet: this action needs the approval of support staff, who have been "
    "asked. Tell the customer so. You will get another turn when they decide."
)


class McpServers:
    def __init__(self, supervisors: Sequence["Supervisor"]) -> None:
        self._supervisors = supervisors
        self._owners = {
            tool_name(supervisor.name, tool): supervisor
            for supervisor in supervisors
            for tool in supervisor.config.listed
        }

    @classmethod
    @asynccontextmanager
    async def open(
        cls, config_path: Path | None, variables: Mapping[str, str] = os.environ
    ) -> AsyncIterator[Self]:
        """Start the servers. A bad file raises; a server that is down joins when it is up."""
        supervisors = await _supervisors(config_path, variables) if config_path else []
        # A task group would wrap the caller's own exceptions in an ExceptionGroup.
        tasks = [asyncio.create_task(supervisor.run()) for supervisor in supervisors]
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(START_SECONDS):
                    for supervisor in supervisors:
                        await supervisor.tried.wait()
            yield cls(supervisors)
        finally:
            for supervisor in supervisors:
                supervisor.stop()
            await asyncio.gather(*tasks)

    def tools(self) -> tuple[Offer, ...]:
        """What the model may call, in an order that keeps the prompt cache."""
        offers = (offer for each in self._supervisors for offer in each.catalog.offers.values())
        return tuple(sorted(offers, key=lambda offer: offer.name))

    def arguments(
        self, name: str, proposed: Mapping[str, Any], *, customer_id: str
    ) -> dict[str, Any]:
        """What `call` would send, for staff to approve and for the log."""
        owner = self._owners.get(name)
        if owner is None or name not in owner.catalog.offers:
            raise NotFoundError(f"The tool {name!r} is not on offer. Run `casekeep doctor`.")
        return owner.catalog.offers[name].arguments(proposed, customer_id)

    async def call(self, name: str, proposed: Mapping[str, Any], *, customer_id: str) -> Result:
        """Send the call at most once. Getting approval first is the caller's job."""
        if name not in self._owners:
            return Result(f"There is no tool named {name}.", failed=True)
        return await self._owners[name].call(name, proposed, customer_id)

    def problems(self) -> list[str]:
        return [problem for supervisor in self._supervisors for problem in supervisor.problems()]


async def _supervisors(config_path: Path, variables: Mapping[str, str]) -> list["Supervisor"]:
    """The MCP library takes a second to import, so only a bot with servers loads it."""
    configs = await asyncio.to_thread(read_config, config_path, variables)
    module = await asyncio.to_thread(import_module, "bot.agent.mcp.supervisor")
    return [module.Supervisor(name, config) for name, config in configs.items()]


def company_tools(servers: McpServers) -> list[Tool]:
    return [
        Tool(
            {"name": each.name, "description": each.description, "input_schema": each.input_schema},
            partial(_request if each.needs_approval else _call, servers, each),
        )
        for each in servers.tools()
    ]


async def _call(servers: McpServers, tool: Offer, turn: Turn, given: Json) -> Result:
    arguments = servers.arguments(tool.name, given, customer_id=turn.customer_id)
    name = f"{turn.number}-{call_id(tool.name, arguments)}"
    logged = await turn.memory.tool_log.get(turn.ticket_id, name)
    # The model may try a failed call again. A retry of the job may not: it could have had effect.
    if logged is None or (logged.failed and logged.at == turn.now):
        got = await servers.call(tool.name, arguments, customer_id=turn.customer_id)
        entry = ToolResult(name, tool.name, json.dumps(arguments), got.text, turn.now, got.failed)
        logged = await turn.memory.tool_log.add(turn.ticket_id, entry)
    if not logged.failed:
        turn.ground(Grounding.SOURCED)
    return Result(logged.text, logged.failed, (logged.key,), logged_as=name)


async def _request(servers: McpServers, tool: Offer, turn: Turn, given: Json) -> Result:
    arguments = mask_json(servers.arguments(tool.name, given, customer_id=turn.customer_id))
    if len(json.dumps(arguments, ensure_ascii=False, indent=1)) > LONGEST_REQUEST:
        raise InvalidInputError(f"Keep the arguments under {LONGEST_REQUEST} characters.")
    same = APPROVAL_PREFIX + call_id(tool.name, arguments)
    earlier = [e for e in await turn.memory.tool_log.list(turn.ticket_id) if e.id.startswith(same)]
    logged = earlier[-1] if earlier else None
    if logged is None or _may_ask_again(turn, logged):
        name = f"{same}-{turn.number}"
        entry = ToolResult(
            name, tool.name, json.dumps(arguments), "", turn.now, sources=tuple(turn.sources)
        )
        logged = await turn.memory.tool_log.add(turn.ticket_id, entry)
    if not logged.text:
        turn.approvals.append(logged)
        shared = (await notices_for(question_of(turn.context.messages))).shared_request
        if turn.personal and shared not in turn.caveats:
            turn.caveats.append(shared)
    return Result(logged.text or _WAITING, logged.failed, (logged.key,), logged_as=logged.id)


def _may_ask_again(turn: Turn, call: ToolResult) -> bool:
    """Whether the call was declined or failed, and a person has written since."""
    return call.failed and any(
        each.at > call.at for each in turn.context.messages if each.role is not Role.BOT
    )
