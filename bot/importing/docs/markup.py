"""Finds the headings and text of Markdown and reStructuredText, as documentation sites write them.

That includes front matter, comments, MDX components, and plain text that marks its headings alike.
"""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from textwrap import dedent

import yaml
from docutils import core, frontend, nodes
from docutils.parsers.rst import Parser
from docutils.readers.standalone import Reader
from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block
from markdown_it.token import Token

from bot.importing.docs.sections import Block, PageSlug
from bot.text.characters import respell
from bot.text.html_text import DocHeading, page_blocks, superscript_sign
from memory import InvalidInputError

_FRONT_MATTER = re.compile(
    r"\s*(---|\+\+\+)[ \t]*\n"
    r"(?=(?:[ \t]*(?:#[^\n]*)?\n)*+[\"']?[\w-]+[\"']? *[:=])(.*?)\n\1[ \t]*$",
    re.S | re.M,
)
# What site generators take in front matter to mean that a page is not to be published.
_UNPUBLISHED = {
    **dict.fromkeys(("draft", "private", "internal"), ("true", "yes", "on", "1")),
    **dict.fromkeys(("published", "publish", "public"), ("false", "no", "off", "0")),
    **dict.fromkeys(("status", "visibility"), ("draft", "unpublished", "private", "internal")),
}
_COMMENT = (  # in HTML, MDX and Liquid, and as a link definition that leads nowhere
    r"<!--.*?(?:-->|\Z)|\{ */\*.*?(?:\*/\s*\}|\Z)"
    r"|\{%-? *comment *-?%\}.*?(?:\{%-? *endcomment *-?%\}|\Z)"
    r"|\[[^\[\]\n]*\]: *(?:#|<>)(?:[ \t]+\([^()]*\)[ \t]*$|[ \t][^\n]*|$)"
)
_COMMENT_ALONE = re.compile(_COMMENT, re.S | re.M)
_CODE = r"(```.*?```|``[^\n]*?``|`[^`\n]*`)"
_CODE_OR_COMMENT = re.compile(rf"{_CODE}|{_COMMENT}", re.S | re.M)
_CODE_OR_STRUCK = re.compile(
    rf"{_CODE}|(?<![~\\])~~(?!\s)(?:[^~]|~(?!~))++(?<!\s)~~(?!~)"
    r"""|<(s|del|strike|span(?=\s[^<>]*(?:decoration[\w-]*\s*[:-]\s*|["'\s])line-through))"""
    r"(?:\s[^<>]*)?>(?:(?!</?\2[\s>]).)*+</\2>",
    re.S | re.I,
)
_TAG_SIGNS = {  # a heading loses its tags, but not what these mean
    "<sup>": "^",
    **dict.fromkeys(("<s>", "</s>", "<del>", "</del>", "<strike>", "</strike>"), "~~"),
}
_LITERAL_TAG = re.compile(r"<(?:pre|script|style|textarea)\b", re.I)
_ATTRIBUTES = re.compile(r"\\?\{(?::|/\*)? *([#.][^{}]*)\}$")

_LONGEST_HEADING = 300  # anything longer is a paragraph that happens to have a rule under it
_MDX_SCRIPT = re.compile(r"(?:import|export) ")

_RST_DIRECTIVE = re.compile(r"\.\. +([\w:.+-]+?) ?::(.*)\n?((?: +:[\w-]+:.*\n?)*)")
_CODE_DIRECTIVES = ("code", "code-block", "sourcecode", "code-tab")
_UNREAD_DIRECTIVES = ("include", "index", "literalinclude", "raw", "todo", "toctree")
_RST_ROLE = re.compile(r":[\w:.+-]+:`(.+?)(?:\s*<[^<>]+>)?`", re.S)
_RST_FIELD = re.compile(r"(?m)^:(\w+): +(.*)")
_ERROR_LEVEL = 3


class UnpublishedError(Exception):
    """The page says that it is a draft, so it is left out and a stored copy goes."""


@dataclass(frozen=True, slots=True)
class MarkdownDocument:
    front_matter: dict[str, str]
    lines: list[str]  # which the tokens' line numbers index
    tokens: list[Token]


