"""Plays a past history through memory, to see what the bot would have made of it."""
