import asyncio
import re
import tempfile

import pytest

from bot.agent import quoter
from tests.support.claude import FakeClaude
from tests.support.claude_replies import structured
from tests.support.memory_commands import casekeep


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("COLUMNS", "100")
    return folder


def scenes(result):
    return [" ".join(each.split()) for each in re.split(r"(?m)^ \d  ", result.stdout)]


def test_the_story_plays_without_keys_and_leaves_nothing_behind(tmp_path, scratch, monkeypatch):
    monkeypatch.setenv("CASEKEEP_DATABASE_URL", f"postgresql:///production?host={tmp_path}")
    result = casekeep("demo")

    _, report, fix, back, other, insight, approval, recall, forget = scenes(result)
    assert "supplied nothing" in report
    ticket = re.search(r"learned (ticket S-\w+)", fix)[1]
    assert f"supplied {ticket}" in back and "acme.okta.com" in back
    assert "supplied nothing" in other and "acme.okta.com" not in other
    assert "3 tickets look alike" in insight
    assert "supplied procedure" in approval and "new <host> certificate" in approval
    assert ticket.split()[1] in recall
    assert "3 tickets" in forget and "Receipt" in forget
    assert not re.sub(r"casekeep: Downloading.*\n", "", result.stderr)
    assert not (tmp_path / "data").exists()
    assert not list(scratch.glob("casekeep-*"))


def test_it_plays_by_keyword_and_says_so_when_there_is_no_embedding_model(tmp_path, monkeypatch):
    monkeypatch.setenv("CASEKEEP_EMBEDDING_MODEL", str(tmp_path / "missing"))
    result = casekeep("demo")
    [warning] = result.stderr.splitlines()
    assert "by keyword only" in warning
    assert "Receipt" in result.stdout


def test_it_fails_when_a_scene_does_not_happen(monkeypatch):
    monkeypatch.setattr(quoter, "quotes", lambda *_: iter(()))
    result = casekeep("demo", code=1)
    assert "the fix was not proposed" in result.stderr


async def test_claude_needs_a_key_that_works(monkeypatch):
    async def complaint():
        return (await asyncio.to_thread(casekeep, "demo", "--claude", code=1)).stderr

    async with FakeClaude.start() as claude:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", claude.url)
        assert "needs ANTHROPIC_API_KEY" in await complaint()
        monkeypatch.setenv("ANTHROPIC_API_KEY", "wrong")
        assert "rejected ANTHROPIC_API_KEY" in await complaint()


async def test_claude_writes_the_answers_and_the_summaries(monkeypatch):
    async with FakeClaude.start() as claude:
        monkeypatch.setenv("ANTHROPIC_API_KEY", claude.api_key)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", claude.url)
        claude.answers.default = (
            "Check the [bold]certificate[/bold]. It is the certificate under Settings > SSO."
        )
        claude.extractions.default = structured(
            summary="SSO login failed with SAML-4012 after a new Okta certificate.",
            fix=[
                {
                    "text": "Upload the new certificate under Settings > SSO.",
                    "quote": "certificate under Settings > SSO",
                }
            ],
        )
        result = await asyncio.to_thread(casekeep, "demo", "--claude")

    assert "Check the [bold]certificate[/bold]." in result.stdout
    assert "Upload the new certificate under Settings" in scenes(result)[6]
    assert not claude.rejected
