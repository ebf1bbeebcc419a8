"""A small MCP server that stands in for a company's own systems: orders, logs and a tracker.

`python shop_server.py` serves over stdio, and `python shop_server.py PORT` over HTTP.
Every tool takes `account_id`, which mcp.json binds to the customer who is asking.
"""

import json
import os
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

ORDERS = {
    "acme": {
        "A-1001": {"item": "20 seats, Team plan", "status": "active", "total": "$4,800"},
        "A-1002": {"item": "5 hardware keys", "status": "shipped", "tracking": "ZX-4471-0093"},
    },
    "globex": {
        "G-2001": {"item": "300 seats, Enterprise plan", "status": "unpaid", "total": "$96,000"},
    },
}
LOG_LINES = 8000

server = MCPServer("shop")


@server.tool(structured_output=False)
def list_orders(account_id: str) -> str:
    """List the customer's orders."""
    return json.dumps(ORDERS.get(account_id, {}))


@server.tool(structured_output=False)
def get_order(account_id: str, order_id: str) -> str:
    """Look up one of the customer's orders by its number, such as A-1002."""
    # Casekeep guarantees whose account this is. Staying inside it is the server's job.
    order = ORDERS.get(account_id, {}).get(order_id)
    if order is None:
        raise ToolError(f"This account has no order {order_id}.")
    return json.dumps(order)


@server.tool(structured_output=False)
def read_logs(account_id: str) -> str:
    """Read the customer's most recent sync logs."""
    start = datetime(2026, 3, 2, 9, tzinfo=UTC)
    events = [f"INFO synced batch {n} in {40 + n % 23} ms" for n in range(LOG_LINES)]
    events[LOG_LINES // 2] = "ERROR E4012 webhook rejected: the signing certificate has expired"
    return "\n".join(
        f"{start + timedelta(seconds=n):%Y-%m-%dT%H:%M:%SZ} [{account_id}] {event}"
        for n, event in enumerate(events)
    )


@server.tool(structured_output=False)
def file_issue(account_id: str, title: str, details: str) -> str:
    """File a bug in the engineering tracker, when the fault is ours."""
    tracker = Path(os.environ.get("TRACKER_FILE", "issues.jsonl"))
    with tracker.open("a+", encoding="utf-8") as file:
        file.seek(0)
        issue = f"ENG-{len(file.readlines()) + 1}"
        record = {"id": issue, "account_id": account_id, "title": title, "details": details}
        file.write(json.dumps(record) + "\n")
    return f"Filed {issue}."


if __name__ == "__main__":
    if len(sys.argv) > 1:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
