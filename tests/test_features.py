"""A feature can be removed by deleting its file and its line."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.slow
def test_the_bot_works_without_the_promises_feature(tmp_path):
    for name in ("bot", "memory", "prompts", "tests"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    (tmp_path / "bot/features/promises.py").unlink()
    listing = tmp_path / "bot/features/__init__.py"
    lines = listing.read_text().splitlines(keepends=True)
    left = [line for line in lines if "promises" not in line]
    assert len(left) == len(lines) - 1
    listing.write_text("".join(left))

    stories = ["tests/journeys/test_main_story.py", "tests/journeys/test_hand_offs.py"]
    command = [sys.executable, "-m", "pytest", "-q", "-k", "sqlite", *stories]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout
