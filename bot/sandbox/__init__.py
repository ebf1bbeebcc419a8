"""The real bot against a Slack on loopback."""
