"""Tools that write to this customer's memory."""

from dataclasses import replace
from datetime import UTC, date, datetime, time
from typing import Annotated

from pydantic import BaseModel, Field

from bot.agent.proof import NamedPromise
from bot.agent.tools.lookups import ProcedureId
from bot.agent.tools.tool import Result, tool
from bot.agent.turn import Turn
from memory import Role

Line = Annotated[str, Field(max_length=300)]
Lines = Annotated[tuple[Line, ...], Field(max_length=20)]


class Note(BaseModel):
    intent: Line | None = Field(None, description="What the customer wants")
    entities: Lines | None = Field(None, description="Systems, versions, ids")
    tried: Lines | None = Field(None, description="Steps, and how each went")
    plan: Line | None = Field(None, description="What comes next")


class StatedFact(BaseModel):
    key: str = Field(max_length=80, description="Reuse a known key to correct it")
    value: Line = Field(description="In the speaker's own words")
    message_id: str = Field("", description="By default the newest")
    since: date | None = Field(None, description="When it became true, if the message says")
    replaces: bool = Field(True, description="False if the key's other values still hold too")
    about_us: bool = Field(False, description="It concerns our policy, prices or promises")
    quote: Line = Field("", description="The message's exact words that state it")
    ended: bool = Field(False, description="This value has stopped being true")
    constraint: bool = Field(False, description="A lasting rule or limit that advice must respect")


class CitedMessage(BaseModel):
    message_id: str = Field("", description="By default the newest")
    quote: Line = Field(description="Its exact words that show it")


class NewPromise(CitedMessage):
    text: Line = Field(description="What will be done, without the date")
    due: date | None = Field(None, description="By when, if the message says")


class PromiseToClose(CitedMessage):
    promise_id: str


@tool("take_note", Note, logged=False)
async def take_note(turn: Turn, note: Note) -> Result:
    """Update this ticket's scratchpad. Each field that you give replaces the old one."""
    old = (await turn.memory.tickets.get(turn.ticket_id)).scratchpad
    new = replace(old, **note.model_dump(exclude_none=True))
    await turn.memory.tickets.note(turn.ticket_id, new, sources=list(turn.sources))
    return Result("Noted.")


@tool("remember_fact", StatedFact, logged=False)
async def remember_fact(turn: Turn, said: StatedFact) -> Result:
    """Remember, or correct, something lasting that a person said about this customer."""
    remembered = await turn.memory.facts.remember(
        said.key,
        said.value,
        ticket_id=turn.ticket_id,
        message_id=said.message_id or _newest_by_a_person(turn),
        since=datetime.combine(said.since, time(), UTC) if said.since else None,
        replaces=said.replaces,
        about_us=said.about_us,
        quote=said.quote,
        ended=said.ended,
        constraint=said.constraint,
    )
    turn.corrected_used_fact |= bool(remembered.answers)
    if remembered.fact.is_claim:
        return Result("Kept as the customer's claim. Staff have not confirmed it.")
    return Result("Remembered.")


@tool("record_promise", NewPromise, logged=False)
async def record_promise(turn: Turn, said: NewPromise) -> Result:
    """Record what a person has promised to do, unless it is open already."""
    promise = await turn.memory.promises.add(
        said.text,
        due=said.due,
        ticket_id=turn.ticket_id,
        message_id=said.message_id or _newest_by_a_person(turn),
        quote=said.quote,
    )
    return Result(f"Recorded as {promise.id}.")


@tool("close_promise", PromiseToClose, logged=False)
async def close_promise(turn: Turn, kept: PromiseToClose) -> Result:
    """Close an open promise that a message here shows was kept."""
    await turn.memory.promises.done(
        kept.promise_id,
        ticket_id=turn.ticket_id,
        message_id=kept.message_id or _newest_by_a_person(turn),
        quote=kept.quote,
    )
    return Result("Closed.")


@tool("name_promise", NamedPromise, logged=False)
async def name_promise(turn: Turn, promise: NamedPromise) -> Result:
    """After the text of your answer, name each thing that it commits us to do later."""
    turn.promises = [*(turn.promises or ()), promise]
    return Result("Noted. Now write the answer, if you have not yet.")


@tool("flag_procedure", ProcedureId, logged=False)
async def flag_procedure(turn: Turn, conflict: ProcedureId) -> Result:
    """Have staff review the suggested procedure, which a fact rules out."""
    key = turn.suggested(conflict.procedure_id).key
    await turn.memory.procedures.flag(key, "conflict", turn.ticket_id)
    turn.citable.pop(key, None)  # it was not used, so this ticket's outcome says nothing about it
    return Result("Flagged. Do not use it for this customer.")


def _newest_by_a_person(turn: Turn) -> str:
    return next((m.id for m in reversed(turn.context.messages) if m.role is not Role.BOT), "")
