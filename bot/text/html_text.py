"""Turns HTML into plain text. Lists, table rows, links and code keep a readable form."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from xml.etree.ElementTree import Element, SubElement, TreeBuilder

from bot.text.characters import tidy
from bot.text.html_tables import table_text
from memory import InvalidInputError

MAX_DEPTH = 4000  # the parser searches all open elements for each stray end tag
_STRUCK_CLASSES = ("line-through", "text-decoration-line-through")  # Tailwind's and Bootstrap's
STRUCK_XPATH = "//s | //del | //strike | //*[contains(@style, 'line-through')]" + "".join(
    f" | //*[contains(concat(' ', @class, ' '), ' {name} ')]" for name in _STRUCK_CLASSES
)

_INVISIBLE = frozenset({"script", "style", "svg", "template", "title", "noscript"})
_PARAGRAPH = re.compile(
    r"address|article|aside|blockquote|details|div|dl|fieldset|figcaption|figure|header|hr|legend"
    r"|[ou]l|p|section|summary|table"
)
_LINE_STARTS = {"br": "\n", "dd": "\n", "dt": "\n", "li": "\n- ", "tr": "\n"}
_PERMALINK_SIGNS = " #\u00b6\u200b"
_CELL = "\0"  # marks where a table cell starts; the parser lets none through from the page
_NUMBER = "item number"  # an attribute that no page can set, since it has a space
_STRUCK_STYLE = re.compile(r"text-decoration[\w-]*\s*:[^;]*line-through", re.I)
_RAISED_STYLE = re.compile(r"vertical-align\s*:\s*super", re.I)
_ORDINAL = re.compile(r"st|nd|rd|th|e|er|re|ème")


_TAG_NAME = re.compile(r"</?([a-z][a-z0-9_-]*+)(?:\s[^<>]*+|/)?>", re.I)
_DOCUMENT_START = re.compile(r"\s*<(?:!doctype html|html|body|div|p)[\s>]", re.I)
_FORMATTING = re.compile(r"<br ?/?>|<a\s+href|</(?:p|b|i|strong|em|span|li|td|h[1-6])>", re.I)
_QUOTED_MARKUP = re.compile(r"`<|[\w:] +<(?:div|p|table|[ou]l)\b|[^>\s] *\n\s*+[^<]", re.I)


@dataclass(frozen=True, slots=True)
class DocHeading:
    level: int  # 0 is a title that stands outside the text
    title: str
    anchor: str | None = None


class NestingError(InvalidInputError):
    """The page is nested deeper than `MAX_DEPTH`."""


def from_html(html: str) -> str:
    """The text of a message or another fragment, with a line for each paragraph."""
    return _text(_marked(_parse(html), is_page=False), is_page=False)


def from_text_or_html(text: str) -> str:
    """For a field that may hold HTML, or plain text that quotes some markup and is kept whole."""
    from lxml.html import defs

    names = {name.lower() for name in _TAG_NAME.findall(text)}
    is_formatted = names <= defs.tags and _FORMATTING.search(text)
    seems_quoted = names & _INVISIBLE or _QUOTED_MARKUP.search(text)
    is_quoted = seems_quoted and not text.lstrip().startswith("<")
    is_html = _DOCUMENT_START.match(text) or (is_formatted and not is_quoted)
    return from_html(text) if is_html else tidy(text)


def page_blocks(html: str) -> list[DocHeading | str]:
    """The headings and paragraphs of a whole page, without its navigation and footer."""
    page = _marked(_parse(html), is_page=True)
    main = _main_element(page)
    blocks = list(_blocks(page if main is None else main, is_page=True))
    has_title = any(isinstance(block, DocHeading) and block.level == 1 for block in blocks)
    title = page.findtext("head/title")
    return [DocHeading(0, title), *blocks] if title and not has_title else blocks


def superscript_sign(text: str) -> str:
    """What goes before raised text, so that ten to the sixth does not read as 106."""
    is_apart = _ORDINAL.fullmatch(text.strip()) or not re.match(r"\s*[-+\u2212]?\w", text)
    return "" if is_apart else "^"


def marks_main_content(html: str) -> bool:
    return _main_element(_parse(html)) is not None


def lines_of(blocks: list[DocHeading | str]) -> str:
    return tidy("\n".join(b.title if isinstance(b, DocHeading) else b for b in blocks))


class _ShallowTreeBuilder(TreeBuilder):
    """Builds the tree for lxml, whose own builder silently drops what is nested deeply."""

    depth = 0

    def start(self, tag: str, attrs: dict[str, str], /) -> Element:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise NestingError(f"its HTML is nested deeper than the limit of {MAX_DEPTH:,} levels")
        return super().start(tag, dict(attrs))

    def end(self, tag: str, /) -> Element:
        self.depth -= 1
        return super().end(tag)


def _parse(html: str) -> Element:
    from lxml import etree  # slow to import, and most messages hold no HTML

    # A "<" that nothing closes is text. Text after the page's end tag is shown, as in a browser.
    closed, bracket, rest = tidy(html).rpartition(">")
    markup = re.sub(r"(?i)</(?:html|body)\s*>", "", closed + bracket) + rest.replace("<", "&lt;")
    builder = _ShallowTreeBuilder()
    parser = etree.HTMLParser(target=builder, encoding="utf-8", huge_tree=True)
    parser.feed(f"<html>{markup}".encode())
    page: Element = parser.close()
    return page


def _marked(page: Element, *, is_page: bool) -> Element:
    """Puts into the text what only its type shows: that it is raised, struck out or numbered."""
    linked = {child for link in page.iter("a") for child in link}
    raised = {child for parent in page.iter("sup") for child in parent}
    for element in list(page.iter()):
        if _is_struck(element):
            if is_page:
                element.text, element[:] = "", []
            else:  # a message is a record of what somebody wrote
                _wrap(element, "~~", "~~")
        elif element.tag == "sup" or _RAISED_STYLE.search(element.get("style", "")):
            sign = superscript_sign("".join(islice(element.itertext(), 3)))
            if sign and (element in linked or element.find("a") is not None):
                _wrap(element, " [", "]")  # a footnote
            elif sign:
                _wrap(element, sign, " " if (element.tail or "")[:1].isalnum() else "")
        elif element not in raised and _is_footnote_mark(element):
            _wrap(element, " [", "]")
        elif element.tag == "ol" and is_page:
            _number_items(element)
    return page


def _number_items(ordered_list: Element) -> None:
    """A page can say "repeat step 3", so its steps keep their numbers."""
    start = re.fullmatch(r"[0-9]{1,6}", ordered_list.get("start", ""))
    for number, item in enumerate(ordered_list.iterfind("li"), int(start[0]) if start else 1):
        item.set(_NUMBER, str(number))


def _is_struck(element: Element) -> bool:
    return (
        element.tag in ("s", "del", "strike")
        or _STRUCK_STYLE.search(element.get("style", "")) is not None
        or any(name in _STRUCK_CLASSES for name in element.get("class", "").split())
    )


def _is_footnote_mark(element: Element) -> bool:
    """A bare number that says it is one, and that only the site's style sheet raises."""
    names = f"{element.get('class')} {element.get('role')}".lower()
    is_number = not len(element) and (element.text or "").isdigit()
    return is_number and ("footnote" in names or "noteref" in names)


