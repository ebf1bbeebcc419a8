import asyncio

from sqlalchemy import func, select

from bot.agent.tools.tool import Tool
from bot.agent.tools.toolbox import BUILT_IN
from bot.operations.doctor import examine, models
from bot.operations.doctor import slack as slack_checks
from bot.row_copy import TABLES
from bot.store.database import open_store
from tests.support.claude_replies import call, http_error
from tests.support.world import SSO


async def steps():
    """Each step's result, by the step's name."""
    return {
        result.detail.partition(":")[0]: result
        async for check, result in examine(round_trip=True)
        if check in ("round trip", "claude") and not result.detail.startswith("Anthropic")
    }


async def rows(world):
    async with open_store(world.harness.settings) as memory, memory.database.read() as connection:
        return [await connection.scalar(select(func.count()).select_from(t)) for t in TABLES]


async def test_every_step_is_taken_and_nothing_is_left_behind_or_taken(world, point_at):
    point_at(world.harness, casekeep_notebook="true")
    world.slack.join(world.sam, world.staff)
    await world.stop()
    before = await rows(world)
    world.claude.answers.add(call("search_memory", query="export"), "I found nothing.")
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
            "Summary",
        ],
        "ok",
    )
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
