"""Per-customer memory."""
