"""The two ways to an answer: Claude, or quoting the past."""
