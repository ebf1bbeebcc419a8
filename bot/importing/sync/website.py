"""Syncs the docs at a sitemap's pages or at one page, within robots.txt and our limits."""

import asyncio
import re
import warnings
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import aiohttp
from lxml import etree
from protego import Protego
from yarl import URL

from bot.importing.docs.markup import UnpublishedError, read_markdown
from bot.importing.docs.pdfs import read_pdf
from bot.importing.docs.sections import Block, sections
from bot.importing.sync.source_run import HttpReply, SourceRun, SyncError, fetch
from bot.text.html_tables import TableText
from bot.text.html_text import (
    STRUCK_XPATH,
    DocHeading,
    marks_main_content,
    page_blocks,
    page_encoding,
)
from memory import InvalidInputError, Section

MAX_PAGES = 5_000
MAX_SITEMAPS = 100
MAX_PAGE_BYTES = 5_000_000
MAX_SITEMAP_BYTES = 50_000_000  # the limit of the sitemap protocol itself
MAX_SITE_BYTES = 1_000_000_000
_REDIRECTS = 5
_LONGEST_CRAWL_DELAY = 60

_LETTERS_COMPARED = 60


class PageGoneError(SyncError):
    """The page no longer exists, or is not ours to read, so a stored copy should go."""


class SignInError(PageGoneError):
    """The page is now behind a sign-in."""


class DraftError(PageGoneError):
    """The page's front matter says that it is not published."""


class SiteLimitError(SyncError):
    """The site is too large, so none of it is changed."""


@dataclass(frozen=True, slots=True)
class Sitemap:
    is_index: bool  # it lists other sitemaps
    locations: list[str]


class Crawler:
    def __init__(self, session: aiohttp.ClientSession, start: URL) -> None:
        self._session, self._start = session, start
        self._agent = session.headers["User-Agent"]
        self._rules = Protego.parse("")
        self._bytes = 0

    async def read_robots(self) -> None:
        """As RFC 9309 says: a site with no robots.txt is open, and one whose file fails is not."""
        _, reply = await self._follow(self._start.with_path("/robots.txt"), MAX_PAGE_BYTES)
        if reply.status == 200:
            self._rules = Protego.parse(reply.body.decode("utf-8-sig", "replace"))
        elif reply.status == 429 or reply.status >= 500:
            raise SyncError(f"its robots.txt answered HTTP {reply.status}")

    async def get(self, url: URL, max_bytes: int) -> tuple[URL, HttpReply]:
        """The address after any redirects, and what it holds."""
        url, reply = await self._follow(url, max_bytes)
        if reply.status == 401:
            raise SignInError("it answered HTTP 401")
        if reply.status != 200:
            error = PageGoneError if reply.status in (403, 404, 410) else SyncError
            raise error(f"it answered HTTP {reply.status}")
        return url, reply

    async def pages_in(self, sitemap: Sitemap, known: Iterable[str]) -> list[str]:
        """Every page of a sitemap and of those that it lists. Any failure fails the listing.

        An empty sitemap among others may be a fault, so the `known` pages then stay listed.
        """
        pages: dict[str, None] = {}
        waiting, seen, has_empty = [sitemap], set[str](), False
        while waiting:
            sitemap = waiting.pop()
            has_empty |= not sitemap.locations
            if not sitemap.is_index:
                pages |= dict.fromkeys(sitemap.locations)
            listed = set(sitemap.locations) - seen if sitemap.is_index else set()
            seen |= listed
            if len(pages) > MAX_PAGES or len(seen) > MAX_SITEMAPS:
                raise SiteLimitError(
                    f"it lists over {MAX_PAGES:,} pages or {MAX_SITEMAPS} sitemaps, which is the "
                    "limit. Add its sitemaps one by one"
                )
            waiting += [await self._sitemap_at(url) for url in listed if self.is_ours(URL(url))]
        return list(pages | dict.fromkeys(known) if pages and has_empty else pages)

    def is_ours(self, url: URL) -> bool:
        """Whether it is on the host that was given. Going from http to https stays there."""
        start = self._start
        is_upgrade = url.scheme == "https" and url.is_default_port() and start.is_default_port()
        is_same_port = (url.scheme, url.port) == (start.scheme, start.port)
        return url.host == start.host and not url.user and (is_same_port or is_upgrade)

    async def _sitemap_at(self, url: str) -> Sitemap:
        try:
            _, reply = await self.get(URL(url), MAX_SITEMAP_BYTES)
            if sitemap := await asyncio.to_thread(parse_sitemap, reply.body):
                return sitemap
        except SyncError as error:
            kind = SignInError if isinstance(error, SignInError) else SyncError
            raise kind(f"it lists the sitemap {url}, but {error}") from None
        raise SyncError(f"it lists {url}, which is not a sitemap")

    async def _follow(self, url: URL, max_bytes: int) -> tuple[URL, HttpReply]:
        for _ in range(_REDIRECTS + 1):
            if not self.is_ours(url):
                raise PageGoneError(f"it leads to another host, {url.host}")
            if not self._rules.can_fetch(str(url), self._agent):
                raise PageGoneError("robots.txt forbids it")
            await asyncio.sleep(
                min(self._rules.crawl_delay(self._agent) or 0, _LONGEST_CRAWL_DELAY)
            )
            reply = await fetch(self._session, "GET", url, max_bytes)
            self._bytes += len(reply.body)
            if self._bytes > MAX_SITE_BYTES:
                raise SiteLimitError(f"it is over the limit of {MAX_SITE_BYTES // 10**6:,} MB")
            if reply.status // 100 != 3 or "Location" not in reply.headers:
                return url, reply
            url = url.join(URL(reply.headers["Location"])).with_fragment(None)
        raise SyncError("it redirects in a circle")


