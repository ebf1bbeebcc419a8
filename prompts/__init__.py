"""Markdown templates, each behind one typed function."""
