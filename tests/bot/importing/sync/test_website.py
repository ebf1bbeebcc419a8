import asyncio

import pytest

from bot.importing.sync import website
from bot.importing.sync.syncer import Syncer
from bot.settings import Settings
from tests.support.helpdesks import FakeSite
from tests.support.memory_commands import casekeep, reported


def page(title, text):
    return f"<title>Docs</title><nav>Pricing</nav><main><h1 id=top>{title}</h1><p>{text}</p></main>"


async def run(*arguments, code=0):
    return await asyncio.to_thread(reported, *arguments, code=code)


async def names(site):
    return [doc["name"].removeprefix(site.url) for doc in await run("docs", "list")]


async def test_a_sitemap_is_followed_on_its_own_host_and_within_robots(site):
    async with FakeSite.start() as other:
        site.pages = {
            f"/{name}": page(name, f"About {name}.") for name in ("a", "b", "c", "secret")
        }
        site.pages["/sso"] = page("Rotate the certificate", "Upload the new metadata.")
        site.pages["/robots.txt"] = "User-agent: *\nDisallow: /secret*"
        site.redirects = {"/away": f"{other.url}/x", "/old": "/sso", "/sneaky": "/secret"}
        site.list("/map.xml", "/one.xml", "/map.xml", f"{other.url}/map.xml", index=True)
        site.list("/one.xml", "/old", "/a", "/b", "/c", "/secret", "/sneaky", "/away", other.url)
        assert (await run("docs", "add", f"{site.url}/map.xml"))["added"] == 4
        assert other.requests == [] and "/secret" not in site.requests

    await asyncio.to_thread(casekeep, "remember", "--customer", "a", "--key", "k", "--value", "v")
    doc = (await run("recall", "--customer", "a", "How do I rotate the certificate?"))["docs"][0]
    assert doc["url"] == f"{site.url}/sso#top"

    site.list("/one.xml", "/old", "/a", "/b")
    site.pages["/a"], site.faults["/b"] = page("a", "New words."), [500] * 3
    counts = (await run("sync", code=1))["sources"][0]["counts"]
    assert counts == {"added": 0, "updated": 1, "unchanged": 2, "removed": 1, "failed": 1}

    site.list("/one.xml")
    await run("sync", code=1)
    del site.pages["/one.xml"]
    await run("sync", code=1)
    assert await names(site) == ["/a", "/b", "/old"]

    assert await run("docs", "remove", f"{site.url}/map.xml") == {"removed": 3}
    assert await run("sync") == {"sources": []}


async def test_a_page_goes_when_the_site_says_so_and_not_for_an_empty_sitemap(site, memory):
    site.pages = {f"/{name}": page(name, f"About {name}.") for name in "abcd"}
    site.list("/map.xml", "/one.xml", "/two.xml", index=True)
    site.list("/one.xml", "/a", "/b")
    site.list("/two.xml", "/c")
    syncer = Syncer(Settings(), memory)
    await syncer.add_site(f"{site.url}/map.xml", None)
    await syncer.add_site(f"{site.url}/d", None)

    site.list("/two.xml")
    site.faults |= {"/b": [403], "/d": [404]}
    await syncer.sync_all()
    assert [doc.name.removeprefix(site.url) for doc in await memory.docs.list()] == ["/a", "/c"]


async def test_the_main_text_is_found_on_a_page_that_does_not_mark_it(site, memory):
    steps = "Open the settings, choose Security and upload the file from your provider. " * 4
    links = "".join(f'<li><a href="/{n}">Pricing {n}</a></li>' for n in range(20))
    site.pages["/sso"] = (
        f'<html><title>SSO</title><body><div class="sidebar"><ul>{links}</ul></div>'
        f'<div class="content"><h1>SSO</h1><p>{steps}</p><h2 id="check">Check it</h2>'
        f"<p>Then sign in again. {steps}</p><pre>cd /srv\nmake</pre></div>"
        '<div class="footer">Cookies</div></body></html>'
    )
    syncer, url = Syncer(Settings(), memory), f"{site.url}/sso"
    await syncer.add_site(url, staff_only=True)
    _, staff_only = await syncer.add_site(url, staff_only=None)
    first, second = (await memory.docs.sections(url))[url]
    assert (first.heading, first.text, staff_only) == ("SSO", steps.strip(), True)
    assert (second.heading, second.url) == ("SSO > Check it", f"{url}#check")
    assert "cd /srv\nmake" in second.text and "Cookies" not in second.text


@pytest.mark.parametrize(
    ("limit", "reason"), [("MAX_PAGES", "pages"), ("MAX_SITE_BYTES", "MB"), (None, "robots.txt")]
)
async def test_a_site_that_cannot_be_read_is_not_followed(site, memory, monkeypatch, limit, reason):
    site.list("/map.xml", "/a", "/b")
    if limit:
        monkeypatch.setattr(website, limit, 1)
    else:
        site.faults["/robots.txt"] = [503] * 3
    syncer = Syncer(Settings(), memory)
    report, _ = await syncer.add_site(f"{site.url}/map.xml", None)
    assert reason in report.error
    assert await syncer.sync_all() == []


@pytest.mark.parametrize("closed", [["/a", "/b"], ["/a", "/b", "/map.xml"], ["/a", "/b", "/1.xml"]])
async def test_the_pages_of_a_site_that_asks_for_a_sign_in_go_until_it_opens(site, memory, closed):
    site.pages = {f"/{name}": page(name, f"About {name}.") for name in "ab"}
    site.list("/map.xml", "/1.xml", index=True)
    site.list("/1.xml", "/a", "/b")
    syncer = Syncer(Settings(), memory)
    await syncer.add_site(f"{site.url}/map.xml", None)
    for status, left in [(404, 2), (503, 2), (401, 0)]:
        site.faults = {path: [status] * 3 for path in closed}
        (report,) = await syncer.sync_all()
        assert report.error and len(await memory.docs.list()) == left
    site.faults = {}
    await syncer.sync_all()
    assert len(await memory.docs.list()) == 2
