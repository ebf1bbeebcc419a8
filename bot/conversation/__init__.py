"""When to speak, what to say, and the life of a ticket."""
