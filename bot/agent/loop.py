"""Has Claude answer: a customer in a loop of tools, within limits on steps and time, or staff."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from datetime import UTC

from anthropic.types import Message as Response

from bot.agent import transcript
from bot.agent.attachments import attach
from bot.agent.claude import MAX_TOKENS, Claude, ModelError, text_of
from bot.agent.inventions import inventions
from bot.agent.mcp.servers import APPROVAL_PREFIX, McpServers, company_tools
from bot.agent.proof import PROOF_TOOL
from bot.agent.tools import lookups, notebook, notes
from bot.agent.tools.tool import Json, text_block
from bot.agent.tools.toolbox import Toolbox, content_of, fit
from bot.agent.transcript import Supplied
from bot.agent.trim.logs import find_error_lines
from bot.agent.turn import (
    CitedPassage,
    ForStaff,
    HandOff,
    Outcome,
    Reason,
    Reply,
    Silence,
    Turn,
    is_named,
    question_of,
    unanswered,
    written_for_customer,
)
from bot.slack.files import Files
from bot.slack.markup import shorten
from bot.store import spending
from bot.store.mode import Mode
from memory import MemoryManager, Message, Recall, ToolResult
from memory.text import one_line
from prompts.answering import own_notes, private_question_prompt, ticket_state
from prompts.teaching import house_rules

MAX_STEPS = 8
TURN_SECONDS = 180
MOST_LISTED_RESULTS = 10
MOST_ERRORS = 3  # of a shared log, that are searched for


class Agent:
    def __init__(
        self, claude: Claude, servers: McpServers, files: Files, system: str, notebook: bool
    ) -> None:
        self._claude = claude
        self._servers = servers
        self._files = files
        self._has_notebook = notebook
        self._system = [text_block(system) | transcript.CACHE_MARK]

    async def respond(self, turn: Turn) -> Outcome:
        more = list(company_tools(self._servers)) if turn.may_use_company_tools else []
        if self._has_notebook:
            more.append(notebook.notebook)
        if turn.may_answer and turn.setting.mode is Mode.DRAFT:
            turn.promises = []
        try:
            async with asyncio.timeout(TURN_SECONDS):
                turn.has_citations = await self._claude.takes_search_results()
                turns = await self._opening(turn)
                outcome = await self._loop(turn, Toolbox(turn, more), turns)
        except TimeoutError:
            raise ModelError("turn_took_too_long", permanent=True) from None
        if text := written_for_customer(outcome):
            evidence = "\n".join([*transcript.texts_in(self._system_for(turn)), *turn.evidence])
            turn.doubts = await asyncio.to_thread(inventions, text, evidence)
            _link_sources(turn, text)
        return outcome

    def _system_for(self, turn: Turn) -> list[Json]:
        """The rules come after the cached block, so that a new rule leaves that block cached."""
        rules = [text_block(house_rules(turn.rules))] if turn.rules else []
        return [*self._system, *rules]

    async def _loop(self, turn: Turn, toolbox: Toolbox, turns: list[Json]) -> Outcome:
        """Call the model until it answers. `turns` only grows, as its thinking is tied to them."""
        max_tokens, asked_again = MAX_TOKENS, False
        written: list[str] = []
        for step in range(1, MAX_STEPS + 1):
            message = await self._claude.reply(
                turn.usage,
                system=self._system_for(turn),
                tools=toolbox.declarations,
                messages=transcript.with_mark(turns),
                max_tokens=max_tokens,
                may_call=step < MAX_STEPS,
            )
            turn.cited += _citations(message)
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
                        return replace(ending, answer=_joined(written))
                    if ending:
                        return ending
                    if _only_names_promises(message):  # which needs no further call
                        return _conclude(turn, _joined(written))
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
        recalled = lookups.present(turn, await _recall_with_errors(turn, attachments))
        notes = await self._own_notes(turn, logged)
        state = [text_block(each) for each in (_state(turn), notes) if each]
        supplied = [
            Supplied(
                lookups.search_memory.name, {"query": question}, await content_of(turn, recalled)
            ),
            Supplied("ticket_state", {}, state),
        ]
        for action in [each for each in logged if each.id.startswith(APPROVAL_PREFIX)][-3:]:
            if action.text:
                turn.saw([action.key])
                outcome = await fit(f"Outcome of {action.tool}:\n{action.text}", action.id)
                place = {"result_id": action.id}
                supplied.append(Supplied(lookups.read_result.name, place, outcome))
        messages = [*filter(None, [context.opening]), *context.messages]
        turns = await asyncio.to_thread(
            transcript.lay_out, messages, turn.bot_user, attachments, supplied
        )
        turn.evidence += [text for text in transcript.texts_in(turns) if text != notes]
        return turns

    async def _own_notes(self, turn: Turn, logged: Sequence[ToolResult]) -> str:
        pad = asdict(turn.context.ticket.scratchpad)
        listed = [each for each in logged if each.text or not each.message_id]
        listed = [each for each in listed if each.tool != PROOF_TOOL][-MOST_LISTED_RESULTS:]
        turn.saw(each.key for each in listed)
        # A note of what a tool said in an earlier turn still has that result behind it.
        turn.evidence += [each.text for each in listed]
        return own_notes(
            notes={k: v if isinstance(v, str) else "; ".join(v) for k, v in pad.items() if v},
            results=[
                f"{each.id}: {each.tool} {shorten(each.arguments, 120)}"
                + ("" if each.text else " (waiting for staff to approve it)")
                for each in listed
            ],
            notebook=await notebook.index(turn) if self._has_notebook else "",
        )


async def advise(
    claude: Claude,
    memory: MemoryManager,
    question: Message,
    remembered: str,
    ticket_key: str | None,
) -> str:
    """Answers a question from staff about one customer, in one call and with no tool."""
    search, usage = lookups.search_memory, list[spending.Usage]()
    supplied = Supplied(search.name, {"query": question.text}, [text_block(remembered)])
    try:
        message = await claude.reply(
            usage,
            system=[text_block(private_question_prompt())],
            tools=[search.declaration],
            messages=transcript.lay_out([question], "", {}, [supplied]),
            may_call=False,
        )
    finally:
        await spending.record_alone(memory, usage, ticket_key)
    if message.stop_reason != "end_turn" or not text_of(message):
        raise ModelError(str(message.stop_reason))
    return text_of(message)


def _state(turn: Turn) -> str:
    return ticket_state(
        now=turn.now.astimezone(turn.setting.timezone or UTC),
        mode=turn.setting.mode,
        staff_on_duty=turn.setting.staff_on_duty,
        ticket_id=turn.ticket_id,
        is_resolved=turn.is_resolved,
        is_with_staff=turn.is_with_staff,
        may_answer=turn.may_answer,
        movable=turn.movable,
        nearby=[transcript.tagged(post) for post in turn.nearby],
        earlier=turn.context.earlier,
    )


async def _recall_with_errors(turn: Turn, attachments: Mapping[str, list[Json]]) -> Recall:
    """A message such as "see attached" says nothing, so its log's errors are searched for too."""
    shared = [block for each in turn.new_messages for block in attachments.get(each.id, ())]
    log = "\n".join(transcript.texts_in(shared))
    spans = find_error_lines(log).examples[:MOST_ERRORS]
    if not (errors := [one_line(log[start:end], 300) for start, end in spans]):
        return turn.recall
    query = "\n".join([*errors, question_of(turn.context.messages)])
    return await turn.memory.recall(query, ticket=turn.context.ticket, without=turn.withheld)


