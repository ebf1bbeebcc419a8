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


def test_help_imports_nothing_heavy():
    script = "import sys, bot.cli.main as m; m.build(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = {"aiohttp", "anthropic", "lancedb", "mcp", "numpy", "pydantic", "sqlalchemy"}
    assert heavy & set(loaded) == set()
