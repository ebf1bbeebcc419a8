"""What Slack refuses to show: its limits on messages, blocks, modals and the Home tab.

Also whom a post would notify.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from bot.sandbox.slack.screen import Json, faces, nodes, texts, with_ids
from bot.sandbox.slack.web_api import RefusedError

_MESSAGE_ONLY = ("markdown", "context_actions", "table")
_ANYWHERE = ("actions", "context", "divider", "header", "image", "input", "rich_text", "section")
_MOST_ELEMENTS = {"actions": 25, "context": 10, "context_actions": 5}
_MOST_OPTIONS = {"static_select": 100, "overflow": 5, "checkboxes": 10}

_MENTION = re.compile(
    r"<(?:@([UW]\w+)|!subteam\^(\w+)|!(here|channel|everyone))(?:\|[^<>]*)?>", re.ASCII
)
_BARE_BROADCAST = re.compile(r"(?<![\w/])@(here|channel|everyone)\b")
_CODE = re.compile(r"```.*?```|`[^`\n]+`", re.DOTALL)
_PLAIN, _EITHER = ("plain_text",), ("plain_text", "mrkdwn")


class ExplainedError(RefusedError):
    """A refusal that says what was wrong, in Slack's `response_metadata` or in other fields."""

    def __init__(self, error, detail="", **fields):
        super().__init__(f"{error}: {detail}" if detail else error)
        self.error, self.detail, self.fields = error, detail, fields


def is_true(value: object) -> bool:
    """A query string spells True as 1."""
    return value in (True, "1", "true")


def checked_content(arguments: Json) -> Json:
    """The fields of a `Message` that a post with these arguments would have."""
    text, blocks = str(arguments.get("text") or ""), arguments.get("blocks") or []
    if markdown := arguments.get("markdown_text"):
        if text or blocks:
            raise ExplainedError("markdown_text_conflict")
        if len(markdown) > 12_000:
            raise ExplainedError("msg_too_long")
        blocks = [{"type": "markdown", "text": markdown}]
    attachments = arguments.get("attachments") or []
    if not isinstance(attachments, list):
        raise ExplainedError("invalid_attachments")
    if not (text.strip() or blocks or attachments):
        raise ExplainedError("no_text")
    blocks = _checked_blocks(blocks, "invalid_blocks", 50, _ANYWHERE + _MESSAGE_ONLY)
    if sum(len(block["text"]) for block in blocks if block["type"] == "markdown") > 12_000:
        raise ExplainedError("invalid_blocks", "markdown blocks hold over 12000 characters in all")
    if sum(len(node["text"]) for node in texts(blocks)) > 13_200:
        raise ExplainedError("msg_blocks_too_long")
    link_names = is_true(arguments.get("link_names")) or arguments.get("parse") == "full"
    return {
        "text": text[:40_000],
        "blocks": blocks,
        "attachments": attachments,
        "pings": pings(text, blocks + attachments, link_names=link_names),
    }


def checked_view(view: Any, kind: str) -> Json:
    """A copy of a view of this kind, "modal" or "home", if Slack would show it."""
    if not isinstance(view, dict) or view.get("type") != kind:
        raise ExplainedError("invalid_arguments", f"the view's type must be {kind}")
    if len(json.dumps(view, ensure_ascii=False).encode()) > 250_000:
        raise ExplainedError("view_too_large")
    blocks = _checked_blocks(view.get("blocks"), "invalid_arguments", 100, _ANYWHERE)
    for problem in _view_problems(view, blocks):
        raise ExplainedError("invalid_arguments", problem)
    return view | {"blocks": blocks}


def _checked_blocks(blocks: Any, error: str, most: int, types: tuple[str, ...]) -> list[Json]:
    if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
        raise ExplainedError(f"{error}_format" if error == "invalid_blocks" else error)
    if len(blocks) > most:
        raise ExplainedError(error, f"no more than {most} blocks are allowed")
    checked = with_ids(blocks)
    seen: set[str] = set()
    for index, block in enumerate(checked):
        try:
            problem = next(_block_problems(block, types, seen), None)
        except (AttributeError, KeyError, TypeError) as exc:
            problem = f"a field is missing or has the wrong type: {exc}"
        if problem:
            raise ExplainedError(error, f"{problem} [json-pointer:/blocks/{index}]")
        seen.add(block["block_id"])
    return checked


def _block_problems(block: Json, types: tuple[str, ...], seen: set[str]) -> Iterator[str]:
    kind = block["type"]
    if kind not in types:
        yield f"unsupported type: {kind}"
    if block["block_id"] in seen:
        yield "block_id already exists"
    yield from _length("block_id", block["block_id"], 255)
    if kind in _MOST_ELEMENTS and not 1 <= len(block["elements"]) <= _MOST_ELEMENTS[kind]:
        yield f"{kind} takes 1 to {_MOST_ELEMENTS[kind]} elements"
    match kind:
        case "section":
            yield from _section_problems(block)
        case "header":
            yield from _text("header", block["text"], 150, _PLAIN)
        case "markdown":
            yield from _length("markdown", block["text"], 12_000)
        case "input":
            yield from _text("label", block["label"], 2000, _PLAIN)
            yield from _length("initial_value", block["element"].get("initial_value", " "), 3000)
        case "context":
            for element in (item for item in block["elements"] if item["type"] != "image"):
                yield from _text("context text", element, 3000, _EITHER)
    yield from _element_problems(block)


