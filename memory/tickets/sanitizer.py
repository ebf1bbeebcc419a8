"""Checks records and masks their secrets, on their way into the store."""

import asyncio
import json
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from memory import limits
from memory.errors import InvalidInputError
from memory.limits import offload
from memory.records import Message, Ticket, ToolResult, in_utc
from memory.store.rows import from_json, to_json
from memory.text.masking import mask, mask_json
from memory.text.words import one_line

T = TypeVar("T")


class MaskedText(str):
    """Text that has been masked. Any change to it gives a plain `str`, which is masked again."""

    __slots__ = ()


async def premask(text: str, limit: int = limits.MESSAGE_LENGTH, what: str = "A message") -> str:
    """Masks the text now, in a thread if it is long, so that cleaning its record later is quick."""
    if isinstance(limits.check_length(text, limit, what), MaskedText):
        return text
    return MaskedText(await offload(lambda: mask(text), len(text)))


async def prepare_message(message: Message) -> Message:
    return clean_message(replace(message, text=await premask(message.text)))


async def prepare_tool_result(result: ToolResult) -> ToolResult:
    text = await premask(result.text, limits.TOOL_RESULT_LENGTH, "A tool result")
    return await offload(
        lambda: clean_tool_result(replace(result, text=text)), len(result.arguments)
    )


def masked(record: T) -> T:
    """Returns a copy of a dataclass with each of its strings masked."""
    return from_json(type(record), mask_json(to_json(record)))


def clean_message(message: Message) -> Message:
    limits.check_id(message.id, "A message's id")
    return replace(
        message,
        author=one_line(mask(message.author), limits.ID_LENGTH),
        author_name=one_line(mask(message.author_name), limits.ID_LENGTH),
        text=clean_text(message.text),
        at=in_utc(message.at),
        sources=tuple(dict.fromkeys(message.sources)),
    )


def clean_text(text: str) -> str:
    return _mask_once(limits.check_length(text, limits.MESSAGE_LENGTH, "A message"))


def clean_ticket(ticket: Ticket) -> Ticket:
    limits.check_id(ticket.id, "A ticket's id")
    said = sorted(map(clean_message, ticket.messages), key=lambda message: message.at)
    if len({message.id for message in said}) < len(said):
        raise InvalidInputError(f"Ticket {ticket.id!r} has two messages with the same id.")
    author = ticket.author or next((m.author for m in said if not m.private), None)
    return replace(
        ticket,
        subject=one_line(clean_text(ticket.subject), 1000),
        created_at=in_utc(ticket.created_at),
        messages=tuple(said),
        url=ticket.url and mask(ticket.url),
        resolved_at=ticket.resolved_at and in_utc(ticket.resolved_at),
        reopened_at=ticket.reopened_at and in_utc(ticket.reopened_at),
        resolution=clean_text(ticket.resolution) if ticket.resolution else None,
        summary=ticket.summary and masked(ticket.summary),
        review=ticket.review and masked(ticket.review),
        scratchpad=masked(ticket.scratchpad),
        author=author and one_line(mask(author), limits.ID_LENGTH),
    )


async def clean_tickets(tickets: Iterable[Ticket]) -> list[Ticket]:
    return await asyncio.to_thread(lambda: [clean_ticket(each) for each in tickets])


def clean_tool_result(result: ToolResult) -> ToolResult:
    limits.check_id(result.id, "A tool result's id")
    limits.check_length(result.text, limits.TOOL_RESULT_LENGTH, "A tool result")
    return replace(
        result,
        tool=mask(result.tool),
        arguments=_clean_arguments(result.arguments),
        text=_mask_once(result.text),
        at=in_utc(result.at),
        sources=tuple(dict.fromkeys(result.sources)),
    )


def _mask_once(text: str) -> str:
    return str(text) if isinstance(text, MaskedText) else mask(text)


def _clean_arguments(arguments: str) -> str:
    try:
        given = json.loads(arguments)
    except (ValueError, RecursionError):
        return mask(arguments)
    hidden = mask_json(given)
    return mask(arguments if hidden == given else json.dumps(hidden, ensure_ascii=False))
