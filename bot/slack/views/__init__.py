"""Block Kit for everything that we post. Pure."""
