"""Headless Chromium for tests. Import the fixture: `from tests.support.browser import page`."""

import os
import shutil
from contextlib import asynccontextmanager

import pytest

LAPTOP = {"width": 1366, "height": 768}
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
# Without these, Chromium calls home at every start.
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def _missing(what):
    if os.environ.get("REQUIRE_BROWSER") == "1":
        pytest.fail(f"REQUIRE_BROWSER is set, but {what}")
    pytest.skip(f"Pages are not tested: {what}")


@asynccontextmanager
async def opened_page(**options):
    """Fails at the end if a script threw, or a content security policy was broken."""
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if program is None:
        _missing("chromium is not on PATH")
    try:
        from playwright.async_api import async_playwright, expect
    except ImportError:
        _missing("playwright is not installed")

    expect.set_options(timeout=30_000)
    problems = []

    def on_console(message):
        if "Content Security Policy" in message.text:
            problems.append(message.text)

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=_FLAGS)
        try:
            page = await browser.new_page(**{"viewport": LAPTOP} | options)
            page.on("pageerror", problems.append)
            page.on("console", on_console)
            yield page
        finally:
            await browser.close()
    assert not problems


@pytest.fixture
async def page():
    """A page of Playwright's async API, in a laptop-sized window."""
    async with opened_page() as opened:
        yield opened
