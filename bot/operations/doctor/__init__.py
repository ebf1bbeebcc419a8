"""What `casekeep doctor` looks at. Each check yields results, and leaves nothing changed."""
