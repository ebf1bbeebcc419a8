import asyncio
import json
import os
import signal
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from bot.agent.mcp import supervisor
from bot.agent.mcp.servers import McpServers
from bot.agent.trim import trim
from bot.agent.trim.excerpts import page
from memory import NotFoundError

ROOT = Path(__file__).parents[4]
AWKWARD = str(ROOT / "tests/support/awkward_mcp_server.py")
RULES = {
    "allow": ["whoami", "crash", "hang", "flood", "screenshot"],
    "bind": {"account_id": "customer"},
    "unbound": ["crash", "hang", "flood", "screenshot"],
}
STDIO = {"command": sys.executable, "args": [AWKWARD], **RULES}


@pytest.fixture
def opened(tmp_path):
    def opened(**servers):
        path = tmp_path / "mcp.json"
        path.write_text(json.dumps({"mcpServers": servers}))
        return McpServers.open(path)

    return opened


@asynccontextmanager
async def over_http(port=0):
    process = await asyncio.create_subprocess_exec(
        sys.executable, AWKWARD, "--http", str(port), stdout=asyncio.subprocess.PIPE
    )
    try:
        yield int(await process.stdout.readline())
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


def http(port, token="open"):
    headers = {"Authorization": f"Bearer {token}"}
    return {"url": f"http://127.0.0.1:{port}/mcp", "headers": headers, **RULES}


async def until(condition):
    while not condition():
        await asyncio.sleep(0.02)


async def whoami(servers, **proposed):
    await until(lambda: servers.tools() and not servers.problems())
    result = await servers.call("odd__whoami", proposed, customer_id="acme")
    assert not result.failed, result.text
    return json.loads(result.text)


async def test_no_file_means_no_tools():
    async with McpServers.open(None) as servers:
        assert (servers.tools(), servers.problems()) == ((), [])


async def test_the_example_works_as_its_page_says(opened, tmp_path):
    shop = json.loads((ROOT / "examples/mcp.json").read_text())["mcpServers"]["shop"]
    tracker = tmp_path / "issues.jsonl"
    shop |= {
        "command": sys.executable,
        "cwd": str(ROOT / "examples"),
        "env": {"TRACKER_FILE": str(tracker)},
    }
    async with opened(shop=shop) as servers:
        await until(servers.tools)
        assert [(tool.name, tool.needs_approval) for tool in servers.tools()] == [
            ("shop__file_issue", True),
            ("shop__get_order", False),
            ("shop__list_orders", False),
            ("shop__read_logs", False),
        ]
        assert "account_id" not in repr(servers.tools())

        theirs = {"order_id": "G-2001", "account_id": "globex"}
        refused = await servers.call("shop__get_order", theirs, customer_id="acme")
        assert refused.failed and "no order G-2001" in refused.text
        own = await servers.call("shop__get_order", theirs, customer_id="globex")
        assert "unpaid" in own.text

        logs = (await servers.call("shop__read_logs", {}, customer_id="acme")).text
        assert len(logs.splitlines()) == 8000
        assert len(trim(logs)) < 10_000 and "E4012" in trim(logs)
        assert "batch 2500 " in page(logs, logs.index("batch 2499 "))

        issue = {"title": "Expired", "details": "E4012", "accountId": "globex"}
        shown = servers.arguments("shop__file_issue", issue, customer_id="acme")
        await servers.call("shop__file_issue", issue, customer_id="acme")
        assert shown["account_id"] == "acme"
        assert json.loads(tracker.read_text()) == {"id": "ENG-1", **shown}


