"""Reads a page that answered 200: its text, and any sign that it is not the page asked for."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

from lxml import etree
from yarl import URL

from bot.importing.docs.markup import read_markdown
from bot.importing.docs.pdfs import read_pdf
from bot.importing.docs.sections import Block
from bot.importing.sync.source_run import HttpReply
from bot.text.characters import detect
from bot.text.html_tables import TableText
from bot.text.html_text import STRUCK_XPATH, DocHeading, marks_main_content, page_blocks

_HTML_TYPES = ("text/html", "application/xhtml+xml")
_LETTERS_COMPARED = 60
_SHORT_PAGE = 600  # characters. A longer page is about signing in, or about an error
_REFRESH = re.compile(r"""(?i)\s*(?:10|\d)(?:\.\d*)?\s*[;,]\s*(?:url\s*=\s*)?["']?([^"']+)""")
_NOT_FOUND = re.compile(
    r"(?i)\W*(?:404\W*(?:page )?|page )not found\W*(?:[|\-\u2013\u2014\u00b7].*)?"
)
_SIGN_IN = re.compile(r"(?i)[/.](?:log[-_]?in|sign[-_]?in|auth|authorize|oauth2?|saml2?)(?:[/.]|$)")
_IN_CONTENT = (
    "[not(ancestor::nav or ancestor::header or ancestor::footer or ancestor::aside"
    " or ancestor::dialog or ancestor::script or ancestor::style or ancestor::noscript)]"
)


@dataclass(frozen=True, slots=True)
class PageSigns:
    refreshes_to: str | None = None
    noindex: bool = False
    asks_to_sign_in: bool = False
    says_not_found: bool = False


def is_sign_in_address(url: URL) -> bool:
    return bool(_SIGN_IN.search(f"/{url.host}{url.path}"))


def signs_of(url: URL, reply: HttpReply) -> PageSigns:
    if reply.content_type not in _HTML_TYPES:
        return PageSigns()
    page = etree.fromstring(b"<html>" + reply.body, etree.HTMLParser())
    metas = [
        ((meta.get("name") or meta.get("http-equiv", "")).lower(), meta.get("content", ""))
        for meta in page.xpath(f"//meta{_IN_CONTENT}")
    ]
    refresh = _REFRESH.match(dict(metas).get("refresh", ""))
    rules = [content for name, content in metas if name in ("robots", "casekeep")]
    rules.append(reply.headers.get("X-Robots-Tag", ""))
    words = "".join(page.xpath(f"//body//text(){_IN_CONTENT}")).split()
    is_short = len(" ".join(words)) < _SHORT_PAGE
    fields = {kind.lower() for kind in page.xpath(f"//input{_IN_CONTENT}/@type")}
    has_form = "password" in fields or ("email" in fields and is_sign_in_address(url))
    titles = (page.xpath(f"normalize-space(//{tag})") for tag in ("title", "h1"))
    return PageSigns(
        refreshes_to=refresh[1].strip() if refresh else None,
        noindex=any(
            each.strip() in ("noindex", "none") for each in ",".join(rules).lower().split(",")
        ),
        asks_to_sign_in=is_short and has_form,
        says_not_found=is_short and any(map(_NOT_FOUND.fullmatch, titles)),
    )


def blocks_of(reply: HttpReply) -> Iterable[Block]:
    if reply.content_type == "application/pdf":
        return read_pdf(reply.body)
    if reply.content_type in ("text/markdown", "text/plain"):
        return read_markdown(_text(reply))
    if reply.content_type in _HTML_TYPES:
        return _main_blocks(_text(reply))
    return []


def _text(reply: HttpReply) -> str:
    try:
        return reply.body.decode(reply.charset or "", "replace")
    except LookupError:  # the server names no encoding, or an unknown one
        return reply.body.decode(detect(reply.body, "it", is_page=True), "replace")


def _main_blocks(html: str) -> list[DocHeading | str]:
    """The page's main text. Where the page does not mark that itself, trafilatura finds it.

    Its output loses anchors and garbles code, so it only chooses among our own blocks.
    """
    blocks = page_blocks(html)
    if marks_main_content(html):
        return blocks
    with warnings.catch_warnings(action="ignore"):  # on import, it warns of a missing proxy library
        import trafilatura

    main = _letters(
        trafilatura.extract(html, include_comments=False, prune_xpath=STRUCK_XPATH) or ""
    )

    def is_main(block: DocHeading | str) -> bool:
        if isinstance(block, DocHeading):
            return block.level <= 1 or _letters(block.title) in main
        is_rebuilt = block.startswith("```") or isinstance(block, TableText)
        return is_rebuilt or _letters(block)[:_LETTERS_COMPARED] in main

    return list(filter(is_main, blocks)) if main else blocks


def _letters(text: str) -> str:
    """The text without the spacing, list marks and link targets that two extractors differ in."""
    return re.sub(r"(?m)^ *\d+\. |\(https?://[^)\s]*\)|\W", "", text)
