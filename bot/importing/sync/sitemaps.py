"""Reads a sitemap, and tells which of its pages are copies for other versions of the product."""

import re
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from lxml import etree

from bot.importing.sync.source_run import SyncError

MAX_SITEMAP_BYTES = 50_000_000  # the limit of the sitemap protocol itself

_CURRENT = ("latest", "current", "stable")  # the best is last: "latest" can be unreleased
_RELEASE = r"v\d+|v?\d+(?:\.(?:\d+|x))+"
_PRERELEASE = rf"(?:{_RELEASE})[-.]?(?:a|b|alpha|beta|rc|pre|dev)[.\d]*"
_SURE_VERSION = re.compile("|".join([*_CURRENT, _RELEASE]))
_VERSIONED_URL = re.compile(
    rf"(?P<parent>https?://.+?/)(?P<version>{_SURE_VERSION.pattern}|{_PRERELEASE}|\d\d?"
    r"|dev|devel|next|main|master|nightly|beta)(?:/|$)(?P<page>.*)"
)
# In these folders, each version's page has something of its own to say.
_ABOUT_VERSIONS = re.compile(r"/(?:api|blog|news|(?:release|change|upgrad|migrat)[\w-]*)/$")


@dataclass(frozen=True, slots=True)
class Sitemap:
    is_index: bool  # it lists other sitemaps
    locations: list[str]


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
        return _text_sitemap(data.decode("utf-8-sig", "replace"))
    kind = etree.QName(root).localname
    if kind not in ("urlset", "sitemapindex"):
        return None
    locations = [each.text.strip() for each in root.iterfind("*/{*}loc") if each.text]
    return Sitemap(kind == "sitemapindex", locations)


def _text_sitemap(text: str) -> Sitemap | None:
    """It has an address on each line. A few bad lines do not make it a page."""
    lines = [line for line in map(str.strip, text.splitlines()) if line]
    addresses = sum(bool(re.fullmatch(r"https?://\S+", line)) for line in lines)
    return Sitemap(False, lines) if addresses > len(lines) / 2 else None


def other_versions(pages: Sequence[str], wanted: Collection[str] = ()) -> set[str]:
    """The pages that have a more current copy, unless their version is `wanted`.

    A folder such as `dev` or `16` counts as a version only beside one that surely is.
    """
    found = list(filter(None, map(_VERSIONED_URL.fullmatch, pages)))
    parents = {
        each["parent"]
        for each in found
        if _SURE_VERSION.fullmatch(each["version"])
        and each["page"] not in ("", "index.html")
        and not _ABOUT_VERSIONS.search(each["parent"])
    }
    taken, copies = set(pages), set()  # a copy with no version in its address beats all others
    for each in sorted(found, key=lambda each: _rank(each["version"]), reverse=True):
        if each["parent"] in parents:
            plain = each["parent"] + each["page"]
            if plain in taken and each["version"] not in wanted:
                copies.add(each.string)
            taken.add(plain)
    return copies


def _rank(version: str) -> tuple[int, list[int]]:
    if version in _CURRENT:
        return 2, [_CURRENT.index(version)]
    is_released = version.isdigit() or re.fullmatch(_RELEASE, version)
    return (1 if is_released else 0), [int(n) for n in re.findall(r"\d{1,9}", version)]
