"""Writes an HTML table as a line for each row, in which every value stands in its own column."""

import re
from collections.abc import Callable
from xml.etree.ElementTree import Element

_NEEDS_LINES = re.compile(r"table|pre|h[1-6]")
_MAX_COLUMNS = 200
_MAX_GROWTH = 50  # how many times longer a table may get by repeating its spanning cells

_Row = dict[int, Element]  # the cell that covers each column


class TableText(str):
    """Rows that were rebuilt, so they no longer match the page letter for letter."""


def table_text(table: Element, read: Callable[[Element], str]) -> TableText | None:
    """`read` gives an element's text. None is for a table that lays a page out, or is vast."""
    if any(_NEEDS_LINES.fullmatch(e.tag) for part in table for e in part.iter()):
        return None
    rows = [
        cells
        for row in table.iter("tr")
        if row.get("hidden") is None and (cells := [e for e in row if e.tag in ("td", "th")])
    ]
    is_layout = table.get("role") == "presentation" or len(rows) < 2
    if is_layout or all(len(row) < 2 for row in rows):
        return None
    texts = {cell: _cell_text(read(_labelled(cell))) for row in rows for cell in row}
    sizes = {cell: len(text) + len(" | ") for cell, text in texts.items()}
    spread = sum(size * _span(c, "colspan") * _span(c, "rowspan") for c, size in sizes.items())
    if spread > _MAX_GROWTH * sum(sizes.values()):
        return None
    grid = _grid(rows)
    if max(map(max, grid)) >= _MAX_COLUMNS:
        return None
    head = set(table.iterfind("thead/tr/*"))
    depth = next((n for n, row in enumerate(rows) if not _is_header(row, head)), 0)
    # Headers in several rows become one line, which a table that is cut can repeat.
    lines = [_line(grid[:depth], texts), *(_line([row], texts) for row in grid[depth:])]
    return TableText("\n".join(filter(None, [*map(read, table.iterfind("caption")), *lines])))


def _cell_text(text: str) -> str:
    """On one line, and with no bar that would read as the end of the cell."""
    return " ".join(text.split()).replace("|", r"\|")


def _labelled(cell: Element) -> Element:
    """Gives each icon its label as text, because a tick is often all that a cell holds."""
    for icon in list(cell.iter()):
        label = icon.get("aria-label") or icon.get("alt") or icon.get("title")
        if icon.tag == "i" and not label and (glyph := icon.get("class")):
            label = f"[icon: {glyph}]"  # an icon font's classes name its picture
        if icon.tag == "svg" and (label := label or icon.findtext("title")):
            icon.tag, icon.text, icon[:] = "span", f" {label} ", []
        elif label and not any(re.search(r"\w", text) for text in icon.itertext()):
            icon.tag, icon.text, icon[:] = "td" if icon is cell else "span", f" {label} ", []
    return cell


def _span(cell: Element, name: str) -> int:
    stated = re.match(r"\s*([0-9]{1,4})", cell.get(name, ""))
    return max(int(stated[1]), 1) if stated else 1


def _grid(rows: list[list[Element]]) -> list[_Row]:
    grid: list[_Row] = [{} for _ in rows]
    for number, cells in enumerate(rows):
        column = 0
        for cell in cells:
            while column in grid[number]:
                column += 1
            columns = range(column, column + _span(cell, "colspan"))
            for covered in grid[number : number + _span(cell, "rowspan")]:
                covered.update(dict.fromkeys(columns, cell))
    return grid


def _is_header(cells: list[Element], head: set[Element]) -> bool:
    return all(cell.tag == "th" or cell in head or not (len(cell) or cell.text) for cell in cells)


def _line(rows: list[_Row], texts: dict[Element, str]) -> str:
    """A cell that has a row to itself is a title, and is not repeated for each column."""
    titles = [texts[row[0]] for row in rows if 0 in row and len(set(row.values())) == 1]
    rows = [row for row in rows if len(set(row.values())) > 1]
    columns = (
        dict.fromkeys(texts[row[column]] for row in rows if column in row)
        for column in range(max((max(row) + 1 for row in rows), default=0))
    )
    line = " | ".join(" ".join(filter(None, words)) for words in columns)
    return "\n".join(filter(None, [*titles, line.strip() if line.strip(" |") else ""]))
