"""The Model Context Protocol: the company's own systems as tools, and memory as a server."""
