"""A Slack on loopback, for the tests, the demo, the sandbox and the benchmarks. See `server`."""
