"""Looking into memory from Slack, and stating facts."""
