"""A request to the fake Claude, with the views of it that tests ask about."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property

THINKING = ("thinking", "redacted_thinking")


@dataclass(frozen=True)
class ToolResult:
    name: str
    input: dict
    text: str
    is_error: bool


@dataclass(eq=False)
class Request:
    body: dict = field(repr=False)
    problem: str | None = None
    usage: dict = field(default_factory=dict)
    cached_for_an_hour: int = 0  # of the tokens that it wrote to the cache

    @property
    def model(self):
        return self.body["model"]

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def tools(self):
        return self.body.get("tools") or []

    @property
    def tool_names(self):
        return [tool["name"] for tool in self.tools]

    @property
    def schema(self):
        return ((self.body.get("output_config") or {}).get("format") or {}).get("schema")

    @property
    def is_structured(self):
        return self.schema is not None

    @property
    def system_blocks(self):
        return as_blocks(self.body.get("system") or [])

    @property
    def system(self):
        return text_of(self.system_blocks)

    @cached_property
    def turns(self):
        """(role, blocks), with consecutive messages of one role merged as the API does."""
        turns = []
        for message in self.messages:
            if not turns or turns[-1][0] != message["role"]:
                turns.append((message["role"], []))
            turns[-1][1].extend(as_blocks(message["content"]))
        return turns

    @property
    def blocks(self):
        """(role, block) for each block of each message."""
        return [(role, block) for role, blocks in self.turns for block in blocks]

    @property
    def text(self):
        """Everything the model could read, tool definitions aside. Search this for leaks."""
        return text_of([*self.system_blocks, *(block for _, block in self.blocks)])

    @property
    def user_text(self):
        """The text blocks of the user turns: no system prompt and no tool results."""
        return "\n".join(self._user_texts())

    @property
    def question(self):
        """The text of the last user turn that has any."""
        return next(reversed(self._user_texts()), "")

    @property
    def tool_results(self):
        calls = {block["id"]: block for block in self._of_type("tool_use")}
        return [
            ToolResult(
                calls[block["tool_use_id"]]["name"],
                calls[block["tool_use_id"]]["input"],
                text_of(as_blocks(block.get("content") or [])),
                bool(block.get("is_error")),
            )
            for block in self._of_type("tool_result")
        ]

    def results(self, name):
        """The text of each result of one tool, oldest first."""
        return [result.text for result in self.tool_results if result.name == name]

    @property
    def media(self):
        """The image and document blocks, those inside tool results too."""
        blocks = nested(block for _, block in self.blocks)
        return [block for block in blocks if block["type"] in ("image", "document")]

    @property
    def search_results(self):
        blocks = nested(block for _, block in self.blocks)
        return [block for block in blocks if block["type"] == "search_result"]

    def _of_type(self, kind):
        return [block for _, block in self.blocks if block["type"] == kind]

    def _user_texts(self):
        texts = (
            text_of(block for block in blocks if block["type"] == "text")
            for role, blocks in self.turns
            if role == "user"
        )
        return [text for text in texts if text]


def as_blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def nested(blocks):
    for block in blocks:
        yield block
        yield from nested(as_blocks(block.get("content") or []))


def text_of(blocks):
    parts = []
    for block in nested(blocks):
        parts += [block.get("title"), block.get("context"), block.get("text")]
        if block["type"] == "tool_use":
            parts.append(json.dumps(block["input"], ensure_ascii=False))
        if block["type"] == "document" and block["source"]["type"] == "text":
            parts.append(block["source"]["data"])
    return "\n".join(part for part in parts if part)


def canonical(block):
    """A block or a tool without what the API ignores when it compares prefixes."""
    kept = {key: value for key, value in block.items() if value is not None}
    kept.pop("cache_control", None)
    if "content" in kept:
        kept["content"] = [canonical(inner) for inner in as_blocks(kept["content"])]
    return kept


def digest(*values):
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]
