"""Answers from Slack and Claude that the bot must work around."""

from bot.operations.doctor.store import failed_jobs
from bot.store import spending
from tests.support.claude import DEFAULT_ANSWER
from tests.support.claude_replies import http_error
from tests.support.world import SSO


async def test_a_draft_is_sent_despite_rejected_blocks_and_a_rate_limit(world):
    await world.link(world.acme, "acme", "draft")
    world.slack.faults.error("chat.postMessage", "invalid_blocks")
    question = await world.say(world.dana, world.acme, SSO)
    [card] = world.cards
    assert {block["type"] for block in card.blocks} == {"section", "actions"}
    assert DEFAULT_ANSWER in card.visible_text

    world.slack.faults.error("chat.postMessage", "rate_limited")
    await world.click(world.sam, card, "Send")
    assert DEFAULT_ANSWER in world.replies(question)[0]

    world.slack.access.refuses_block_mismatch = True
    await world.say(world.dana, world.acme, "Why do exports time out?")
    card = world.cards[-1]
    await world.click(world.sam, card, "Discard")
    assert "Discarded" in card.visible_text
    assert "Send" not in card.labels
    assert {call.error for call in world.slack.rejected} == {"block_mismatch"}


async def test_an_unlisted_model_counts_against_the_limit_and_a_refusal_keeps_its_reason(world):
    await world.start(casekeep_model="claude-sonnet-4-6")
    await world.say(world.dana, world.acme, SSO)
    assert await spending.spent_today(world.memory.database, world.clock()) > 0

    world.claude.answers.default = http_error(400, "invalid_request_error", "tools.9: bad")
    for _ in range(2):
        await world.say(world.gus, world.globex, SSO)
    [result] = [each async for each in failed_jobs(world.memory)]
    assert result.detail.startswith("2 Compose job(s) failed: claude:http_400: invalid_request")
    assert "tools.9: bad, req_" in result.detail
