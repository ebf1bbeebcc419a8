"""The few Block Kit shapes that we use, inside Slack's limits.

`section` and `context` take mrkdwn, so the caller escapes whatever a person or a model wrote.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

from bot.slack.events import Click
from bot.slack.markup import escape, link, shorten, split
from bot.slack.message_text import plain
from memory import TicketHit
from memory.text import day

SECTION_LIMIT = 3000

Block = dict[str, Any]


class ActionId(StrEnum):
    RESOLVE = "resolve"
    GET_PERSON = "get_person"
    WHY = "why"
    RATE = "rate"
    SEND = "send_draft"
    EDIT = "edit_draft"
    SEND_EDITED = "send_edited_draft"
    DISCARD = "discard_draft"
    MORE = "more"
    FORGET = "forget"
    ERASE = "erase"
    KEEP = "keep"
    APPROVE_TOOL = "approve_tool"
    APPROVE_TOOL_ANYWAY = "approve_tool_anyway"
    DECLINE_TOOL = "decline_tool"
    APPROVE_PROCEDURE = "approve_procedure"
    RETIRE_PROCEDURE = "retire_procedure"
    EDIT_PROCEDURE = "edit_procedure"
    SAVE_PROCEDURE = "save_procedure"
    TAKE = "take"
    ASSIGN = "assign"
    SNOOZE = "snooze"
    GO_TO = "go_to"
    GO_BACK = "go_back"  # does what GO_TO does, but two buttons in one row cannot share an id
    KEEP_PROMISE = "keep_promise"
    KEEP_FIX = "keep_fix"
    KEEP_REPLY = "keep_reply"
    UNDO_REVIEW = "undo_review"
    EDIT_FIX = "edit_fix"
    SAVE_FIX = "save_fix"
    REJECT_FIX = "reject_fix"
    CLEAR_RATING = "clear_rating"
    SEARCH = "search"
    LINK = "link"
    CHOOSE_CUSTOMER = "choose_customer"
    DECLARE_INCIDENT = "declare_incident"
    DECLARE_WITH_WORDING = "declare_with_wording"
    UPDATE_ALL = "update_all"
    PREVIEW_UPDATE = "preview_update"
    POST_UPDATE = "post_update"
    RESOLVE_ALL = "resolve_all"
    DISMISS_INCIDENT = "dismiss_incident"


@dataclass(frozen=True, slots=True)
class Content:
    text: str  # what a notification shows
    blocks: list[Block] = field(default_factory=list)

    @classmethod
    def of(cls, text: str, *more: Block) -> Self:
        return cls(shorten(text, SECTION_LIMIT), [section(text), *more])

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.blocks).encode()).hexdigest()[:16]

    def followed_by(self, blocks: Sequence[Block]) -> Self:
        return type(self)(self.text, [*self.blocks, *blocks])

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


def section(text: str, accessory: Block | None = None) -> Block:
    block = {"type": "section", "text": _mrkdwn(text)}
    return block | {"accessory": accessory} if accessory else block


def context(text: str) -> Block:
    return {"type": "context", "elements": [_mrkdwn(text)]}


def actions(*buttons: Block) -> Block:
    """Slack wants a row's ids to differ, so a repeated one is numbered after a colon."""
    ids = [each["action_id"] for each in buttons]
    elements = [
        each | {"action_id": f"{id}:{n}"} if id in ids[:n] else each
        for n, (id, each) in enumerate(zip(ids, buttons, strict=True))
    ]
    return {"type": "actions", "elements": elements}


def button(label: str, action: ActionId, value: str, style: str | None = None) -> Block:
    block = {"type": "button", "text": plain_text(label), "action_id": action, "value": value}
    return block | {"style": style} if style else block


def thumbs(ticket_key: str, up: str, down: str) -> Block:
    feedback = {
        "type": "feedback_buttons",
        "action_id": ActionId.RATE,
        "positive_button": {"text": plain_text(up), "value": f"up {ticket_key}"},
        "negative_button": {"text": plain_text(down), "value": f"down {ticket_key}"},
    }
    return {"type": "context_actions", "elements": [feedback]}


def plain_text(text: str) -> Block:
    return {"type": "plain_text", "text": text}


def excerpt(text: str, limit: int) -> str:
    """Someone's words on one line, escaped, in at most `limit` characters."""
    return shorten(escape(" ".join(text[: limit * 2].split())), limit)


def ticket_link(hit: TicketHit) -> str:
    return link(hit.url, f"{hit.id}, {day(hit.created_at)}")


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


def modal(
    click: Click, title: str, submit: str, action: ActionId, value: str, fields: Mapping[str, str]
) -> Block:
    """`fields` gives each label its first text. An input is short, so a long text is cut up."""
    inputs: list[Block] = []
    for label, text in fields.items():
        parts = split(text, SECTION_LIMIT - 300) or [""]
        for number, part in enumerate(parts, 1):
            element = {"type": "plain_text_input", "action_id": "text", "multiline": True}
            inputs.append(
                {
                    "type": "input",
                    "block_id": f"part-{len(inputs) + 1:02}",
                    "optional": number > 1,
                    "label": plain_text(label if len(parts) == 1 else f"{label}, part {number}"),
                    "element": element | ({"initial_value": part} if part else {}),
                }
            )
    return {
        "type": "modal",
        "callback_id": action,
        "private_metadata": f"{click.origin} {value}",
        "title": plain_text(title),
        "submit": plain_text(submit),
        "close": plain_text("Cancel"),
        "blocks": inputs,
    }
