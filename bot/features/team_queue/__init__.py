"""Who waits and who owns it: on Home, in `/memory`, and at a hand-over."""
