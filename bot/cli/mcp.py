"""`casekeep mcp`: memory as an MCP server."""

import typer

from bot.cli.runner import CustomerId, command, opened_memory

app = typer.Typer()


@app.command()
@command
async def mcp(customer: CustomerId) -> None:
    """Serve one customer's memory to a coding assistant: read-only MCP over stdio."""
    from bot.agent.mcp.memory_server import memory_server

    async with opened_memory() as memory:
        found = await memory.customer(customer)
        await memory_server(memory, found.id).run_stdio_async()
