import asyncio

from bot.store.channels import Channels
from tests.support.memory_commands import casekeep


async def test_what_suggest_prints_can_be_linked_as_it_is(world, point_at, tmp_path):
    await world.memory.add_customer("Initech, Inc.")
    initech = world.slack.add_channel("ext-initech", connect=True)
    point_at(world.harness)

    printed = await asyncio.to_thread(casekeep, "channels", "suggest")
    assert printed.stdout.splitlines() == [
        "channel,customer,name",
        f'{initech.id},"Initech, Inc.",ext-initech',
        f"{world.general.id},,general",
    ]
    (table := tmp_path / "channels.csv").write_text(printed.stdout)
    await asyncio.to_thread(casekeep, "channels", "link", table)
    linked = await world.harness.bot.parts[Channels].linked()
    assert {each.account for each in linked} == {"acme", "globex", "Initech, Inc."}
