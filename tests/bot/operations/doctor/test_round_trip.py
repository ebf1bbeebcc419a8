import asyncio

import pytest
from sqlalchemy import func, select

from bot.agent.tools.tool import Tool
from bot.agent.tools.toolbox import BUILT_IN
from bot.operations.doctor import examine, models
from bot.operations.doctor import slack as slack_checks
from bot.row_copy import TABLES
from bot.store.database import open_store
from tests.support.claude_replies import call, citing, http_error, say
from tests.support.world import SSO

READ = call("read_ticket", ticket_id="T-100")
CITE = citing("Export a month at a time.", "one month at a time")


async def steps():
    """Each step's result, by the step's name."""
    return {
        result.detail.partition(":")[0]: result
        async for check, result in examine(round_trip=True)
        if check in ("round trip", "claude") and not result.detail.startswith("127.")
    }


async def rows(world):
    async with open_store(world.harness.settings) as memory, memory.database.read() as connection:
        return [await connection.scalar(select(func.count()).select_from(t)) for t in TABLES]


async def test_every_step_is_taken_and_nothing_is_left_behind_or_taken(world, point_at):
    point_at(world.harness, casekeep_notebook="true")
    world.slack.join(world.sam, world.staff)
    await world.stop()
    before = await rows(world)
    world.claude.answers.add(READ, CITE)
    world.slack.faults.delay("chat.postMessage", 0.3)

    trip = asyncio.create_task(steps())
    await world.slack.until(lambda: world.slack.called("chat.postMessage"))
    asking = asyncio.create_task(world.slack.post(world.dana, world.acme, SSO))
    found, question = await trip, await asking

    assert {step: result.status for step, result in found.items()} == dict.fromkeys(
        [
            "Post a card",
            "Receive its event",
            "Read it back",
            "Show it to one person",
            "Update it",
            "Delete it",
            "Answer",
            "Tool call",
            "Citation",
            "Summary",
        ],
        "ok",
    )
    server = world.claude.url.removeprefix("http://")
    assert server in found["Answer"].detail and server in found["Summary"].detail
    assert "You are Casekeep" in world.prompts[0].system
    assert "one month at a time" not in world.prompts[0].text
    assert {*world.prompts[0].tool_names} == {"memory", *(tool.name for tool in BUILT_IN)}
    assert (len(world.prompts), len(world.claude.extractions.requests)) == (2, 1)
    assert (world.cards, await rows(world)) == ([], before)
    assert not world.slack.timeline.announcements[question].acked


async def test_a_running_bot_keeps_its_events_and_each_failure_gives_its_reason(
    world, point_at, monkeypatch
):
    point_at(world.harness)
    world.slack.access.refuses_block_mismatch = True
    refusal = http_error(400, "invalid_request_error", "tools.9: bad schema, password=hunter22")
    world.claude.answers.add(refusal)
    world.claude.extractions.add(http_error(429, "rate_limit_error", "Spend cap reached"))
    found = await steps()
    assert "Stop the bot" in found["Receive its event"].fix
    assert "block_mismatch" in found["Update it"].detail
    assert (
        "invalid_request_error, tools.9: bad schema, password=REDACTED, req_"
        in found["Answer"].detail
    )
    assert "CASEKEEP_MCP_CONFIG" in found["Answer"].fix
    assert "Spend cap reached" in found["Summary"].detail
    assert (found["Delete it"].status, world.slack.link.connections) == ("ok", 1)

    await world.stop()
    point_at(world.harness, casekeep_model="none")
    monkeypatch.setattr(slack_checks, "EVENT_SECONDS", 0.1)
    world.slack.events.drop()
    assert "casekeep manifest" in (await steps())["Receive its event"].fix
    monkeypatch.setattr(slack_checks, "CARD", [{"type": "carousel"}])
    assert "unsupported type: carousel" in (await steps())["Post a card"].detail
    world.staff.connect = True
    assert "no staff channel" in (await steps())["Post a card"].detail


async def test_a_wrong_setting_gets_its_own_fix_and_a_rate_limit_leaves_no_card(world, point_at):
    await world.stop()
    point_at(world.harness, casekeep_model="none", slack_app_token="xapp-wrong")
    world.slack.faults.rate_limit("conversations.replies")
    world.slack.faults.rate_limit("chat.update")
    found = await steps()
    assert "SLACK_APP_TOKEN" in found["Open a socket"].fix
    assert (found["Read it back"].status, found["Update it"].status) == ("failure", "failure")
    assert world.cards == []

    point_at(world.harness, casekeep_model="none", casekeep_staff_channel="C0NOWHERE")
    assert "Invite the bot" in (await steps())["Post a card"].fix


async def test_without_a_round_trip_the_tools_are_still_shown_to_claude(
    world, point_at, monkeypatch
):
    point_at(world.harness)
    old = {"name": "old", "input_schema": {"type": "object", "items": [{}]}}
    monkeypatch.setattr(models, "company_tools", lambda _: [Tool(old, None)])
    result = {check: each async for check, each in examine()}["claude"]
    assert "custom.input_schema" in result.detail
    assert (result.status, world.claude.requests) == ("failure", [])


async def test_a_server_that_drops_every_tool_is_not_said_to_take_them(world, point_at):
    point_at(world.harness)
    world.claude.drops = {"tools"}
    [result] = [each async for check, each in examine() if check == "claude"]
    assert result.status == "failure" and "drops the tools" in result.detail


@pytest.mark.parametrize(
    ("drops", "answers", "summaries", "failed"),
    [
        ({"tools"}, ["I read it."], [], {"Tool call", "Citation"}),
        ({"search_result"}, [READ, CITE], [], {"Citation"}),
        (set(), [READ, "Export less."], [], {"Citation"}),
        (set(), [READ, CITE], [say("It timed out.")] * 2, {"Summary"}),
        (set(), [READ, CITE], [say("It timed out.")], set()),
    ],
)
async def test_a_step_passes_only_if_it_was_seen(
    world, point_at, drops, answers, summaries, failed
):
    await world.stop()
    point_at(world.harness)
    world.claude.drops = drops
    world.claude.answers.add(*answers)
    world.claude.extractions.add(*summaries)
    found = await steps()
    assert {step for step, result in found.items() if result.status == "failure"} == failed


async def test_a_round_trip_without_a_key_fails(world, point_at):
    await world.stop()
    point_at(world.harness, anthropic_api_key=None)
    assert (await steps())["There is no ANTHROPIC_API_KEY."].status == "failure"
