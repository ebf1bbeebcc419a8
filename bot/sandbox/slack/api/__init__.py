"""The bot's side of the loopback Slack: the Web API, response URLs and file downloads."""
