"""Everything that knows the shape of Slack."""
