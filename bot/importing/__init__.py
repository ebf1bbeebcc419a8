"""Brings in what people already have: tickets, docs and runbooks, from files or by syncing."""
