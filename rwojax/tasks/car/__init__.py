"""Car racing."""
