"""Declares a tool for the model, and checks the arguments of its calls."""

import hashlib
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from bot.agent.turn import Ending, Turn
from memory import InvalidInputError, Source

Json = dict[str, Any]
_TELLING = ("type", "enum", "format", "description", "required")
A = TypeVar("A", bound=BaseModel)


@dataclass(frozen=True, slots=True)
class Result:
    text: str
    failed: bool = False
    sources: tuple[str, ...] = ()  # keys of the records that `text` draws on
    citable: tuple[Source, ...] = ()  # the same, record by record, if an answer may cite them
    ends: Ending | None = None  # the turn is over, with this outcome
    logged_as: str | None = None  # its id in the tool log, if the tool has put it there itself
    is_evidence: bool = True  # False if it may repeat the model's own words


@dataclass(frozen=True, slots=True)
class Tool:
    declaration: Json
    run: Callable[[Turn, Json], Awaitable[Result]]
    logged: bool = True  # False for results that only acknowledge, or repeat the log

    @property
    def name(self) -> str:
        return str(self.declaration["name"])


def tool(
    name: str, arguments: type[A], *, logged: bool = True
) -> Callable[[Callable[[Turn, A], Awaitable[Result]]], Tool]:
    """Declare a tool. The model reads the docstring. `name` is stored, so it must never change."""

    def declare(function: Callable[[Turn, A], Awaitable[Result]]) -> Tool:
        async def run(turn: Turn, given: Json) -> Result:
            return await function(turn, parse(arguments, given))

        whole = arguments.model_json_schema()
        declaration = {
            "name": name,
            "description": " ".join((function.__doc__ or "").split()),
            "input_schema": _compact(whole, whole.get("$defs", {})),
        }
        return Tool(declaration, run, logged)

    return declare


def _compact(schema: Json, named: Json) -> Json:
    """Every request carries the schema, so it leaves out what `parse` checks or fills in anyway."""
    inner = next(iter(schema.get("anyOf", ())), schema)  # the other choice is null
    schema = named.get(inner.get("$ref", "").rpartition("/")[2], inner) | schema
    kept = {name: value for name, value in schema.items() if name in _TELLING}
    if "items" in schema:
        kept["items"] = _compact(schema["items"], named)
    if "properties" in schema:
        kept["properties"] = {k: _compact(v, named) for k, v in schema["properties"].items()}
    return kept


def text_block(text: str) -> Json:
    """Claude refuses an empty one."""
    return {"type": "text", "text": text if text.strip() else "(empty)"}


def call_id(name: str, arguments: Json) -> str:
    """An id derived from the call itself, so that a retry finds the call in the tool log."""
    return hashlib.sha256(json.dumps([name, arguments], sort_keys=True).encode()).hexdigest()[:8]


def parse(arguments: type[A], given: Json) -> A:
    try:
        return arguments.model_validate(given)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise InvalidInputError("; ".join(faults)) from None
