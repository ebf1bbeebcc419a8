import asyncio

import pytest
from sqlalchemy import select

from bot.runtime.staff import Notify
from bot.sandbox.company import copied_company
from bot.sandbox.harness import Harness
from bot.sandbox.web.page import MOST_LISTED, PageQuery, describe
from bot.settings import Settings
from bot.store import tables
from bot.store.markers import set_paused
from memory import NotFoundError, StoreError
from memory.store import tables as remembered
from tests.support.world import SSO_AGAIN, World


async def contents(memory):
    async with memory.database.read() as conn:
        ordered = remembered.metadata.sorted_tables
        return {table.name: (await conn.execute(select(table))).all() for table in ordered}


async def test_a_running_bots_store_is_copied_without_its_work_and_left_as_it_was(
    tmp_path, database_url
):
    async with World.open(tmp_path / "real", database_url) as world:
        private = world.slack.add_channel("vip-initech", private=True)
        await world.link(private, "initech")
        await world.solve(world.mo, private)
        await world.say(world.ada, world.slack.dm(world.ada), "How do I export a report?")
        async with world.memory.database.write() as conn:
            await world.harness.bot.queue.put(conn, Notify(text="Pending"), delay=3600)
            await set_paused(conn, True)
        before = await contents(world.memory)

        async with Harness.open(tmp_path / "copy", {}) as harness:
            (tmp_path / "copy").mkdir()
            company = await copied_company(harness, world.harness.settings)
            accounts = {each.customer_id: each for each in company.accounts.values()}
            assert set(accounts) == {"acme", "globex", "initech"}
            async with harness.memory.database.read() as conn:
                assert "Tell" not in list(await conn.scalars(select(tables.jobs.c.kind)))

            initech = accounts["initech"]
            channel = await company.enter(initech.channel.id)
            root = await harness.slack.post(initech.contact, channel, SSO_AGAIN)
            await harness.settle()
            assert "metadata cache" in harness.slack.answers(root)[0].visible_text
            await harness.memory.erase("initech", requested_by="test")

        assert await contents(world.memory) == before
        assert (await world.memory.for_customer("initech").recall(SSO_AGAIN)).tickets


async def test_many_customers_are_listed_in_part_and_filtered(tmp_path):
    async with Harness.open(tmp_path / "real", {}) as real, Harness.open(tmp_path, {}) as harness:
        await real.start()
        names = [f"Shop {number}" for number in range(MOST_LISTED + 2)]
        await asyncio.gather(*map(real.memory.add_customer, names))
        await real.stop()
        company = await copied_company(harness, real.settings)

        listed = (await describe(company, PageQuery()))["directory"]
        assert (len(listed["customers"]), listed["more"]) == (MOST_LISTED, 2)
        found = (await describe(company, PageQuery(filter="shop 51")))["directory"]
        assert [each["name"] for each in found["customers"]] == ["ext-shop-51"]


async def test_a_missing_store_is_not_created_and_a_damaged_one_is_named(tmp_path):
    settings = Settings.load()
    async with Harness.open(tmp_path, {}) as harness:
        with pytest.raises(NotFoundError, match="casekeep import"):
            await copied_company(harness, settings)
        assert not settings.casekeep_data_dir.exists()

        settings.casekeep_data_dir.mkdir()
        (settings.casekeep_data_dir / "casekeep.db").write_text("not a database" * 100)
        with pytest.raises(StoreError, match="cannot be copied"):
            await copied_company(harness, settings)