def _wrap(element: Element, before: str, after: str) -> None:
    element.text = before + (element.text or "")
    SubElement(element, "span").text = after


def _main_element(page: Element) -> Element | None:
    return next((e for e in page.iter() if "main" in (e.tag, e.get("role"))), None)


_Piece = str | list[DocHeading | str]  # running text, or whole blocks that end a paragraph


def _text(root: Element, *, is_page: bool) -> str:
    return lines_of(list(_blocks(root, is_page=is_page)))


def _blocks(root: Element, *, is_page: bool) -> Iterator[DocHeading | str]:
    """Walks with its own stack, because unclosed tags nest deeper than Python can recurse."""
    run: list[str] = []
    stack: list[tuple[Element, Element] | _Piece] = [[], (root, root)]
    while stack:
        item = stack.pop()
        if isinstance(item, tuple):
            stack += reversed(_expand(*item, is_page=is_page))
        elif isinstance(item, str):
            run.append(item)
        else:
            yield from filter(None, [_paragraph("".join(run)), *item])
            run.clear()


def _expand(
    element: Element, parent: Element, *, is_page: bool
) -> list[tuple[Element, Element] | _Piece]:
    tag = element.tag
    if _is_unread(element, is_page=is_page):
        return []
    if re.fullmatch(r"h[1-6]", tag):
        title = " ".join(_literal_text(element).split()).rstrip(_PERMALINK_SIGNS)
        return [[DocHeading(int(tag[1]), title, _anchor(element, parent))]]
    if tag == "pre":
        return [["```\n" + _literal_text(element).strip("\n") + "\n```"]]
    if tag == "table" and (rows := table_text(element, partial(_text, is_page=is_page))):
        return [[rows]]
    inside: list[tuple[Element, Element] | _Piece] = [_spaced(element.text)]
    for child in element:
        inside += [(child, element), _spaced(child.tail)]
    if _PARAGRAPH.fullmatch(tag):
        # Within a list item or a cell, a paragraph stays on the item's or the row's line.
        return [" ", *inside, " "] if parent.tag in ("li", "td", "th") else [[], *inside, []]
    if tag == "a" and (target := element.get("href", "")).startswith(("https://", "http://")):
        return inside if target == (element.text or "").strip() else [*inside, f" ({target})"]
    if number := element.get(_NUMBER):
        return [f"\n{number}. ", *inside]
    marks = {"td": _CELL, "th": _CELL, "img": "" if is_page else "[image]"}
    return [_LINE_STARTS.get(tag) or marks.get(tag, ""), *inside]


