"""The story that `casekeep demo` plays."""
