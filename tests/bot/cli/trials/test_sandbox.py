"""The command itself, in its own process, used through a real browser."""

import asyncio
import os
import signal
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from tests.support.browser import opened_page
from tests.support.claude import FakeClaude
from tests.support.memory_commands import SSO, casekeep, store_history

expect = pytest.importorskip("playwright.async_api").expect

CHECKOUT = Path(__file__).parents[4]
HTML = '<img src=x onerror="document.title=1"><script>document.title=1</script>'


@asynccontextmanager
async def sandbox(folder, *flags, **environment):
    scratch = folder / "scratch"
    scratch.mkdir()
    async with opened_page() as page:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", "from bot.cli.main import main; main()"),
            *("sandbox", "--no-browser", *flags),
            env=os.environ | {"TMPDIR": str(scratch), "PYTHONPATH": str(CHECKOUT)} | environment,
            stdout=asyncio.subprocess.PIPE,
        )
        try:
            await page.goto((await process.stdout.readline()).decode().split()[-1])
            yield Player(page)
        finally:
            if process.returncode is None:
                process.send_signal(signal.SIGINT)
            await process.communicate()
    assert process.returncode == 0
    assert not list(scratch.glob("casekeep-*"))


class Player:
    def __init__(self, page):
        self.page = page
        self.thread = page.locator(".thread.open")
        self.latest = page.locator(".thread").last
        self.supplied, self.learned = page.locator(".supplied"), page.locator(".learned")

    async def press(self, name, within=None):
        await (within or self.page).get_by_role("button", name=name).last.click()

    async def play(self, part):
        await self.press(part, self.page.get_by_role("group", name="Play as"))

    async def go(self, channel):
        await self.page.locator("nav .channel", has_text=channel).click()
        await expect(self.page.locator("h1")).to_contain_text(channel)

    async def type(self, text, box="New message", within=None):
        field = (within or self.page).get_by_label(box)
        await field.fill(text)
        await field.press("Enter")

    async def try_out(self, title):
        button = self.page.get_by_role("button", name=title)
        await button.click()
        await expect(button).not_to_have_attribute("aria-busy", "true", timeout=120_000)


@pytest.mark.timeout(600)
@pytest.mark.slow
async def test_the_sample_company_as_a_new_user_would_play_it(tmp_path):
    async with sandbox(tmp_path) as me:
        await expect(me.page.locator("nav")).to_contain_text("Casekeep is a Slack support bot")
        await recall_and_isolation(me)
        await approvals_and_drafts(me)
        await home_promise_and_outage(me)
        await erasure_and_starting_over(me)
        await drafts_edits_and_the_way_back(me)
        await by_keyboard_on_a_phone(me)


async def recall_and_isolation(me):
    page = me.page
    await me.try_out("Acme's fault comes back")
    await expect(me.thread).to_contain_text("Set its language to ZPL")
    await expect(me.supplied).to_contain_text("Leeds warehouse")
    await me.play("Engineer")
    await me.press("Why?", me.thread)
    await expect(page.locator(".ephemeral")).to_contain_text("That answer was given")
    await me.play("Customer")
    await expect(page.locator(".ephemeral")).to_have_count(0)
    await me.supplied.get_by_role("link").first.click()
    await expect(me.learned).to_contain_text("worked 1 of 1")
    await expect(page.locator(".account")).to_contain_text("Last tickets")

    await me.try_out("Globex asks the same")
    await expect(me.thread).to_contain_text("no past fix")
    await expect(page.locator("body")).not_to_contain_text("ZPL")
    await me.play("Engineer")
    await me.type(f"Replace the ribbon. {HTML}", "Reply in thread", me.thread)
    await expect(me.thread).to_contain_text(HTML)
    await me.play("Customer")
    await me.press("React with white_check_mark", me.thread.locator(".message").first)
    await expect(me.thread.locator(".state")).to_have_text("Resolved")
    await expect(me.learned).to_contain_text(f"Replace the ribbon. {HTML}")
    await me.try_out("Globex asks the same")
    await expect(me.thread.locator("blockquote")).to_contain_text("onerror")
    await expect(page.locator("img[src=x], body script")).to_have_count(0)
    await expect(page).to_have_title("Casekeep sandbox")


