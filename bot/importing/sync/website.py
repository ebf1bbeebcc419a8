"""Syncs the docs at a sitemap's pages or at one page, within robots.txt and our limits."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from functools import partial
from urllib.parse import unquote

from protego import Protego
from yarl import URL

from bot.importing.docs import PathFilter
from bot.importing.docs.markup import UnpublishedError
from bot.importing.docs.sections import sections
from bot.importing.sync.sitemaps import MAX_SITEMAP_BYTES, Sitemap, other_versions, parse_sitemap
from bot.importing.sync.source_run import HttpReply, SourceRun, SyncError, fetch
from bot.importing.sync.web_page import blocks_of, is_sign_in_address, signs_of
from memory import InvalidInputError, Section
from memory.text import counted

MAX_PAGES = 5_000
MAX_LISTED = 500_000  # before copies and excluded pages are left out
MAX_SITEMAPS = 100
MAX_PAGE_BYTES = 5_000_000
MAX_SITE_BYTES = 1_000_000_000
_REFUSAL_BELIEVED_AFTER = timedelta(weeks=1)
_REDIRECTS = 5
_LONGEST_CRAWL_DELAY = 60


class PageGoneError(SyncError):
    """The page no longer exists, or is not ours to read, so a stored copy should go."""


class SignInError(PageGoneError):
    """The page is now behind a sign-in."""


class RefusedError(SyncError):
    """It answered 403, which bot protection also does for a while to pages that are public."""


class DraftError(PageGoneError):
    """The page's front matter says that it is not published."""


class SiteLimitError(SyncError):
    """The site is too large, so none of it is changed."""


