import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from bot.importing.sync import website
from bot.importing.sync.syncer import Syncer, sources_with_states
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
    site.faults |= {"/b": [410], "/d": [404]}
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


async def stored(site, memory):
    docs = await memory.docs.sections(f"{site.url}/map.xml")
    return {name.removeprefix(site.url): parts[0].text for name, parts in docs.items()}


async def follow(site, memory, *paths):
    site.pages |= {path: page("Guide", f"About {path}.") for path in paths}
    site.list("/map.xml", *paths)
    syncer = Syncer(Settings(), memory)
    await syncer.add_site(f"{site.url}/map.xml", None)
    return syncer


async def test_only_the_current_copy_is_read_unless_paths_say_otherwise(site, monkeypatch):
    monkeypatch.setattr(website, "MAX_PAGES", 3)
    paths = ["/1.0/sso", "/2.0/sso", "/latest/sso", "/1.0/fax", "/blog/hello"]
    site.pages = {path: page("Guide", f"About {path}.") for path in paths}
    site.list("/map.xml", *paths)
    add = "docs", "add", f"{site.url}/map.xml"
    assert (await run(*add))["copies"] == 2
    assert await names(site) == ["/1.0/fax", "/blog/hello", "/latest/sso"]
    assert "/2.0/sso" not in site.requests

    chosen = await run(*add, "--include", "/1.0/", "--include", "2.0", "--exclude", "f*")
    assert chosen["excluded"] == 3
    await run("sync")
    await run(*add, "--staff-only")
    assert await names(site) == ["/1.0/sso", "/2.0/sso"]

    refused = await asyncio.to_thread(casekeep, *add, "--include", "3.0", code=1)
    assert "--include" in refused.stderr and len(await names(site)) == 2
    assert (await run(*add, "--include", "*"))["copies"] == 2


async def test_a_folders_excluded_files_go_unless_they_were_added_by_themselves(memory, tmp_path):
    folder = tmp_path / "handbook"
    for name in ("sso.md", "api/keys.md", "old/fax.md", "older/pager.md"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"About {name}.")
    await run("docs", "add", folder)
    await run("docs", "add", folder / "api")
    counts = await run("docs", "add", folder, "--exclude", "./old/", "--exclude", "api")
    assert (counts["excluded"], counts["removed"]) == (2, 1)
    await asyncio.to_thread(casekeep, "docs", "add", folder, "--include", "typo", code=1)
    assert [doc.name for doc in await memory.docs.list()] == ["keys.md", "older/pager.md", "sso.md"]


FORM = "<h1>Welcome back</h1><form><input name=user><input type=Password></form>"
NOINDEX = '<meta name="ROBOTS" content="NoIndex, follow">'


def refresh(content):
    return f'<meta http-equiv="Refresh" content="{content}">'


async def test_what_stands_in_for_a_page_is_followed_or_named_and_never_stored(site, memory):
    gone = ["/noindex", "/header", "/form", "/email", "/script", "/idp", "/home", "/merged"]
    doubtful = ["/missing", "/absent", "/locked", "/circle"]
    real = ["/moved", "/reloads", "/box", "/renamed"]
    syncer = await follow(site, memory, *gone, *doubtful, *real)
    site.headers["/header"] = {"X-Robots-Tag": "noindex"}
    site.pages |= {
        "/": page("Home", "Welcome."),
        "/noindex": NOINDEX + page("Seite nicht gefunden", "Leider."),
        "/account": FORM,
        "/users/sign_in": "<h1>Hello</h1><form><input type=email></form>",
        "/merged": refresh("0;url=box"),
        "/missing": page("404: Page not found", "Sorry."),
        "/absent": page("404 Not Found", "nginx"),
        "/locked": FORM,
        "/circle": refresh("0;url=/round"),
        "/round": refresh("0;url=/circle"),
        "/moved": NOINDEX + refresh("3; URL='new#top'") + "Redirecting...",
        "/new": page("Guide", "New words."),
        "/reloads": refresh("5") + refresh("900;url=/account") + page("Error 404", "It means."),
        "/box": f"<noscript>{refresh('0;url=/')}</noscript><nav>{FORM}</nav>{page('A', 'Box.')}",
        "/help/login": page("Sign in", "Press the button."),
    }
    async with FakeSite.start() as provider:
        site.redirects = {
            "/form": "/account",
            "/email": "/users/sign_in",
            "/script": "/login?next=/script",
            "/idp": f"{provider.url}/oauth2/authorize",
            "/home": "/",
            "/renamed": "/help/login",
        }
        (report,) = await syncer.sync_all()
        assert provider.requests == []
    assert await stored(site, memory) == {
        **{path: f"About {path}." for path in doubtful},
        "/moved": "New words.",
        "/reloads": "It means.",
        "/box": "Box.",
        "/renamed": "Press the button.",
    }
    for path, note in zip(gone + doubtful, report.notes, strict=True):
        assert f"{site.url}{path}:" in note


