"""The tools of one turn. Every result is masked, logged whole, and trimmed before it is seen."""

import asyncio
import json
from collections.abc import Iterable
from dataclasses import replace

import structlog

from bot.agent.tools import lookups, notes, status
from bot.agent.tools.tool import Json, Result, Tool, call_id, text_block
from bot.agent.transcript import texts_in
from bot.agent.trim import trim
from bot.agent.trim.excerpts import BUDGET
from bot.agent.turn import Ending, Silence, Split, Turn
from memory import CasekeepError, StaleError, StoreError, ToolResult

_ALWAYS = (
    notes.remember_fact,
    notes.record_promise,
    notes.close_promise,
    status.resolve_ticket,
    status.hand_off,
    status.link_issue,
    status.stay_silent,
)
_FOR_ANSWERS = (
    lookups.search_memory,
    lookups.read_ticket,
    lookups.read_procedure,
    lookups.read_result,
    lookups.follow_ties,
    notes.take_note,
    notes.flag_procedure,
)
# Only where the channel has other posts. They come as a pair, so that there are fewer sets.
_AMONG_OTHER_POSTS = (status.open_ticket, status.step_aside)
_BY_STATE = (status.tell_staff, status.reopen_ticket, notes.name_promise)
BUILT_IN = (*_ALWAYS, *_FOR_ANSWERS, *_AMONG_OTHER_POSTS, *_BY_STATE)

log = structlog.get_logger()


class Toolbox:
    def __init__(self, turn: Turn, more: Iterable[Tool]) -> None:
        self._turn = turn
        tools = [*more, *_FOR_ANSWERS] if turn.may_answer else []
        if turn.is_with_staff or not turn.may_answer:
            tools.append(status.tell_staff)
        if turn.movable or turn.nearby:
            tools += _AMONG_OTHER_POSTS
        if turn.promises is not None:
            tools.append(notes.name_promise)
        if turn.is_resolved:
            tools.append(status.reopen_ticket)
        self._tools = {each.name: each for each in (*tools, *_ALWAYS)}
        # Frozen and sorted: a change would void the cache, and the model's thinking with it.
        self.declarations = [self._tools[name].declaration for name in sorted(self._tools)]
        self.ending: Ending | None = None

    async def run(self, use_id: str, name: str, given: Json) -> Json:
        """Returns the `tool_result` block."""
        result = await self._result(name, given)
        log.info("tool_called", tool=name if name in self._tools else "?", failed=result.failed)
        # After a split the model gets a new turn, in which it can make its other decision again.
        if result.ends and (
            isinstance(self.ending, Silence | None) or isinstance(result.ends, Split)
        ):
            self.ending = result.ends
        self._turn.saw(result.sources)
        content = await content_of(self._turn, result)
        if result.is_evidence:
            self._turn.evidence += texts_in(content)
        block = {"type": "tool_result", "tool_use_id": use_id, "content": content}
        return block | {"is_error": True} if result.failed else block

    async def _result(self, name: str, given: Json) -> Result:
        if (tool := self._tools.get(name)) is None:
            return Result(f"There is no tool named {name}.", failed=True)
        try:
            result = await tool.run(self._turn, given)
        except (StaleError, StoreError):
            raise
        except CasekeepError as error:
            return Result(str(error), failed=True, is_evidence=False)
        if not tool.logged or result.logged_as:
            return result
        turn = self._turn
        entry = ToolResult(
            id=f"{turn.number}-{call_id(name, given)}",
            tool=name,
            arguments=json.dumps(given),
            text=result.text,
            at=turn.now,
            failed=result.failed,
            # The arguments may repeat the thread, or anything that was recalled.
            sources=(turn.context.ticket.key, *turn.sources, *result.sources),
        )
        logged = await turn.memory.tool_log.add(turn.ticket_id, entry)
        sources = (logged.key, *result.sources)
        return replace(result, text=logged.text, sources=sources, logged_as=entry.id)


async def content_of(turn: Turn, result: Result) -> list[Json]:
    """Search results where the server takes them, and otherwise text."""
    if not (result.citable and turn.has_citations):
        return await fit(result.text, result.logged_as)
    is_trimmed = len(result.citable) == 1 and len(result.text) > BUDGET
    more = [_how_to_read_all(result.text, result.logged_as)] if is_trimmed else []
    return [
        {
            "type": "search_result",
            "source": source.key,
            "title": source.title,
            "content": [text_block(f"{each}\n") for each in (*source.passages, *more)],
            "citations": {"enabled": True},
        }
        for source in result.citable
    ]


async def fit(text: str, result_id: str | None) -> list[Json]:
    """Text blocks within the budget. The note is a block of its own, so that JSON stays valid."""
    if len(text) <= BUDGET:
        return [text_block(text)]
    trimmed = await asyncio.to_thread(trim, text)
    return [text_block(trimmed.strip()), text_block(_how_to_read_all(text, result_id))]


def _how_to_read_all(text: str, result_id: str | None) -> str:
    how = f' read_result with result_id "{result_id}" pages or searches the whole.'
    return f"Trimmed from {len(text)} characters.{how if result_id else ''}"