def _section_problems(block: Json) -> Iterator[str]:
    fields = block.get("fields", [])
    if "text" in block or not fields:
        yield from _text("section text", block["text"], 3000, _EITHER)
    if len(fields) > 10:
        yield "no more than 10 fields are allowed"
    for field in fields:
        yield from _text("field", field, 2000, _EITHER)


def _element_problems(block: Json) -> Iterator[str]:
    action_ids = [node["action_id"] for node in nodes(block) if "action_id" in node]
    if len(set(action_ids)) < len(action_ids):
        yield "action_id already exists in this block"
    for action_id in action_ids:
        yield from _length("action_id", action_id, 255)
    for node in nodes(block):
        if node.get("type") == "feedback_buttons" and block["type"] != "context_actions":
            yield "feedback_buttons belong in a context_actions block"
        yield from _field_problems(node, block["type"])
        for face in faces(node):
            yield from _text("button text", face["text"], 75, _PLAIN)
            yield from _length("button value", face.get("value", " "), 2000)
            if face.get("style", "primary") not in ("primary", "danger"):
                yield "a button's style is primary or danger"
        if dialog := node.get("confirm") if "type" in node else None:
            yield from _text("confirm title", dialog["title"], 100, _PLAIN)
            yield from _text("confirm text", dialog["text"], 300, _EITHER)
            yield from _text("confirm button", dialog["confirm"], 30, _PLAIN)
            yield from _text("deny button", dialog["deny"], 30, _PLAIN)


def _field_problems(node: Json, block_type: str) -> Iterator[str]:
    kind = node.get("type")
    if kind == "plain_text_input" and block_type != "input":
        yield "a text input belongs in an input block"
    if kind in ("button", "overflow") and block_type == "input":
        yield f"an input block cannot hold a {kind}"
    if "placeholder" in node:
        yield from _text("placeholder", node["placeholder"], 150, _PLAIN)
    if "initial_date" in node and not re.fullmatch(r"\d{4}-\d\d-\d\d", node["initial_date"]):
        yield "initial_date must be YYYY-MM-DD"
    if "initial_user" in node:
        yield from _length("initial_user", node["initial_user"], 255)
    if kind in _MOST_OPTIONS:
        options = node["options"]
        if not 1 <= len(options) <= _MOST_OPTIONS[kind]:
            yield f"{kind} takes 1 to {_MOST_OPTIONS[kind]} options"
        elif node.get("initial_option", options[0]) not in options:
            yield "initial_option must be one of the options"
        for option in options:
            yield from _text("option text", option["text"], 75, _PLAIN)
            yield from _length("option value", option["value"], 150)


def _view_problems(view: Json, blocks: list[Json]) -> Iterator[str]:
    for name in ("title", "submit", "close"):
        if view["type"] == "home":
            if name in view:
                yield f"a Home tab takes no {name}"
        elif name == "title" or name in view:
            yield from _text(name, view.get(name), 24, _PLAIN)
    for name, longest in (("private_metadata", 3000), ("callback_id", 255)):
        yield from _length(name, view.get(name) or " ", longest)
    has_inputs = any(block["type"] == "input" for block in blocks)
    if view["type"] == "modal" and has_inputs and "submit" not in view:
        yield "a modal with inputs needs a submit button"


def _text(name: str, node: Any, longest: int, types: tuple[str, ...]) -> Iterator[str]:
    if not isinstance(node, dict) or node.get("type") not in types:
        yield f"{name} must be a {' or '.join(types)} object"
    elif ("verbatim" if node["type"] == "plain_text" else "emoji") in node:
        yield f"{name} has a property that {node['type']} does not take"
    else:
        yield from _length(name, node.get("text"), longest)


def _length(name: str, value: object, longest: int) -> Iterator[str]:
    if not isinstance(value, str) or not 1 <= len(value) <= longest:
        yield f"{name} must be a string of 1 to {longest} characters"


def pings(text: str, blocks: list[Json], *, link_names: bool = False) -> frozenset[str]:
    """Whom a post would notify. Where Slack's documentation is silent, this assumes it would."""
    found = _mentions(text, bare=link_names)
    for node in nodes(blocks):
        match node.get("type"):
            case "mrkdwn" | "markdown":
                found |= _mentions(node["text"], bare=not node.get("verbatim"))
            case "user" | "usergroup" | "broadcast":
                found.add(node.get("user_id") or node.get("usergroup_id") or node["range"])
    return frozenset(found)


def _mentions(text: str, *, bare: bool) -> set[str]:
    found = {"".join(groups) for groups in _MENTION.findall(text)}
    if bare:
        found.update(_BARE_BROADCAST.findall(_CODE.sub(" ", text)))
    return found
