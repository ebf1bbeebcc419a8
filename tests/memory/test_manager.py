import re
import shutil
import subprocess
import sys
from pathlib import Path

from memory import MemoryManager
from tests.support.tickets import SSO, SSO_FIX, Desk

ROOT = Path(__file__).parents[2]


async def test_adding_a_customer_twice_and_listing_them(manager, acme):
    first = await manager.add_customer("acme", name="Acme Inc")
    assert await manager.add_customer("acme", name="Other") == first
    assert await manager.customer_by_key(first.key) == first
    await acme.solve("T1", ("dana", SSO), ("eve", SSO_FIX))
    await manager.for_customer("acme").facts.remember("database", "Postgres 14")
    (asked,) = await acme.open("T2", ("dana", SSO))

    (row,) = await manager.customers()
    assert (row.tickets, row.open, row.facts, row.procedures) == (2, 1, 1, 1)
    assert row.last_activity == asked.at


async def test_adding_embeds_nothing_until_the_index_catches_up(manager, acme):
    await acme.solve("T1", ("dana", SSO))
    assert await manager.check_index()
    await manager.catch_up_index()
    assert await manager.check_index() == []

    reports = []
    await manager.reindex(lambda done, total: reports.append((done, total)))
    assert reports == [(1, 1)]


async def test_a_lost_index_is_rebuilt_by_upkeep(data):
    async with MemoryManager.open(data) as manager:
        await Desk(manager).solve("T1", ("dana", SSO))
        await manager.catch_up_index()
        shutil.rmtree(data / "index")
        await manager.maintain()
        assert await manager.check_index() == []


def test_importing_the_package_is_light():
    check = "import memory, sys; assert not {'sqlalchemy', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], cwd=ROOT, check=True)


def test_the_example_in_the_manual_runs(tmp_path):
    manual = (ROOT / "docs/python.md").read_text()
    code, output = re.search(r"```python\n(.*?)```.*?```text\n(.*?)```", manual, re.DOTALL).groups()
    script = f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{code}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == output, done.stderr
