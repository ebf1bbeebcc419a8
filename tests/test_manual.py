import re
from pathlib import Path

import pytest

from bot.settings import Settings
from docs.generate import PAGES

ROOT = Path(__file__).parents[1]
MANUAL = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


@pytest.mark.parametrize("name", PAGES)
def test_the_reference_is_what_the_code_generates(name):
    assert (ROOT / "docs" / name).read_text("utf-8") == PAGES[name](), "Run: make reference"


def test_every_link_leads_somewhere_and_every_page_is_in_the_readme():
    for page in MANUAL:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_every_setting_that_is_mentioned_exists():
    text = "".join(page.read_text("utf-8") for page in [*MANUAL, ROOT / ".env.example"])
    mentioned = {name.lower() for name in re.findall(r"\bCASEKEEP_[A-Z_]+", text)}
    assert mentioned - set(Settings.model_fields) == set()
