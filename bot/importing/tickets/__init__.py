"""Reads a support history, whatever its format, and stores it. Start at `pipeline`."""
