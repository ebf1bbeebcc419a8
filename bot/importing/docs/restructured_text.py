"""Finds the headings and text of reStructuredText."""

import re
from collections.abc import Iterator
from textwrap import dedent

from docutils import core, frontend, nodes
from docutils.parsers.rst import Parser
from docutils.readers.standalone import Reader

from bot.importing.docs.sections import Block
from bot.text.html_text import DocHeading
from memory import InvalidInputError

_DIRECTIVE = re.compile(r"\.\. +([\w:.+-]+?) ?::(.*)\n?((?: +:[\w-]+:.*\n?)*)")
_CODE_DIRECTIVES = ("code", "code-block", "sourcecode", "code-tab")
_UNREAD_DIRECTIVES = ("include", "index", "literalinclude", "raw", "todo", "toctree")
_ROLE = re.compile(r":[\w:.+-]+:`(.+?)(?:\s*<[^<>]+>)?`", re.S)
_ERROR_LEVEL = 3


def read_restructured_text(text: str) -> list[Block]:
    try:
        return list(_blocks(_parse(text), level=0))
    except Exception:  # docutils raises nearly anything on markup that it cannot recover from
        raise InvalidInputError("it is not valid reStructuredText. Check it with Sphinx") from None


def _parse(text: str) -> nodes.document:
    settings = frontend.get_default_settings(Parser, Reader)
    settings.file_insertion_enabled = settings.raw_enabled = False  # it may read only this text
    settings.doctitle_xform = settings.warning_stream = False
    settings.halt_level, settings.syntax_highlight = 5, "none"
    settings.line_length_limit = len(text) * 8  # a tab counts as up to eight
    document: nodes.document = core.publish_doctree(text, settings=settings)
    return document


def _blocks(parent: nodes.Element, level: int) -> Iterator[Block]:
    for node in parent.children:
        if isinstance(node, nodes.section):
            yield from _blocks(node, level + 1)
        elif isinstance(node, nodes.title):
            yield DocHeading(level, _text(node), next(iter(parent["ids"]), None))
        else:
            yield _text(node)


def _text(node: nodes.Node) -> str:
    if isinstance(node, nodes.Invisible | nodes.docinfo):  # comments, targets and metadata
        return ""
    if isinstance(node, nodes.system_message):
        sources = node.findall(nodes.literal_block) if node["level"] >= _ERROR_LEVEL else ()
        return "\n".join(_unparsed(source.astext()) for source in sources)
    if isinstance(node, nodes.problematic):  # mostly Sphinx's roles, such as :ref:`SSO <sso>`
        return _ROLE.sub(r"\1", node.astext())
    if isinstance(node, nodes.literal_block):
        return f"```\n{node.astext()}\n```"
    if not isinstance(node, nodes.Element):
        return node.astext()
    return _joined(node, [_text(child) for child in node.children])


def _joined(node: nodes.Element, parts: list[str]) -> str:
    if isinstance(node, nodes.row):
        return " | ".join(" ".join(part.split()) for part in parts)
    text = ("" if isinstance(node, nodes.TextElement) else "\n").join(filter(None, parts))
    if isinstance(node, nodes.reference) and (target := node.get("refuri", "")).startswith("http"):
        return text if text == target else f"{text} ({target})"
    if isinstance(node, nodes.list_item):
        return f"- {text}"
    if isinstance(node, nodes.Admonition) and not isinstance(node, nodes.admonition):
        return f"{node.tagname.capitalize()}: {text}"
    return text


def _unparsed(source: str) -> str:
    """The text of what docutils rejects, which is mostly a directive that only Sphinx knows."""
    directive = _DIRECTIVE.match(source)
    if not directive:
        return source
    name, body = directive[1], dedent(source[directive.end() :]).strip("\n")
    if name in _CODE_DIRECTIVES:
        return f"```\n{body}\n```"
    if name in _UNREAD_DIRECTIVES:
        return ""
    return f"{name.capitalize()}:{directive[2]}\n{_text(_parse(body)) if body else ''}"
