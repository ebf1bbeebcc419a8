import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_of_the_three_packages(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    files = (path for name in ("bot", "memory", "prompts") for path in (ROOT / name).rglob("*.*"))
    wanted = {path.relative_to(ROOT).as_posix() for path in files if path.suffix != ".pyc"}
    assert wanted - set(zipfile.ZipFile(wheel).namelist()) == set()


def test_a_bot_without_servers_or_files_does_not_import_their_libraries():
    script = "import sys, bot.operations.health; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"mcp", "pypdf"} & set(loaded) == set()


def test_lancedb_loads_without_its_rest_client_which_still_comes_on_request():
    script = """
import sys, bot.cli.runner
bot.cli.runner.tune_process()
import lancedb
print("lance_namespace_urllib3_client.api" in sys.modules)
from lance_namespace_urllib3_client import TableApi
print("lance_namespace_urllib3_client.api" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == ["False", "True"]


def test_help_imports_nothing_heavy():
    script = "import sys, bot.cli.main as m; m.build(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = {"aiohttp", "anthropic", "lancedb", "mcp", "numpy", "pydantic", "sqlalchemy"}
    assert heavy & set(loaded) == set()
