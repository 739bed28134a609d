"""Users' environments behind one adapter, and measuring them."""
