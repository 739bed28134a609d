"""A user's own environment: opening it, measuring it, and checking it."""
