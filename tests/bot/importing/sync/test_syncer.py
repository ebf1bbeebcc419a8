from pydantic import SecretStr

from bot.operations.doctor.store import last_syncs
from bot.operations.health import render_metrics
from tests.support.memory_commands import SSO
from tests.support.world import World


async def test_the_bot_syncs_by_itself_and_tells_staff_once_of_a_lasting_failure(zendesk, tmp_path):
    async def doctor():
        return [r.status async for r in last_syncs(world.harness.bot.settings, world.memory)]

    def asked(path):
        return sum(path in each for each in zendesk.requests)

    zendesk.add(1, SSO, "Upload the new metadata.")
    async with World.open(tmp_path) as world:
        await world.start(
            casekeep_zendesk_url=zendesk.url,
            casekeep_zendesk_client_id=SecretStr("casekeep"),
            casekeep_zendesk_client_secret=SecretStr(zendesk.SECRET),
        )
        for minutes in (2, 5, 11):
            await world.wait(minutes=minutes)
        assert (asked("tickets/cursor"), asked("articles")) == (2, 1)
        assert "acme-inc" in await world.memory.customer_ids()
        assert await doctor() == ["ok", "ok"]
        label = f'casekeep_sync_last_success_timestamp_seconds{{source="Zendesk {zendesk.url}"}} 1.'
        assert label in (await render_metrics(world.harness.bot)).decode()

        zendesk.SECRET = "rotated"
        await world.wait(hours=1)
        assert (await doctor(), world.cards) == (["failure", "ok"], [])
        for _ in range(2):
            await world.wait(hours=12, minutes=1)
        await world.wait(hours=1)
        (notice,) = world.cards
        assert "CASEKEEP_ZENDESK_CLIENT_SECRET" in notice.visible_text
