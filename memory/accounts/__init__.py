"""A customer's page: what SQL counts, what looks alike, and what a model writes."""
