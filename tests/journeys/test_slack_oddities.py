"""Where Slack does not behave as one would first assume."""

import pytest

from bot.slack.people import People
from tests.support.stores import sqlite_only
from tests.support.world import SSO

pytestmark = sqlite_only


@pytest.mark.parametrize("team_id", [None, "T0SIBLING1"])
async def test_a_grid_admin_counts_whichever_team_id_slack_gives(world, team_id):
    world.slack.grid_team_ids[world.ada.id] = team_id
    await world.start(casekeep_staff=())
    people = world.harness.bot.parts[People]
    ada = await people.get(world.ada.id)
    assert (ada.member, ada.staff, await people.on_call()) == (True, True, [world.ada.id])


async def test_a_notice_from_slack_itself_opens_no_ticket(world):
    await world.slack.notify(world.acme, SSO)
    await world.settle()
    assert (world.prompts, await world.tickets("acme")) == ([], [])


async def test_after_a_rate_limit_the_list_of_users_goes_on_from_the_same_page(world):
    await world.start()
    world.slack.calls.clear()
    world.slack.access.page_size = 1
    world.slack.faults.delay("users.list", 0)
    world.slack.faults.rate_limit("users.list")
    await world.slack.post(world.dana, world.acme, "Get me a human")
    await world.hurry()
    cursors = [call.arguments.get("cursor") for call in world.slack.called("users.list")]
    assert (cursors, len(world.cards)) == ([None, "1", "1", "2", "3"], 1)


async def test_a_models_answer_to_a_slash_command_comes_as_sections(world):
    await world.solve(world.dana, world.acme)
    world.claude.answers.add("They **rotated** a certificate.")
    shown = await world.command(world.sam, world.staff, "/memory ask acme what broke SSO?")
    assert "rotated" in shown.text
    assert world.slack.rejected == []
