"""Reads Block Kit as a person would, and escapes what a person types, as Slack does."""

import json
import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import dropwhile
from typing import Any

from memory import InvalidInputError

Json = dict[str, Any]

_TEXT_TYPES = ("mrkdwn", "plain_text", "markdown", "text", "raw_text")
FIELD_TYPES = ("plain_text_input", "static_select", "users_select", "checkboxes")
INTERACTIVE_TYPES = ("button", "feedback_buttons", *FIELD_TYPES)

TOKEN = re.compile(r"(<(?:[@#][A-Z0-9]+|![a-z]+(?:\^\w+)?|(?:https?|mailto):[^<>|\s]+)[^<>]*>)")


@dataclass(frozen=True)
class Button:
    label: str
    action_id: str
    value: str | None
    block_id: str
    element: Json = field(repr=False, compare=False)


def nodes(value: object, *, leaves: tuple[str, ...] = ()) -> Iterator[Json]:
    """Every object inside `value`, in reading order, without looking into the `leaves` types."""
    if isinstance(value, list):
        for item in value:
            yield from nodes(item, leaves=leaves)
    elif isinstance(value, dict):
        yield value
        if value.get("type") not in leaves:
            yield from nodes(list(value.values()), leaves=leaves)


def texts(blocks: list[Json]) -> Iterator[Json]:
    """The text objects, apart from the labels of buttons and menus."""
    return (
        node for node in nodes(blocks, leaves=INTERACTIVE_TYPES) if node.get("type") in _TEXT_TYPES
    )


def unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def visible_text(blocks: list[Json]) -> str:
    return "\n".join(
        unescape(node["text"]) if node["type"] == "mrkdwn" else node["text"]
        for node in texts(blocks)
    )


def blocks_from(blocks: list[Json], text: str) -> list[Json]:
    """The first block that shows this text, and those after it."""
    return list(dropwhile(lambda block: text not in visible_text([block]), blocks))


def buttons(blocks: list[Json]) -> list[Button]:
    return [
        Button(face["text"]["text"], node["action_id"], face.get("value"), block["block_id"], node)
        for block in blocks
        for node in nodes(block, leaves=INTERACTIVE_TYPES)
        for face in faces(node)
    ]


def faces(node: Json) -> list[Json]:
    """The things to press in an element: a feedback element has two."""
    if node.get("type") == "feedback_buttons":
        return [node["positive_button"], node["negative_button"]]
    return [node] if node.get("type") == "button" else []


def with_ids(blocks: list[Json]) -> list[Json]:
    """A copy of the blocks, with the ids that Slack would make up for them."""
    copies: list[Json] = json.loads(json.dumps(blocks))
    for block in copies:
        if block.get("type") == "markdown" or "block_id" not in block:
            block["block_id"] = secrets.token_hex(4)
        for node in nodes(block):
            if node.get("type") in INTERACTIVE_TYPES:
                node.setdefault("action_id", secrets.token_hex(4))
    return copies


@dataclass(frozen=True)
class Control:
    """An element that takes a value. Its label is its input block's, or else its placeholder."""

    label: str
    block_id: str
    element: Json = field(repr=False)
    is_input: bool  # It is in an input block, so a modal submits it.
    is_required: bool
    sends_action: bool  # Slack tells the app as soon as it is set.

    @property
    def type(self) -> str:
        return str(self.element["type"])

    @property
    def action_id(self) -> str:
        return str(self.element["action_id"])

    @property
    def names(self) -> tuple[str, ...]:
        return self.label, self.block_id, self.action_id

    @property
    def options(self) -> dict[str, str]:
        """A menu's values by their labels."""
        return {each["text"]["text"]: each["value"] for each in self.element.get("options", ())}

    @property
    def initial(self) -> str:
        element = self.element
        chosen = element.get("initial_option", {}).get("value", "")
        return str(element.get("initial_value") or element.get("initial_user") or chosen)

    def state(self, value: str) -> Json:
        """What Slack reports for a typed text, a user's id or a menu's option."""
        match self.type:
            case "users_select":
                state: Json = {"selected_user": value or None}
            case "checkboxes":  # their values, with spaces between them
                state = {"selected_options": [self._option(each) for each in value.split()]}
            case "plain_text_input":
                if len(value) > (longest := self.element.get("max_length", 3000)):
                    raise InvalidInputError(f"{self.label!r} takes {longest} characters at most.")
                state = {"value": value or None}
            case _:
                state = {"selected_option": self._option(value) if value else None}
        return {"type": self.type} | state

    def _option(self, name: str) -> Json:
        for option in self.element["options"]:
            if name in (option["value"], option["text"]["text"]):
                return dict(option)
        raise InvalidInputError(f"There is no option {name!r}. Choose from {list(self.options)}.")


def controls(blocks: list[Json]) -> list[Control]:
    return [
        _control(block, node)
        for block in blocks
        for node in nodes(block, leaves=FIELD_TYPES)
        if node.get("type") in FIELD_TYPES
    ]


def _control(block: Json, element: Json) -> Control:
    is_input = block["type"] == "input"
    label = block["label"] if is_input else element.get("placeholder", {"text": ""})
    return Control(
        label["text"],
        block["block_id"],
        element,
        is_input=is_input,
        is_required=is_input and not block.get("optional"),
        sends_action=not is_input or bool(block.get("dispatch_action")),
    )


def wire_text(typed: str) -> str:
    """Mentions and links in Slack's angle brackets stay. Everything else is escaped."""
    return "".join(
        part if index % 2 else part.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        for index, part in enumerate(TOKEN.split(typed))
    )
