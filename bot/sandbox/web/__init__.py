"""The page that `casekeep sandbox` serves."""
