"""The Slack bot and the command line. Nothing here is a supported Python API."""
