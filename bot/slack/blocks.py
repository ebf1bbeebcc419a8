"""The few Block Kit shapes that we use, inside Slack's limits.

`section` and `context` take mrkdwn, so the caller escapes whatever a person or a model wrote.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, Self

from bot.slack.markup import defanged_parts, escape, shorten, split
from bot.slack.message_text import plain

SECTION_LIMIT = 3000
PART_LENGTH = 10_000  # leaves room for the sources and buttons inside a message's 13,000 or so
MOST_HOME_BLOCKS = 100

Block = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Content:
    text: str  # what a notification shows
    blocks: list[Block] = field(default_factory=list)
    records: frozenset[str] = frozenset()  # keys of what it shows from memory

    @classmethod
    def of(cls, text: str, *more: Block) -> Self:
        return cls(shorten(text, SECTION_LIMIT), [section(text), *more])

    @classmethod
    def in_full(cls, words: str) -> Self:
        """Someone's words, escaped, in as many sections as they take."""
        first, *rest = split(escape(words), SECTION_LIMIT) or ["…"]
        return cls.of(first, *map(section, rest))

    @classmethod
    def join(cls, parts: Iterable["Content"]) -> "Content":
        return sum(parts, cls(""))

    def __add__(self, more: "Content | Sequence[Block]") -> "Content":
        more = more if isinstance(more, Content) else Content("", list(more))
        blocks = [*self.blocks, *more.blocks]
        return Content(self.text or more.text, blocks, self.records | more.records)

    def showing(self, *records: str) -> Self:
        return replace(self, records=self.records.union(records))

    @property
    def digest(self) -> str:
        return fingerprint(self.blocks)

    def as_sections(self) -> Self:
        """For when Slack rejects the blocks: the same words and buttons in the simplest ones."""
        sections = map(section, split(self.as_plain_text().text, SECTION_LIMIT))
        return type(self)(self.text, [*sections, *self._buttons])

    def as_rich_text(self) -> Self:
        """For replacing a message whose Markdown Slack has turned into rich text."""
        words = {"type": "text", "text": plain(self.as_plain_text().text, {})}
        paragraph = {"type": "rich_text_section", "elements": [words]}
        return type(self)(
            self.text, [{"type": "rich_text", "elements": [paragraph]}, *self._buttons]
        )

    def as_plain_text(self) -> Self:
        return type(self)("\n".join(filter(None, map(_words, self.blocks))) or self.text)

    @property
    def _buttons(self) -> list[Block]:
        rows = (block.get("elements") or [block.get("accessory", {})] for block in self.blocks)
        kept = ([each for each in row if each.get("type") == "button"] for row in rows)
        return [actions(*row) for row in kept if row]


def fingerprint(value: object) -> str:
    """Stands for plain data, so that a change to it can be noticed without keeping its words."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def section(text: str, accessory: Block | None = None) -> Block:
    block = {"type": "section", "text": _mrkdwn(text)}
    return block | {"accessory": accessory} if accessory else block


def context(text: str) -> Block:
    return {"type": "context", "elements": [_mrkdwn(text)]}


def header(text: str) -> Block:
    return {"type": "header", "text": plain_text(text)}


def prose(text: str) -> list[Block]:
    """Markdown that a model or a person wrote, in as many blocks as it takes."""
    parts = defanged_parts(text, PART_LENGTH) or ["…"]
    return [{"type": "markdown", "text": part} for part in parts]


def actions(*given: Block | None) -> Block:
    """Slack wants a row's ids to differ, so a repeated one is numbered after a colon."""
    buttons = [each for each in given if each]
    ids = [each["action_id"] for each in buttons]
    elements = [
        each | {"action_id": f"{id}:{n}"} if id in ids[:n] else each
        for n, (id, each) in enumerate(zip(ids, buttons, strict=True))
    ]
    return {"type": "actions", "elements": elements}


def button(label: str, action: str, value: str, style: str | None = None) -> Block:
    block = {"type": "button", "text": plain_text(label), "action_id": action, "value": value}
    return block | {"style": style} if style else block


def thumbs(ticket_key: str, up: str, down: str) -> Block:
    feedback = {
        "type": "feedback_buttons",
        "action_id": "rate",
        "positive_button": {"text": plain_text(up), "value": f"up {ticket_key}"},
        "negative_button": {"text": plain_text(down), "value": f"down {ticket_key}"},
    }
    return {"type": "context_actions", "elements": [feedback]}


def plain_text(text: str) -> Block:
    return {"type": "plain_text", "text": text}


def search_box() -> Block:
    return {
        "type": "input",
        "dispatch_action": True,
        "label": plain_text("Search every customer"),
        "element": {
            "type": "plain_text_input",
            "action_id": "search",
            "placeholder": plain_text("Has anyone seen this error?"),
        },
    }


