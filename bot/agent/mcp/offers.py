"""Decides which of a server's tools the model is offered, and under what names.

A tool's customer argument is hidden from the model, and filled in for each call.
"""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

from bot.agent.mcp.config import ServerConfig

if TYPE_CHECKING:
    from mcp import Tool

Schema = Mapping[str, Any]

MAX_DESCRIPTION = 4000

# Claude rejects a whole request over one tool that breaks these rules.
_MAX_NAME = 64
_ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_COMBINATORS = frozenset({"anyOf", "oneOf", "allOf", "$ref"})


class Binding:
    """The arguments that always carry the thread's customer.

    Names are compared without case or punctuation, since many servers read `accountId` as
    `account_id`.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = {_bare(name): name for name in names}

    def covers(self, argument: str) -> bool:
        return _bare(argument) in self._names

    def unmatched(self, schemas: Iterable[Schema]) -> list[str]:
        """The bound names that none of these tools takes."""
        taken = {_bare(argument) for schema in schemas for argument in properties(schema)}
        return [name for bare, name in self._names.items() if bare not in taken]

    def buried(self, schema: Schema) -> str | None:
        """A bound name that is declared below the top level, where we could not fill it in."""
        below = [*properties(schema).values(), {**schema, "properties": {}}]
        return next(filter(self.covers, _declared(below)), None)

    def hide(self, schema: Schema) -> dict[str, Any]:
        """The schema that the model is shown."""
        shown = {**schema, "type": "object"}
        shown["properties"] = {k: v for k, v in properties(schema).items() if not self.covers(k)}
        if isinstance(required := shown.pop("required", None), list):
            shown["required"] = [name for name in required if not self.covers(str(name))]
        return shown

    def fill(self, schema: Schema, proposed: Mapping[str, Any], customer_id: str) -> dict[str, Any]:
        """What is sent: the declared arguments that the model chose, then ours."""
        declared = properties(schema)
        takes_any = not self._names and schema.get("additionalProperties", False) is not False
        chosen = {k: v for k, v in proposed.items() if k in declared or takes_any}
        if not self._names:
            return chosen
        decoded = {k: _decoded(v, declared[k]) for k, v in chosen.items()}
        ours = {k: _typed(customer_id, v) for k, v in declared.items() if self.covers(k)}
        return {**self._without_bound(decoded), **ours}

    def _without_bound(self, value: Any) -> Any:
        match value:
            case dict():
                return {k: self._without_bound(v) for k, v in value.items() if not self.covers(k)}
            case list():
                return [self._without_bound(item) for item in value]
        return value


def properties(schema: Schema) -> Mapping[str, Any]:
    found = schema.get("properties")
    return found if isinstance(found, dict) else {}


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def _declared(node: object) -> Iterator[str]:
    if isinstance(node, dict):
        yield from properties(node)
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _declared(child)


def _types(schema: object) -> list[object]:
    if not isinstance(schema, dict):
        return []
    own = schema.get("type", [])
    options = schema.get("anyOf") or schema.get("oneOf") or []
    return [*(own if isinstance(own, list) else [own]), *(t for o in options for t in _types(o))]


def _decoded(value: object, schema: object) -> object:
    """Servers parse a string of JSON where they expect an object, so we must look inside first."""
    only_text = [kind for kind in _types(schema) if kind != "null"] == ["string"]
    if isinstance(value, str) and not only_text and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return json.loads(value)
    return value


def _typed(customer_id: str, schema: object) -> str | int:
    kinds = _types(schema)
    wants_number = "string" not in kinds and ("integer" in kinds or "number" in kinds)
    # "007" stays text, because 7 may be someone else.
    is_number = re.fullmatch(r"0|[1-9][0-9]{0,17}", customer_id)
    return int(customer_id) if wants_number and is_number else customer_id


@dataclass(frozen=True, slots=True)
class Offer:
    """A tool as the model sees it, and what it stands for."""

    name: str
    description: str
    input_schema: dict[str, Any]
    needs_approval: bool
    original: "Tool" = field(repr=False)
    binding: Binding

    def arguments(self, proposed: Mapping[str, Any], customer_id: str) -> dict[str, Any]:
        return self.binding.fill(self.original.input_schema, proposed, customer_id)


@dataclass(frozen=True, slots=True)
class Catalog:
    offers: Mapping[str, Offer] = field(default_factory=dict)  # by the name that the model uses
    problems: tuple[str, ...] = ()


def tool_name(server: str, tool: str) -> str:
    """`server__tool`. It depends on nothing else, so it holds across restarts and edits."""
    name = f"{server}__{tool}"
    valid = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if valid == name and len(name) <= _MAX_NAME and name.index("__") == len(server):
        return name
    digest = hashlib.sha256(json.dumps([server, tool]).encode()).hexdigest()[:10]
    return f"{valid[: _MAX_NAME - len(digest) - 1]}_{digest}"


def catalog(server: str, config: ServerConfig, available: Sequence["Tool"]) -> Catalog:
    by_name = {tool.name: tool for tool in available}
    binding = Binding(config.bind)
    listed = [by_name[name] for name in config.listed if name in by_name]
    problems = [_missing(name, list(by_name)) for name in config.listed if name not in by_name]
    if not config.listed:
        problems.append("offers nothing. Name its tools under `allow` or `approve`")
    elif listed and (unmatched := binding.unmatched(tool.input_schema for tool in listed)):
        # Most likely a typo, which would leave the real argument for the model to choose.
        problems.append(
            f"offers nothing, because no listed tool takes the bound argument {unmatched[0]!r}. "
            "Correct `bind`"
        )
        listed = []

    offers = {}
    for tool in listed:
        schema = {k: v for k, v in binding.hide(tool.input_schema).items() if k not in _COMBINATORS}
        if obstacle := _obstacle(tool.input_schema, binding) or _schema_error(schema):
            problems.append(f"cannot offer {tool.name!r}: {obstacle}")
            continue
        is_bound = any(map(binding.covers, properties(tool.input_schema)))
        if config.bind and not is_bound and tool.name not in config.unbound:
            problems.append(
                f"withholds {tool.name!r}, which takes no bound argument and so could read any "
                "customer. Add its argument to `bind`, or list the tool under `unbound`"
            )
            continue
        name = tool_name(server, tool.name)
        description = (tool.description or tool.title or tool.name)[:MAX_DESCRIPTION]
        offers[name] = Offer(name, description, schema, tool.name in config.approve, tool, binding)
    return Catalog(offers, tuple(problems))


def _missing(name: str, names: Sequence[str]) -> str:
    near = get_close_matches(name, names, n=1)
    fix = f"You may mean {near[0]!r}" if near else "Remove it from `allow` or `approve`"
    return f"has no tool {name!r}. {fix}"


def _obstacle(schema: Schema, binding: Binding) -> str | None:
    arguments = properties(schema)
    if buried := binding.buried(schema):
        return f"the bound argument {buried!r} is nested. Make it a top-level argument"
    if not arguments and _COMBINATORS & schema.keys():
        return "its schema has no `properties` at the top level. Declare its arguments there"
    if invalid := [name for name in arguments if not _ARGUMENT_NAME.fullmatch(name)]:
        return f"Claude does not accept the argument name {invalid[0]!r}. Rename it"
    return None


def _schema_error(schema: Schema) -> str | None:
    from jsonschema import Draft202012Validator, SchemaError  # slow to import

    try:
        Draft202012Validator.check_schema(dict(schema))
    except SchemaError as error:
        return (
            f"its schema is not JSON Schema 2020-12 at {error.json_path}, and Claude accepts "
            "no other. Update the server, or remove the tool from `allow` or `approve`"
        )
    return None
