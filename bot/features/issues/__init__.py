"""Known issues: an outage, a bug or a request that several customers wait for."""
