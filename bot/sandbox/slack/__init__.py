"""A Slack on loopback, for the demo and the sandbox. Start at `server`."""
