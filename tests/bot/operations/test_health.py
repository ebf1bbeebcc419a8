import shutil
import socket
from contextlib import asynccontextmanager
from types import SimpleNamespace

import aiohttp
from prometheus_client.parser import text_string_to_metric_families
from structlog.testing import capture_logs

from bot.operations.doctor import examine
from bot.operations.health import Health
from bot.settings import Settings
from tests.support.world import SSO, World


async def get(url):
    async with aiohttp.ClientSession() as session, session.get(url) as response:
        return response.status, await response.text()


async def scrape(health):
    _, text = await get(f"{health.url}/metrics")
    assert "acme" not in text
    return {
        (sample.name.removeprefix("casekeep_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


@asynccontextmanager
async def watching(world):
    async with Health.serve(Settings(casekeep_health_address="127.0.0.1:0")) as health:
        assert (await get(f"{health.url}/healthz"))[0] == 503
        health.watch(world.harness.bot)
        assert (await get(f"{health.url}/healthz"))[0] == 200
        yield health


async def test_the_endpoints_follow_the_bots_work_and_its_link_to_slack(world):
    async with watching(world) as health:
        await world.say(world.dana, world.acme, SSO)
        await world.say(world.gus, world.globex, "Get me a human")
        found = await scrape(health)
        assert found["jobs_total", "Deliver", "done"] == 1
        assert 0 < found["spend_today_dollars",] < found["spend_limit_dollars",]
        assert [found[name,] for name in ("threads_waiting", "jobs_failed")] == [1, 0]
        assert [found[name,] for name in ("slack_connected", "keyword_only")] == [1, 0]

        world.slack.faults.unavailable("apps.connections.open", times=1000)
        await world.slack.link.disconnect()
        while (await get(f"{health.url}/healthz"))[0] == 200:
            pass
        assert (await scrape(health))["slack_connected",] == 0


async def test_a_full_disk_shows_although_reads_still_work(world, point_at, monkeypatch):
    async with watching(world) as health:
        point_at(world.harness)
        with monkeypatch.context() as full:
            full.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
            assert (await get(f"{health.url}/healthz"))[0] == 503
            found = await scrape(health)
            assert (found["store_up",], found["store_writable",]) == (1, 0)
            assert "is full" in {check: each async for check, each in examine()}["disk"].detail
        assert (await get(f"{health.url}/healthz"))[0] == 200

        async with world.memory.database.write() as connection:
            await connection.exec_driver_sql("ALTER TABLE seen RENAME TO unwritable")
        assert '"writable": false' in (await get(f"{health.url}/healthz"))[1]


async def test_a_database_outage_and_a_missing_model_show(postgres, postgres_url, tmp_path):
    async with World.open(tmp_path, postgres_url) as world:
        await world.start(casekeep_embedding_model=str(tmp_path / "absent"))
        async with watching(world) as health:
            postgres.stop()
            try:
                (status, text), found = await get(f"{health.url}/healthz"), await scrape(health)
            finally:
                postgres.start()
            assert (status, '"store": false' in text) == (503, True)
            assert (found["store_up",], found["keyword_only",]) == (0, 1)
            assert (await get(f"{health.url}/healthz"))[0] == 200


async def test_a_taken_default_address_is_only_a_warning():
    with socket.create_server(("127.0.0.1", 0)) as other, capture_logs() as logged:
        address = f"127.0.0.1:{other.getsockname()[1]}"
        by_default = Settings.model_construct(set(), casekeep_health_address=address)
        async with Health.serve(by_default) as health:
            health.watch(object())
    assert [each["event"] for each in logged] == ["health_address_taken"]
