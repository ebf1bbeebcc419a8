"""Finds the signs that a page which answered 200 is not the page that was asked for."""

import re
from dataclasses import dataclass

from lxml import etree
from yarl import URL

from bot.importing.sync.source_run import HttpReply

HTML_TYPES = ("text/html", "application/xhtml+xml")

_SHORT_PAGE = 600  # characters. A longer page is about signing in, or about an error
_REFRESH = re.compile(r"""(?i)\s*(?:10|\d)(?:\.\d*)?\s*[;,]\s*(?:url\s*=\s*)?["']?([^"']+)""")
_NOT_FOUND = re.compile(r"(?i)\W*(?:404\W*)?page not found\W*(?:[|\-\u2013\u2014\u00b7].*)?")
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
    if reply.content_type not in HTML_TYPES:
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
