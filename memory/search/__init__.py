"""Finding the records that match a question."""