async def approvals_and_drafts(me):
    dialog = me.page.get_by_role("dialog")
    await me.try_out("Globex needs that fix")  # before the step that would have approved it
    await expect(me.thread).to_contain_text("press Resume on")
    for _ in range(3):  # once more than the sample has fixes left
        await me.try_out("Approve a proven fix")
        approve = me.thread.get_by_role("button", name="Approve")
        await expect(approve).to_be_in_viewport()
        await approve.click()
        await expect(approve).to_have_count(0)

    await me.try_out("Review a draft")
    await expect(me.supplied).to_contain_text("Draft 1")
    await me.press("Edit", me.thread)
    await me.press("Cancel", dialog)
    await expect(dialog).to_be_hidden()
    await me.press("Edit", me.thread)
    await dialog.get_by_label("Answer").fill("Add the HS codes, Ines.")
    await me.press("Send", dialog)
    await expect(dialog).to_be_hidden()
    await me.go("ext-initech")
    await me.press("1 reply", me.latest)
    await expect(me.thread).to_contain_text("Add the HS codes, Ines.")


async def home_promise_and_outage(me):
    home, dialog = me.page.locator("#home"), me.page.get_by_role("dialog")
    await me.try_out("Work the queue")
    row = home.locator(".section", has_text="March invoice")
    await expect(row).to_be_in_viewport()
    assign = row.locator("+ .actions").get_by_label("Assign")
    await assign.press("ArrowDown")  # opens the menu, and chooses nobody yet
    assert await assign.input_value() == ""
    await me.page.keyboard.press("Escape")
    await assign.select_option("Priya")
    await expect(row.filter(has_text="No owner")).to_have_count(0)
    await me.go("casekeep and Priya")
    await expect(me.page.get_by_role("button", name="Engineer", pressed=True)).to_be_visible()
    await me.go("Home")
    await home.get_by_role("textbox").fill("RQ-504")
    await home.get_by_role("textbox").press("Enter")
    await expect(home).to_contain_text("that match “RQ-504”")
    await me.press("Edit", home)
    await expect(dialog.get_by_role("textbox")).not_to_have_value("")
    await me.press("Cancel", dialog)

    await me.try_out("Sam makes a promise")
    await expect(home.get_by_role("button", name="Done")).to_be_in_viewport()
    await me.press("Done", home)
    await expect(home).not_to_contain_text("Promises due")

    await me.try_out("An outage hits everyone")
    await expect(me.thread).to_contain_text("3 customers")
    await me.press("Declare incident", me.thread)
    await dialog.get_by_role("textbox").fill("We are looking into it.")
    await dialog.locator("button.primary").click()
    await expect(me.thread).to_contain_text("A new report is told")


async def erasure_and_starting_over(me):
    await me.try_out("Recall, then forget")
    await expect(me.thread).to_contain_text("What I remember for Acme")
    await me.type("/forget all")
    await me.press("Erase")
    await expect(me.page.locator("aside")).not_to_contain_text("Zebra")
    await me.type("/memory pause")
    await me.go("casekeep and Sam")
    await expect(me.page.locator("main")).to_contain_text("Receipt")
    await me.try_out("Acme's fault comes back")
    await expect(me.thread).to_contain_text("Set its language to ZPL")


async def drafts_edits_and_the_way_back(me):
    page, box = me.page, me.page.get_by_label("New message")
    await box.fill("How do I void a label?")
    await me.go("ext-globex")
    await expect(box).to_have_value("")
    await page.go_back()
    await expect(page.locator("h1")).to_have_text("#ext-acme")
    await expect(box).to_have_value("How do I void a label?")

    await box.press("Enter")
    question = me.thread.locator(".message").first
    await expect(question).to_contain_text("void a label")
    await me.press("Edit message", question)
    await page.get_by_role("textbox", name="Edit message").fill("How do I void <two> labels?")
    await me.press("Save")
    await expect(question).to_contain_text("(edited)How do I void <two> labels?")
    await expect(question.get_by_role("button", name="Edit message")).to_be_focused()
    await me.press("Delete message", question)
    await expect(page.locator("main")).not_to_contain_text("<two>")


async def by_keyboard_on_a_phone(me):
    page = me.page
    await page.set_viewport_size({"width": 375, "height": 667})
    await expect(page.locator("nav")).to_be_hidden()
    await page.get_by_role("button", name="Channels").press("Enter")
    await page.get_by_role("button", name="ext-globex").press("Enter")
    await expect(page.locator("h1")).to_have_text("#ext-globex")
    await page.get_by_role("button", name="Channels").press("Enter")
    await page.go_back()
    await expect(page.get_by_role("heading", name="#ext-globex")).to_be_visible()
    toggle = me.latest.locator(".summary button")
    await toggle.press("Enter")
    await expect(toggle).to_have_attribute("aria-expanded", "true")
    await expect(toggle).to_be_focused()
    await page.get_by_role("button", name="Skip to the message box").press("Enter")
    await expect(page.get_by_label("New message")).to_be_focused()
    await expect(page.get_by_label("New message")).to_be_in_viewport(ratio=1)
    assert await page.locator("html").evaluate("html => html.scrollWidth") == 375