def _joined(texts: Sequence[str]) -> str:
    """All that the model wrote in a turn, less any part that it later repeated."""
    kept = (text for n, text in enumerate(texts) if not any(text in t for t in texts[n + 1 :]))
    return "\n\n".join(filter(None, kept))


def _conclude(turn: Turn, text: str) -> Outcome:
    if not turn.may_answer:
        return ForStaff()
    if not text:
        return Silence("resolved") if turn.resolves else HandOff(Reason.FAILED)
    return Reply(text)


def _citations(message: Response) -> list[CitedPassage]:
    return [
        CitedPassage(each.source, block.text.strip(), each.cited_text.strip())
        for block in message.content
        if block.type == "text"
        for each in block.citations or ()
        if each.type == "search_result_location"
    ]


def _link_sources(turn: Turn, text: str) -> None:
    """Marks the sources that the text cites or, where there are no citations, that it names."""
    turn.cited = [e for e in turn.cited if e.key in turn.citable and e.sentence in text]
    named = (key for key, title in turn.citable.items() if is_named(title, text))
    for key in (each.key for each in turn.cited) if turn.has_citations else named:
        turn.show(key)


def _only_names_promises(message: Response) -> bool:
    calls = {block.name for block in message.content if block.type == "tool_use"}
    return calls == {notes.name_promise.name} and bool(text_of(message))


def _as_turn(message: Response) -> Json:
    blocks = [block.to_dict() for block in message.content]
    kept = [each for each in blocks if each["type"] != "text" or str(each["text"]).strip()]
    return {"role": "assistant", "content": kept}


async def _use_tools(toolbox: Toolbox, message: Response) -> Json:
    """Run the calls in order, since a later one may read a note or page that an earlier wrote."""
    calls = [block for block in message.content if block.type == "tool_use"]
    if not calls:
        raise ModelError("tool_use_without_a_call")
    results = [await toolbox.run(call.id, call.name, dict(call.input)) for call in calls]
    return {"role": "user", "content": results}