def parse_markdown(markdown: str, *, is_mdx: bool = False) -> MarkdownDocument:
    stated, text = _split_front_matter(respell(markdown))
    lines = text.split("\n")
    if is_mdx:  # it has no indented code, so that a component's content may be indented
        text = re.sub(r"(?m)^[ \t]{3,}|^ *\t", "   ", text)
    parser = MarkdownIt().disable(["inline", "reference"])
    ends = ["paragraph", "reference", "blockquote"]
    parser.block.ruler.at("html_block", _comment_or_literal_html, {"alt": ends})
    return MarkdownDocument(stated, lines, parser.parse(text))


def _without_comments(text: str) -> str:
    """Comments are the authors' notes, which no reader of the page is meant to see."""
    return _CODE_OR_COMMENT.sub(lambda found: found[1] or "", text)


def _current(text: str) -> str:
    """The text without comments, and without what is struck out."""
    return _CODE_OR_STRUCK.sub(lambda found: found[1] or "", _without_comments(text))


def split_heading(markup: str) -> tuple[str, str | None]:
    """A heading without its attribute list, such as `{ #rotate .wide }`, and the id in that."""
    attributes = _ATTRIBUTES.search(markup)
    stated = re.search(r"#([\w.:-]+)", attributes[1]) if attributes else None
    anchor = stated or re.search(r"""<a +(?:id|name)=["']([^"']+)""", markup)
    title = markup[: attributes.start()] if attributes else markup
    return _without_comments(title).strip(), anchor[1] if anchor else None


def _split_front_matter(text: str) -> tuple[dict[str, str], str]:
    """What the front matter states, and the text with blank lines in its place."""
    if not (matter := _FRONT_MATTER.match(text)):
        return {}, text
    source, rest = matter[2], "\n" * matter[0].count("\n") + text[matter.end() :]
    try:
        values = tomllib.loads(source) if matter[1] == "+++" else yaml.load(source, yaml.BaseLoader)
    except (tomllib.TOMLDecodeError, yaml.YAMLError, RecursionError):
        values = dict(re.findall(r"(?m)^(\w+) *[:=] *(.*)", source))  # such as an unquoted colon
    stated = values.items() if isinstance(values, dict) else ()
    return {name: str(value) for name, value in stated if isinstance(value, str | int)}, rest


