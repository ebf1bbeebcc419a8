"""Lays a turn out as a request. Pure.

The order serves the cache: the thread comes first and only grows, and what changes on every turn
follows it. What memory holds was written by customers, so it arrives as a tool result, which the
model does not take for instructions.
"""

import html
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bot.agent.tools.tool import Json, text_block
from bot.agent.trim import trim
from bot.agent.turn import unanswered
from memory import Message, Role

CACHE_MARK = {"cache_control": {"type": "ephemeral"}}

_OUR_TAG = re.compile(r"<(?=/?\s*message\b)", re.IGNORECASE)
_NO_NEW_MESSAGE = (
    "(No message since your last reply. Answer any that crossed it, or report the outcome of an "
    "action that waited for staff.)"
)
NOTHING_WRITTEN: Json = {
    "role": "user",
    "content": [text_block("(Nothing was posted. Write your whole reply now.)")],
}
_SPEAKERS = {Role.CUSTOMER: "customer", Role.AGENT: "support engineer", Role.BOT: "another app"}


@dataclass(frozen=True, slots=True)
class Supplied:
    """A call that we make on the model's behalf, which saves a round trip."""

    tool: str
    arguments: Json
    content: list[Json]


def lay_out(
    messages: Sequence[Message],
    bot_user: str,
    attachments: Mapping[str, list[Json]],
    supplied: Sequence[Supplied],
) -> list[Json]:
    turns: list[Json] = []
    new = {each.id for each in unanswered(messages)}  # a question may be anywhere in these
    for message in messages:
        if message.role is Role.BOT and message.author == bot_user:
            if turns:  # a request must open with the user
                _append(turns, "assistant", [text_block(message.text)])
        else:
            said = tagged(message, is_whole=message.id in new)
            _append(turns, "user", [text_block(said), *attachments.get(message.id, ())])
    if not turns or turns[-1]["role"] == "assistant":
        _append(turns, "user", [text_block(_NO_NEW_MESSAGE)])
    calls = {f"toolu_casekeep_{number}": call for number, call in enumerate(supplied)}
    uses = [
        {"type": "tool_use", "id": name, "name": call.tool, "input": call.arguments}
        for name, call in calls.items()
    ]
    results = [
        {"type": "tool_result", "tool_use_id": name, "content": call.content}
        for name, call in calls.items()
    ]
    return [
        *with_mark(turns),
        {"role": "assistant", "content": uses},
        {"role": "user", "content": results},
    ]


def with_mark(turns: Sequence[Json]) -> list[Json]:
    """A copy whose last block ends a cached prefix."""
    *earlier, last = turns
    if last["role"] != "user":
        return list(turns)
    *blocks, final = last["content"]
    return [*earlier, last | {"content": [*blocks, final | CACHE_MARK]}]


def tagged(message: Message, *, is_whole: bool = False) -> str:
    name = html.escape(message.author_name or message.author)
    text = _OUR_TAG.sub("&lt;", message.text if is_whole else trim(message.text))
    return (
        f'<message id="{message.id}" from="{name}" role="{_SPEAKERS[message.role]}" '
        f'at="{message.at:%Y-%m-%d %H:%M} UTC">\n{text}\n</message>'
    )


def texts_in(parts: Sequence[Json]) -> Iterator[str]:
    """All that can be read in these turns or blocks, without the arguments of calls."""
    for part in parts:
        yield part.get("text") or part.get("title") or ""
        yield from texts_in(part.get("content") or ())


def _append(turns: list[Json], role: str, blocks: list[Json]) -> None:
    if turns and turns[-1]["role"] == role:
        turns[-1]["content"] += blocks
    else:
        turns.append({"role": role, "content": blocks})
