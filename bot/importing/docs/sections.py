"""Cuts a document of any format into sections, each short enough to quote whole."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from urllib.parse import quote

from bot.text.characters import tidy
from bot.text.html_text import DocHeading
from memory import Section

SECTION_CHARACTERS = 800  # about the most of one that a recall has room to quote
HEADING_CHARACTERS = 120
_BREAKS = ("\n\n", "\n", ". ", "\u3002", " ")  # the most natural first
# A line of column names, Markdown's rule under it, and rows. A title may stand between two rows.
_TABLE = re.compile(r"^((?=.*\|).++\n(?:[ |:-]++\n)?)(?:(?:.++\n)??(?=.*\|).++\n?)++", re.M)


@dataclass(frozen=True, slots=True)
class PageStart:
    number: int


@dataclass(frozen=True, slots=True)
class PageSlug:
    """Where the page says that it is published, in place of its file's name."""

    path: str


Block = DocHeading | PageStart | PageSlug | str


@dataclass(slots=True)
class _Part:
    trail: tuple[DocHeading, ...] = ()  # its heading, after those above it
    page: int | None = None
    paragraphs: list[str] = field(default_factory=list)


def sections(document: str, blocks: Iterable[Block], url: str | None) -> list[Section]:
    parts = _parts(blocks)
    return [
        Section(document, _heading(part, document), piece, _link(part, url))
        for part in parts
        for piece in pieces("\n\n".join(part.paragraphs))
    ]


def pieces(text: str, limit: int = SECTION_CHARACTERS) -> Iterator[str]:
    """A piece that starts inside a table opens with the table's header."""
    prose = re.sub(r"(?s)```.*?```", lambda code: code[0].replace("|", " "), text)
    tables = (table for table in _TABLE.finditer(prose) if len(table[1]) <= limit // 2)
    start, table = 0, next(tables, None)
    while start < len(text):
        while table and table.end() <= start:
            table = next(tables, None)
        header = table[1] if table and table.end(1) <= start else ""
        end = start + limit - len(header)
        if end < len(text):
            cuts = (text.rfind(mark, start + limit // 3, end) + len(mark) for mark in _BREAKS)
            end = next((cut for cut in cuts if cut > start + limit // 3 + 1), end)
            if header and (row_end := text.rfind("\n", start, end + 1)) > start:
                end = min(row_end + 1, end)
        if piece := text[start:end].strip():
            yield header + piece
        start = end


def _parts(blocks: Iterable[Block]) -> list[_Part]:
    parts = [_Part()]
    for block in blocks:
        last = parts[-1]
        match block:
            case DocHeading():
                above = (heading for heading in last.trail if heading.level < block.level)
                parts.append(_Part((*above, block), last.page))
            case PageStart():
                parts.append(_Part(last.trail, block.number))
            case str() if text := tidy(block):
                last.paragraphs.append(text)
    return parts


def _heading(part: _Part, document: str) -> str:
    """The heading and those above it, because "Troubleshooting" alone does not say of what."""
    titles = (" ".join(tidy(each.title).split())[:HEADING_CHARACTERS] for each in part.trail)
    trail = " > ".join(dict.fromkeys(filter(None, titles))) or document
    return f"{trail} (page {part.page})" if part.page else trail


def _link(part: _Part, url: str | None) -> str | None:
    if url and part.page:
        return f"{url}#page={part.page}"
    if url and part.trail and (anchor := part.trail[-1].anchor):
        return f"{url}#{quote(anchor)}"
    return url
