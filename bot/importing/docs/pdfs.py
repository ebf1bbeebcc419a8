"""Finds the pages, headings and text of a PDF."""

import io
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from pypdf import PageObject, PdfReader

from bot.importing.docs.sections import HEADING_CHARACTERS, Block, PageStart
from bot.text.characters import keyword
from bot.text.html_text import DocHeading, superscript_sign
from memory import InvalidInputError

MAX_PAGES = 2000
_HEADING_SCALE = 1.2  # how much larger than the body a heading is set
_MARK_SCALE = 0.85  # how much smaller than its line an exponent or a footnote mark is set
_MARK = re.compile(r" ?([-\u2212]?\w{1,3}(?:,\w{1,3})*)\s*")
_LIGATURES = str.maketrans(
    {"\ufb00": "ff", "\ufb01": "fi", "\ufb02": "fl", "\ufb03": "ffi", "\ufb04": "ffl"}
)


@dataclass(frozen=True, slots=True)
class _Run:
    text: str
    size: int  # in points
    height: float  # of its baseline on the page


@dataclass(frozen=True, slots=True)
class _Page:
    text: str
    runs: list[_Run]


def read_pdf(data: bytes) -> Iterator[Block]:
    """Headings come from the bookmarks or, where there are none, from the size of the type."""
    try:
        reader = _opened(data)
        pages = [_extract(page) for page in reader.pages]
        headings = _bookmarked(reader) or _set_large(pages)
    except InvalidInputError:
        raise
    except Exception:  # pypdf raises nearly anything on a damaged file
        raise InvalidInputError("it is damaged, or not a PDF. Export it again") from None
    if not any(page.text.strip() for page in pages):
        raise InvalidInputError("it has no text, so it is probably a scan. Run OCR on it first")
    for index, lines in enumerate(_without_margins(pages)):
        yield PageStart(index + 1)
        yield from _blocks(lines, headings.get(index, []))


def _opened(data: bytes) -> PdfReader:
    reader = PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise InvalidInputError("it has a password. Save a copy without one")
    if len(reader.pages) > MAX_PAGES:
        raise InvalidInputError(f"it has more than the limit of {MAX_PAGES:,} pages. Split it")
    return reader


def _extract(page: PageObject) -> _Page:
    runs = []

    def visit(text: str, placing: Any, setting: Any, _font: Any, size: float) -> None:
        scale = math.hypot(*placing[2:4]) * math.hypot(*setting[2:4])
        height = setting[4] * placing[1] + setting[5] * placing[3] + placing[5]
        if text:
            runs.append(_Run(text.translate(_LIGATURES), round(size * scale), height))

    text = page.extract_text(visitor_text=visit).translate(_LIGATURES)
    return _Page("".join(_with_superscripts(text, runs)), runs)


def _with_superscripts(text: str, runs: Sequence[_Run]) -> Iterator[str]:
    """The text in pieces, with a sign before what is set small and high within a line."""
    done, before = 0, None
    for run in runs:
        if (start := text.find(run.text, done)) < 0:  # pypdf reports an embedded form twice
            continue
        yield text[done:start]
        done = start + len(run.text)
        mark = _MARK.fullmatch(run.text)
        if mark and before and text[start - 1] != "\n" and _is_raised(run, before):
            is_joined = run.text[-1].isalnum() and text[done : done + 1].isalnum()
            yield superscript_sign(mark[1]) + run.text.lstrip() + (" " if is_joined else "")
        else:
            yield run.text
        before = run if run.text.strip() else before
    yield text[done:]


def _is_raised(run: _Run, before: _Run) -> bool:
    rise = run.height - before.height
    # pypdf does not report one way to raise text, so small digits right after digits count too.
    joins_digits = rise == 0 and (before.text[-1] + run.text[0]).isdigit()
    is_small = run.size <= before.size * _MARK_SCALE
    return is_small and (joins_digits or before.size / 10 < rise < before.size)


def _bookmarked(reader: PdfReader) -> Mapping[int, list[DocHeading]]:
    found = defaultdict(list)

    def add(entries: Sequence[Any], level: int) -> None:
        for entry in entries:
            if isinstance(entry, list):
                add(entry, level + 1)
            elif entry.title and (index := reader.get_destination_page_number(entry)) is not None:
                found[index].append(DocHeading(level, str(entry.title)))

    add(reader.outline, 1)
    return found


def _set_large(pages: Sequence[_Page]) -> Mapping[int, list[DocHeading]]:
    amounts = Counter[int]()
    for run in (run for page in pages for run in page.runs):
        amounts[run.size] += len(run.text.strip())
    body = max(amounts, key=amounts.__getitem__, default=0)
    sizes = sorted((size for size in amounts if size >= body * _HEADING_SCALE), reverse=True)
    return {
        index: [
            DocHeading(sizes.index(run.size) + 1, run.text.strip())
            for run in page.runs
            if run.size in sizes and 2 < len(run.text.strip()) <= HEADING_CHARACTERS
        ]
        for index, page in enumerate(pages)
    }


def _without_margins(pages: Sequence[_Page]) -> Iterator[list[str]]:
    """Drops running headers and page numbers: first or last lines that most pages share."""

    def shape(line: str) -> str:
        return re.sub(r"\d+", "0", line.strip())

    texts = [page.text.strip().splitlines() for page in pages]
    edges = Counter(s for lines in texts for s in {*map(shape, lines[:1] + lines[-1:])})
    running = {each for each, count in edges.items() if count > max(2, len(pages) / 2)}
    for lines in texts:
        if len(lines) <= 2:  # all that the page says, however like its neighbours
            yield lines
        else:
            yield lines[shape(lines[0]) in running : -1 if shape(lines[-1]) in running else None]


def _unnumbered(title: str) -> str:
    """The title without its section number, which a bookmark often leaves out."""
    return keyword(title).lstrip("0123456789 ")


def _blocks(text: Sequence[str], headings: Sequence[DocHeading]) -> Iterator[Block]:
    """A heading takes the place of its line. One that has no line opens the page."""
    lines: list[DocHeading | str] = [*text]
    places = {_unnumbered(line): index for index, line in reversed(list(enumerate(text)))}
    for heading in headings:
        if (place := places.pop(_unnumbered(heading.title), None)) is None:
            yield heading
        else:
            lines[place] = heading
    for kind, group in groupby(lines, key=type):
        if kind is DocHeading:
            yield from group
        else:
            yield "\n".join(map(str, group))
