"""Reads the file of servers: the usual `mcpServers` layout, and what the bot may do with each."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from memory import InvalidInputError

MAX_BYTES = 1_000_000
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
# Other hosts' keys. They resemble ours but grant nothing here, so they are not typos.
_FOREIGN = frozenset({"alwaysAllow", "autoApprove", "envFile"})


class ServerConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore")

    type: Literal["stdio", "http", "streamable-http", "streamableHttp"] | None = None
    command: str | None = Field(None, min_length=1)
    args: list[str] = Field([], repr=False)
    env: dict[str, str] = Field({}, repr=False)
    cwd: Path = Path()
    url: str | None = Field(None, repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    allow: list[str] = []
    approve: list[str] = []
    bind: dict[str, Literal["customer"]] = {}
    unbound: list[str] = []  # the tools that may run without a bound argument
    timeout: float = Field(30, gt=0, le=600)

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give either `command` (stdio) or `url` (streamable HTTP)")
        if self.url is not None and not re.fullmatch(r"https?://\S+", self.url):
            raise ValueError("`url` must start with http:// or https://")
        if both := sorted({*self.allow} & {*self.approve}):
            raise ValueError(f"{both[0]!r} is in both `allow` and `approve`; keep it in one")
        if any("*" in tool for tool in self.listed):
            raise ValueError("`allow` and `approve` take no wildcards; name each tool")
        if unlisted := sorted({*self.unbound} - {*self.listed}):
            raise ValueError(f"{unlisted[0]!r} is in `unbound`; add it to `allow` or `approve` too")
        return self

    @property
    def listed(self) -> list[str]:
        return sorted({*self.allow, *self.approve})


def read_config(path: Path, variables: Mapping[str, str]) -> dict[str, ServerConfig]:
    """The servers by name, with `${NAME}` filled in from `variables`."""
    try:
        entries = _entries(path)
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"{path}: {error}.") from None

    servers = {}
    for name, entry in entries.items():
        if isinstance(entry, dict) and entry.get("disabled") is True:
            continue
        try:
            server = _server(entry, variables)
        except ValueError as error:
            raise InvalidInputError(f"{path}, server {name!r}: {_reason(error)}.") from None
        servers[name] = server.model_copy(update={"cwd": path.absolute().parent / server.cwd})
    return servers


def _entries(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError("this is over 1 MB, too large for a list of servers")
    try:
        document = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno} is not valid JSON ({error.msg})") from None
    if not isinstance(document, dict) or not isinstance(document.get("mcpServers"), dict):
        raise ValueError('it must have the form {"mcpServers": {"NAME": {...}}}')
    if misplaced := sorted(document.keys() & {"allow", "approve", "bind", "unbound"}):
        raise ValueError(f"`{misplaced[0]}` belongs inside each server's entry")
    return dict(document["mcpServers"])


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON keeps the last of two equal keys, which could silently drop a binding."""
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {key!r} appears twice in one object; merge the two")
    return dict(pairs)


def _server(entry: object, variables: Mapping[str, str]) -> ServerConfig:
    if not isinstance(entry, dict):
        raise ValueError('it must be an object, such as {"command": "...", "allow": ["..."]}')
    known = ServerConfig.model_fields.keys()
    for key in sorted(entry.keys() - known - _FOREIGN):
        if near := get_close_matches(key.lower(), known, n=1):
            raise ValueError(f"there is no key {key!r}; you may mean {near[0]!r}")
    return ServerConfig.model_validate(_expand(entry, variables))


def _expand(value: Any, variables: Mapping[str, str]) -> Any:
    def fill(match: re.Match[str]) -> str:
        found = variables.get(match[1]) or match[2]
        if found is None:
            raise ValueError(f"it uses ${{{match[1]}}}; set that variable in the environment")
        return found

    match value:
        case str():
            return _VARIABLE.sub(fill, value)
        case list():
            return [_expand(item, variables) for item in value]
        case dict():
            return {key: _expand(item, variables) for key, item in value.items()}
    return value


def _reason(error: ValueError) -> str:
    """Pydantic's own message runs over several lines and quotes values, which may be secrets."""
    if not isinstance(error, ValidationError):
        return str(error)
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    reason = problem["msg"].removeprefix("Value error, ")
    return f"{place!r} is wrong: {reason}" if place else reason
