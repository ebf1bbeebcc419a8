"""Reads product docs into sections that can be searched and cited."""

from bot.importers.docs.reading import Docs, read_docs

__all__ = ["Docs", "read_docs"]