async def test_a_page_that_loses_its_text_is_kept_and_named(site, memory):
    syncer = await follow(site, memory, "/a", "/b")
    site.pages["/a"] = "<title>Docs</title><div id=root></div><script src=app.js></script>"
    (report,) = await syncer.sync_all()
    assert await stored(site, memory) == {"/a": "About /a.", "/b": "About /b."}
    assert f"{site.url}/a: it has no text" in report.notes[0]


async def test_a_site_that_redirects_everything_to_a_sign_in_is_withdrawn(site, memory):
    syncer = await follow(site, memory, "/a", "/b")
    site.pages["/account"] = FORM
    site.redirects = dict.fromkeys(["/robots.txt", "/map.xml", "/a", "/b"], "/account")
    (report,) = await syncer.sync_all()
    assert report.error and await stored(site, memory) == {}


@pytest.mark.parametrize("body", [page("Maintenance", "Back soon."), "", "<!-- -->"])
async def test_a_page_in_place_of_the_sitemap_changes_nothing(site, memory, body):
    syncer = await follow(site, memory, "/a")
    site.pages["/other"], site.redirects["/map.xml"] = body, "/other"
    (report,) = await syncer.sync_all()
    assert "no longer a sitemap" in report.error and list(await stored(site, memory)) == ["/a"]


async def test_the_rest_of_an_index_is_read_and_each_bad_sitemap_is_named(site, memory):
    syncer = await follow(site, memory, "/a")
    site.pages |= {"/b": page("B", "Bees."), "/cut.xml": "<urlset><url>", "/page": page("P", "P.")}
    site.pages["/sitemap.txt"] = f"{site.url}/b\n"
    async with FakeSite.start() as other:
        bad = ["/404.xml", "/cut.xml", "/page", "http://[", f"{other.url}/map.xml"]
        site.list("/map.xml", *bad, "/sitemap.txt", index=True)
        (report,) = await syncer.sync_all()
        assert other.requests == []
    assert set(await stored(site, memory)) == {"/a", "/b"}
    assert report.counts["failed"] == 4
    assert all(f"{each}: " in " ".join(report.notes) for each in bad)


async def test_a_text_sitemap_is_a_list_of_pages_and_other_text_is_a_page(site):
    site.pages = {f"/{name}": page(name, f"About {name}.") for name in "ab"}
    site.pages["/sitemap.txt"] = f"\ufeff{site.url}/a\r\n\r\nnonsense\r\n{site.url}/b \r\n"
    site.pages["/notes.txt"] = f"Sign in here:\n{site.url}/a"
    added = await asyncio.to_thread(casekeep, "docs", "add", f"{site.url}/sitemap.txt")
    assert "Left out nonsense" in added.stderr
    await run("docs", "add", f"{site.url}/notes.txt")
    assert await names(site) == ["/a", "/b", "/notes.txt"]


@pytest.mark.parametrize(("answered", "left"), [(3, ["/a"]), (0, [])])
async def test_refused_pages_stay_for_a_week_while_the_sync_fails(
    site, memory, monkeypatch, answered, left
):
    syncer = await follow(site, memory, "/a", "/b")

    async def sync(day, challenges_after):
        now = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=day)
        monkeypatch.setattr(memory, "clock", lambda: now)
        site.requests, site.challenges_after = [], challenges_after
        (report,) = await syncer.sync_all()
        return bool(report.error), sorted(await stored(site, memory))

    assert await sync(0, answered) == (True, ["/a", "/b"])
    assert await sync(1, 99) == (False, ["/a", "/b"])  # which starts the week again
    for day in (2, 8):
        assert await sync(day, answered) == (True, ["/a", "/b"])
    assert (await sync(9, answered))[1] == left


@pytest.mark.parametrize(
    ("faults", "is_retried_soon"),
    [
        ({"/b": 403}, False),
        ({"/map.xml": 403, "/a": 403, "/b": 403}, False),
        ({"/a": 404, "/b": 404}, False),
        ({"/map.xml": 503}, True),
        ({"/robots.txt": 503}, True),
    ],
)
async def test_a_failed_sync_is_retried_soon_only_if_it_crawled_nothing(
    site, memory, monkeypatch, faults, is_retried_soon
):
    syncer, start = await follow(site, memory, "/a", "/b"), memory.clock()
    site.faults = {path: [status] * 20 for path, status in faults.items()}

    async def asks_after(**waited):
        monkeypatch.setattr(memory, "clock", lambda: start + timedelta(**waited))
        site.requests = []
        await syncer.sync_due()
        return bool(site.requests)

    assert await asks_after(days=1)
    [(_, state)] = await sources_with_states(Settings(), memory.database)
    assert state.error
    assert await asks_after(days=1, minutes=16) is is_retried_soon
    assert await asks_after(days=2)


async def test_a_robots_file_on_another_host_is_obeyed(site, memory):
    async with FakeSite.start() as other:
        other.pages["/rules.txt"] = "User-agent: *\nDisallow: /secret"
        site.redirects["/robots.txt"] = f"{other.url}/rules.txt"
        await follow(site, memory, "/a", "/secret")
    assert list(await stored(site, memory)) == ["/a"] and "/secret" not in site.requests