def _comment_or_literal_html(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Replaces CommonMark's rule, by which a tag such as `<Tab>` swallows the fence under it."""
    position = state.bMarks[start] + state.tShift[start]
    if _LITERAL_TAG.match(state.src, position):
        return html_block(state, start, end, silent)
    if state.blkIndent or state.is_code_block(start):  # in a list, it ends with its item
        return False
    comment = _COMMENT_ALONE.match(state.src, position)
    if comment and not silent:
        state.line = min(start + comment[0].count("\n") + 1, end)
        state.push("comment", "", 0).map = [start, state.line]
    return comment is not None


def read_markdown(text: str, *, is_mdx: bool = False) -> Iterator[Block]:
    document = parse_markdown(text, is_mdx=is_mdx)
    _check_published(document.front_matter)
    if title := document.front_matter.get("title"):
        yield DocHeading(0, title)
    if slug := document.front_matter.get("slug"):
        yield PageSlug(slug)
    tokens, anchors, inline = document.tokens, Counter[str](), MarkdownIt()
    fenced = {n for t in tokens if t.type == "fence" and t.map for n in range(*t.map)}
    for index, token in enumerate(tokens):
        if token.level or not token.map or token.type == "hr":
            continue
        if token.type == "heading_open" and len(tokens[index + 1].content) <= _LONGEST_HEADING:
            markup, anchor = split_heading(tokens[index + 1].content)
            title = _plain(inline, markup)
            yield DocHeading(int(token.tag[1]), title, anchor or _slug(title, anchors))
        elif not (is_mdx and _MDX_SCRIPT.match(document.lines[token.map[0]])):
            runs = (
                (is_code, "\n".join(document.lines[number] for number in numbers))
                for is_code, numbers in groupby(range(*token.map), fenced.__contains__)
            )
            yield "\n".join(run if is_code else _current(run) for is_code, run in runs)


def _check_published(front_matter: Mapping[str, str]) -> None:
    for name, value in front_matter.items():
        if value.partition("#")[0].strip("\"' ").lower() in _UNPUBLISHED.get(name.lower(), ()):
            raise UnpublishedError


def _plain(parser: MarkdownIt, markup: str) -> str:
    children = parser.parseInline(markup.replace("\n", " "))[0].children or []
    words = (
        _TAG_SIGNS.get(c.content, "") if c.type == "html_inline" else c.content for c in children
    )
    return "".join(words).strip()


def _slug(title: str, used: Counter[str]) -> str:
    """The anchor by GitHub's rules, which most site generators share."""
    slug = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
    earlier = used[slug]
    used[slug] += 1
    return f"{slug}-{earlier}" if earlier else slug


def read_html(text: str) -> list[Block]:
    """A site generator's source may be HTML under front matter."""
    stated, text = _split_front_matter(text)
    _check_published(stated)
    return list(page_blocks(text))


def read_restructured_text(text: str) -> list[Block]:
    try:
        blocks = list(_rst_blocks(_parse_rst(text), level=0))
    except Exception:  # docutils raises nearly anything on markup that it cannot recover from
        raise InvalidInputError("it is not valid reStructuredText. Check it with Sphinx") from None
    _check_published(dict(_RST_FIELD.findall(text)))
    return blocks


def _parse_rst(text: str) -> nodes.document:
    settings = frontend.get_default_settings(Parser, Reader)
    settings.file_insertion_enabled = settings.raw_enabled = False  # it may read only this text
    settings.doctitle_xform = settings.warning_stream = False
    settings.halt_level, settings.syntax_highlight = 5, "none"
    settings.line_length_limit = len(text) * 8  # a tab counts as up to eight
    document: nodes.document = core.publish_doctree(text, settings=settings)
    return document


def _rst_blocks(parent: nodes.Element, level: int) -> Iterator[Block]:
    for node in parent.children:
        if isinstance(node, nodes.section):
            yield from _rst_blocks(node, level + 1)
        elif isinstance(node, nodes.title):
            yield DocHeading(level, _rst_text(node), next(iter(parent["ids"]), None))
        else:
            yield _rst_text(node)


def _rst_text(node: nodes.Node) -> str:
    if isinstance(node, nodes.Invisible | nodes.docinfo):  # comments, targets and metadata
        return ""
    if isinstance(node, nodes.system_message):
        sources = node.findall(nodes.literal_block) if node["level"] >= _ERROR_LEVEL else ()
        return "\n".join(_rst_unparsed(source.astext()) for source in sources)
    if isinstance(node, nodes.problematic):  # mostly Sphinx's roles, such as :ref:`SSO <sso>`
        return _RST_ROLE.sub(r"\1", node.astext())
    if isinstance(node, nodes.literal_block):
        return f"```\n{node.astext()}\n```"
    if not isinstance(node, nodes.Element):
        return node.astext()
    return _rst_joined(node, [_rst_text(child) for child in node.children])


def _rst_joined(node: nodes.Element, parts: list[str]) -> str:
    if isinstance(node, nodes.row):
        return " | ".join(" ".join(part.split()) for part in parts)
    text = ("" if isinstance(node, nodes.TextElement) else "\n").join(filter(None, parts))
    if isinstance(node, nodes.reference) and (target := node.get("refuri", "")).startswith("http"):
        return text if text == target else f"{text} ({target})"
    if isinstance(node, nodes.superscript):
        return superscript_sign(text) + text
    if isinstance(node, nodes.footnote_reference):
        return f"[{text}]"
    if isinstance(node, nodes.list_item):
        return f"- {text}"
    if isinstance(node, nodes.Admonition) and not isinstance(node, nodes.admonition):
        return f"{node.tagname.capitalize()}: {text}"
    return text


def _rst_unparsed(source: str) -> str:
    """The text of what docutils rejects, which is mostly a directive that only Sphinx knows."""
    directive = _RST_DIRECTIVE.match(source)
    if not directive:
        return source
    name, body = directive[1], dedent(source[directive.end() :]).strip("\n")
    if name in _CODE_DIRECTIVES:
        return f"```\n{body}\n```"
    if name in _UNREAD_DIRECTIVES:
        return ""
    return f"{name.capitalize()}:{directive[2]}\n{_rst_text(_parse_rst(body)) if body else ''}"
