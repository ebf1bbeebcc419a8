import asyncio
import json
import sqlite3
from contextlib import closing

from bot.operations.doctor import examine
from bot.operations.doctor.results import CheckStatus
from memory import erasure
from tests.support.claude_replies import http_error, rate_limited, say
from tests.support.memory_commands import casekeep, reported, store_history
from tests.support.world import SSO


async def problems(status=CheckStatus.FAILURE, **options):
    """What is wrong and how to mend it, by check."""
    found = {}
    async for check, finding in examine(**options):
        if finding.status is status:
            assert finding.fix
            found[check] = f"{found.get(check, '')}{finding.detail} {finding.fix}\n"
    return found


def test_with_no_tokens_it_checks_the_rest_and_nothing_has_failed(database_url, monkeypatch):
    monkeypatch.setenv("CASEKEEP_DATABASE_URL", database_url or "")
    store_history()
    report = reported("doctor")
    status = {each["check"]: each["status"] for each in report["findings"]}
    assert report["ok"]
    assert [status[check] for check in ("tokens", "slack", "store", "index")] == [
        "warning",
        "skipped",
        "ok",
        "warning",
    ]
    assert "casekeep reindex" in casekeep("doctor").stdout


def test_every_wrong_setting_is_named_and_the_other_checks_still_run(monkeypatch, tmp_path):
    (tmp_path / ".env").write_text("CASEKEEP_STAFF=sam\n")
    monkeypatch.setenv("CASEKEEP_RETENTION_DAYS", "soon")
    monkeypatch.setenv("CASEKEEP_EMBEDDING_MODEL", str(tmp_path / "absent"))
    report = reported("doctor", code=1)
    failed = [
        each["detail"].split()[0] for each in report["findings"] if each["status"] == "failure"
    ]
    assert failed == ["CASEKEEP_STAFF", "CASEKEEP_RETENTION_DAYS", str(tmp_path / "absent")]
    assert "jobs" in {each["check"] for each in report["findings"]}


async def test_a_service_levels_file_that_would_stop_the_bot_is_named(monkeypatch, tmp_path):
    (levels := tmp_path / "levels.toml").write_text('timezone = "Europe/Atlantis"')
    monkeypatch.setenv("CASEKEEP_SERVICE_LEVELS", str(levels))
    found = (await problems())["settings"]
    assert "CASEKEEP_SERVICE_LEVELS" in found and "timezone" in found


async def test_a_sound_workspace_passes_and_each_fault_is_named(world, point_at, tmp_path):
    point_at(world.harness)
    assert await problems() == {}

    world.slack.access.scopes.remove("files:read")
    world.slack.leave(world.slack.bot, world.globex)
    world.staff.connect = True
    (tmp_path / "data" / "casekeep.db").chmod(0o644)
    server = {"command": str(tmp_path / "absent"), "allow": ["get_order"]}
    (config := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"shop": server}}))
    point_at(
        world.harness,
        slack_app_token="xapp-wrong",
        casekeep_staff=(world.sam.id, world.slack.add_group(world.mo), "U0NOBODY", "S0NOTHING"),
        casekeep_summary_model="claude-absent",
        casekeep_mcp_config=config,
    )
    found = await problems()
    expected = {
        "permissions": ["chmod"],
        "socket mode": ["SLACK_APP_TOKEN"],
        "scopes": ["files:read", "casekeep manifest"],
        "channels": [world.globex.id, "/invite", "shared with another"],
        "staff": ["U0NOBODY", "S0NOTHING"],
        "claude": ["claude-absent"],
        "mcp": ["shop"],
    }
    assert {check: [w for w in expected[check] if w in found[check]] for check in found} == expected
    assert world.acme.id not in found["channels"]
    assert world.sam.id not in found["staff"]


async def test_an_app_from_an_older_manifest_is_told_what_it_misses(world, point_at):
    point_at(world.harness)
    world.slack.access.scopes.remove("im:read")
    assert await problems() == {}
    advice = (await problems(CheckStatus.WARNING))["scopes"]
    for words in ("im:read", "first DM", "file_deleted", "member_left_channel", "manifest"):
        assert words in advice


async def test_a_guest_in_the_staff_channel_is_named(world, point_at):
    point_at(world.harness)
    for user in (world.mo, guest := world.slack.add_user("Gil", "guest")):
        world.slack.join(user, world.staff)
    advice = (await problems())["channels"]
    assert (guest.id in advice, world.mo.id in advice) == (True, False)


async def test_an_app_without_home_is_told_what_to_add(world, point_at):
    point_at(world.harness)
    world.slack.access.home_tab_enabled = False
    advice = (await problems(CheckStatus.WARNING))["home tab"]
    assert "app_home_opened" in advice and "reaction_removed" in advice
    await world.slack.open_home(world.sam)
    await world.settle()
    assert await world.harness.bot.queue.failures() == []


async def test_rejected_tokens_and_a_newer_store_do_not_stop_it(world, point_at, tmp_path):
    await world.stop()
    with closing(sqlite3.connect(tmp_path / "data" / "casekeep.db")) as connection, connection:
        connection.execute("UPDATE bot_version SET version_num = '9999'")
    point_at(world.harness, slack_bot_token="xoxb-wrong", anthropic_api_key="wrong-key")
    found = await problems()
    assert found.keys() == {"store", "slack", "claude"}
    assert "newer" in found["store"]
    assert "wrong" not in str(found)


async def test_the_staff_channel_must_exist_for_drafts_and_must_not_be_linked(world, point_at):
    await world.link(world.acme, "acme", "draft")
    point_at(world.harness, casekeep_staff_channel=None)
    assert world.acme.id in (await problems())["staff channel"]
    point_at(world.harness, casekeep_staff_channel=world.globex.id)
    assert "unlink" in (await problems())["staff channel"]


async def test_a_summary_that_keeps_failing_is_shown_and_can_be_retried(world, point_at):
    point_at(world.harness)
    root = await world.say(world.dana, world.acme, SSO)
    await world.say(world.sam, root, "Upload the new certificate.")
    world.claude.extractions.add(rate_limited())
    world.claude.extractions.default = say('{"summary": "broken')
    await world.slack.react(world.dana, root)
    async with asyncio.timeout(60):
        while len(world.claude.extractions.requests) < 2 or not world.harness.bot.worker.is_idle:
            await asyncio.sleep(0.02)
    assert (await world.memory.for_customer("acme").recall(SSO)).tickets
    await world.stop()
    assert "claude:invalid_output" in (await problems(CheckStatus.WARNING))["jobs"]

    world.claude.extractions.default = http_error(404, "not_found_error")
    await world.start()
    await world.wait(minutes=5)
    assert "1 Learn job(s) failed: claude:http_404" in (await problems())["jobs"]

    world.claude.extractions.default = {"summary": "The certificate had changed."}
    assert await problems(retry=True) == {}
    await world.settle()
    [ticket] = await world.tickets("acme")
    assert ticket.summary.text == "The certificate had changed."


def test_an_erasure_that_was_cut_short_is_a_failure_until_it_is_finished(monkeypatch):
    store_history()

    async def crash(_):
        raise OSError("no space left")

    with monkeypatch.context() as patch:
        patch.setattr(erasure, "scrub", crash)
        casekeep("forget", "--customer", "acme", "--yes", code=1)
    assert "casekeep maintain" in casekeep("doctor", code=1).stdout
    casekeep("maintain")
    casekeep("doctor")


def test_an_sqlite_that_is_too_old_is_refused_with_the_reason(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    assert "3.35 or later" in casekeep("customers", code=1).stderr