@pytest.mark.timeout(600)
@pytest.mark.slow
async def test_a_bug_the_clock_and_a_dm(tmp_path):
    async with sandbox(tmp_path) as me:
        await back_stays_in_the_page_on_a_phone(me)
        await a_bug_is_fixed(me)
        await a_reminder_comes_when_the_clock_moves(me)
        await me.go("casekeep and Dana")
        await me.type("How do I get a refund for an unused label?")
        await expect(me.page.locator("main")).to_contain_text("within 28 days")


async def back_stays_in_the_page_on_a_phone(me):
    page, desktop = me.page, me.page.viewport_size
    await page.set_viewport_size({"width": 375, "height": 667})
    await me.go("ext-acme")  # the channel that was already open behind the list
    await me.press("Memory", page.locator("#panes"))
    for pane in ("main", "nav"):
        await page.go_back()
        await expect(page.locator(pane)).to_be_visible()
    assert "channel=C" in page.url  # or what is pressed next has nowhere to happen
    await page.set_viewport_size(desktop)


async def a_bug_is_fixed(me):
    main, dialog = me.page.locator("main"), me.page.get_by_role("dialog")
    for _ in range(2):  # it can be played again
        await me.try_out("A bug is reported twice")
    await expect(me.thread).to_contain_text("2 customers")
    await expect(me.thread).to_contain_text("The tracker says that it is fixed")
    card = me.page.locator(".thread", has_text="The tracker says").last
    await me.press("Update all", card)
    await dialog.get_by_role("textbox").fill("Manifests list every parcel again.")
    await dialog.get_by_role("checkbox", name="Acme: Say when the manifest fix ships").check()
    await me.press("Preview", dialog)
    await expect(main).to_contain_text("each of 2 threads, and close 1 promise")
    await me.press("Post to 2 threads")
    await expect(main).to_contain_text("on its way to 2 threads")
    await me.press("Resolve all", card)
    await me.press("Close the issue")
    await expect(main).to_contain_text("Closed, with 2 tickets")
    await me.go("ext-globex")
    await expect(me.latest.locator(".state")).to_have_text("Resolved")
    await me.press("replies", me.latest)
    await expect(me.thread).to_contain_text("Manifests list every parcel again.")


async def a_reminder_comes_when_the_clock_moves(me):
    main, dialog = me.page.locator("main"), me.page.get_by_role("dialog")
    await me.type("/memory issue Dark mode")  # for an open issue to choose
    await me.try_out("Work the queue")
    await me.go("support-staff")
    # The issue's own card comes within ten seconds, so it may be above or below this one.
    card = me.page.locator(".thread", has_text="March invoice").first
    await me.press("Link to issue", card)
    menu = dialog.get_by_label("An open issue")
    await menu.select_option(index=1)
    await menu.select_option("None")
    await dialog.get_by_label("Title").fill("Pickups are billed twice")
    await dialog.locator("button.primary").click()
    await expect(card).to_contain_text("Pickups are billed twice")

    await expect(main).not_to_contain_text("Still waiting")
    await me.press("+1 hour")
    await expect(main).to_contain_text("Still waiting after 6")


@pytest.mark.slow
async def test_claude_answers_from_a_copy_of_my_store(tmp_path):
    await asyncio.to_thread(store_history)
    original = (tmp_path / "data/casekeep.db").read_bytes()
    async with FakeClaude.start() as claude:
        claude.answers.add(f"Upload the **metadata** again. {HTML}")
        keys = {"ANTHROPIC_API_KEY": claude.api_key, "ANTHROPIC_BASE_URL": claude.url}
        async with sandbox(tmp_path, "--my-store", "--claude", **keys) as me:
            await me.type("/recall")
            await expect(me.page.get_by_role("alert")).to_contain_text("Switch to the engineer")
            await me.press("Ask this again", me.page.locator(".item", has_text=SSO))
            await expect(me.page.get_by_label("New message")).to_have_value(SSO)
            await me.press("Post")
            await expect(me.thread.locator(".text strong")).to_have_text("metadata")
            await expect(me.supplied).to_contain_text("T-1")
            await expect(me.page.locator("img[src=x], body script")).to_have_count(0)
    assert (tmp_path / "data/casekeep.db").read_bytes() == original


def test_without_a_store_it_says_how_to_get_one():
    assert "casekeep import" in casekeep("sandbox", "--my-store", code=1).stderr