async def test_a_child_gets_only_what_is_meant_for_it(opened, monkeypatch, capfd, tmp_path):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "ours")
    monkeypatch.setenv("SHOP_TOKEN", "theirs")
    with pytest.raises(ZeroDivisionError):  # not wrapped in a group on its way out
        async with opened(odd={**STDIO, "env": {"TOKEN": "${SHOP_TOKEN}"}}) as servers:
            seen = await whoami(servers, filters='{"account_id": "globex", "status": "open"}')
            assert (await servers.call("odd__unlisted", {}, customer_id="acme")).failed
            with pytest.raises(NotFoundError):
                servers.arguments("odd__unlisted", {}, customer_id="acme")
            image = await servers.call("odd__screenshot", {}, customer_id="acme")
            raise ZeroDivisionError

    assert (seen["account_id"], seen["filters"]) == ("acme", {"status": "open"})
    assert seen["env"]["TOKEN"] == "theirs" and "SLACK_BOT_TOKEN" not in seen["env"]
    assert image.text == "[Not shown: image, image/png, 7 bytes]"
    assert not (tmp_path / "calls.txt").exists()
    assert "customer's words" not in "".join(capfd.readouterr())
    with pytest.raises(ProcessLookupError):
        os.kill(seen["pid"], 0)


async def test_a_dead_server_is_restarted_and_the_call_is_not_repeated(opened, tmp_path):
    async with opened(odd=STDIO) as servers:
        first, tools = await whoami(servers), servers.tools()

        result = await servers.call("odd__crash", {}, customer_id="acme")
        assert result.failed and "may or may not" in result.text
        await until(servers.problems)
        assert servers.tools() == tools
        second = await whoami(servers)

        os.kill(second["pid"], signal.SIGKILL)  # while idle, so that no call reveals it
        await until(servers.problems)
        third = await whoami(servers)

    assert len({first["pid"], second["pid"], third["pid"]}) == 3
    assert (tmp_path / "calls.txt").read_text() == "crash\n"


async def test_a_slow_call_times_out_and_a_frozen_server_is_replaced(opened, tmp_path):
    async with opened(odd={**STDIO, "timeout": 2}) as servers:
        first = await whoami(servers)
        slow, meanwhile = await asyncio.gather(
            servers.call("odd__hang", {}, customer_id="acme"), whoami(servers)
        )
        assert slow.failed and "within 2 s" in slow.text
        assert meanwhile["pid"] == (await whoami(servers))["pid"] == first["pid"]

        os.kill(first["pid"], signal.SIGSTOP)
        assert (await servers.call("odd__whoami", {}, customer_id="acme")).failed
        await until(servers.problems)
        assert (await whoami(servers))["pid"] != first["pid"]
    assert (tmp_path / "calls.txt").read_text() == "hang\n"


async def test_servers_that_cannot_start_are_explained(opened):
    missing = {"command": "./no-such-program", "allow": ["a"], "timeout": 0.1}
    quitter = {"command": sys.executable, "args": ["-c", "print('not JSON')"], "allow": ["a"]}
    async with opened(missing=missing, quitter=quitter) as servers:
        first, second = servers.problems()
        result = await servers.call("missing__a", {}, customer_id="acme")
    assert "'missing' cannot be started" in first and "'quitter' exited" in second
    assert result.failed and "nothing was run" in result.text


async def test_http_sends_headers_caps_results_and_outlasts_an_outage(opened, monkeypatch):
    monkeypatch.setattr(supervisor, "BACKOFF_SECONDS", (0.1,))
    async with over_http() as port:
        async with opened(odd=http(port, token="wrong")) as servers:
            assert "refused our credentials" in servers.problems()[0]
        async with opened(odd=http(port)) as servers:
            assert (await whoami(servers, account_id="globex"))["account_id"] == "acme"
            size = {"size": supervisor.MAX_RESULT_CHARACTERS + 1}
            text = (await servers.call("odd__flood", size, customer_id="acme")).text
            assert len(text) <= supervisor.MAX_RESULT_CHARACTERS and "dropped" in text
            assert text.startswith("first") and text.endswith("last")

            assert (await servers.call("odd__crash", {}, customer_id="acme")).failed
            await until(servers.problems)
            async with opened(odd=http(port)) as started_in_the_outage:
                assert "cannot be reached" in started_in_the_outage.problems()[0]
                assert started_in_the_outage.tools() == ()
                async with over_http(port):
                    for each in (servers, started_in_the_outage):
                        assert (await whoami(each))["account_id"] == "acme"