def parse_sitemap(data: bytes) -> Sitemap | None:
    """None for anything that is not a sitemap, such as a page."""
    try:
        if data.startswith(b"\x1f\x8b"):
            data = zlib.decompressobj(wbits=31).decompress(data, MAX_SITEMAP_BYTES)
        parser = etree.XMLParser(resolve_entities=False, no_network=True)
        root = etree.fromstring(data.lstrip(), parser)
    except (zlib.error, etree.XMLSyntaxError):
        if b"<urlset" in data[:2000] or b"<sitemapindex" in data[:2000]:
            raise SyncError("it is a sitemap that is damaged or cut short") from None
        return None
    kind = etree.QName(root).localname
    if kind not in ("urlset", "sitemapindex"):
        return None
    locations = [each.text.strip() for each in root.iterfind("*/{*}loc") if each.text]
    return Sitemap(kind == "sitemapindex", locations)


async def update_pages(run: SourceRun) -> None:
    try:
        documents, is_one_page = await _read_site(run, Crawler(run.session, URL(run.url)))
    except (SyncError, InvalidInputError) as error:
        reason = str(error).removesuffix(".")
        if isinstance(error, PageGoneError) and run.cursor.get("is_one_page"):
            run.count_docs(await run.memory.docs.replace(run.url, {}))
            raise SyncError(f"It is no longer used in answers, because {reason}.") from None
        raise SyncError(f"It cannot be read: {reason}. Nothing was changed.") from None
    staff_only = run.cursor["staff_only"]
    run.count_docs(await run.memory.docs.replace(run.url, documents, staff_only=staff_only))
    if not documents:
        raise SyncError("None of its pages is public, so none is used in answers.")
    await run.save_cursor(is_one_page=is_one_page)


async def _read_site(run: SourceRun, site: Crawler) -> tuple[dict[str, list[Section]], bool]:
    """The pages, and whether the address is one page. No pages means that all were withdrawn."""
    stored = await run.memory.docs.sections(run.url)
    await site.read_robots()
    try:
        url, reply = await site.get(URL(run.url), MAX_SITEMAP_BYTES)
        sitemap = await asyncio.to_thread(parse_sitemap, reply.body)
        pages = await site.pages_in(sitemap, stored) if sitemap else []
    except SignInError:
        if not stored or run.cursor.get("is_one_page"):
            raise
        # The whole site may have gone behind a sign-in, so each stored page is asked.
        run.notes.append("It answered HTTP 401, so only the stored pages were read.")
        run.counts["failed"] += 1
        return await _read_pages(run, site, list(stored), stored), False
    if sitemap:
        documents = await _read_pages(run, site, pages, stored)
    else:
        documents = {str(url): await asyncio.to_thread(_sections, url, reply)}
    if (documents or not pages) and not any(documents.values()):
        raise SyncError("it leads to no page with text on the same host")
    return documents, sitemap is None


async def _read_pages(
    run: SourceRun, site: Crawler, pages: list[str], stored: Mapping[str, list[Section]]
) -> dict[str, list[Section]]:
    """A page that fails keeps its stored version, unless the site says that it is gone.

    If no page can be read, the site may be at fault, so only a sign-in or a draft is believed.
    """
    documents, read, withdrawn = {}, 0, set[str]()
    for done, page in enumerate(pages):
        run.progress("Reading pages", done, len(pages))
        try:
            url, reply = await site.get(URL(page), MAX_PAGE_BYTES)
            documents[page] = await asyncio.to_thread(_sections, url, reply, page)
            read += 1
        except SiteLimitError:
            raise
        except PageGoneError as error:
            run.notes.append(f"Left out {page}: {error}.")
            if isinstance(error, SignInError | DraftError):
                withdrawn.add(page)
            if isinstance(error, DraftError):
                run.counts["drafts"] += 1
        except (SyncError, InvalidInputError, ValueError) as error:
            reason = str(error).removesuffix(".")
            run.notes.append(f"Cannot read {page}: {reason}. Any earlier version is kept.")
            run.counts["failed"] += 1
            documents[page] = stored.get(page, [])
    if not (read or withdrawn):
        raise SyncError("it leads to no page with text on the same host")
    return documents if read else {p: parts for p, parts in stored.items() if p not in withdrawn}


def _sections(url: URL, reply: HttpReply, name: str = "") -> list[Section]:
    if len(reply.body) > MAX_PAGE_BYTES:
        raise SyncError(f"it is over the limit of {MAX_PAGE_BYTES // 10**6} MB")
    try:
        return sections(name or str(url), _blocks(reply), str(url.with_fragment(None)))
    except UnpublishedError:
        raise DraftError("it is a draft") from None


def _blocks(reply: HttpReply) -> Iterable[Block]:
    if reply.content_type == "application/pdf":
        return read_pdf(reply.body)
    if reply.content_type in ("text/markdown", "text/plain"):
        return read_markdown(_text(reply))
    if reply.content_type in ("text/html", "application/xhtml+xml"):
        return _main_blocks(_text(reply))
    return []


def _text(reply: HttpReply) -> str:
    try:
        return reply.body.decode(reply.charset or "", "replace")
    except LookupError:  # the server names no encoding, or an unknown one
        return reply.body.decode(page_encoding(reply.body), "replace")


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
    return re.sub(r"\(https?://[^)\s]*\)|\W", "", text)
