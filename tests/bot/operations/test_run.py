"""`casekeep run` as a real process."""

import asyncio
import json
import socket
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import aiohttp
import pytest

from bot.slack import transport
from tests.support.claude_replies import Gate, overloaded, say
from tests.support.world import SSO

CHECKOUT = Path(__file__).parents[3]


@pytest.fixture
async def start(world, point_at, monkeypatch):
    """Starts a process that takes the place of the world's own bot."""
    await world.stop()
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT))
    started = []

    async def start(**changes):
        point_at(world.harness, **changes)
        program = "from bot.cli.main import main; main()"
        pipes = dict.fromkeys(("stdout", "stderr"), asyncio.subprocess.PIPE)
        started.append(
            await asyncio.create_subprocess_exec(sys.executable, "-c", program, "run", **pipes)
        )
        return started[-1]

    yield start
    for process in started:
        if process.returncode is None:
            process.kill()
            await process.wait()


async def refusal(process):
    out, err = await process.communicate()
    assert (process.returncode, out) == (1, b"")
    [line] = err.decode().splitlines()
    return line


async def logged(process, event):
    async for line in process.stderr:
        if (record := json.loads(line))["event"] == event:
            return record
    raise AssertionError(f"It ended without {event}")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("slack_bot_token", "xoxb-wrong"),
        ("slack_app_token", "xapp-wrong"),
        ("anthropic_api_key", ""),
    ],
)
async def test_a_bad_or_missing_token_fails_in_one_line(start, name, value):
    line = await refusal(await start(**{name: value}))
    assert name.upper() in line
    assert "-wrong" not in line


async def test_a_health_address_that_was_chosen_and_is_taken_fails_in_one_line(start):
    with socket.create_server(("127.0.0.1", 0)) as other:
        process = await start(casekeep_health_address=f"127.0.0.1:{other.getsockname()[1]}")
        assert "CASEKEEP_HEALTH_ADDRESS" in await refusal(process)


@pytest.mark.parametrize("history", ["memory_version", "bot_version"])
async def test_a_store_from_a_newer_version_is_refused_untouched(start, tmp_path, history):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    with closing(sqlite3.connect(tmp_path / "data" / "casekeep.db")) as connection, connection:
        connection.execute(f"UPDATE {history} SET version_num = '9999'")
    before = files()
    assert "newer Casekeep" in await refusal(await start())
    assert files() == before


async def test_sigterm_during_start_up_exits_cleanly(start):
    reached = asyncio.Queue()
    silent = await asyncio.start_server(
        lambda _, writer: reached.put_nowait(writer), "127.0.0.1", 0
    )
    async with silent:
        process = await start(
            slack_api_url=f"http://127.0.0.1:{silent.sockets[0].getsockname()[1]}"
        )
        with closing(await reached.get()):
            process.terminate()
            assert await process.communicate() == (b"", b"")
    assert process.returncode == 0


async def test_sigterm_finishes_or_releases_work_and_the_logs_hold_no_text(world, start, tmp_path):
    slack, folder = world.slack, tmp_path / "fresh"
    process = await start(casekeep_health_address="127.0.0.1:0", casekeep_data_dir=folder)
    url = (await logged(process, "serving_health"))["url"]
    await slack.until(lambda: slack.link.connections)
    async with aiohttp.ClientSession() as session, session.get(f"{url}/healthz") as response:
        assert response.status == 200

    soon, never = Gate(), Gate()
    world.claude.answers.add(overloaded(), "Firstword.", say("Soonword.").behind(soon))
    world.claude.answers.add(say("Neverword.").behind(never))
    first = await slack.post(world.dana, world.acme, f"{world.at_bot} {SSO}")
    await slack.until(lambda: slack.answers(first))
    await slack.react(world.dana, first)
    await slack.until(lambda: len(slack.answers(first)) == 2)
    finished = await slack.post(world.dev, world.acme, f"{world.at_bot} SSO is slow, why?")
    await soon.reached()
    released = await slack.post(world.gus, world.globex, f"{world.at_bot} why is sync slow?")
    await never.reached()

    process.terminate()
    await slack.until(lambda: not slack.link.connections)
    process.terminate()
    soon.open()
    out, err = await process.communicate()
    assert (process.returncode, out) == (0, b"")
    events = [json.loads(line)["event"] for line in err.splitlines()]
    assert {"job_will_retry", "answered", "stopped"} <= set(events)
    private = ("SAML", "Firstword", "Dana", slack.bot_token, slack.app_token, world.claude.api_key)
    assert [each for each in private if each in err.decode()] == []
    assert list(folder.rglob("*.lance"))
    assert [path for path in (folder, *folder.rglob("*")) if path.stat().st_mode & 0o077] == []
    with closing(sqlite3.connect(folder / "casekeep.db")) as connection:
        assert connection.execute("SELECT kind FROM jobs WHERE lease IS NOT NULL").fetchall() == []

    await world.start(casekeep_data_dir=folder)
    await world.settle()
    assert ["Soonword" in each for each in world.replies(finished)] == [True]
    assert len(world.replies(released)) == 1


async def test_a_socket_url_that_fails_until_it_expires_is_given_up(world, monkeypatch):
    monkeypatch.setattr(transport, "DOWN_SECONDS", 1)
    await world.start()
    world.slack.faults.unavailable("socket")
    await world.slack.link.disconnect()
    await world.slack.until(lambda: world.slack.link.connections)
    assert world.replies(await world.say(world.dana, world.acme, "Why do exports time out?"))
