"""Cuts a large tool result or file to a budget of characters, keeping what its kind is read for.

Everything here is pure and linear in the size of the text. Offsets count characters of the whole
text, so the model can hand them to `page`.
"""

import re

from bot.agent.trim.excerpts import BUDGET, Excerpts, end_within, trim_plain
from bot.agent.trim.logs import trim_log, trim_test_output
from bot.agent.trim.structured import trim_json, trim_json_lines, trim_table
from bot.text.html_text import NestingError, lines_of, page_blocks

_HTML_OPENING = re.compile(
    r"(?i)[\s\ufeff]*+(?:<\?xml[^>]{0,200}>\s*+)?"
    r"<(?:!--|(?:!doctype html|html|head|body|meta|script|style|div|span|p|h[1-6]|table|[ou]l"
    r"|section|article|main|pre|a)[\s>])"
)
_MAX_TAGS = 100_000  # a larger page is slow to parse, and is trimmed as plain text
_HTML_HEADING = "[Text of an HTML page]\n"

_RESULT_LAYOUTS = (
    re.compile(
        r"^(?:#{1,4} )?(?:(?:Result|Match|Hit) #?\d+\b|\d+[.)] |\[\d{1,6}\] )", re.MULTILINE
    ),
    re.compile(r"^(?:Title: |<result\b)", re.MULTILINE),
    re.compile(r"^[\w./-]{1,200}\.[a-z]{1,5}:\d+:", re.MULTILINE),
)
_MAX_PREAMBLE = 500
_MIN_RESULTS = 5


def trim(text: str, budget: int = BUDGET) -> str:
    """The text itself if it fits, and otherwise its best part with a note of what is missing."""
    if len(text) <= budget:
        return text
    if budget < 1:
        return ""
    # Strictest first. Each returns None for a text that is not its kind.
    trimmers = (
        trim_json,
        trim_json_lines,
        _trim_html,
        trim_test_output,
        trim_table,
        _trim_search_results,
        trim_log,
    )
    for trimmer in trimmers:
        if trimmed := trimmer(text, budget):
            return trimmed
    return trim_plain(text, budget)


def _trim_html(text: str, budget: int) -> str | None:
    """Keeps the text that a reader would see."""
    room = budget - len(_HTML_HEADING)
    if room < 1 or not _HTML_OPENING.match(text) or text.count("<") > _MAX_TAGS:
        return None
    try:
        shown = lines_of(page_blocks(text))
    except NestingError:
        return None
    if len(shown) > room:
        as_log = trim_log(shown, room, offsets=False) if "<pre" in text else None
        shown = as_log or trim_plain(shown, room, offsets=False)
    return shown and _HTML_HEADING + shown


def _trim_search_results(text: str, budget: int) -> str | None:
    """Keeps the top results, each cut to a fair share, and says how many there were."""
    layout = next((each for each in _RESULT_LAYOUTS if each.search(text, 0, _MAX_PREAMBLE)), None)
    starts = [result.start() for result in layout.finditer(text)] if layout else []
    # A document that merely opens with a numbered list has none of it in its second half.
    if len(starts) < _MIN_RESULTS or starts[-1] < len(text) // 2:
        return None
    excerpts = Excerpts(text, budget, f"{len(starts)} results; the top ones follow")
    share = budget // min(len(starts) + 1, 10)
    excerpts.add(0, starts[0])
    for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
        if not excerpts.add(start, min(end, end_within(text, start, share))):
            break
    return excerpts.render()
