"""A feature can be removed by deleting its file and its line."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bot import features

ROOT = Path(__file__).parents[2]
EXAMPLE = re.search(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S)[1]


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


IMPORTS = """
from dataclasses import dataclass
from sqlalchemy.ext.asyncio import AsyncConnection
from bot.agent.turn import Reason
from bot.conversation.cases import Cases
from bot.conversation.events import HandedOff
from bot.conversation.thread import Thread
from bot.conversation.ticket_cards import heading
from bot.runtime import feature
from bot.runtime.cards import Card, Cards
from bot.runtime.requests import Caller
from bot.slack.blocks import Content, actions, button
"""


async def test_the_manuals_example_feature_works(world, monkeypatch):
    names, loaded = {"__name__": __name__}, features.load()
    exec(IMPORTS + EXAMPLE, names)
    monkeypatch.setattr(features, "load", lambda: [*loaded, names["Apologies"]])
    await world.start()
    await world.say(world.dana, world.acme, "This is useless")
    [card] = [each for each in world.cards if "Apologize" in each.visible_text]
    await world.click(world.sam, card, "Sent")
    assert "An apology was sent" in card.visible_text
    assert card.labels == []
