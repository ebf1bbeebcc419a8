import asyncio
import json
import os
import sys
import tempfile

import pytest

from bot.agent.prices import cost
from tests.support.claude import FakeClaude
from tests.support.claude_replies import Gate, call, http_error, overloaded, say
from tests.support.memory_commands import casekeep, reported
from tests.support.world import SSO, SSO_AGAIN, SSO_FIX

SECRET = "-".join(["xoxb", "1234567890", "1234567890123", "aB3dE5fG7hI9jK1lM3nO5pQ7"])
NOTE = "They are behind on payments"


def ticket(id, asked, question, fixed=None, fix=None, customer="acme"):
    """`asked` and `fixed` are days of March."""
    at = "2026-03-{:02}T10:00:00Z".format
    messages = [{"role": "customer", "text": question, "ts": at(asked)}]
    record = {"id": id, "customer": customer, "created_at": at(asked), "subject": question}
    if fixed:
        messages.append({"role": "agent", "text": NOTE, "ts": at(fixed), "private": True})
        messages.append({"role": "agent", "text": fix, "ts": at(fixed)})
        record |= {"resolved_at": at(fixed), "resolution": fix}
    return json.dumps(record | {"messages": messages})


@pytest.fixture
def history(tmp_path):
    """Out of order. The fix for T-1 is written after T-2 is asked, and before T-3."""
    lines = [
        ticket("T-3", 20, SSO_AGAIN, 21, f"Sent them [bold]a new\x1b[2J token: {SECRET}"),
        ticket("G-1", 25, SSO_AGAIN, customer="globex"),
        ticket("T-1", 1, SSO, 10, SSO_FIX),
        "{not json",
        ticket("T-4", 22, "Invoices show the tax twice"),
        ticket("T-2", 5, SSO_AGAIN),
        ticket("T-5", 23, "good morning"),
    ]
    path = tmp_path / "history.jsonl"
    path.write_text("\n".join(lines))
    return path


