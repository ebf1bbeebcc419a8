"""What every feature plugs into: the registry, requests, cards and posts to staff."""
