"""Tools that read this customer's memory."""

import asyncio
from datetime import datetime

from pydantic import BaseModel, Field

from bot.agent.tools.tool import Result, tool
from bot.agent.trim import trim
from bot.agent.trim.excerpts import BUDGET, grep, page
from bot.agent.turn import Grounding, Turn
from bot.slack.ids import is_slack_ticket
from bot.text.dates import read_as_of, read_date
from memory import Message, NotFoundError, Recall, Source, Ticket, TicketKind, TicketOutcome

NOTHING_FOUND = "Nothing relevant is remembered for this customer."


class SearchArguments(BaseModel):
    query: str = Field(min_length=1, max_length=4000)
    kind: TicketKind | None = None
    outcome: TicketOutcome | None = None
    since: str = Field("", max_length=40, description="An ISO date")
    until: str = Field("", max_length=40, description="An ISO date")


class TicketId(BaseModel):
    ticket_id: str


class ProcedureId(BaseModel):
    procedure_id: str


class Place(BaseModel):
    result_id: str
    offset: int = Field(0, ge=0, description="The character to start from")
    find: str = Field("", max_length=200, description="Return only the lines that hold this text")


def present(turn: Turn, recall: Recall) -> Result:
    """Give a recall to the model."""
    for hit in (each for each in recall.tickets if each.strong):
        turn.ground(Grounding.STRONG)
        if hit.unread and (hit.resolved or not is_slack_ticket(hit.id)):
            turn.unread.add(hit.key)
    turn.issues |= {each.id: each.key for each in recall.issues if each.is_open}
    if recall.procedure:
        turn.procedures[recall.procedure.procedure.id] = recall.procedure.procedure
    if recall.procedure or any(each.strong for each in recall.docs):
        turn.ground(Grounding.SOURCED)
    turn.saw(recall.sources)
    turn.may_cite(recall.citable)
    citable = recall.citable
    if citable and recall.background:  # a tool result cannot mix search results with text
        citable += (Source("memory", "About this customer", (recall.background,)),)
    return Result(recall.text or NOTHING_FOUND, sources=recall.sources, citable=citable)


@tool("search_memory", SearchArguments)
async def search_memory(turn: Turn, asked: SearchArguments) -> Result:
    """Search their tickets, facts and procedures, and the docs, with new words or a filter."""
    found = await turn.memory.recall(
        asked.query,
        ticket=turn.ticket_id,
        without=turn.withheld,
        kind=asked.kind,
        outcome=asked.outcome,
        since=read_date(asked.since) if asked.since else None,
        until=read_as_of(asked.until) if asked.until else None,
    )
    return present(turn, found)


@tool("read_ticket", TicketId)
async def read_ticket(turn: Turn, asked: TicketId) -> Result:
    """Read one of their past tickets in full."""
    ticket = await turn.memory.tickets.get(asked.ticket_id)
    if ticket.id != turn.ticket_id:
        if ticket.key in turn.withheld:
            raise NotFoundError("This customer said that an answer from that ticket did not help.")
        return await _whole(turn, ticket.key, ticket.subject or ticket.id, ticket_text(ticket))
    return Result(ticket_text(ticket), sources=(ticket.key,))


@tool("read_procedure", ProcedureId)
async def read_procedure(turn: Turn, asked: ProcedureId) -> Result:
    """Read all the steps of a suggested procedure."""
    procedure = turn.suggested(asked.procedure_id)
    steps = (f"{number}. {step}" for number, step in enumerate(procedure.steps, 1))
    return await _whole(turn, procedure.key, procedure.name, "\n\n".join([procedure.name, *steps]))


@tool("read_result", Place, logged=False)
async def read_result(turn: Turn, place: Place) -> Result:
    """Page through, or search, a result or a file that was trimmed."""
    logged = await turn.memory.tool_log.get(turn.ticket_id, place.result_id)
    if logged is None:
        raise NotFoundError(f"This ticket has no result {place.result_id!r}.")
    if place.find:
        text = await asyncio.to_thread(grep, logged.text, place.find, offset=place.offset)
    else:
        text = page(logged.text, place.offset)
    return Result(text, sources=(logged.key,))


class EntityName(BaseModel):
    name: str = Field(min_length=1, max_length=80)


@tool("follow_ties", EntityName)
async def follow_ties(turn: Turn, asked: EntityName) -> Result:
    """Get dated quotes from their tickets about a person, system, host, version or error."""
    found = await turn.memory.entities(asked.name, without=turn.withheld)
    if not found:
        return Result("No ticket of this customer's names that.")
    sources = tuple(key for entity in found for key in entity.tickets.values())
    return Result("\n\n".join(entity.text for entity in found), sources=sources)


async def _whole(turn: Turn, key: str, title: str, text: str) -> Result:
    """One record, whose paragraphs can be cited."""
    shown = text if len(text) <= BUDGET else await asyncio.to_thread(trim, text)
    source = Source(key, title, tuple(filter(str.strip, shown.split("\n\n"))))
    turn.may_cite([source])
    return Result(text, sources=(key,), citable=(source,))


def ticket_text(ticket: Ticket) -> str:
    """A whole ticket, as a model reads it."""
    heading = {
        "Ticket": ticket.id,
        "Subject": ticket.subject,
        "Opened": _when(ticket.created_at),
        "Status": f"resolved {_when(ticket.resolved_at)}" if ticket.resolved_at else "open",
        "Summary": ticket.summary and ticket.summary.text,
        "Fix": ticket.summary and " ".join(ticket.summary.fix),
        "Resolution": ticket.resolution,
    }
    messages = (
        f"{each.author_name or each.author} ({_part(each)}, {_when(each.at)}):\n{each.text}"
        for each in ticket.messages
    )
    return "\n\n".join(["\n".join(f"{k}: {v}" for k, v in heading.items() if v), *messages])


def _part(message: Message) -> str:
    return (
        "private staff note, which the customer has not seen" if message.private else message.role
    )


def _when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"
