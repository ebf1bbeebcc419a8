"""The tool loop: one turn with Claude, within limits on steps and time."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict, replace

from anthropic.types import Message

from bot.agent import transcript
from bot.agent.attachments import attach
from bot.agent.claude import MAX_TOKENS, Claude, ModelError, text_of
from bot.agent.mcp.servers import APPROVAL_PREFIX, McpServers, company_tools
from bot.agent.tools import lookups, notebook
from bot.agent.tools.tool import Json
from bot.agent.tools.toolbox import Toolbox, fit
from bot.agent.transcript import Supplied
from bot.agent.turn import (
    ForStaff,
    HandOff,
    Outcome,
    Reason,
    Reply,
    Silence,
    Turn,
    is_named,
    unanswered,
)
from bot.slack.files import Files
from bot.slack.markup import shorten
from memory import ToolResult
from prompts.answering import system_prompt, ticket_state
from prompts.teaching import house_rules

MAX_STEPS = 8
TURN_SECONDS = 180
MOST_LISTED_RESULTS = 10


class Agent:
    def __init__(
        self, claude: Claude, servers: McpServers, files: Files, instructions: str, notebook: bool
    ) -> None:
        self._claude = claude
        self._servers = servers
        self._files = files
        self._has_notebook = notebook
        self._system = [
            {"type": "text", "text": system_prompt(instructions)} | transcript.CACHE_MARK
        ]

    async def respond(self, turn: Turn) -> Outcome:
        more = list(company_tools(self._servers)) if turn.may_use_company_tools else []
        if self._has_notebook:
            more.append(notebook.notebook)
        try:
            async with asyncio.timeout(TURN_SECONDS):
                return await self._loop(turn, Toolbox(turn, more), await self._opening(turn))
        except TimeoutError:
            raise ModelError("turn_took_too_long", permanent=True) from None

    async def _loop(self, turn: Turn, toolbox: Toolbox, turns: list[Json]) -> Outcome:
        """Call the model until it answers. `turns` only grows, as its thinking is tied to them."""
        max_tokens, asked_again = MAX_TOKENS, False
        written: list[str] = []
        # The rules come after the cached block, so that a new rule leaves that block cached.
        rules = [{"type": "text", "text": house_rules(turn.rules)}] if turn.rules else []
        for step in range(1, MAX_STEPS + 1):
            message = await self._claude.reply(
                turn.usage,
                system=[*self._system, *rules],
                tools=toolbox.declarations,
                messages=transcript.with_mark(turns),
                max_tokens=max_tokens,
                may_call=step < MAX_STEPS,
            )
            match message.stop_reason:
                case "end_turn" | "stop_sequence":
                    text = _joined([*written, text_of(message)])
                    if text or asked_again or step == MAX_STEPS:
                        return _conclude(turn, text)
                    # Newer models can hide what they wrote before a tool call in their thinking.
                    turns.append(transcript.NOTHING_WRITTEN)
                    asked_again = True
                case "tool_use":
                    written.append(text_of(message))
                    turns += [_as_turn(message), await _use_tools(toolbox, message)]
                    if isinstance(ending := toolbox.ending, HandOff):
                        return replace(ending, answer=_link_sources(turn, _joined(written)))
                    if ending:
                        return ending
                case "pause_turn":
                    written.append(text_of(message))
                    turns.append(_as_turn(message))
                case "refusal":
                    return HandOff(Reason.REFUSED)
                case "max_tokens" if max_tokens == MAX_TOKENS:
                    max_tokens *= 3  # half an answer, or half a tool call, is never used
                case reason:
                    hopeless = reason in ("max_tokens", "model_context_window_exceeded")
                    raise ModelError(str(reason), permanent=hopeless)
        raise ModelError("too_many_steps", permanent=True)

    async def _opening(self, turn: Turn) -> list[Json]:
        context = turn.context
        is_log_empty = turn.number == 1 and len(context.messages) == 1 and not turn.has_files
        logged = [] if is_log_empty else await turn.memory.tool_log.list(turn.ticket_id)
        attachments = await attach(turn, self._files, logged)
        question = shorten(" ".join(each.text for each in unanswered(context.messages)), 200)
        recalled = lookups.present(turn, turn.recall).text
        state = await self._state(turn, logged)
        content = [{"type": "text", "text": text} for text in (recalled, state)]
        supplied = [Supplied(lookups.search_memory.name, {"query": question}, content)]
        for action in [each for each in logged if each.id.startswith(APPROVAL_PREFIX)][-3:]:
            if action.text:
                turn.saw([action.key])
                outcome = await fit(f"Outcome of {action.tool}:\n{action.text}", action.id)
                place = {"result_id": action.id}
                supplied.append(Supplied(lookups.read_result.name, place, outcome))
        messages = [*filter(None, [context.opening]), *context.messages]
        return await asyncio.to_thread(
            transcript.lay_out, messages, turn.bot_user, attachments, supplied
        )

    async def _state(self, turn: Turn, logged: Sequence[ToolResult]) -> str:
        pad = asdict(turn.context.ticket.scratchpad)
        listed = [each for each in logged if each.text or not each.message_id]
        listed = listed[-MOST_LISTED_RESULTS:]
        turn.saw(each.key for each in listed)
        return ticket_state(
            today=turn.now.date(),
            ticket_id=turn.ticket_id,
            is_resolved=turn.is_resolved,
            is_with_staff=turn.is_with_staff,
            may_answer=turn.may_answer,
            movable=turn.movable,
            nearby=[transcript.tagged(post) for post in turn.nearby],
            earlier=turn.context.earlier,
            notes={k: v if isinstance(v, str) else "; ".join(v) for k, v in pad.items() if v},
            results=[
                f"{each.id}: {each.tool} {shorten(each.arguments, 120)}"
                + ("" if each.text else " (waiting for staff to approve it)")
                for each in listed
            ],
            notebook=await notebook.index(turn) if self._has_notebook else "",
        )


def _joined(texts: Sequence[str]) -> str:
    """All that the model wrote in a turn, less any part that it later repeated."""
    kept = (text for n, text in enumerate(texts) if not any(text in t for t in texts[n + 1 :]))
    return "\n\n".join(filter(None, kept))


def _conclude(turn: Turn, text: str) -> Outcome:
    if not turn.may_answer:
        return ForStaff()
    if not text:
        return Silence("resolved") if turn.resolves else HandOff(Reason.FAILED)
    return Reply(_link_sources(turn, text))


def _link_sources(turn: Turn, text: str) -> str:
    """Mark each ticket or doc that the text names, so that it is linked under the answer."""
    for name, key in turn.citable.items():
        if is_named(name, text):
            turn.show(key)
    return text


def _as_turn(message: Message) -> Json:
    blocks = [block.to_dict() for block in message.content]
    kept = [each for each in blocks if each["type"] != "text" or str(each["text"]).strip()]
    return {"role": "assistant", "content": kept}


async def _use_tools(toolbox: Toolbox, message: Message) -> Json:
    """Run the calls in order, since a later one may read a note or page that an earlier wrote."""
    calls = [block for block in message.content if block.type == "tool_use"]
    if not calls:
        raise ModelError("tool_use_without_a_call")
    results = [await toolbox.run(call.id, call.name, dict(call.input)) for call in calls]
    return {"role": "user", "content": results}
