"""Reads Block Kit as a person would, and turns what a person types into it, as Slack does."""

import json
import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from memory import InvalidInputError

Json = dict[str, Any]

_TEXT_TYPES = ("mrkdwn", "plain_text", "markdown", "text", "raw_text")
FIELD_TYPES = (
    "plain_text_input",
    "static_select",
    "users_select",
    "overflow",
    "datepicker",
    "checkboxes",
)
INTERACTIVE_TYPES = ("button", "feedback_buttons", *FIELD_TYPES)

TYPED = "typed"
_TOKEN = re.compile(r"(<(?:[@#][A-Z0-9]+|![a-z]+(?:\^\w+)?|(?:https?|mailto):[^<>|\s]+)[^<>]*>)")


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
        given = (element.get(name) for name in ("initial_value", "initial_user", "initial_date"))
        return str(next(filter(None, given), element.get("initial_option", {}).get("value", "")))

    def state(self, value: str) -> Json:
        """What Slack reports for a typed text, a user's id, an ISO date or a menu's option."""
        match self.type:
            case "users_select":
                state: Json = {"selected_user": value or None}
            case "datepicker":
                state = {"selected_date": self._date(value) if value else None}
            case "checkboxes":  # their values, with spaces between them
                state = {"selected_options": [self._option(each) for each in value.split()]}
            case "plain_text_input":
                if len(value) > (longest := self.element.get("max_length", 3000)):
                    raise InvalidInputError(f"{self.label!r} takes {longest} characters at most.")
                state = {"value": value or None}
            case _:
                state = {"selected_option": self._option(value) if value else None}
        return {"type": self.type} | state

    def _date(self, value: str) -> str:
        try:
            return date.fromisoformat(value).isoformat()
        except ValueError:
            raise InvalidInputError(f"{self.label!r} takes a date such as 2026-03-02.") from None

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
        for index, part in enumerate(_TOKEN.split(typed))
    )


def rich_text(typed: str) -> list[Json]:
    """The block that accompanies every typed message."""
    leaves = [
        _leaf(part[1:-1]) if index % 2 else {"type": "text", "text": part}
        for index, part in enumerate(_TOKEN.split(typed))
        if part
    ]
    section = {"type": "rich_text_section", "elements": leaves}
    return [{"type": "rich_text", "block_id": TYPED, "elements": [section]}] if leaves else []


def _leaf(token: str) -> Json:
    target, _, label = token.partition("|")
    if target.startswith("@"):
        return {"type": "user", "user_id": target[1:]}
    if target.startswith("#"):
        return {"type": "channel", "channel_id": target[1:]}
    if target.startswith("!subteam^"):
        return {"type": "usergroup", "usergroup_id": target.partition("^")[2]}
    if target in ("!here", "!channel", "!everyone"):
        return {"type": "broadcast", "range": target[1:]}
    if target.startswith("!"):
        return {"type": "text", "text": label}
    return {"type": "link", "url": target} | ({"text": label} if label else {})