def _is_unread(element: Element, *, is_page: bool) -> bool:
    role = element.get("role")
    is_navigation = element.tag in ("nav", "footer") or role == "navigation"
    # A tab that is not selected is hidden, but a reader can open it.
    is_tab = role == "tabpanel" or re.search(r"(?i)(?<![a-z])tab(?!le)", element.get("class", ""))
    is_hidden = element.get("hidden") not in (None, "until-found") and not is_tab
    return element.tag in _INVISIBLE or is_hidden or (is_page and is_navigation)


def _literal_text(root: Element) -> str:
    """The text with its own spacing. Highlighters end a line with `<br>` or wrap it in `<div>`."""
    parts: list[str] = []
    stack: list[Element | str | None] = [root]  # None is the end of a wrapped line
    while stack:
        item = stack.pop()
        if item is None:
            parts += ["\n"] if parts and not parts[-1].endswith("\n") else []
        elif isinstance(item, str):
            parts += [item] if item else []
        elif item.tag not in (*_INVISIBLE, "button"):
            stack += [None] if item.tag in ("div", "p", "li", "tr") else []
            for child in reversed(item):
                stack += [child.tail or "", child]
            stack.append("\n" if item.tag == "br" else item.text or "")
    return "".join(parts)


def _anchor(heading: Element, parent: Element) -> str | None:
    """Site generators put the id on the heading, inside it, or on the section that it opens."""
    holders = [*heading.iter(), *([parent] if parent.tag == "section" else [])]
    return next(filter(None, (holder.get("id") for holder in holders)), None)


def _spaced(text: str | None) -> str:
    return re.sub(r"\s+", " ", text or "")


def _paragraph(text: str) -> str:
    lines = (line.replace(_CELL, " ", 1).rstrip(f"{_CELL} ") for line in text.split("\n"))
    spaced = "\n".join(" ".join(line.replace(_CELL, " | ").split()) for line in lines)
    return re.sub(r"\n{3,}", "\n\n", spaced).strip()