class Crawler:
    def __init__(self, run: SourceRun) -> None:
        self._run, self._start = run, URL(run.url)
        self._agent = run.session.headers["User-Agent"]
        self._rules = Protego.parse("")
        self._bytes = 0
        self.addresses_asked = 0  # without robots.txt and redirects
        self.refused_since: dict[str, str] = dict(run.cursor.get("refused_since", {}))

    async def read_robots(self) -> None:
        """As RFC 9309 says: a site with no robots.txt is open, and one whose file fails is not.

        The file may be on another host, and its rules are still those of this one.
        """
        url = self._start.with_path("/robots.txt")
        for _ in range(_REDIRECTS + 1):
            reply = await fetch(self._run.session, "GET", url, MAX_PAGE_BYTES)
            if not reply.redirects_to:
                break
            url = url.join(URL(reply.redirects_to))
        if reply.status == 200:
            self._rules = Protego.parse(reply.body.decode("utf-8-sig", "replace"))
        elif reply.status == 429 or reply.status >= 500:
            raise SyncError(f"its robots.txt answered HTTP {reply.status}")

    async def get(self, asked: URL, max_bytes: int) -> tuple[URL, HttpReply]:
        """The address after any redirects, and what it holds."""
        url = asked
        self.addresses_asked += 1
        for _ in range(_REDIRECTS + 1):
            reply = await self._fetch(url, max_bytes)
            if reply.redirects_to:
                url = self._redirect(url, reply.redirects_to)
                continue
            self._check_status(str(asked), reply.status)
            signs = await asyncio.to_thread(signs_of, url, reply)
            if signs.refreshes_to and (to := self._redirect(url, signs.refreshes_to)) != url:
                url = to
                continue
            if signs.asks_to_sign_in and url.path.rstrip("/") != asked.path.rstrip("/"):
                raise SignInError("it leads to a sign-in")
            if signs.noindex:
                raise PageGoneError("it is marked noindex")
            if signs.asks_to_sign_in or signs.says_not_found:  # a guess, so it removes nothing
                raise SyncError('it looks like a sign-in form or "Page not found"')
            return url, reply
        raise SyncError("it redirects in a circle")

    async def pages_in(self, sitemap: Sitemap, known: Iterable[str]) -> list[str]:
        """Every page of a sitemap and of those that it lists.

        If one among them is empty or cannot be read, the `known` pages stay listed.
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
            if len(pages) > MAX_LISTED or len(seen) > MAX_SITEMAPS:
                raise SiteLimitError(
                    f"it lists over {MAX_LISTED:,} pages or {MAX_SITEMAPS} sitemaps, which is the "
                    "limit. Add its sitemaps one by one"
                )
            waiting += filter(None, [await self._sitemap_at(url) for url in sorted(listed)])
        is_partial = has_empty and (pages or self._run.counts["failed"])
        return list(pages | dict.fromkeys(known) if is_partial else pages)

    def is_ours(self, url: URL) -> bool:
        """Whether it is on the host that was given. Going from http to https stays there."""
        start = self._start
        is_upgrade = url.scheme == "https" and url.is_default_port() and start.is_default_port()
        is_same_port = (url.scheme, url.port) == (start.scheme, start.port)
        return url.host == start.host and not url.user and (is_same_port or is_upgrade)

    async def _sitemap_at(self, url: str) -> Sitemap | None:
        """None if it is on another host. One that cannot be read is taken as empty."""
        try:
            if not self.is_ours(URL(url)):
                self._run.notes.append(f"Left out the sitemap {url}: it is on another host.")
                return None
            _, reply = await self.get(URL(url), MAX_SITEMAP_BYTES)
            if sitemap := await asyncio.to_thread(parse_sitemap, reply.body):
                return sitemap
            reason = "it is not a sitemap"
        except SiteLimitError:
            raise
        except (SyncError, ValueError) as error:
            reason = str(error)
        self._run.notes.append(f"Cannot read the sitemap {url}: {reason}. Known pages are kept.")
        self._run.counts["failed"] += 1
        return Sitemap(False, [])

    async def _fetch(self, url: URL, max_bytes: int) -> HttpReply:
        if not self.is_ours(url):
            raise PageGoneError(f"it leads to another host, {url.host or 'which it does not name'}")
        if not self._rules.can_fetch(str(url), self._agent):
            raise PageGoneError("robots.txt forbids it")
        await asyncio.sleep(min(self._rules.crawl_delay(self._agent) or 0, _LONGEST_CRAWL_DELAY))
        reply = await fetch(self._run.session, "GET", url, max_bytes)
        self._bytes += len(reply.body)
        if self._bytes > MAX_SITE_BYTES:
            raise SiteLimitError(f"it is over the limit of {MAX_SITE_BYTES // 10**6:,} MB")
        return reply

    def _redirect(self, url: URL, location: str) -> URL:
        """A page about signing in can have such an address too, but it is open and has no query."""
        to = url.join(URL(location)).with_fragment(None)
        is_plain = self.is_ours(to) and self._rules.can_fetch(str(to), self._agent) and not to.query
        if is_sign_in_address(to) and not is_sign_in_address(url) and not is_plain:
            raise SignInError("it leads to a sign-in")
        return to

    def _check_status(self, address: str, status: int) -> None:
        if status == 403:
            now = self._run.memory.clock()
            since = datetime.fromisoformat(self.refused_since.setdefault(address, now.isoformat()))
            if now - since >= _REFUSAL_BELIEVED_AFTER:
                raise SignInError("it has answered HTTP 403 for a week")
            raise RefusedError("it answered HTTP 403")
        if status != 200:
            errors = {401: SignInError, 404: PageGoneError, 410: PageGoneError}
            raise errors.get(status, SyncError)(f"it answered HTTP {status}")
        self.refused_since.pop(address, None)


async def update_pages(run: SourceRun) -> None:
    site = Crawler(run)
    try:
        documents, is_one_page = await _read_site(run, site)
    except (SyncError, InvalidInputError) as error:
        reason = str(error).removesuffix(".")
        if isinstance(error, PageGoneError) and run.cursor.get("is_one_page"):
            run.count_docs(await run.memory.docs.replace(run.url, {}))
            raise SyncError(f"It is no longer used in answers, because {reason}.") from None
        raise SyncError(f"It cannot be read: {reason}. Nothing was changed.") from None
    finally:
        await run.save_cursor(refused_since=site.refused_since, crawled=site.addresses_asked > 1)
    staff_only = run.cursor["staff_only"]
    run.count_docs(await run.memory.docs.store(run.url, documents, staff_only=staff_only))
    await run.memory.docs.index(partial(run.progress, "Indexing"))
    if not documents:
        raise SyncError("None of its pages is public, so none is used in answers.")
    await run.save_cursor(is_one_page=is_one_page)
    if refused := sum(bool(documents.get(page)) for page in site.refused_since):
        raise SyncError(
            f"It refused {counted(refused, 'page')} (HTTP 403). After a week of that, a page is no "
            "longer used. If the site has bot protection, let the user agent Casekeep through."
        )


async def _read_site(run: SourceRun, site: Crawler) -> tuple[dict[str, list[Section]], bool]:
    """The pages, and whether the address is one page. No pages means that all were withdrawn."""
    stored = await run.memory.docs.sections(run.url)
    await site.read_robots()
    try:
        url, reply = await site.get(URL(run.url), MAX_SITEMAP_BYTES)
    except (SignInError, RefusedError) as error:
        if not stored or run.cursor.get("is_one_page"):
            raise
        # The whole site may have gone behind a sign-in, so each stored page is asked.
        run.notes.append(f"Only the stored pages were read, because {error}.")
        run.counts["failed"] += 1
        return await _read_pages(run, site, _chosen(run, list(stored)), stored), False
    if sitemap := await asyncio.to_thread(parse_sitemap, reply.body):
        pages = await asyncio.to_thread(_chosen, run, await site.pages_in(sitemap, stored))
        documents = await _read_pages(run, site, pages, stored)
    elif stored and run.cursor.get("is_one_page") is False:
        raise SyncError("it is no longer a sitemap")
    else:
        documents = {str(url): await asyncio.to_thread(_sections, url, reply)}
    if documents and not any(documents.values()):
        raise SyncError("it leads to no page with text on the same host")
    return documents, sitemap is None


def _chosen(run: SourceRun, listed: list[str]) -> list[str]:
    """The pages that the operator wants, without their copies for other versions."""
    paths = PathFilter(**run.cursor.get("paths", {}))
    pages = [page for page in listed if paths.allows(unquote(re.sub(r"^\w+://[^/]*", "", page)))]
    if listed and not pages:
        raise SyncError("--include and --exclude leave no page. Add it again with other patterns")
    copies = other_versions(pages, {name for each in paths.include for name in each.split("/")})
    run.counts.update(+Counter(excluded=len(listed) - len(pages), copies=len(copies)))
    if copies:
        run.notes.append(
            f"Left out {counted(len(copies), 'page')} with a more current copy, such as "
            f"{min(copies)}. To read a version, name it with --include."
        )
    if len(pages) - len(copies) > MAX_PAGES:
        raise SiteLimitError(
            f"it lists over {MAX_PAGES:,} pages, which is the limit. Choose some with --include"
        )
    return [page for page in pages if page not in copies]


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
            is_sent_home = url.path == "/" and URL(page).path not in ("/", "/index.html")
            if is_sent_home or (str(url) != page and str(url) in pages):
                raise PageGoneError(f"it now leads to {url}")
            documents[page] = await asyncio.to_thread(_sections, url, reply, page)
            if stored.get(page) and not documents[page]:
                raise SyncError("it has no text now, perhaps because a script writes it")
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
        return sections(name or str(url), blocks_of(reply), str(url.with_fragment(None)))
    except UnpublishedError:
        raise DraftError("it is a draft") from None
