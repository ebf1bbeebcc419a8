"""Erasing from Slack."""
