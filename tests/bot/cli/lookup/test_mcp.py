import asyncio
import os
import sys
from datetime import UTC, datetime

from mcp import Client, StdioServerParameters

from bot.cli.runner import opened_memory
from memory import Audience, Circle, Message, Role
from tests.support.memory_commands import SSO, casekeep, ticket


async def test_an_assistant_reads_what_the_customers_channel_would():
    at = datetime(2024, 3, 3, tzinfo=UTC)
    note = Message("3", "sam", Role.AGENT, f"{SSO}, and they may churn", at, private=True)
    log = Message("4", "dana", Role.CUSTOMER, "retrying\n" * 3000 + "the last line", at)
    in_a_dm = Audience(Circle.ROOM, "dm")
    stray_output = []

    async def on_message(message):
        if isinstance(message, Exception):
            stray_output.append(message)

    server = StdioServerParameters(
        command=sys.executable,
        args=["-c", "from bot.cli.main import main; main()", "mcp", "--customer", "acme"],
        env=dict(os.environ),
    )
    async with opened_memory() as memory:
        await memory.for_customer("acme").tickets.store(
            [
                ticket("T-1", "2024-03-02", SSO, "Upload the metadata.", more=[note, log]),
                ticket("DM-1", "2024-03-05", f"{SSO}, privately", "Done.", audience=in_a_dm),
            ]
        )
        await memory.for_customer("globex").tickets.store([ticket("G-1", "2024-03-02", SSO, "Ok.")])

        async with Client(server, message_handler=on_message) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return None if result.is_error else result.content[0].text

            tools = (await client.list_tools()).tools
            assert {tool.name: tool.annotations.read_only_hint for tool in tools} == {
                "recall": True,
                "read_ticket": True,
                "account": True,
            }
            found, first, last = await asyncio.gather(
                call("recall", query=SSO, customer="globex"),
                call("read_ticket", ticket_id="T-1"),
                call("read_ticket", ticket_id="T-1", offset=19_000),
            )
            assert "T-1" in found and "Upload the metadata." in first
            assert "next offset" in first and last.endswith("the last line")
            assert "1 ticket" in (page := await call("account"))
            assert not any(word in found + first + last + page for word in ("churn", "DM-1", "G-1"))
            assert await call("read_ticket", ticket_id="DM-1") is None
            assert await call("read_ticket", ticket_id="G-1") is None
            assert "T-1" not in await call("recall", query=SSO, as_of="2024-01-01")
            assert await call("recall", as_of="soon") is None
            assert "T-1" in await call("recall", query=SSO, since="2024-03-02", until="2024-03-02")
            for only in ({"kind": "billing"}, {"outcome": "open"}, {"since": "2024-03-03"}):
                assert "Ticket T-1" not in await call("recall", query=SSO, **only)

            await memory.erase("acme", item="T-1", requested_by="operator")
            assert "T-1" not in await call("recall", query=SSO)
    assert stray_output == []


def test_an_unknown_customer_is_refused_before_serving():
    assert casekeep("mcp", "--customer", "acme", code=1).stdout == ""
