"""The actor's one forward pass, and what training adds to it."""
