"""The public functions, which the `rwo` commands also call."""
