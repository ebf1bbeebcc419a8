"""Makes text safe to post: it pings no one, hides no link target, and fits Slack's limits."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from urllib.parse import quote

from markdown_it import MarkdownIt

_BREAK = "\u200b"  # Invisible, and enough to stop Slack from seeing a token.
_BROADCAST = re.compile(r"(?i)(?<![a-z0-9])@(?=(?:here|channel|everyone|group)(?![a-z0-9]))")
_PING = re.compile(r"(?i)<(?=@[a-z0-9]|!(?:here|channel|everyone|group|subteam))")
_MARKDOWN_LINK = re.compile(
    r"!?\[(?P<label>[^\[\]\n]{0,500})\]"
    r"\(<?(?P<url>(?:https?://|mailto:)(?:[^\s()<>]|\([^\s()]{0,200}\)){1,2000}+)>?"
    r'(?: "[^"\n]{0,200}")?\)'
)
_ANGLE_LINK = re.compile(r"<(?P<url>(?:https?://|mailto:)[^\s<>|]++)(?:\|(?P<label>[^<>\n]*+))?>")
# Any other link or link definition. A call in inline code, `handlers[0](event)`, leads nowhere.
_LINK_JOINT = re.compile(r"\](?=[(:])(?!(?:\([\w, ]{0,80}\)[^`\n]{0,80}|:)`)")
_TAG_START = re.compile(r"(?i)<(?=!date|#|a\s|img\s|[^\s<>|]++\||[a-z][\w+.-]*+:(?!:))")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def escape(text: str) -> str:
    """For mrkdwn and for a message's fallback `text`."""
    return _BROADCAST.sub(f"@{_BREAK}", _entities(text))


def link(url: str | None, label: str) -> str:
    """A mrkdwn link, or the label alone when there is no web address to go to."""
    shown = escape(" ".join(label.split()))
    if not url or not url.lower().startswith(("https://", "http://")):
        return shown
    target = _entities(quote(url, safe="%/:?#[]@!$&'()*+,;=", errors="replace"))
    return f"<{target}|{shown}>" if shown else f"<{target}>"


def defang(markdown: str) -> str:
    """For `markdown` blocks. Fenced code stays as it is, but for Slack's own mention tokens."""
    pieces: list[str] = []
    done = 0
    for fence in _fences(markdown):
        pieces += _defang_prose(markdown[done : fence.body]), markdown[fence.body : fence.end]
        done = fence.end
    defanged = "".join([*pieces, _defang_prose(markdown[done:])])
    return _PING.sub(f"<{_BREAK}", defanged)


def split(markdown: str, limit: int) -> list[str]:
    """Parts of at most `limit` characters. A code block too long for one is closed and reopened."""
    if limit < 1:
        raise ValueError("A part must have room for at least one character.")
    fences = [f for f in _fences(markdown) if len(f.opener + f.closer) <= limit // 2]
    parts = []
    start = 0
    while start < len(markdown):
        opener = fence.opener if (fence := _around(fences, start)) else ""
        end, closer = _next_cut(markdown, fences, start, limit - len(opener))
        if text := markdown[start:end].strip("\r\n").rstrip():
            parts.append(opener + text + closer)
        start = end
    return parts


def defanged_parts(markdown: str, limit: int) -> list[str]:
    """Splits first, because a cut can turn code, which keeps its links, into prose."""
    room = limit
    while True:
        parts = [defang(part) for part in split(markdown, room)]
        if all(len(part) <= limit for part in parts):
            return parts
        room = room * 9 // 10


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters. Escaped text is not cut inside an entity or a link."""
    if len(text) <= limit:
        return text
    if limit < 1:
        return ""
    kept = text[: limit - 1]
    if (space := text.rfind(" ", 0, limit)) > limit * 0.8:
        kept = text[:space]
    return re.sub(r"&[a-z]{0,3}\Z|<(?:https?:|[@#!])[^<>]*+\Z", "", kept).rstrip() + "…"


def _entities(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _defang_prose(text: str) -> str:
    text = _ANGLE_LINK.sub(_show_target, _MARKDOWN_LINK.sub(_show_target, text))
    text = _TAG_START.sub(f"<{_BREAK}", _LINK_JOINT.sub("] ", text))
    return _BROADCAST.sub(f"@{_BREAK}", text)


def _show_target(match: re.Match[str]) -> str:
    label, url = match["label"], match["url"]
    return f"{label} ({url})" if label and label != url else url


@dataclass(frozen=True)
class _Fence:
    start: int
    body: int
    end: int
    opener: str
    closer: str


def _fences(markdown: str) -> Iterator[_Fence]:
    """Found by a real parser, because text wrongly taken for code would keep its hidden links."""
    if "```" not in markdown and "~~~" not in markdown:
        return
    offsets = [0, *accumulate(map(len, _LINE.findall(markdown)))]
    for token in MarkdownIt("js-default").disable("inline").parse(markdown):
        if token.type == "fence" and token.map:
            first, last = token.map
            start, body, end = offsets[first], offsets[first + 1], offsets[last]
            opener = markdown[start:body]
            indent = opener[: opener.index(token.markup)]
            if not indent.strip():
                yield _Fence(start, body, end, opener, f"\n{indent}{token.markup}")


def _around(fences: list[_Fence], position: int) -> _Fence | None:
    return next((fence for fence in fences if fence.start < position < fence.end), None)


def _next_cut(text: str, fences: list[_Fence], start: int, room: int) -> tuple[int, str]:
    """Where the part that begins at `start` ends, and what closes it."""
    if len(text) - start <= room:
        return len(text), ""
    end = _boundary(text, start, start + room, ("\n\n", "\n", ". ", " "))
    fence = _around(fences, end)
    if fence is None:
        return end, ""
    if fence.start > start:
        return fence.start, ""
    if fence.end - start <= room:
        return fence.end, ""
    first = max(start, fence.body)
    return _boundary(text, first, start + room - len(fence.closer), ("\n", " ")), fence.closer


def _boundary(text: str, start: int, end: int, separators: tuple[str, ...]) -> int:
    for separator in separators:
        if (found := text.rfind(separator, (start + end) // 2, end)) >= 0:
            return found + len(separator)
    return max(end, start + 1)