def test_each_ticket_sees_only_its_own_customers_past(history, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    result = reported("replay", history)

    first, early, late, other, globex = result["replayed"]
    assert [each["id"] for each in result["replayed"]] == ["T-1", "T-2", "T-3", "T-4", "G-1"]
    assert [(each["id"], each["had_fix"]) for each in early["repeat_of"]] == [("T-1", False)]
    assert SSO_FIX in late["we_would_say"]
    assert [each["we_would_say"] for each in (first, early, other, globex)] == [None] * 4
    assert first["repeat_of"] == other["repeat_of"] == globex["repeat_of"] == []
    assert (first["agent_did"], late["seconds_to_agent_reply"]) == (SSO_FIX, 24 * 3600)
    assert result["repeats"] == {"count": 2, "of": 5}
    assert result["repeats_with_fix"] == {"count": 1, "of": 2}
    assert result["skipped"] == {"unreadable": 1, "small_talk": 1}
    assert SECRET not in str(result)
    assert NOTE not in str(result)
    assert not (tmp_path / "data").exists()
    assert list(scratch.glob("casekeep*")) == []


def test_the_terminal_shows_both_answers_as_text(history, tmp_path, monkeypatch):
    monkeypatch.setenv("CASEKEEP_DATABASE_URL", f"postgresql:///none?host={tmp_path}")
    result = casekeep("replay", history, "--only", "acme", "--show", 1)
    assert "2 of 4 (50%)" in result.stdout
    assert "not checked labels" in result.stdout
    assert "Upload the new IdP" in result.stdout
    assert "[bold]a new" in result.stdout
    assert "\x1b" not in result.stdout
    assert "line 4" in result.stderr


def test_it_reads_with_the_flags_of_import_and_owns_up_to_undated_fixes(tmp_path):
    table = tmp_path / "tickets.csv"
    table.write_text(
        "id;created;Gripe;resolution;status\n"
        f"2;01/03/2026;{SSO_AGAIN};;open\n1;03/01/2026;{SSO};{SSO_FIX};closed\n"
    )
    flags = "--map", "subject=Gripe", "--date-order", "dmy"
    assert "--customer ID" in casekeep("replay", table, *flags, code=1).stderr
    result = reported("replay", table, *flags, "--customer", "acme")
    assert SSO_FIX in result["replayed"][1]["we_would_say"]
    assert any("1 of the fixes have no date" in note for note in result["notes"])


def test_mistakes_are_explained(history, monkeypatch):
    assert "It has 'acme'" in casekeep("replay", history, "--only", "acmee", code=1).stderr
    assert "missing.csv" in casekeep("replay", "missing.csv", code=1).stderr
    assert "ANTHROPIC_API_KEY is not set" in casekeep("replay", history, "--claude", code=1).stderr
    monkeypatch.setenv("CASEKEEP_MODEL", "none")
    assert "CASEKEEP_MODEL is none" in casekeep("replay", history, "--claude", code=1).stderr


@pytest.fixture
async def claude(monkeypatch):
    async with FakeClaude.start() as claude:
        monkeypatch.setenv("ANTHROPIC_API_KEY", claude.api_key)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", claude.url)
        claude.answers.default = lambda asked: "As before." if SSO_FIX in asked.text else "No idea."
        yield claude


async def test_claude_answers_with_memory_and_without(history, claude):
    claude.answers.add(overloaded(0), call("read_ticket", ticket_id="T-3"))
    result = await asyncio.to_thread(reported, "replay", history, "--claude", "--only", "acme")

    compared = result["claude"]
    said = {
        each["ticket"]["id"]: (each["with_memory"]["text"], each["without_memory"]["text"])
        for each in compared["sample"]
    }
    assert said["T-1"] == said["T-2"] == ("No idea.", "No idea.")
    assert said["T-3"] == ("As before.", "No idea.")
    assert not claude.rejected
    assert all("You are Casekeep" in each.system for each in claude.answers.requests)
    assert not any(NOTE in each.text for each in claude.requests)
    assert "Sent them" not in claude.requests[2].text  # T-3 did not exist yet

    on, off = compared["with_memory"]["spend"], compared["without_memory"]["spend"]
    billed = [request.usage for request in claude.requests[1:]]
    assert (on["calls"], off["calls"]) == (5, 4)
    assert on["input_tokens"] + off["input_tokens"] == sum(each["input_tokens"] for each in billed)
    tokens = [on[name] + off[name] for name in on if name.endswith("_tokens")]
    hour = sum(request.cached_for_an_hour for request in claude.requests)
    assert hour > 0
    dollars = cost("claude-sonnet-5-6", *tokens, hour)
    assert on["dollars"] + off["dollars"] == pytest.approx(dollars)


async def test_a_wrong_key_and_a_failed_answer_are_reported(history, claude, monkeypatch):
    claude.answers.add(http_error(400), call("hand_off", note="Needs an engineer"))
    arguments = "replay", history, "--claude", "--sample", 1
    result = await asyncio.to_thread(casekeep, *arguments, code=1)
    assert "(Failed.)" in result.stdout
    assert "(Handed to staff.)" in result.stdout
    assert "1 of them repeats" in result.stdout

    monkeypatch.setenv("ANTHROPIC_API_KEY", "wrong")
    result = await asyncio.to_thread(casekeep, *arguments, code=1)
    assert "rejected ANTHROPIC_API_KEY" in result.stderr
    assert len(claude.requests) == 2


async def test_a_replay_that_is_stopped_leaves_nothing_behind(history, claude, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    claude.answers.add(say("Too late.").behind(gate := Gate()))
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", "from bot.cli.main import main; main()"),
        *("replay", history, "--claude", "--only", "globex"),
        env=os.environ | {"TMPDIR": str(scratch)},
    )
    try:
        await gate.reached(within=120)
        assert list(scratch.glob("casekeep*"))
    finally:
        process.terminate()
        code = await process.wait()
    assert (code, list(scratch.glob("casekeep*"))) == (1, [])
