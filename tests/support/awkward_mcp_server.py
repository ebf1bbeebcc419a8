"""An MCP server that fails on request. With `--http` it prints its port and wants a token."""

import asyncio
import json
import os
import socket
import sys
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Image, MCPServer
from starlette.responses import Response

server = MCPServer("awkward")


def note(call):
    with Path("calls.txt").open("a") as calls:
        calls.write(f"{call}\n")


@server.tool()
def whoami(account_id: str, filters: dict | None = None) -> str:
    sys.stderr.write("a customer's words on stderr\n")
    return json.dumps(
        {"account_id": account_id, "filters": filters, "pid": os.getpid(), "env": dict(os.environ)}
    )


@server.tool()
def crash() -> str:
    note("crash")
    os._exit(1)


@server.tool()
async def hang() -> str:
    note("hang")
    await asyncio.Event().wait()


@server.tool()
def flood(size: int) -> str:
    return "first " + "x" * size + " last"


@server.tool()
def screenshot() -> Image:
    return Image(data=b"1234567", format="png")


@server.tool()
def unlisted() -> str:
    note("unlisted")
    return "ran"


def serve_http(port):
    app = server.streamable_http_app()

    async def guarded(scope, receive, send):
        known = scope["type"] != "http" or (b"authorization", b"Bearer open") in scope["headers"]
        await (app if known else Response(status_code=401))(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", port))
    sys.stdout.write(f"{listener.getsockname()[1]}\n")
    sys.stdout.flush()
    uvicorn.Server(uvicorn.Config(guarded, log_level="critical")).run([listener])


if __name__ == "__main__":
    if "--http" in sys.argv:
        serve_http(int(sys.argv[-1]))
    else:
        server.run()
