"""Hybrid search over a shelf of documents: embeddings in an index, keywords in memory."""
