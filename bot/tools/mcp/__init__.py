"""The company's own systems, reached as tools over the Model Context Protocol."""

from bot.tools.mcp.offers import McpTool
from bot.tools.mcp.results import McpResult
from bot.tools.mcp.servers import McpServers

__all__ = ["McpResult", "McpServers", "McpTool"]
