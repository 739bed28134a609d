"""A run's settings: their schema, and how recipes and the user's values make them."""
