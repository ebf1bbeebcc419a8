import io

import pytest
from PIL import Image

from bot.slack.manifest import EVENTS
from memory import Section
from tests.support.claude_replies import Gate, call, citing, say
from tests.support.stores import sqlite_only
from tests.support.world import SSO


def screenshot():
    Image.new("RGB", (40, 30), "red").save(png := io.BytesIO(), "PNG")
    return png.getvalue()


async def test_a_screenshot_goes_to_the_model_and_a_log_is_trimmed_and_fetched_once(world):
    lines = [f"2026-03-02 10:00:00 INFO step {n} done" for n in range(5000)]
    lines[2500] = "2026-03-02 10:00:00 ERROR disk quota exceeded"
    files = [
        world.slack.add_file("screen.png", screenshot()),
        world.slack.add_file("app.log", "\n".join(lines)),
    ]
    root = await world.say(world.dana, world.acme, files=files)
    [prompt] = world.prompts
    assert [block["type"] for block in prompt.media] == ["image"]
    assert "disk quota exceeded" in prompt.user_text
    assert len(prompt.user_text) < 10_000

    world.claude.answers.add(
        call("read_result", result_id=f"file-{files[1].id}", find="step 1234 "),
        call("read_result", result_id=f"file-{files[1].id}", find="step 12 ", offset=50_000),
    )
    await world.say(world.dana, root, "What happened at step 1234?")
    found, past_the_offset = world.prompts[-1].results("read_result")
    assert "step 1234 done" in found and "No match" in past_the_offset
    assert [each.arguments["file"] for each in world.slack.called("download")].count(
        files[1].id
    ) == 1


@sqlite_only
@pytest.mark.parametrize("way", ["event", "tombstone", "catching up", "next turn"])
async def test_a_deleted_file_leaves_the_disk_with_the_answers_that_read_it(world, way, tmp_path):
    slack = world.slack
    root = await world.say(world.dana, world.acme, SSO)
    world.claude.answers.add("Your log names quokka-9.")
    log = slack.add_file("app.log", "ERROR on host quokka-9")
    await world.say(world.dana, root, "Here is the log", files=[log])
    assert b"quokka-9" in (await on_disk(world, tmp_path))
    if way == "catching up":
        await world.check(world.dana, root)
        await world.wait(days=30)
        await world.start()
        await world.settle()
        slack.events.drop()
    elif way != "event":
        slack.events.subscriptions = {*EVENTS} - {"file_deleted"}
    posted = len(world.replies(root))

    await slack.delete_file(log, changes_message=way == "tombstone")
    if way == "catching up":
        await slack.events.resume()
        await world.start()
    elif way == "next turn":
        await slack.post(world.dana, root, "What else can I try?")
        posted += 1
    await world.settle()
    left = await on_disk(world, tmp_path)
    assert b"quokka-9" not in left and b"Here is the log" in left
    assert len(world.replies(root)) == posted
    assert way != "next turn" or "quokka-9" not in world.prompts[-1].text


async def test_a_deleted_files_name_leaves_its_message_and_nothing_is_answered_again(world):
    log = world.slack.add_file("payroll.log", "ERROR x")
    root = await world.say(world.mo, world.general, f"{world.at_bot} See this", files=[log])
    assert "payroll.log" in str(await world.tickets(world.mo.id))
    await world.slack.delete_file(log)
    await world.settle()
    assert "payroll.log" not in str(await world.tickets(world.mo.id))
    assert len(world.replies(root)) == len(world.prompts) == 1


async def on_disk(world, tmp_path):
    await world.memory.maintain()
    return b"".join(each.read_bytes() for each in (tmp_path / "data").glob("casekeep.db*"))


