from bot.store.account_names import account_names, likely_customer
from memory import MemoryManager


async def test_a_channel_gets_the_one_customer_that_its_name_spells_out(tmp_path):
    async with MemoryManager.open(tmp_path) as memory:
        for id in ("acme-inc", "Acme Labs", "BigCorp", "initech", "hooli", "art", "umbrella.com"):
            await memory.add_customer(id)
        await memory.add_customer("4711", name="Wayne Enterprises")
        await memory.add_customer("C1", name="#ext-stark")
        await memory.add_customer("U1", name="Dana", is_person=True)
        accounts = await account_names(memory)
    expected = {
        "ext-acme": "acme-inc",
        "acme-labs-support": "Acme Labs",
        "shared_big-corp": "BigCorp",
        "ext-innitech": "initech",
        "umbrella": "umbrella.com",
        "ext-wayne-enterprises": "4711",
        "acme-bigcorp-initech": None,
        "partners": None,
        "ext-stark": None,
        "dana": None,
    }
    assert {name: likely_customer(name, accounts) for name in expected} == expected