def excerpt(text: str, limit: int) -> str:
    """Someone's words on one line, escaped, in at most `limit` characters."""
    return shorten(escape(" ".join(text[: limit * 2].split())), limit)


def bullets(title: str, lines: list[str], limit: int = SECTION_LIMIT) -> list[Block]:
    """No block at all if there are no lines. Lines that do not fit are counted."""
    text = f"*{title}*"
    for shown, line in enumerate(lines):
        if len(text) + len(line) > limit - 30:
            text += f"\n…and {len(lines) - shown} more"
            break
        text += f"\n• {line}"
    return [section(text)] if lines else []


def mention(user_or_group: str) -> str:
    return f"<!subteam^{user_or_group}>" if user_or_group[0] == "S" else f"<@{user_or_group}>"


def local_time(at: datetime) -> str:
    """Slack shows this in each reader's time zone."""
    return f"<!date^{int(at.timestamp())}^{{date_short_pretty}} {{time}}|{at:%d %b %H:%M} UTC>"


def duration(span: timedelta) -> str:
    minutes = int(span.total_seconds() // 60)
    return f"{minutes} min" if minutes < 120 else f"{minutes // 60} h"


def _mrkdwn(text: str) -> Block:
    # Without `verbatim`, Slack turns a bare @here into a real mention.
    return {"type": "mrkdwn", "text": shorten(text, SECTION_LIMIT), "verbatim": True}


def _words(block: Block) -> str:
    match block:
        case {"type": "markdown", "text": str(text)}:
            return escape(text)
        case {"text": {"text": str(text)}} | {"type": "context", "elements": [{"text": str(text)}]}:
            return text
    return ""


def form(title: str, submit: str, action: str, metadata: str, inputs: Sequence[Block]) -> Block:
    """A modal. Its submission arrives as a click, with a blank line between its texts."""
    return {
        "type": "modal",
        "callback_id": action,
        "private_metadata": metadata,
        "title": plain_text(title),
        "submit": plain_text(submit),
        "close": plain_text("Cancel"),
        "blocks": list(inputs),
    }


def text_areas(fields: Mapping[str, str]) -> list[Block]:
    """`fields` gives each label its first text. An input is short, so a long text is cut up."""
    inputs: list[Block] = []
    for label, text in fields.items():
        parts = split(text, SECTION_LIMIT - 300) or [""]
        for number, part in enumerate(parts, 1):
            name = label if len(parts) == 1 else f"{label}, part {number}"
            id = f"part-{len(inputs) + 1:02}"
            inputs.append(text_input(id, name, part, optional=number > 1, multiline=True))
    return inputs


def text_input(
    id: str, label: str, text: str = "", *, optional: bool = True, multiline: bool = False
) -> Block:
    element = {"type": "plain_text_input", "multiline": multiline}
    return _input(id, label, element | ({"initial_value": text} if text else {}), optional)


def menu(id: str, label: str, options: Mapping[str, str], chosen: str = "") -> Block:
    """`options` gives each value its label."""
    element = {"type": "static_select", "options": [_option(*each) for each in options.items()]}
    initial = {"initial_option": _option(chosen, options[chosen])} if chosen else {}
    return _input(id, label, element | initial, optional=not chosen)


def menus(id: str, label: str, options: Mapping[str, str]) -> list[Block]:
    """Slack takes 100 options in a menu, so the rest are in others, whose ids end in a number."""
    pairs = list(options.items())
    first, *rest = (dict(pairs[n : n + 100]) for n in range(0, len(pairs) or 1, 100))
    more = [menu(f"{id}-{n}", f"{label} (continued)", some) for n, some in enumerate(rest, 2)]
    return [menu(id, label, first), *more] if first else []


def checkboxes(id: str, label: str, options: Mapping[str, str]) -> list[Block]:
    """Slack takes ten in a group, so each block's id is `id` and a number."""
    boxes = [_option(*each) for each in options.items()]
    return [
        _input(f"{id}-{n}", label, {"type": "checkboxes", "options": boxes[n : n + 10]}, True)
        for n in range(0, len(boxes), 10)
    ]


def _input(id: str, label: str, element: Block, optional: bool) -> Block:
    return {
        "type": "input",
        "block_id": id,
        "optional": optional,
        "label": plain_text(label),
        "element": element | {"action_id": "text"},
    }


def _option(value: str, label: str) -> Block:
    return {"text": plain_text(shorten(" ".join(label.split()), 75)), "value": value}


def message_modal(content: Content, metadata: str) -> Block:
    return {
        "type": "modal",
        "private_metadata": metadata,
        "title": plain_text("Casekeep"),
        "close": plain_text("Close"),
        "blocks": content.blocks,
    }