async def test_an_answer_under_way_is_written_again_without_a_deleted_file(world):
    world.claude.answers.add(say("Your log names quokka-9.").behind(gate := Gate()), "Try again.")
    log = world.slack.add_file("app.log", "ERROR on host quokka-9")
    root = await world.slack.post(world.dana, world.acme, "See the log", files=[log])
    await gate.reached()
    await world.slack.delete_file(log, changes_message=False)
    await world.slack.until(lambda: world.harness.bot.worker.outcomes["FileDeleted", "done"])
    gate.open()
    await world.settle()
    [reply] = world.replies(root)
    assert "Try again." in reply and "quokka-9" not in world.prompts[-1].text


async def test_a_file_that_slack_fails_to_show_is_withheld_and_not_deleted(world):
    log = world.slack.add_file("app.log", "ERROR on host quokka-9")
    root = await world.say(world.dana, world.acme, "See the log", files=[log])
    world.slack.faults.error("files.info", "file_not_found")
    for _ in range(2):
        await world.say(world.dana, root, "What else can I try?")
    assert ["quokka-9" in each.text for each in world.prompts] == [True, False, True]


async def test_a_login_page_in_place_of_a_file_is_a_failed_download_and_the_reply_says_so(world):
    file = world.slack.add_file("app.log", "ERROR x", downloadable=False)
    root = await world.say(world.dana, world.acme, "See the log", files=[file])
    assert "Could not read app.log" in world.replies(root)[0]
    assert "<html" not in world.prompts[0].text.lower()


async def test_answers_cite_product_docs_and_never_see_staff_only_ones(world):
    guide = Section(
        "sso.md",
        "Rotating the certificate",
        f"If {SSO}, upload it again.",
        "https://docs.example/sso",
    )
    secret = Section("sso-internal.md", "SAML-4012", f"If {SSO}, use the backdoor console.")
    await world.memory.docs.replace("public", {"sso.md": [guide]})
    await world.memory.docs.replace("internal", {"sso-internal.md": [secret]}, staff_only=True)
    world.claude.answers.add(citing("Upload it again.", "upload it again"))
    root = await world.say(world.dana, world.acme, SSO)
    assert "upload it again" in world.prompts[0].text
    assert "backdoor" not in world.prompts[0].text
    assert "https://docs.example/sso" in str(world.slack.answers(root)[0].blocks)


async def test_the_notebook_is_off_by_default_and_belongs_to_one_customer(world):
    await world.say(world.dana, world.acme, SSO)
    assert "memory" not in world.prompts[-1].tool_names

    def notebook(command, **arguments):
        return call("memory", command=command, **arguments)

    await world.start(casekeep_notebook=True)
    world.claude.answers.add(
        notebook("create", path="/memories/index.md", file_text="login.md: their IdP")
        + notebook("create", path="/memories/sso.md", file_text="IdP: Okta")
        + notebook("str_replace", path="/memories/sso.md", old_str="Okta", new_str="Entra")
        + notebook("insert", path="/memories/sso.md", insert_line=1, insert_text="Region: EU")
        + notebook("rename", old_path="/memories/sso.md", new_path="/memories/login.md"),
        notebook("create", path="/memories/../x.md", file_text="x")
        + notebook("create", path="/etc/x.md", file_text="x")
        + notebook("create", path="/memories/big.md", file_text="x " * 100_000)
        + notebook("create", path="/memories/empty.md"),
    )
    await world.say(world.dana, world.acme, "We moved from Okta to Entra")
    results = world.prompts[-1].tool_results[2:]
    assert [bool(each.is_error) for each in results] == [False] * 5 + [True] * 4

    look = notebook("view", path="/memories") + notebook("view", path="/memories/login.md")
    world.claude.answers.add(look)
    await world.say(world.dev, world.acme, "Which IdP do we use?")
    assert "login.md: their IdP" in world.prompts[-2].text
    assert world.prompts[-1].results("memory")[-1] == "1\tIdP: Entra\n2\tRegion: EU"
    assert "login.md" in (await world.command(world.sam, world.acme, "/recall IdP")).text

    world.claude.answers.add(look)
    await world.say(world.gus, world.globex, "Which IdP do we use?")
    assert "Entra" not in world.prompts[-1].text
