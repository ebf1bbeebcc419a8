"""Takes the markup out of a doc's text, and mends a part that was cut out of it.

A full parser would take seconds over a large doc set, each time that a process loads it.
"""

import html
import re
from collections.abc import Iterator
from itertools import takewhile

_LABEL = r"!?\[((?:\\.|[^\[\]\\]){0,300})\]"
_TARGET = r"""\( ?(?:\\.|[^()\s\\]|\([^()\s]*\)){0,500}(?: "[^"\n]{0,200}"| )?\)"""
_LINK = re.compile(_LABEL + _TARGET)
_ADDRESS = re.compile(r"<?https?://([^\s/<>]+)[^\s<>]*>?")
_TAG = re.compile(  # only those for layout, since any other may be what the page is about
    r"</?(?:a|b|br|details|div|em|i|img|kbd|li|ol|p|span|strong|summary|table|t[dhr]|ul)"
    r"(?:[\s/][^<>]{0,500})?>"
)
_RULE = re.compile(r"(?m)^(?:[ \t]*(?:```|~~~)[\w+-]*|[-|: \t]+)$")
_MARK = re.compile(r"\*\*|`")
_EMPHASIS = re.compile(r"(?<![\w*\\])([*_])(?![\s*_])([^*\n]{1,300}?)(?<![\s\\])\1(?![\w*])")
_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")

_FENCE = re.compile(r"(?m)^[ \t]*(?:```[^`\n]*|~~~.*)$")
_INDENTED_CODE = re.compile(r"(?: {4}|\t)(?![ \t]*(?:[-+*]|\d+\.) )")
_CODE_SPAN = re.compile(r"(``.+?``|`[^`]+`)")
_LOCAL_LINK = re.compile(_LABEL + r"(?!\( ?(?:https?|mailto):)" + _TARGET)
_ANCHOR = re.compile(r"<a (?:name|id)=[^<>]{0,500}></a>")


def plain(markdown: str) -> str:
    """The words alone. It may harm code, so it is for matching and not for quoting."""
    text = _ADDRESS.sub(r"\1", _LINK.sub(r"\1", _TAG.sub(" ", markdown)))
    text = _EMPHASIS.sub(r"\2", _MARK.sub("", _RULE.sub("", text)))
    text = html.unescape(_ESCAPE.sub(r"\1", text))
    return "\n".join(" ".join(line.split()) for line in text.splitlines() if line.strip())


def readable_lines(markdown: str) -> Iterator[str]:
    """Without escapes, anchors and links within the docs. Code stays as it was written."""
    is_code = False
    for line in markdown.splitlines():
        is_code ^= bool(_FENCE.match(line))
        if is_code or _FENCE.match(line) or _INDENTED_CODE.match(line):
            yield line
        elif not _RULE.match(line):
            parts = _CODE_SPAN.split(_LOCAL_LINK.sub(_label_unless_code, line))
            parts[::2] = [_ESCAPE.sub(r"\1", _ANCHOR.sub("", prose)) for prose in parts[::2]]
            yield "".join(parts)


def _label_unless_code(link: re.Match[str]) -> str:
    return link[0] if link.string.count("`", 0, link.start()) % 2 else link[1]


def lead_in(before: str, part: str) -> str:
    """What a part needs of the text before it: the start of its code block, or its table's head."""
    if len(fences := _FENCE.findall(before)) % 2:
        return f"{fences[-1]}\n"
    rows = list(takewhile(lambda line: line.startswith("|"), reversed(before.splitlines())))
    is_new_table = any(map(_RULE.match, part.splitlines()[1:2]))
    return f"{rows[-1]}\n" if rows and part.startswith("|") and not is_new_table else ""
